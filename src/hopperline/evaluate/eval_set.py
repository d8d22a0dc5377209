"""What every model is given: the suites' tasks, windows of text, and lines to fill in."""

import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from hopperline.domains.interface import Domain
from hopperline.records import Document, Origin, Task, seeded_uniform
from hopperline.renderers.chat import Renderer

MIDDLE = "fill_in_the_middle"
_FORGETTING = Path(__file__).with_name("forgetting.toml")
_LINES_BEFORE, _LINES_AFTER = 30, 15
_SHORTEST_LINE = 12
_TO_END_IT = 4


@dataclass(frozen=True)
class Window:
    suite: str
    id: str
    origin: Origin
    ids: list[int]


@dataclass(frozen=True)
class MaskedLine:
    """One line of a held-out document, between its neighbours."""

    id: str
    origin: Origin
    before: str
    line: str
    after: str

    def prompt(self, renderer: Renderer) -> tuple[int, ...]:
        marked = zip(renderer.fim or (), (self.before, self.after, ""), strict=True)
        return (*renderer.start, *(id for mark, text in marked for id in (mark, *renderer.encode(text))))


@dataclass(frozen=True)
class EvalSet:
    tasks: Mapping[str, Sequence[Task]]
    windows: Sequence[Window] = field(default_factory=list)
    gaps: Sequence[MaskedLine] = field(default_factory=list)


def reference_tokens(domain: Domain, renderer: Renderer, task: Task) -> int:
    """What an answer gets at least, so that no limit on length makes a task impossible."""
    return len(renderer.encode(task.reference)) + _TO_END_IT if domain.has_corpus and task.reference else 0


def _origin(document: Document) -> Origin:
    return Origin(source=document.source, path=document.path, name="")


def windows(
    suite: str, documents: Iterable[Document], renderer: Renderer, length: int, most: int, seed: int
) -> list[Window]:
    """Where only `most` are scored, they come from all through the documents: openings are mostly boilerplate."""
    found = []
    for document in documents:
        ids = renderer.start + renderer.encode(document.text)
        # Windows share one token, since the first of a window is given and not scored.
        for start in range(0, len(ids) - 1, length - 1):
            window = Window(suite, f"{document.id}:{start}", _origin(document), ids[start : start + length])
            found.append((seeded_uniform(seed, "window", document.id, start), window))
    return [window for _, window in sorted(found, key=lambda pair: pair[0])][: most or None]


def forgetting_texts(most: int) -> dict[str, list[Document]]:
    """Texts that have nothing to do with the run's subject, by suite."""
    return {
        f"forgetting_{kind}": [
            Document(id=name, source=kind, path=name, license="Apache-2.0", text=text, kind=kind, format="")
            for name, text in islice(texts.items(), most)
        ]
        for kind, texts in tomllib.loads(_FORGETTING.read_text(encoding="utf-8")).items()
    }


def gaps(
    documents: Iterable[Document], domain: Domain, renderer: Renderer, room: int, most: int, seed: int
) -> list[MaskedLine]:
    """The documents give a line each in turn, so that the gaps have as many origins as they can."""
    if renderer.fim is None:
        return []
    shuffled = sorted(documents, key=lambda document: seeded_uniform(seed, MIDDLE, document.id))
    waiting = [_masked_lines_in(document, domain, renderer, room, seed) for document in shuffled]
    found: list[MaskedLine] = []
    while waiting and len(found) < most:
        if gap := next(turn := waiting.pop(0), None):
            found.append(gap)
            waiting.append(turn)
    return found


def _masked_lines_in(
    document: Document, domain: Domain, renderer: Renderer, room: int, seed: int
) -> Iterator[MaskedLine]:
    """Lines of code that the document holds once, so that copying a neighbour earns nothing."""
    lines = [f"{line}\n" for line in document.text.removesuffix("\n").split("\n")]
    times = Counter(line.strip() for line in lines)
    for number in sorted(
        range(1, len(lines) - 1), key=lambda number: seeded_uniform(seed, MIDDLE, document.id, number)
    ):
        line = lines[number]
        if times[line.strip()] > 1 or len(line.strip()) < _SHORTEST_LINE:
            continue
        if not domain.lines(document.model_copy(update={"text": line})):
            continue
        for share in (1, 3, 9):
            before = "".join(lines[max(0, number - _LINES_BEFORE // share) : number])
            after = "".join(lines[number + 1 : number + 1 + _LINES_AFTER // share])
            gap = MaskedLine(f"{document.id}:{number + 1}", _origin(document), before, line, after)
            if len(gap.prompt(renderer)) <= room:
                yield gap
                break
