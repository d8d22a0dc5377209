"""`exercise`: small programs from a grammar, given their hidden tests by the miner."""

import random
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from hopperline.console import progress
from hopperline.data.parallel import batches, cores, ordered_map
from hopperline.domains.cobol.execution.judge import ParagraphTask
from hopperline.domains.cobol.mining.builder import tests_of
from hopperline.domains.cobol.mining.cache import cache_file
from hopperline.domains.cobol.mining.miner import MinedParagraph, Miner, SourceFile
from hopperline.domains.cobol.tasks.base import ParagraphTaskSet
from hopperline.domains.cobol.tasks.exercise.grammar import Exercise, shapes
from hopperline.domains.cobol.toolchain.compiler import check_compiler
from hopperline.domains.interface import Domain, Split
from hopperline.errors import HopperlineError
from hopperline.records import Origin, seeded_uniform
from hopperline.records import Task as Task
from hopperline.sandbox import Sandbox
from hopperline.workdir.journal import Journal
from hopperline.workdir.layout import CACHE

KIND = "exercise"
_AT_ONCE = 10
SEEN, NEW = "seen_shape", "new_shape"
_HELD_OUT_SHAPES = 0.2
_PARAGRAPH = "MAIN"
_OPENING = "IDENTIFICATION DIVISION.\nPROGRAM-ID. EXERCISE.\nDATA DIVISION.\nWORKING-STORAGE SECTION.\n"


@dataclass(frozen=True)
class Draw:
    id: str
    shape: str
    level: int
    mark: str
    exercise: Exercise


def mark_shape(name: str, seed: int) -> str:
    return NEW if seeded_uniform(seed, "shape", name) < _HELD_OUT_SHAPES else SEEN


def draws(side: str, level: int, seed: int) -> Iterator[Draw]:
    """Without end, and each shape in turn. A fifth of the shapes never reach the training side."""
    marked = [(each, mark_shape(each.name, seed)) for each in shapes()]
    chosen = [(each, mark) for each, mark in marked if each.level <= level and (side == "val" or mark == SEEN)]
    chosen.sort(key=lambda pair: seeded_uniform(seed, side, pair[0].name))
    for number, (shape, mark) in enumerate(cycle(chosen), 1):
        exercise = shape.draw(random.Random(f"{seed} {side} {number}"))
        yield Draw(f"{KIND}:{side}:{number}", shape.name, shape.level, mark, exercise)


class Exercises(ParagraphTaskSet):
    kind = KIND
    from_sources = False
    trains_by_default = True

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        self.is_default_suite = self.recipe.benchmarks.exercises > 0

    def build(self, split: Split) -> Iterator[ParagraphTask]:
        sandbox = self.domain.sandbox
        make = partial(_cached_tasks, sandbox, check_compiler(sandbox), split.workdir / CACHE / "exercises")
        drawn, wanted = draws(split.name, split.limits.exercise_level, self.recipe.seed), split.limits.exercises
        with progress("making exercises", wanted) as advance:
            while before := wanted:
                work = batches(islice(drawn, max(wanted, _AT_ONCE // 2)), lambda _: 1, _AT_ONCE)
                for made in ordered_map(make, work, cores()):
                    made = made[:wanted]
                    wanted -= len(made)
                    advance(len(made))
                    yield from made
                if wanted == before:
                    raise HopperlineError(
                        "No exercise could be built and run. `hopperline doctor` checks the compiler."
                    )

    def trial_task(self) -> ParagraphTask:
        return next(
            task for draw in islice(draws("train", 1, 0), 10) for task in exercise_task(draw, self.domain.sandbox)
        )


def _cached_tasks(sandbox: Sandbox, compiler: str, folder: Path, batch: list[Draw]) -> list[ParagraphTask]:
    """One whose tests fall short of a mined paragraph's standard is left out."""
    if not (journal := Journal(cache_file(folder, batch, compiler))).rows:
        journal.add(
            {"tasks": [task.model_dump(mode="json") for draw in batch for task in exercise_task(draw, sandbox)]}
        )
    return list(map(ParagraphTask.model_validate, journal.rows["tasks"]))


def exercise_task(draw: Draw, sandbox: Sandbox) -> Iterator[ParagraphTask]:
    data = "".join(f"{line}\n" for line in draw.exercise.data)
    body = "".join(f"    {line}\n" for line in draw.exercise.code)
    words = "".join(f"*> {line}\n" for line in textwrap.wrap(draw.exercise.words, 240))
    source = SourceFile(f"{_OPENING}{data}PROCEDURE DIVISION.\n{_PARAGRAPH}.\n{body}", "free", {})
    # An exercise's words describe the standard's arithmetic, whatever the dialect of the user's code.
    for _, mined in Miner(("gnucobol",), sandbox).mine(source):
        if isinstance(mined, MinedParagraph):
            yield ParagraphTask(
                id=draw.id,
                domain="cobol",
                kind=KIND,
                prompt=f"{data}{words}{_PARAGRAPH}.\n",
                reference=body,
                origin=Origin(source="exercises", path=f"level-{draw.level}", name=draw.shape),
                marks=[draw.mark],
                format="free",
                paragraph=_PARAGRAPH,
                harness=mined.harness,
                tests=tests_of(mined, mined.suite.cases, lambda case: case.empty_fails),
            )
