"""Makes every kind of task from one side of the split."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from hopperline.console import log, progress
from hopperline.data.downloads import check_sha256, download
from hopperline.data.folders import SourceError
from hopperline.data.parallel import batches, ordered_map
from hopperline.domains.cobol.corpus.library import Library
from hopperline.domains.cobol.execution.host import Dialect
from hopperline.domains.cobol.mining.cache import CachedMiner, MinedProgram, tally
from hopperline.domains.cobol.mining.miner import Miner
from hopperline.domains.cobol.tasks import coboleval
from hopperline.domains.cobol.tasks.exercise import Examiner, draws
from hopperline.domains.cobol.tasks.mined import EXERCISE, MINED
from hopperline.domains.cobol.tasks.text import gaps
from hopperline.domains.cobol.toolchain.compiler import check_compiler
from hopperline.domains.interface import Candidates, Split, cores
from hopperline.errors import HopperlineError, InputError
from hopperline.recipe import Recipe
from hopperline.records import Document, seeded_uniform
from hopperline.sandbox import Sandbox

DOWNLOAD = "download"
_COBOLEVAL_URL = (
    "https://raw.githubusercontent.com/BloopAI/COBOLEval/0bb96c3114bb2bb28e221e9d6000614781f8609d/data/CobolEval.jsonl"
)
_COBOLEVAL_SHA256 = "b018d90bdc53b32c3c76b9a67462e3f572f894dd98f0f084fc779992c7d21264"
_EXERCISES_AT_ONCE = 10
_PROGRAMS_AHEAD = 32  # one large program takes as long as dozens of small ones


def make_tasks(side: Split, recipe: Recipe, sandbox: Sandbox) -> Iterator[Candidates]:
    library = Library(side.includes)

    def programs() -> Iterator[Document]:
        return (document for document in side.documents() if document.kind == "program")

    if coboleval.KIND in side.kinds:
        yield Candidates(list(coboleval.read(coboleval_file(recipe.benchmarks.coboleval or DOWNLOAD, side.cache))))
    if any(kind in side.kinds for kind in gaps.KINDS):
        yield from (Candidates(gaps.tasks_of(document, library, side.limits)) for document in programs())
    if any(kind in side.kinds for kind in MINED):
        chosen: Iterable[Document] = programs()
        count = sum(1 for _ in programs())
        if 0 < (most := recipe.mining.max_programs) < count:
            chosen, count = (
                heapq.nsmallest(most, chosen, key=lambda each: seeded_uniform(recipe.seed, "mine", each.id)),
                most,
            )
        yield from _mined(chosen, count, library, side, recipe, sandbox)
    if EXERCISE in side.kinds:
        yield from _exercises(side, recipe.seed, sandbox)


def _mined(
    programs: Iterable[Document], count: int, library: Library, side: Split, recipe: Recipe, sandbox: Sandbox
) -> Iterator[Candidates]:
    settings = recipe.mining
    dialects: tuple[Dialect, ...] = ("ibm", "gnucobol") if settings.dialect == "auto" else (settings.dialect,)
    miner = Miner(dialects, settings.max_answer_chars, sandbox)
    reap = CachedMiner(miner, library, settings.max_prompt_chars, check_compiler(sandbox), side.cache / "mined")

    def crops() -> Iterator[MinedProgram]:
        with progress("mining programs", count) as advance:
            for crop in ordered_map(reap, programs, cores(), _PROGRAMS_AHEAD):
                advance(1)
                yield crop

    for batch in tally(crops()):
        if missing := batch.counts.get("mined", {}).get("missing_copybooks"):
            costs = ", ".join(f"{name} ({paragraphs})" for name, paragraphs in islice(missing.items(), 8))
            log.warning("These missing copybooks cost the most paragraphs. Add them to a source: %s", costs)
        yield batch


def _exercises(side: Split, seed: int, sandbox: Sandbox) -> Iterator[Candidates]:
    examine = Examiner(sandbox, check_compiler(sandbox), side.cache / "exercises")
    drawn, wanted = draws(side.name, side.limits.exercise_level, seed), side.limits.exercises
    with progress("making exercises", wanted) as advance:
        while wanted:
            before = wanted
            work = batches(islice(drawn, max(wanted, _EXERCISES_AT_ONCE // 2)), lambda _: 1, _EXERCISES_AT_ONCE)
            for made in ordered_map(examine, work, cores()):
                made = made[:wanted]
                wanted -= len(made)
                advance(len(made))
                yield Candidates(made)
            if wanted == before:
                raise HopperlineError("No exercise could be built and run. `hopperline doctor` checks the compiler.")


def coboleval_file(location: str, cache: Path) -> Path:
    if location != DOWNLOAD:
        if not (path := Path(location).expanduser()).is_file():
            raise InputError(
                f'benchmarks.coboleval is {location}, which is not a file. Name CobolEval.jsonl, or "{DOWNLOAD}".'
            )
        return path
    try:
        cache.mkdir(parents=True, exist_ok=True)
        download(_COBOLEVAL_URL, path := cache / "CobolEval.jsonl")
        check_sha256(path, _COBOLEVAL_SHA256)
    except SourceError as error:
        raise InputError(
            f"Cannot download COBOLEval from {_COBOLEVAL_URL}: {error}. Set benchmarks.coboleval to a copy of that "
            'file, or to "" to go without.'
        ) from None
    return path
