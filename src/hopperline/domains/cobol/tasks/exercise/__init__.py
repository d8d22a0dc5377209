"""Exercises from the grammar, given their hidden tests by the miner."""

import random
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from hopperline.domains.cobol.mining.cache import cache_file
from hopperline.domains.cobol.mining.miner import MinedParagraph, Miner, SourceFile
from hopperline.domains.cobol.tasks.exercise.grammar import Exercise, shapes
from hopperline.domains.cobol.tasks.mined import EXERCISE, RunTask, tests_of
from hopperline.records import Origin, Task, seeded_uniform
from hopperline.sandbox import Sandbox
from hopperline.workdir.files import read_rows, write_rows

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


def draws(side: str, level: int, seed: int) -> Iterator[Draw]:
    """Without end, and each shape in turn. A fifth of the shapes never reach the training side."""
    marked = [(each, NEW if seeded_uniform(seed, "shape", each.name) < _HELD_OUT_SHAPES else SEEN) for each in shapes()]
    chosen = [(each, mark) for each, mark in marked if each.level <= level and (side == "val" or mark == SEEN)]
    chosen.sort(key=lambda pair: seeded_uniform(seed, side, pair[0].name))
    for number, (shape, mark) in enumerate(cycle(chosen), 1):
        exercise = shape.draw(random.Random(f"{seed} {side} {number}"))
        yield Draw(f"{EXERCISE}:{side}:{number}", shape.name, shape.level, mark, exercise)


@dataclass(frozen=True)
class Examiner:
    sandbox: Sandbox
    compiler: str
    folder: Path

    def __call__(self, batch: list[Draw]) -> list[Task]:
        """One whose tests fall short of a mined paragraph's standard is left out."""
        file = cache_file(self.folder, batch, self.compiler)
        if not file.exists():
            write_rows(file, [task for draw in batch for task in exercise_task(draw, self.sandbox)])
        return list(read_rows(file, Task))


def exercise_task(draw: Draw, sandbox: Sandbox) -> Iterator[Task]:
    data = "".join(f"{line}\n" for line in draw.exercise.data)
    body = "".join(f"    {line}\n" for line in draw.exercise.code)
    words = "".join(f"*> {line}\n" for line in textwrap.wrap(draw.exercise.words, 240))
    source = SourceFile(f"{_OPENING}{data}PROCEDURE DIVISION.\n{_PARAGRAPH}.\n{body}", "free", {})
    # An exercise's words describe the standard's arithmetic, whatever the dialect of the user's code.
    for _, mined in Miner(("gnucobol",), len(body), sandbox).mine(source):
        if isinstance(mined, MinedParagraph):
            yield RunTask(
                id=draw.id,
                domain="cobol",
                kind=EXERCISE,
                prompt=f"{data}{words}{_PARAGRAPH}.\n",
                reference=body,
                origin=Origin(source="exercises", path=f"level-{draw.level}", name=draw.shape),
                marks=[draw.mark],
                format="free",
                paragraph=_PARAGRAPH,
                harness=mined.harness,
                tests=tests_of(mined, mined.suite.cases, lambda case: case.empty_fails),
            )
