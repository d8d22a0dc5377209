"""How the grammar's rules are written: code and wordings with slots, which other rules fill."""

import itertools
import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")

_SLOT = re.compile(r"\{(\w+)\}")
_DISTRACTOR_CHANCE = 0.2
SPARE_NAMES = ("OLD", "MISC", "TEMP", "WORK", "SPARE")


@dataclass(frozen=True)
class Fragment:
    """An operand, a condition or some statements, in COBOL and in English."""

    code: str
    words: str


class Draft:
    """The fields that one exercise has declared so far, and the names and literals that it has used."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self._records: list[Sequence[str]] = []
        self._used: set[object] = set()

    def fresh(self, choices: Sequence[T]) -> T:
        choice = self.rng.choice([choice for choice in choices if choice not in self._used] or choices)
        self._used.add(choice)
        return choice

    def declare(self, *entries: str) -> None:
        self._records.append(entries)

    def entries(self) -> list[str]:
        """The data, in an order that says nothing about the answer, and at times with a field that is not needed."""
        records = list(self._records)
        if sum(map(len, records)) < 3 and self.rng.random() < _DISTRACTOR_CHANCE:
            records.append([f"01 {self.fresh(SPARE_NAMES)} PIC 99."])
        self.rng.shuffle(records)
        return [entry for record in records for entry in record]


@dataclass(frozen=True)
class Form:
    """A rule. `write(draft, **bound)` draws a piece from it; a slot named in `bound` takes that piece."""

    name: str
    write: Callable[..., Fragment]


def rule(name: str, code: str, *wordings: str, **slots: Form | Sequence[Form]) -> list[Form]:
    """A form for each way of choosing among the slots that are given a list. The choices are part of its name."""
    choices = [[slot] if isinstance(slot, Form) else slot for slot in slots.values()]
    forms = []
    for chosen in itertools.product(*choices):
        parts = [form.name for form, slot in zip(chosen, slots.values(), strict=True) if not isinstance(slot, Form)]
        title = f"{name}({','.join(parts)})" if parts else name
        forms.append(_form(title, code, wordings, dict(zip(slots, chosen, strict=True))))
    return forms


def _form(name: str, code: str, wordings: Sequence[str], slots: dict[str, Form]) -> Form:
    def write(draft: Draft, **bound: Fragment) -> Fragment:
        pieces = {slot: bound.get(slot) or form.write(draft) for slot, form in slots.items()}
        return fill(draft, code, wordings, **pieces)

    return Form(name, write)


def fill(draft: Draft, code: str, wordings: Sequence[str], /, **pieces: Fragment) -> Fragment:
    """Puts the pieces into the code, and into one of the wordings. A piece of several lines keeps its slot's indent."""
    lines = []
    for line in code.split("\n"):
        indent = line[: len(line) - len(line.lstrip())]
        lines.append(_SLOT.sub(lambda slot: pieces[slot[1]].code, line).replace("\n", f"\n{indent}"))
    return Fragment("\n".join(lines), _SLOT.sub(lambda slot: pieces[slot[1]].words, draft.rng.choice(wordings)))


def spread(firsts: Sequence[Form], seconds: Sequence[Form], each: int) -> Iterator[tuple[list[Form], list[Form]]]:
    """Each first with `each` of the seconds in turn. All pairs would be thousands, and would swamp the other forms."""
    turns = itertools.cycle(seconds)
    for first in firsts:
        yield [first], list(itertools.islice(turns, each))


def named(forms: Sequence[Form], *names: str) -> list[Form]:
    by_name = {form.name: form for form in forms}
    return [by_name[name] for name in names]
