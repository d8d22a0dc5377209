"""`edit`: make a change that is asked for in words."""

import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from hopperline.domains.cobol.tasks.edit.changes import Changes
from hopperline.domains.cobol.tasks.requests import RequestBuilder, RequestTask, RequestTaskSet
from hopperline.domains.cobol.tasks.requests.prose import Prose, Unsayable, as_sentences
from hopperline.domains.cobol.tasks.taught import proposed_tasks
from hopperline.domains.interface import Split

_WORDINGS = tomllib.loads(Path(__file__).with_name("wordings.toml").read_text())
_DRAWS = 3  # each gives a change other old values, and other words


class Edit(RequestTaskSet[RequestTask]):
    kind = "edit"
    row = RequestTask
    default_with_requests = True

    def build(self, split: Split) -> Iterator[RequestTask]:
        yield from super().build(split)
        yield from proposed_tasks(self.domain, split, self.kind)

    def from_listing(self, requests: RequestBuilder) -> Iterator[RequestTask]:
        tried = requests.tried(_asked(requests), lambda each: each[1], self.domain.sandbox)
        for (type, faulty, request), failures in tried:
            prompt = requests.conversation(faulty, request, with_declarations=False)  # it names all that it needs
            yield RequestTask(**requests.row(prompt, faulty, type, failures))


def _asked(requests: RequestBuilder) -> Iterator[tuple[str, str, str]]:
    """Each change's type, the code before it, and the request."""
    listing, seen = requests.listing, set()
    prose = Prose(listing, requests.rng, requests.builder.held_out)
    for _ in range(_DRAWS):
        for change in requests.in_turn(Changes(listing, prose, requests.rng).find(), lambda each: each.type):
            if (faulty := listing.with_changes(change.undoing)) not in seen and faulty:
                with suppress(Unsayable):
                    request = prose.word("|".join(_WORDINGS[change.type]), change.needs, **change.values)
                    seen.add(faulty)
                    yield change.type, faulty, as_sentences(request)
