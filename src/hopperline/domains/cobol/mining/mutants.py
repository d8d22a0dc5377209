"""Small faults, such as people make: to find and measure a paragraph's tests by, and for a model to repair."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from hopperline.domains.cobol.execution.rewriting import Step
from hopperline.domains.cobol.mining.analysis import ProgramAnalysis
from hopperline.domains.cobol.mining.excerpts import Excerpt
from hopperline.domains.cobol.mining.usage import StepUses, conditions_of
from hopperline.domains.cobol.syntax.conditions import NAMED, OPPOSITE, Clause, Condition, clauses
from hopperline.domains.cobol.syntax.data import DataDivision, Field
from hopperline.domains.cobol.syntax.source import AREA_B, RIGHT_MARGIN, line_end, line_start
from hopperline.domains.cobol.syntax.statements import PHRASE, VERBS, Piece, operand_end, pieces
from hopperline.domains.cobol.syntax.tokens import Token, after_parenthesis, spell, texts, unglue, words

_OFF_BY_ONE = {">": ">=", "<": "<=", ">=": ">", "<=": "<"}
_WORDS = {"+": "-", "-": "+", "*": "+", "/": "*", "ROUNDED": "", "UP": "DOWN", "DOWN": "UP"}
_FIGURATIVES = {"SPACES": "ZEROS", "SPACE": "ZERO", "ZEROS": "1", "ZERO": "1", "ZEROES": "1", "LOW-VALUES": "SPACES"}
_NEAR_WORDS = {
    "STRING": {"SIZE": "SPACE", "SPACE": "SIZE", "SPACES": "SIZE"},
    "INSPECT": {"ALL": "LEADING", "LEADING": "ALL", "FIRST": "ALL", "BEFORE": "AFTER", "AFTER": "BEFORE"},
}
_TEXT_FUNCTIONS = {"TRIM", "UPPER-CASE", "LOWER-CASE", "REVERSE", "ABS", "INTEGER", "INTEGER-PART"}
_OPPOSITES = {("ADD", "TO"): ("SUBTRACT", "FROM"), ("SUBTRACT", "FROM"): ("ADD", "TO")}
_NEVER_DELETED = {"IF", "EVALUATE", "SEARCH", "CONTINUE", "EXIT", "NEXT", "ENTRY", "USE"}


class Edit(NamedTuple):
    """Some of a step's tokens, and the words to stand in their place."""

    step: int
    start: int
    end: int
    words: str


@dataclass(frozen=True)
class Mutant:
    edits: tuple[Edit, ...]
    counts: bool = True
    """False for the kinds that often change nothing. They guide the search, and do not measure it."""
    text: str = field(default="", compare=False)
    """The faulty body, in those that a task may show."""

    @property
    def step(self) -> int:
        return self.edits[0].step

    def tokens(self, step: int, own: Sequence[Token]) -> list[Token]:
        tokens = list(own)
        for edit in sorted((each for each in self.edits if each.step == step), reverse=True):
            tokens[edit.start :] = [*words(edit.words), *unglue(tokens[edit.end :])]
        return tokens


def mutants(analysis: ProgramAnalysis, number: int, rng: random.Random) -> list[Mutant]:
    """Every one of the paragraph's, in a random order."""
    steps, data = analysis.program.rewritten[number].steps, analysis.program.data
    uses, conditions = analysis.usages[number].steps, conditions_of(steps, data, as_written=True)
    fields = list(dict.fromkeys(each.field for step in steps for each in data.references(step.piece.tokens)))
    found: list[Mutant] = []
    for at, step in enumerate(steps):
        piece = step.piece
        changes = [*_in_condition(conditions[at], piece.names)] if at in conditions else []
        if piece.names[:2] != ["EXEC", "SQL"] and piece.kind not in ("USE", "ENTRY"):
            changes += _in_words(
                piece, [clause.right_at for clause in clauses(conditions[at])] if at in conditions else None
            )
        changes += (
            _in_names(piece, fields, analysis, rng)
            if piece.kind not in ("EXEC", "SEARCH", "ENTRY", "USE") and "CONVERTING" not in piece.names
            else ()
        )
        changes += _in_parts(piece, data) if piece.kind not in ("EXEC", "ENTRY", "USE") else ()
        if piece.kind in VERBS - _NEVER_DELETED and not step.has_scope:
            changes.append((0, len(piece.tokens), "CONTINUE", True))
        found += [Mutant((Edit(at, start, end, words),), counts) for start, end, words, counts in changes]
        for (verb, word), (other_verb, other_word) in _OPPOSITES.items():
            if piece.kind == verb and word in piece.names and "GIVING" not in piece.names[: piece.names.index(word)]:
                second = piece.names.index(word)
                found.append(Mutant((Edit(at, 0, 1, other_verb), Edit(at, second, second + 1, other_word))))
        if at and _may_matter_in_order(steps[at - 1 : at + 1], uses[at - 1 : at + 1]):
            before = steps[at - 1].piece.tokens
            swap = Edit(at - 1, 0, len(before), spell(piece.tokens)), Edit(at, 0, len(piece.tokens), spell(before))
            found.append(Mutant(swap, counts=False))
    found = list(dict.fromkeys(found))
    rng.shuffle(found)
    return found


