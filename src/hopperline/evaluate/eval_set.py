"""What every model is given: the suites' tasks, windows of text, and lines to fill in."""

import sys
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hopperline.domains.corpus import Corpus
from hopperline.domains.interface import Domain
from hopperline.errors import InputError
from hopperline.models.loading import ModelSource
from hopperline.records import FOR_VALIDATION, PERPLEXITY, Document, Origin, Rejected, Task, seeded_uniform
from hopperline.renderers import load_renderer
from hopperline.renderers.chat import Renderer
from hopperline.workdir.files import read_rows
from hopperline.workdir.layout import BENCHMARKS, GRPO, PROMPTS, RL_PROMPTS, SET_ASIDE, suite_files

MIDDLE = "fill_in_the_middle"
SELECTION = "selection"
"""The tasks of the training side by which `best` is chosen. They are no suite, and no result on them is reported."""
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
        return tuple(renderer.fill_in_the_middle(self.before, self.after))


@dataclass(frozen=True)
class EvalSet:
    tasks: Mapping[str, Sequence[Task]]
    windows: Sequence[Window] = ()
    masked_lines: Sequence[MaskedLine] = ()
    context_tokens: int = sys.maxsize
    """The context that all of it fits in, with its answers."""


def build_eval_set(domain: Domain, workdir: Path) -> tuple[EvalSet, list[Rejected]]:
    """Also returns the tasks that do not fit. It loads no weights, so that a bad suite fails early."""
    recipe, settings = domain.recipe, domain.recipe.eval
    base = ModelSource.of_run(recipe, workdir, "base")
    renderer = load_renderer(base, recipe.model.thinking)
    room = base.context_tokens(settings.context_tokens)
    tasks: dict[str, list[Task]] = {}
    set_aside: list[Rejected] = []
    files = suite_files(workdir)
    for suite in (suite for suite in domain.task_sets if suite in files):
        needs = [(task, tokens_needed(domain, renderer, task)) for task in domain.read_tasks(files[suite])]
        tasks[suite] = [task for task, need in needs if need <= room]
        set_aside += (
            Rejected(id=task.id, reason="too long", detail=f"needs {need} tokens with its answer, and has {room}")
            for task, need in needs
            if need > room
        )
        if needs and not tasks[suite]:
            raise InputError(
                f"The suite {suite} is left with no tasks: none of its {len(needs)} prompts fits a context of {room} "
                f"tokens with its answer, and the shortest needs {min(need for _, need in needs)}. Raise "
                "eval.context_tokens, or lower eval.max_new_tokens or benchmarks.max_prompt_chars."
            )
    if selection := [
        task for task in _validation_slice(domain, workdir) if tokens_needed(domain, renderer, task) <= room
    ]:
        tasks[SELECTION] = selection
    held_out = workdir / BENCHMARKS / f"{PERPLEXITY}.jsonl"
    documents = list(read_rows(held_out, Document)) if held_out.exists() else []
    # vLLM scores a text by generating one token after it, so a window leaves room for that.
    windows = _cut_windows(PERPLEXITY, documents, renderer, room - 1, settings.perplexity_windows, recipe.seed)
    for suite, texts in forgetting_texts(settings.forgetting_texts).items():
        windows += _cut_windows(suite, texts, renderer, room - 1, 0, recipe.seed)
    lines = _choose_masked_lines(documents, domain.corpus, renderer, room - settings.max_new_tokens)
    return EvalSet(tasks, windows, lines, room), set_aside


def _validation_slice(domain: Domain, workdir: Path) -> Iterator[Task]:
    """The training tasks that stage 06 did not train on."""
    listed, prompts = workdir / GRPO / SET_ASIDE, workdir / RL_PROMPTS / PROMPTS
    rows = read_rows(listed, Rejected) if listed.exists() and prompts.exists() else ()
    if ids := {row.id for row in rows if row.reason == FOR_VALIDATION}:
        yield from (task for task in domain.read_tasks(prompts) if task.id in ids)


def tokens_needed(domain: Domain, renderer: Renderer, task: Task) -> int:
    answer = max(domain.recipe.eval.max_new_tokens, reference_tokens(domain, renderer, task))
    return len(renderer.prompt(task.request).ids) + answer


def reference_tokens(domain: Domain, renderer: Renderer, task: Task) -> int:
    """The fewest tokens that an answer is allowed: enough for the reference, so that no task is made impossible."""
    return len(renderer.encode(task.reference)) + _TO_END_IT if domain.corpus and task.reference else 0


def _origin(document: Document) -> Origin:
    return Origin(source=document.source, path=document.path, name="")


def _cut_windows(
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


def _choose_masked_lines(
    documents: Iterable[Document], corpus: Corpus | None, renderer: Renderer, room: int
) -> list[MaskedLine]:
    """The documents give a line each in turn, so that the lines have as many origins as they can."""
    if corpus is None or renderer.fim is None:
        return []
    most, seed = corpus.recipe.eval.middle_tasks, corpus.recipe.seed
    shuffled = sorted(documents, key=lambda document: seeded_uniform(seed, MIDDLE, document.id))
    waiting = [_masked_lines_in(document, corpus, renderer, room, seed) for document in shuffled]
    found: list[MaskedLine] = []
    while waiting and len(found) < most:
        if masked := next(turn := waiting.pop(0), None):
            found.append(masked)
            waiting.append(turn)
    return found


def _masked_lines_in(
    document: Document, corpus: Corpus, renderer: Renderer, room: int, seed: int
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
        if not corpus.normalized_lines(document.model_copy(update={"text": line})):
            continue
        for share in (1, 3, 9):
            before = "".join(lines[max(0, number - _LINES_BEFORE // share) : number])
            after = "".join(lines[number + 1 : number + 1 + _LINES_AFTER // share])
            masked = MaskedLine(f"{document.id}:{number + 1}", _origin(document), before, line, after)
            if len(masked.prompt(renderer)) <= room:
                yield masked
                break
