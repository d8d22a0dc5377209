"""Which fields a paragraph reads and sets, and which values its conditions care about."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import cycle, islice, pairwise, product, takewhile, zip_longest

from hopperline.domains.cobol.execution.rewriting import Step
from hopperline.domains.cobol.execution.stubs.stub import InputKind
from hopperline.domains.cobol.execution.values import Fill, Value, literal
from hopperline.domains.cobol.syntax.conditions import NAMED, Clause, Condition, ConditionParser, Joined, clauses
from hopperline.domains.cobol.syntax.data import DataDivision, Field
from hopperline.domains.cobol.syntax.statements import Piece, operand_end, written_span
from hopperline.domains.cobol.syntax.tokens import Token, after_parenthesis, texts, words

_PARTS, _NUMERALS = ("Ash", "20419", "q", "73", "Fir 8", "", "5"), ("12345", "6", "78901", "23", "45678")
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
    moves: list[tuple[Field, Field, str]] = field(default_factory=list)
    """The flows that copy a field as it is, each with the position in it from which it does."""
    marks: list[str] = field(default_factory=list)
    """The short literals that it looks for within texts."""
    halved: set[Field] = field(default_factory=set)
    """The indexes of SEARCH ALL, which are undefined when it finds nothing."""
    positions: set[Field] = field(default_factory=set)
    """Subscripts, and the starts and lengths of substrings."""
    digits: set[Field] = field(default_factory=set)
    """Texts that are read as numbers."""
    deciding: set[Field] = field(default_factory=set)


def is_condition(piece: Piece) -> bool:
    return piece.kind in ("IF", "WHEN", "EVALUATE") or (piece.kind == "PERFORM" and "UNTIL" in piece.names)


def conditions_of(steps: Sequence[Step], data: DataDivision, as_written: bool = False) -> dict[int, Condition]:
    """By step. Their spans are positions in the step's tokens or, `as_written`, in its piece's."""
    tokens = [step.piece.tokens if as_written else step.tokens for step in steps]
    found = {}
    for number, step in enumerate(steps):
        if is_condition(step.piece):
            in_evaluate = step.owner is not None and steps[step.owner].piece.kind == "EVALUATE"
            subjects = tokens[step.owner] if step.owner is not None and in_evaluate else []
            if parts := list(_conditions(tokens[number], subjects, data)):
                found[number] = parts[0] if len(parts) == 1 else Joined("ALSO", parts, (0, 0))
    return found


def _conditions(tokens: Sequence[Token], subjects: Sequence[Token], data: DataDivision) -> Iterator[Condition]:
    def starts(within: Sequence[Token]) -> list[int]:
        return [
            at + 1 for at, each in enumerate(within[:-1]) if each.text in ("IF", "WHEN", "EVALUATE", "ALSO", "UNTIL")
        ]

    def parser(within: Sequence[Token], at: int) -> ConditionParser:
        return ConditionParser(within, at, data.is_condition_name)

    for at, subject_at in zip_longest(starts(tokens), starts(subjects)):
        if at is None or tokens[at].text in ("OTHER", "ANY", "TRUE", "FALSE", "EXIT"):
            continue
        if subject_at and subjects[subject_at].text not in ("TRUE", "FALSE"):
            yield parser(tokens, at).choice(parser(subjects, subject_at).operand())
            continue
        found = parser(tokens, at).condition()
        if subject_at and subjects[subject_at].text == "FALSE":
            yield Joined("NOT", [found], (0, 0))
        elif not isinstance(found, Clause) or found.left:  # EVALUATE's subject may be a mere value
            yield found


def constant(tokens: Sequence[Token]) -> Value | None:
    """The value of an operand that is a literal."""
    if texts(tokens[:1]) == ["ALL"] and isinstance(value := constant(tokens[1:]), str | Fill):
        return Fill(value[:1].encode("latin-1", "replace")) if isinstance(value, str) else value
    return literal(tokens[0]) if len(tokens) == 1 else None


def value_fields(tokens: Sequence[Token], data: DataDivision) -> list[Field]:
    return [use.field for _, use, inside in _uses(tokens, data, Usage()) if not inside]


def condition_ranges(entry: Sequence[Token]) -> list[tuple[Value, Value | None]]:
    """Each value of an 88-level, with the end of its range if it has one."""
    ranges: list[tuple[Value, Value | None]] = []
    for previous, token in pairwise(takewhile(lambda token: token.text != "FALSE", entry[1:])):
        if (value := constant([previous, token] if previous.text == "ALL" else [token])) is not None:
            is_end = previous.text in ("THRU", "THROUGH") and ranges
            ranges.append((ranges.pop()[0], value) if is_end else (value, None))
    return ranges


def condition_values(entry: Sequence[Token]) -> list[Value]:
    return [value for pair in condition_ranges(entry)[:8] for value in pair if value is not None]


def usage_of(steps: Sequence[Step], data: DataDivision) -> Usage:
    usage = Usage()
    for step in steps:
        uses = _stub_uses(step, data, usage) if step.stub else _own_uses(step, data, usage)
        usage.steps.append(uses)
        kind = step.piece.kind
        if not _WANT_DIGITS.isdisjoint(step.piece.names):
            usage.digits |= {use.field for use in uses.read}
        if is_condition(step.piece):
            usage.deciding |= {use.field for use in uses.read}
        elif not step.stub:
            usage.flows += [(source.field, target.field) for source in uses.read for target in uses.set]
        elif step.stub.moved and step.stub.received:
            usage.flows += [
                (source.field, target.field) for source, role in uses.received if role == "data" for target in uses.set
            ]
        if kind == "MOVE" and uses.read and step.piece.names[1] == uses.read[0].field.name:
            usage.moves += [(uses.read[0].field, target.field, _start_of(step.tokens[1:])) for target in uses.set]
        elif kind in ("READ", "RETURN"):
            records = (each.field for each, role in uses.received if role == "data")
            usage.moves += [(record, target.field, "1") for record in islice(records, 1) for target in uses.set]
        elif kind in ("INSPECT", "UNSTRING", "STRING"):
            marks = [_mark(value) for token in step.tokens if isinstance(value := literal(token), str | Fill)]
            usage.marks += [mark for mark in marks if len(mark) <= 2 and mark.isascii()]
            for use in (uses.read or uses.set)[: 1 if kind != "STRING" else None] if marks else ():
                usage.hints[use.field] += [text for mark in marks[:4] for text in _texts_with(mark)]
                for mark, parts in product(marks[:2], (_PARTS, _NUMERALS)) if kind == "UNSTRING" else ():
                    usage.hints[use.field] += [
                        mark.join(islice(cycle(parts), max(1, len(uses.set) + more))) for more in (-2, -1, 0, 1)
                    ]
        elif kind == "SEARCH":
            indexes = [Use(index) for table in uses.read[:1] for index in table.field.indexes[:1]]
            uses.read += [] if "ALL" in step.piece.names else indexes
            uses.set += indexes
            usage.halved |= {use.field for use in indexes if "ALL" in step.piece.names}
    for clause in (clause for condition in conditions_of(steps, data).values() for clause in clauses(condition)):
        _note_clause(clause, data, usage)
    return usage


def _note_clause(clause: Clause, data: DataDivision, usage: Usage) -> None:
    if clause.test == NAMED:
        for reference in islice(data.references(clause.left), 1):
            usage.hints[reference.field] += condition_values(
                reference.field.conditions.get(reference.condition or "", ())
            )
        return
    left, right = value_fields(clause.left, data), value_fields(clause.right, data)
    usage.compared += product(left, right)
    divisors = [each.number for each in clause.left if each.is_number] if "MOD" in texts(clause.left) else []
    for each in left:
        usage.hints[each] += [divisor * Decimal(share) for divisor in divisors for share in ("0.1", "0.5", "1", "2")]
        usage.hints[each] += _special_characters(data.configuration, [clause.test, *texts(clause.right)])
    for fields, other in ((left, clause.right), (right, clause.left)):
        if (value := constant(other)) is not None:
            for each in fields:
                usage.hints[each].append(value)
                if isinstance(value, Fill) and ":" in texts(clause.left):  # the part is so, and the whole is not
                    usage.hints[each] += [value.byte * 4 + b"Q", value.byte + b"Q"]
                elif isinstance(value, str) and ":" in texts(clause.left):
                    usage.hints[each].append(f"{value}S")
            if isinstance(value, str) and len(value) == 1 and value.isascii() and "(" in texts(clause.left):
                usage.marks.append(value)


def _special_characters(configuration: str, names: Sequence[str]) -> Iterator[Value]:
    """Those that SPECIAL-NAMES gives to one of these names, if it is that of a class or a symbolic character."""
    tokens = words(configuration) if any(name.isascii() and f" {name} " in configuration for name in names) else []
    for at in (at for at, token in enumerate(tokens) if token.text in names and not token.is_number):
        rest = (literal(each) for each in tokens[at + 1 :] if each.text not in ("IS", "ARE", "THRU", "THROUGH"))
        for value in takewhile(lambda each: each is not None, rest):
            if isinstance(value, Decimal):  # an ordinal position
                yield Fill(bytes([(int(value) - 1) % 256]))
            elif isinstance(value, str | bytes) and value:
                yield Fill(value[:1] if isinstance(value, bytes) else value[0].encode("latin-1", "replace"))


def _start_of(tokens: Sequence[Token]) -> str:
    names = texts(tokens[: operand_end(tokens, 0)])
    return " ".join(names[names.index("(") + 1 : names.index(":")]) if ":" in names else "1"


def _mark(value: str | Fill) -> str:
    return value if isinstance(value, str) else value.byte.decode("latin-1")


def _texts_with(mark: str) -> Iterator[str]:
    yield from (f"{mark}{mark}AB{mark}C", f"OAK{mark}7{mark}ELM", f"K{mark}93", f"4{mark}{mark}Xy{mark}2{mark}z")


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
        if piece.names[at - 1] == "POINTER" or use.field in data.indexes or "TIMES" in piece.names:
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