Change = tuple[int, int, str, bool]
"""An edit within a step, and whether its mutant counts."""


def _in_condition(condition: Condition, names: list[str]) -> Iterator[Change]:
    start, end = condition.span
    if isinstance(condition, Clause):
        if condition.operator:
            yield *condition.operator, OPPOSITE[condition.test].replace("<>", "NOT ="), True
            if condition.test in _OFF_BY_ONE:
                yield *condition.operator, _OFF_BY_ONE[condition.test], True
        elif condition.test == NAMED and names[start - 1] != "NOT":
            yield start, start + 1, f"NOT {names[start]}", True
        return
    if condition.word == "NOT" and "NOT" in names[start:end]:
        yield (at := names.index("NOT", start)), at + 1, "", True
    for first, second in pairwise(condition.parts) if condition.word in ("AND", "OR") else ():
        yield first.span[1], second.span[0], "AND" if condition.word == "OR" else "OR", True
        yield first.span[1], second.span[1], "", True
        if first is condition.parts[0]:
            is_short = isinstance(second, Clause) and second.right_at == second.span[0]  # as in A = 1 OR 2
            if isinstance(first, Clause) and is_short and first.right_at:
                yield first.right_at, second.span[0], "", True
            elif (
                not is_short
                and texts(next(clauses(second)).left[:1])
                == [name for name in names[second.span[0] :] if name not in ("(", "NOT")][:1]
            ):
                yield first.span[0], second.span[0], "", True
    for part in condition.parts:
        yield from _in_condition(part, names)


def _in_words(piece: Piece, compared: list[int] | None) -> Iterator[Change]:
    """`compared` has the places of a condition's right sides."""
    names, depth = piece.names, 0
    for at, token in enumerate(piece.tokens):
        name, depth = token.text, depth + (token.text == "(") - (token.text == ")")
        if token.is_number and (
            piece.kind not in ("PERFORM", "GO")
            or names[at - 1] not in ("PERFORM", "THRU", "THROUGH", "TO")
            or piece.is_loop
        ):
            step = Decimal(1).scaleb(int(token.number.as_tuple().exponent))
            # A larger subscript or length may lie outside its field, and a smaller one never does.
            is_position = depth and names[at - 1] in ("(", ":", ",") and names[at + 1 : at + 2] in ([")"], [":"], [","])
            is_up = not is_position or (name == "1" and ":" not in names)
            for value, counts in ((token.number + step, True), (token.number - step, not is_up))[not is_up :]:
                if value >= bool(is_position) or token.number < 0:
                    yield at, at + 1, f"{value:f}".replace(".", "," if "," in name else "."), counts
        elif name[0] in "\"'" and (altered := _alter_literal(name)):
            yield at, at + 1, altered, True
        elif near := _NEAR_WORDS.get(piece.kind, {}).get(name):
            yield at, at + 1, near, False
        elif (
            name in _FIGURATIVES
            and "CONVERTING" not in names
            and (compared is None or at in compared)
            and names[at - 1] != "ALL"
        ):
            yield at, at + 1, _FIGURATIVES[name], True
        elif name in _WORDS and piece.kind != "EXEC" and not token.glued and names[at + 1 : at + 2] != ["MODE"]:
            yield at, at + 1, _WORDS[name], True
        elif name == "FUNCTION" and names[at + 1 : at + 2] and names[at + 1] in _TEXT_FUNCTIONS:
            end = after_parenthesis(piece.tokens, at + 2)
            if operand_end(piece.tokens, at + 3) == end - 1 and names[end : end + 1] != ["("]:
                yield at, end, spell(piece.tokens[at + 3 : end - 1]), False
    if piece.kind == "COMPUTE" and "=" in names and "ROUNDED" not in names and not {"*", "/"}.isdisjoint(names):
        yield names.index("="), names.index("=") + 1, "ROUNDED =", False


def _in_parts(piece: Piece, data: DataDivision) -> Iterator[Change]:
    """A lost substring or delimiter, the first element for the right one, and a divisor with a digit too few."""
    names = piece.names
    for reference in data.references(piece.tokens):
        at = reference.end
        if names[at : at + 1] == ["("] and ":" in names[at : (end := after_parenthesis(piece.tokens, at))]:
            yield at, end, "", False
        elif _is_subscript(piece, at, data):
            yield reference.start, at, "1", False
    for at, name in enumerate(names):
        if piece.kind == "UNSTRING" and name == "OR":
            yield at, operand_end(piece.tokens, at + 1), "", False
        elif "MOD" in names[:at] and name.isdigit() and name.endswith("0") and int(name):
            yield at, at + 1, name[:-1], False


