"""A paragraph's conditions, and what a run showed of them: which clause decided, and how near its boundary."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal

from hopperline.domains.cobol.execution.rewriting import Step
from hopperline.domains.cobol.execution.values import Fill, Value
from hopperline.domains.cobol.mining.analysis import ProgramAnalysis
from hopperline.domains.cobol.mining.usage import condition_ranges, conditions_of, constant, value_fields
from hopperline.domains.cobol.syntax.conditions import NAMED, Condition, Joined
from hopperline.domains.cobol.syntax.data import Field
from hopperline.domains.cobol.syntax.tokens import Token, spell, texts, unglue, words

MAX_OPERANDS = 60
_MAX_NOTED = 80  # bytes of a text, as in host.c
_MAX_VALUES = 10  # of one condition name
SIGNS_OF = {">": (1,), "<": (-1,), "=": (0,), ">=": (0, 1), "<=": (-1, 0), "<>": (-1, 1)}
"""For each relation, the signs of left less right under which it holds."""
_IS_OF_CLASS = {
    "NUMERIC": re.compile(rb"\d+"),
    "ALPHABETIC-UPPER": re.compile(rb"[A-Z ]+"),
    "ALPHABETIC-LOWER": re.compile(rb"[a-z ]+"),
}
_LETTERS = re.compile(rb"[A-Za-z ]+")

State = Literal["true", "false", "below", "at", "above", "other case", "shifted"]
NEAR: dict[int, State] = {-1: "below", 0: "at", 1: "above"}
Seen = Decimal | bytes
Aim = State | Seen
"""A state, or a value for the left side to have while the comparison decides."""


@dataclass(frozen=True, eq=False)
class Operand:
    tokens: Sequence[Token]
    fields: list[Field]
    """Those that give its value. A subscript does not."""
    position: int

    @cached_property
    def is_part(self) -> bool:
        """Whether it is a substring."""
        return ":" in texts(self.tokens)


@dataclass(frozen=True, eq=False)
class Comparison:
    left: Operand | Value
    test: str
    right: Operand | Value
    step: Decimal
    """The least by which two numbers here can differ."""
    rivals: frozenset[Seen] = frozenset()
    """More values of the left side that are worth a test each."""

    @property
    def operands(self) -> list[Operand]:
        return [side for side in (self.left, self.right) if isinstance(side, Operand)]

    def sides(self, values: Sequence[Seen]) -> tuple[Decimal, Decimal] | tuple[bytes, bytes]:
        """Made alike, as COBOL makes them."""
        left, right = (values[side.position] if isinstance(side, Operand) else side for side in (self.left, self.right))
        numbers = [Decimal(0) if side == Fill(b"0") else side for side in (left, right)]
        if isinstance(numbers[0], Decimal) and isinstance(numbers[1], Decimal):
            return numbers[0], numbers[1]
        size = max((len(side) for side in (left, right) if isinstance(side, bytes)), default=1)
        return _as_text(left, size), _as_text(right, size)

    def outcome(self, values: Sequence[Seen]) -> tuple[bool, State | None]:
        """Whether it holds, and where it stands if that is on its boundary or next to it."""
        if self.test not in SIGNS_OF:
            value = values[self.left.position] if isinstance(self.left, Operand) else b""
            return isinstance(value, Decimal) or bool(_IS_OF_CLASS.get(self.test, _LETTERS).fullmatch(value)), None
        gap, step = self.gap(values)
        sign = (gap > 0) - (gap < 0)
        if sign and len(self.operands) == 2 and (likeness := _likeness(*self.sides(values))):
            return sign in SIGNS_OF[self.test], likeness
        return sign in SIGNS_OF[self.test], NEAR[sign] if -step <= gap <= step else None

    def gap(self, values: Sequence[Seen]) -> tuple[Decimal | int, Decimal | int]:
        """Left less right, and the most that counts as next to the boundary. For texts, that is a last character."""
        match self.sides(values):
            case Decimal() as left, Decimal() as right:
                return left - right, self.step
            case bytes() as left, bytes() as right:
                return int.from_bytes(left) - int.from_bytes(right), 255
        raise AssertionError

    def states(self, values: Sequence[Seen]) -> tuple[State, ...]:
        """Those that are worth a test each."""
        if self.test not in SIGNS_OF:
            return "true", "false"
        left, _ = self.sides(values)
        if isinstance(left, bytes) and self.test in ("=", "<>"):
            alike: tuple[State, ...] = ("other case", "shifted") if len(self.operands) == 2 else ()
            return ("true", "false", "above", *alike) if len(left) > 1 else ("true", "false")
        return "true", "false", "below", "at", "above"


def _likeness(left: Seen, right: Seen) -> State | None:
    """How two unequal texts might be taken for equal."""
    if isinstance(left, Decimal) or isinstance(right, Decimal):
        return None
    return "other case" if left.upper() == right.upper() else "shifted" if left.strip() == right.strip() else None


def _as_text(value: Value, size: int) -> bytes:
    if isinstance(value, Fill):
        return value.byte * size
    return (value if isinstance(value, bytes) else f"{abs(int(value))}".encode()).ljust(size)


Node = Comparison | tuple[str, list["Node"]]
"""A comparison, or AND, OR or NOT with its parts."""
Goal = tuple[Comparison, Aim]


def comparisons(node: Node) -> Iterator[Comparison]:
    yield from [node] if isinstance(node, Comparison) else (each for part in node[1] for each in comparisons(part))


def evaluate(node: Node, values: Sequence[Seen]) -> tuple[bool, list[Goal]]:
    """Whether it holds, and the state of each comparison that alone would change that."""
    if isinstance(node, Comparison):
        holds, near = node.outcome(values)
        goals: list[Goal] = [(node, "true" if holds else "false"), *([(node, near)] if near else [])]
        if node.rivals and isinstance(node.left, Operand) and values[node.left.position] in node.rivals:
            goals.append((node, values[node.left.position]))
        return holds, goals
    word, parts = node[0], [evaluate(part, values) for part in node[1]]
    if word == "NOT":
        return not parts[0][0], parts[0][1]
    settling = [own for holds, own in parts if holds == (word == "OR")]
    if settling:
        return word == "OR", settling[0] if len(settling) == 1 else []
    return word == "AND", [goal for _, own in parts for goal in own]


class Decision:
    """An IF, or an EVALUATE with its WHENs, which are tried in order."""

    def __init__(self, found: Iterable[Condition], analysis: ProgramAnalysis) -> None:
        self._data, self._layout, self._near_misses = analysis.program.data, analysis.layout, analysis.near_misses
        self._has_rivals: set[Operand] = set()
        self.operands: dict[str, Operand] = {}
        self.alternatives = [self._node(each) for each in found]

    def goals(self, values: Sequence[Seen]) -> Iterator[Goal]:
        for alternative in self.alternatives:
            holds, goals = evaluate(alternative, values)
            yield from goals
            if holds:
                break

    def _node(self, condition: Condition) -> Node:
        if isinstance(condition, Joined):
            return condition.word if condition.word in ("OR", "NOT") else "AND", [
                self._node(part) for part in condition.parts
            ]
        if condition.test != NAMED:
            return self._comparison(self._side(condition.left), condition.test, self._side(condition.right))
        reference = next(self._data.references(condition.left), None)
        name = reference and self._data.name_of(reference.field)
        if not reference or not name or not reference.condition:  # a FILLER's, which only its name can test
            return "OR", []
        subject = self._side([*words(name), *condition.left[reference.end :]])
        parts: list[Node] = []
        for low, high in condition_ranges(reference.field.conditions[reference.condition])[:_MAX_VALUES]:
            tests = [("=", low)] if high is None else [(">=", low), ("<=", high)]
            parts.append(("AND", [self._comparison(subject, test, self._encode(value)) for test, value in tests]))
        return "OR", parts

    def _comparison(self, left: Operand | Value, test: str, right: Operand | Value) -> Comparison:
        fields = [each for side in (left, right) if isinstance(side, Operand) for each in side.fields]
        steps = [self._layout.places[each].step for each in fields if each in self._layout.places]
        return Comparison(left, test, right, min(steps, default=Decimal(1)), frozenset(self._rivals(left, test, right)))

    def _rivals(self, left: Operand | Value, test: str, right: Operand | Value) -> Iterator[Seen]:
        if not isinstance(left, Operand) or isinstance(right, Operand) or left.is_part or len(left.fields) != 1:
            return
        if left.tokens[0].text != left.fields[0].name or not (slot := self._layout.places.get(left.fields[0])):
            return
        if test == "NUMERIC" and not slot.numeric and 1 < slot.size <= _MAX_NOTED:
            yield from (each.replace(b"1", b"1" * (slot.size - 1)) for each in (b"1 ", b" 1", b"1A", b"-1"))
        elif test in SIGNS_OF and left not in self._has_rivals and slot.size <= _MAX_NOTED:
            self._has_rivals.add(left)
            yield from map(slot.decode, filter(None, map(slot.encode, self._near_misses.get(left.fields[0], ()))))

    def _encode(self, value: Value) -> Value:
        return value.encode(self._layout.build.encoding, errors="replace") if isinstance(value, str) else value

    def _side(self, tokens: Sequence[Token]) -> Operand | Value:
        if (value := constant(tokens)) is not None:
            return self._encode(value)
        fields = value_fields(tokens, self._data)
        if not fields or "ADDRESS" in texts(tokens) or len(self.operands) == MAX_OPERANDS:
            return Fill(b"?")
        return self.operands.setdefault(spell(tokens), Operand(unglue(tokens), fields, len(self.operands)))


def decisions_of(steps: Sequence[Step], analysis: ProgramAnalysis) -> dict[int, Decision]:
    """By the step before which their operands are known. That leaves out loops and searches."""
    found: dict[int, list[Condition]] = defaultdict(list)
    for number, condition in conditions_of(steps, analysis.program.data).items():
        owner = steps[number].owner
        if steps[at := number if owner is None else owner].piece.kind in ("IF", "EVALUATE"):
            found[at].append(condition)
    decisions = {number: Decision(each, analysis) for number, each in found.items()}
    return {number: each for number, each in decisions.items() if each.operands}


def read_note(note: bytes) -> tuple[int, list[Seen]]:
    """A decision's number, and its operands. A numeric field that holds no number is taken to hold spaces."""
    number, *values = note.decode().split()
    return int(number), [Decimal(each[1:]) if each[0] == "N" else bytes.fromhex(each[1:] or "20") for each in values]
