"""Which fields a paragraph reads and sets, and which values its conditions care about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise

from hopperline.domains.cobol.execution.rewriting import Step
from hopperline.domains.cobol.execution.stubs import InputKind
from hopperline.domains.cobol.execution.values import Value, literal
from hopperline.domains.cobol.syntax.data import DataDivision, Field
from hopperline.domains.cobol.syntax.statements import Piece, written_span
from hopperline.domains.cobol.syntax.tokens import Token, after_parenthesis, texts

_RELATIONS = {"=", ">", "<", ">=", "<=", "<>", "EQUAL", "EQUALS", "GREATER", "LESS"}
_ALSO_READ = {"ADD", "SUBTRACT", "MULTIPLY", "DIVIDE", "INSPECT"}
_WANT_DIGITS = {"NUMERIC", "NUMVAL", "NUMVAL-C", "TEST-NUMVAL", "TEST-NUMVAL-C", "INTEGER-OF-DATE"}


@dataclass(frozen=True)
class Use:
    field: Field
    subscripts: tuple[int, ...] | None = None
    """None unless they are all literals."""


@dataclass
class StepUses:
    read: list[Use] = field(default_factory=list)
    set: list[Use] = field(default_factory=list)
    received: list[tuple[Use, InputKind]] = field(default_factory=list)


@dataclass
class Usage:
    steps: list[StepUses] = field(default_factory=list)
    hints: dict[Field, list[Value]] = field(default_factory=lambda: defaultdict(list))
    compared: list[tuple[Field, Field]] = field(default_factory=list)
    flows: list[tuple[Field, Field]] = field(default_factory=list)
    """From a field to one that is set from it."""
    positions: set[Field] = field(default_factory=set)
    """Subscripts, and the starts and lengths of substrings."""
    digits: set[Field] = field(default_factory=set)
    """Texts that are read as numbers."""
    deciding: set[Field] = field(default_factory=set)


def is_condition(piece: Piece) -> bool:
    return piece.kind in ("IF", "WHEN", "EVALUATE") or (piece.kind == "PERFORM" and "UNTIL" in piece.names)


def usage_of(steps: Sequence[Step], data: DataDivision) -> Usage:
    usage = Usage()
    subjects: list[Field | None] = []
    for step in steps:
        uses = _stub_uses(step, data, usage) if step.stub else _own_uses(step, data, usage)
        usage.steps.append(uses)
        kind, names = step.piece.kind, texts(step.tokens)
        if not _WANT_DIGITS.isdisjoint(names):
            usage.digits |= {use.field for use in uses.read}
        if kind == "EVALUATE":
            subjects.append(uses.read[0].field if uses.read else None)
        elif kind == "END-EVALUATE" and subjects:
            subjects.pop()
        if is_condition(step.piece):
            usage.deciding |= {use.field for use in uses.read}
            _condition(step.tokens, subjects[-1] if kind == "WHEN" and subjects else None, data, usage)
        elif kind in ("INSPECT", "UNSTRING", "STRING"):
            marks = [value for token in step.tokens if isinstance(value := literal(token), bytes)]
            for use in uses.read[: 1 if kind != "STRING" else None] if marks else ():
                usage.hints[use.field] += [text for mark in marks[:4] for text in _texts_with(mark)]
        if not is_condition(step.piece) and not step.stub:
            usage.flows += [(source.field, target.field) for source in uses.read for target in uses.set]
        elif step.stub and step.stub.moved and step.stub.received:
            usage.flows += [(source.field, target.field) for source, _ in uses.received for target in uses.set]
    return usage


def _texts_with(mark: bytes) -> Iterator[bytes]:
    yield from (mark * 2 + b"AB" + mark + b"C", b"OAK" + mark + b"7" + mark + b"ELM", b"K" + mark + b"93")


def _uses(tokens: Sequence[Token], data: DataDivision, usage: Usage) -> Iterator[tuple[int, Use, bool]]:
    """Each with its position, and whether it only picks a part of another."""
    inside_until = 0
    for reference in data.references(tokens):
        subscripts, inside = None, reference.start < inside_until
        at = reference.end
        while not inside and texts(tokens[at : at + 1]) == ["("]:
            within = texts(tokens[at + 1 : after_parenthesis(tokens, at) - 1])
            if at == reference.end and ":" not in within and all(name.isdigit() or name == "," for name in within):
                subscripts = tuple(int(name) for name in within if name != ",")
            inside_until = at = after_parenthesis(tokens, at)
        if inside:
            usage.positions.add(reference.field)
        yield reference.start, Use(reference.field, subscripts), inside


def _own_uses(step: Step, data: DataDivision, usage: Usage) -> StepUses:
    piece, uses = Piece(step.piece.kind, step.tokens), StepUses()
    written = written_span(piece)
    for at, use, inside in _uses(step.tokens, data, usage):
        if at in written and not inside:
            uses.set.append(use)
        updates = (piece.kind in _ALSO_READ and "GIVING" not in piece.names) or {"UP", "DOWN"} & {*piece.names}
        if at not in written or inside or updates or piece.names[at - 1] in ("POINTER", "IN"):
            uses.read.append(use)
        if piece.names[at - 1] == "POINTER" or "TIMES" in piece.names:
            usage.positions.add(use.field)
    return uses


def _stub_uses(step: Step, data: DataDivision, usage: Usage) -> StepUses:
    assert step.stub
    uses = StepUses(read=[use for _, use, _ in _uses(_without_lengths(step.stub.sent), data, usage)])
    uses.set = [use for _, use, inside in _uses(step.stub.moved, data, usage) if not inside]
    for tokens, role in step.stub.received:
        uses.received += [(use, role) for at, use, _ in _uses(tokens, data, usage) if at == 0]
    return uses


def _without_lengths(tokens: Sequence[Token]) -> list[Token]:
    return [token for at, token in enumerate(tokens) if texts(tokens[max(0, at - 2) : at]) != ["LENGTH", "OF"]]


def _condition(tokens: Sequence[Token], subject: Field | None, data: DataDivision, usage: Usage) -> None:
    """A literal or a field is compared with the last field that stood before a relation."""
    references = {reference.start: reference for reference in data.references(tokens)}
    names, at = texts(tokens), 0
    after_relation = subject is not None
    while at < len(tokens):
        if reference := references.get(at):
            at = reference.end
            while names[at : at + 1] == ["("]:
                at = after_parenthesis(tokens, at)
            starts_anew = not _RELATIONS.isdisjoint(name for name in names[at : at + 3] if name not in ("AND", "OR"))
            if reference.condition:
                usage.hints[reference.field] += condition_values(reference.field.conditions[reference.condition])
            elif after_relation and subject and not (starts_anew and names[reference.start - 1] in ("AND", "OR", "(")):
                usage.compared.append((subject, reference.field))
            else:
                subject, after_relation = reference.field, False
            continue
        after_relation |= names[at] in _RELATIONS
        if subject and (value := literal(tokens[at])) is not None:
            usage.hints[subject].append(value)
        elif subject and names[at] in ("NEGATIVE", "POSITIVE"):
            usage.hints[subject].append(Decimal(0))
        at += 1


def condition_values(entry: Sequence[Token]) -> list[Value]:
    """Both ends of a range, and a number inside it."""
    values = [value for token in entry[2:] if (value := literal(token)) is not None]
    if {"THRU", "THROUGH"} & {*texts(entry)}:
        values += [(a + b) // 2 for a, b in pairwise(values) if isinstance(a, Decimal) and isinstance(b, Decimal)]
    return values[:12]