def _is_subscript(piece: Piece, end: int, data: DataDivision) -> bool:
    tables = (each for each in data.references(piece.tokens) if each.field.tables and each.end < end)
    return any(piece.names[it.end] == "(" and end < after_parenthesis(piece.tokens, it.end) for it in tables)


def _alter_literal(quoted: str) -> str | None:
    at = next((at for at, character in enumerate(quoted) if character.isalnum()), None)
    if at is None:
        return None
    following = {"9": "0", "Z": "A", "z": "a"}.get(
        quoted[at], chr(ord(quoted[at]) + 1) if quoted[at].isascii() else "X"
    )
    return quoted[:at] + following + quoted[at + 1 :]


def _in_names(piece: Piece, fields: list[Field], analysis: ProgramAnalysis, rng: random.Random) -> Iterator[Change]:
    """Names that a tired programmer might write instead: the field's neighbour, or another of the paragraph's."""
    places, data = analysis.layout.places, analysis.program.data
    for reference in data.references(piece.tokens):
        own, is_plain = reference.field, reference.end == reference.start + 1
        if own not in places or (piece.kind in ("WRITE", "REWRITE", "RELEASE") and reference.start == 1):
            continue
        family = own.parent.children if own.parent else [own]
        at = family.index(own)
        others = [name for name in own.conditions if name != reference.condition] if reference.condition else [
            other.name
            for other in (*family[max(0, at - 1) : at + 2], *(fields if is_plain else ()))
            if other is not own and other in places and other.tables == own.tables
            if bool(other.entry) == bool(own.entry)
            if places[other].usage == places[own].usage and not places[other].overlaps(places[own])
            if places[other].size >= places[own].size or ":" not in piece.names
            if not is_plain or data.name_of(other) == other.name
        ]  # fmt: skip
        if others:
            yield reference.start, reference.start + 1, rng.choice(others), True


def _may_matter_in_order(steps: Sequence[Step], uses: Sequence[StepUses]) -> bool:
    if any(step.piece.kind not in VERBS - _NEVER_DELETED or step.has_scope for step in steps):
        return False
    if any(step.stub or step.piece.kind == "PERFORM" for step in steps):
        return True
    pairs = (
        (a.field, b.field) for one, other in (uses, uses[::-1]) for a in one.set for b in (*other.read, *other.set)
    )
    return any(a is b or a in b.ancestors() or b in a.ancestors() for a, b in pairs)


def as_text(mutant: Mutant, excerpt: Excerpt) -> str | None:
    """The faulty body as its author might have written it. None if it cannot be, in its lines as they stand."""
    found, text = pieces(excerpt.tokens), excerpt.body
    for edit in sorted(mutant.edits, reverse=True):
        tokens = found[edit.step].tokens
        first, last = tokens[edit.start], tokens[edit.end - 1]
        if any(token.book for token in tokens):
            return None
        start, end, new = first.start, last.end, edit.words
        if text[tokens[0].start].islower() and not first.is_text:
            new = new.lower()
        if edit.words == "CONTINUE" and (lines := _own_lines(found, edit.step, text)):
            (start, end), new = lines, ""
        elif not new:
            start, end = (
                (start, tokens[edit.end].start) if edit.end < len(tokens) else (tokens[edit.start - 1].end, end)
            )
        text = text[:start] + new + text[end:]
    if excerpt.format == "fixed":
        lines_of = [(line, max(0, len(line) - RIGHT_MARGIN)) for line in text.split("\n")]
        if any(line[: AREA_B + excess].strip() for line, excess in lines_of if excess):
            return None
        text = "\n".join(line[excess:] for line, excess in lines_of)
    wanted = (token for number, piece in enumerate(found) for token in mutant.tokens(number, piece.tokens))
    return text if _bare(excerpt.reader.read(text, excerpt.format)) == _bare(wanted) else None


def _bare(tokens: Iterable[Token]) -> str:
    return "".join(name for name in texts(tokens) if name not in ("CONTINUE", "."))


def _own_lines(found: Sequence[Piece], number: int, text: str) -> tuple[int, int] | None:
    """The lines that can go with a statement, leaving no sign of it."""
    piece, around = found[number], [Piece(".", []), *found, Piece(".", [])]
    before, after = around[number], around[number + 2]
    own_sentence = before.kind == after.kind == "." and bool(after.tokens) and not after.tokens[0].book
    start, stop = piece.tokens[0].start, (after.tokens[0] if own_sentence else piece.tokens[-1]).end
    alone = not text[line_start(text, start) : start].strip() and not text[stop : line_end(text, stop)].strip()
    opens = before.kind in ("IF", "ELSE", "WHEN", PHRASE) or before.is_loop
    return (
        (line_start(text, start), line_end(text, stop))
        if alone and (after.kind in VERBS or not opens) and len(found) > 2
        else None
    )
