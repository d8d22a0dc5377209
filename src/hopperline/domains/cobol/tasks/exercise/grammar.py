"""A grammar of small COBOL exercises, each specified in words, and graded from one statement up to a paragraph."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from hopperline.domains.cobol.tasks.exercise import actions, arithmetic, control, loops
from hopperline.domains.cobol.tasks.exercise.forms import Draft, Form


@dataclass(frozen=True)
class Exercise:
    data: list[str]
    """The data entries, one a line."""
    words: str
    """The specification. What it does not mention stays unchanged, and a value is stored by COBOL's usual rules."""
    code: list[str]
    """The reference's lines, with their relative indentation."""


@dataclass(frozen=True)
class Shape:
    """The exercises that differ only in names, pictures, literals and wording."""

    form: Form
    level: int

    @property
    def name(self) -> str:
        return self.form.name

    def draw(self, rng: random.Random) -> Exercise:
        draft = Draft(rng)
        piece = self.form.write(draft)
        *lines, last = piece.code.split("\n")
        return Exercise(draft.entries(), f"{piece.words[0].upper()}{piece.words[1:]}.", [*lines, f"{last}."])


@cache
def shapes() -> Sequence[Shape]:
    others = [form for form in actions.ALONE if form not in arithmetic.PLAIN]
    levels = (arithmetic.PLAIN, others, control.TWO_PARTS, control.BRANCHES, [*loops.LOOPS, *control.PARAGRAPHS])
    return tuple(Shape(form, level) for level, forms in enumerate(levels) for form in forms)
