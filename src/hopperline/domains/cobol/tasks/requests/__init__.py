"""What the kinds that are developers' requests share: the row, the quoted code, and the readings of an answer."""

import base64
import lzma
import random
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from hopperline.domains.cobol.answers import find_answer
from hopperline.domains.cobol.execution.harness import Harness, Test
from hopperline.domains.cobol.execution.judge import CobolTask, ParagraphTask
from hopperline.domains.cobol.mining.builder import MinedTaskBuilder
from hopperline.domains.cobol.mining.listing import Failures, Listing
from hopperline.domains.cobol.mining.search import Case
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.cobol.tasks.base import score_paragraph
from hopperline.domains.cobol.tasks.mined import MinedTaskSet
from hopperline.domains.cobol.tasks.scripts import paragraph_scripts, request_scripts
from hopperline.domains.patches import apply_patch, splice, write_diff
from hopperline.domains.requests import in_turn
from hopperline.errors import InputError
from hopperline.records import Score, Task
from hopperline.sandbox import Sandbox

T = TypeVar("T")
_TRIED_TOGETHER = 24
_MOST_UNPACKED_BYTES = 2**27


class _Suite(BaseModel):
    harness: Harness
    tests: list[Test]


class RequestTask(CobolTask):
    paragraph: str
    faulty: str
    """The body as it stands before the answer."""
    change: str
    """Which type of change it asks for."""
    suite: str
    """The harness and the tests, as JSON, xz and Base64. They would otherwise be 97% of a large file."""
    counted: list[int]
    """The tests that earn partial credit."""

    def unpack(self) -> ParagraphTask:
        try:
            packed = base64.b64decode(self.suite)
            suite = _Suite.model_validate_json(lzma.LZMADecompressor().decompress(packed, _MOST_UNPACKED_BYTES))
        except (ValueError, lzma.LZMAError):
            raise InputError(f"The tests of {self.id} are damaged. Build its file of tasks again.") from None
        tests = [each.model_copy(update={"counts": at in self.counted}) for at, each in enumerate(suite.tests)]
        return ParagraphTask.model_construct(**dict(self), harness=suite.harness, tests=tests)


R = TypeVar("R", bound=RequestTask)
_PACKED: WeakKeyDictionary[MinedTaskBuilder, str] = WeakKeyDictionary()


class RequestBuilder:
    def __init__(self, builder: MinedTaskBuilder, listing: Listing, kind: str) -> None:
        self.builder, self.listing, self._kind = builder, listing, kind
        self.rng = random.Random(kind + listing.text)
        self._count = 0

    def heading(self, faulty: str = "") -> str:
        """The declarations of all that either body names, and the paragraph's header."""
        lines = self.builder.declarations([*self.listing.excerpt.tokens, *tokenise(faulty)], in_free_format=True)
        return f"{lines}{self.builder.mined.paragraph.name}.\n"

    def conversation(self, faulty: str, request: str, with_declarations: bool = True) -> list[dict[str, str]]:
        heading = self.heading(faulty) if with_declarations else f"{self.builder.mined.paragraph.name}.\n"
        content = f"```cobol\n{heading}{faulty}```\n{request}\nShow the changed code."
        return [{"role": "user", "content": content}]

    def tried(self, items: Iterable[T], body: Callable[[T], str], sandbox: Sandbox) -> Iterator[tuple[T, Failures]]:
        """Those whose body fails a test. They are run a few at a time, as they are asked for."""
        waiting = iter(items)
        while some := list(islice(waiting, min(_TRIED_TOGETHER, 2 * self.builder.most))):
            found = zip(some, self.listing.failures(list(map(body, some)), sandbox), strict=True)
            yield from ((item, failures) for item, failures in found if failures)

    def row(self, prompt: Any, faulty: str, change: str, counted: Iterable[Case]) -> dict[str, Any]:
        builder, cases = self.builder, self.builder.mined.suite.cases
        if builder not in _PACKED:
            suite = _Suite(harness=builder.mined.harness, tests=builder.tests(cases, lambda _: False))
            _PACKED[builder] = base64.b64encode(lzma.compress(suite.model_dump_json().encode(), preset=1)).decode()
        self._count += 1
        return builder.row(self._kind, f":{self._count}", prompt, self.listing.text) | {
            "format": "free",
            "paragraph": builder.mined.paragraph.name,
            "faulty": faulty,
            "change": change,
            "suite": _PACKED[builder],
            "counted": sorted(map(cases.index, counted)),
        }

    def in_turn(self, items: Iterable[T], group: Callable[[T], Hashable]) -> Iterator[T]:
        return in_turn(items, group, self.rng)


class RequestTaskSet(MinedTaskSet[R]):
    def from_paragraph(self, builder: MinedTaskBuilder) -> Iterator[R]:
        listing = Listing.of(builder.mined)
        if (
            listing
            and len((requests := RequestBuilder(builder, listing, self.kind)).heading() + listing.text) < builder.budget
        ):
            yield from (task for task in self.from_listing(requests) if len(task.prompt_text) <= builder.budget)

    @abstractmethod
    def from_listing(self, requests: RequestBuilder) -> Iterator[R]: ...

    def readings(self, task: R, completion: str) -> Iterator[str]:
        """Each body that the completion may mean."""
        if (patched := apply_patch(task.faulty, completion)) is not None:
            yield patched
            return
        yield completion
        if spliced := splice(
            task.faulty, find_answer(completion, "free", "paragraph", task.paragraph, task.faulty).text
        ):
            yield spliced

    def score(self, task: R, completion: str) -> Score:
        """A reading that only we have made of the completion counts if it passes, and earns no partial credit."""
        unpacked, readings = task.unpack(), iter(dict.fromkeys(self.readings(task, completion)))
        if (first := score_paragraph(self, unpacked, next(readings))).passed:
            return first
        return next((it for each in readings if (it := score_paragraph(self, unpacked, each)).passed), first)

    def demonstration(self, task: R) -> str:
        return write_diff(task.faulty, task.reference)

    def scripts(self, tasks: Sequence[R], training: Iterable[Task]) -> dict[str, list[str]]:
        return paragraph_scripts(self, tasks, training) | request_scripts(tasks)
