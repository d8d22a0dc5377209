"""Small faults in a paragraph's own text: to measure its tests by, and for a model to repair."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from hopperline.domains.cobol.mining.observed import ProgramAnalysis
from hopperline.domains.cobol.mining.usage import is_condition
from hopperline.domains.cobol.syntax.data import Field
from hopperline.domains.cobol.syntax.source import AREA_B, RIGHT_MARGIN, Format, line_end, line_start
from hopperline.domains.cobol.syntax.statements import PHRASE, VERBS, Piece
from hopperline.domains.cobol.syntax.tokens import Token

_IN_CONDITIONS = {
    ">": ">=", "<": "<=", ">=": ">", "<=": "<", "GREATER": "LESS", "LESS": "GREATER", "AND": "OR", "OR": "AND",
    "NOT": "", "<>": "=",
}  # fmt: skip
_ANYWHERE = {"+": "-", "-": "+", "*": "+", "/": "*", "ROUNDED": "", "UP": "DOWN", "DOWN": "UP"}
_FIGURATIVES = {"SPACES": "ZEROS", "SPACE": "ZERO", "ZEROS": "1", "ZERO": "1", "ZEROES": "1", "LOW-VALUES": "SPACES"}
_OPPOSITES = {("ADD", "TO"): ("SUBTRACT", "FROM"), ("SUBTRACT", "FROM"): ("ADD", "TO")}
_NEVER_DELETED = {"IF", "EVALUATE", "SEARCH", "CONTINUE", "EXIT", "NEXT", "ENTRY", "USE"}

Edit = tuple[int, int, str]


@dataclass(frozen=True)
class Mutant:
    text: str
    step: int
    """The piece that differs."""


def mutants(
    text: str,
    span: tuple[int, int],
    format: Format,
    found: Sequence[Piece],
    analysis: ProgramAnalysis,
    rng: random.Random,
) -> Iterator[Mutant]:
    """Every one, in a random order. `text` is the file, and `span` the paragraph's body in it."""
    fields = list(
        dict.fromkeys(each.field for piece in found for each in analysis.program.data.references(piece.tokens))
    )
    candidates = [
        (number, edits)
        for number, piece in enumerate(found)
        for edits in (*_changes(piece, text, fields, analysis, rng), *_deletion(found, number, text))
    ]
    rng.shuffle(candidates)
    seen = {text[slice(*span)]}
    for number, edits in candidates:
        if (mutated := _apply_edits(text, span, edits, format)) is not None and mutated not in seen:
            seen.add(mutated)
            yield Mutant(mutated, number)


def _changes(
    piece: Piece, text: str, fields: list[Field], analysis: ProgramAnalysis, rng: random.Random
) -> Iterator[list[Edit]]:
    def put(token: Token, word: str) -> Edit:
        """In the letter case of what it replaces."""
        own = text[token.start : token.end] if token.text[0].isalpha() else text[piece.tokens[0].start]
        return token.start, token.end + (not word and text[token.end] == " "), word.lower() if own.islower() else word

    names, condition = piece.names, is_condition(piece)
    for at, token in enumerate(piece.tokens):
        if "\n" in text[token.start : token.end] or names[:2] == ["EXEC", "SQL"]:
            continue
        if token.is_number and (piece.kind != "PERFORM" or at > 1):
            step = Decimal(1).scaleb(-len(token.text.partition(".")[2]))
            yield [put(token, f"{Decimal(token.text) + step:f}")]
        elif token.text[0] in "\"'" and (altered := _alter_literal(token.text)):
            yield [(token.start, token.end, altered)]
        elif word := _FIGURATIVES.get(token.text):
            yield [put(token, word)]
        elif token.text in _ANYWHERE and piece.kind != "EXEC" and not token.glued:
            yield [put(token, _ANYWHERE[token.text])]
        elif condition and token.text in _IN_CONDITIONS and names[at + 1 : at + 2] != ["EQUAL"] * (token.text == "OR"):
            yield [put(token, _IN_CONDITIONS[token.text])]
        elif condition and token.text in ("=", "EQUAL") and names[at - 1] not in ("NOT", "OR"):
            yield [put(token, f"NOT {token.text}")]
    for (verb, preposition), (other_verb, other_preposition) in _OPPOSITES.items():
        if piece.kind == verb and preposition in names:
            yield [put(piece.tokens[0], other_verb), put(piece.tokens[names.index(preposition)], other_preposition)]
    for reference in analysis.program.data.references(piece.tokens) if piece.kind != "EXEC" else ():
        token, field = piece.tokens[reference.start], reference.field
        if reference.condition and condition and names[reference.start - 1] in ("IF", "AND", "OR", "UNTIL"):
            yield [put(token, f"NOT {token.text}")]
        elif others := _stand_ins_for(field, reference.condition, fields, analysis) * (
            reference.end == reference.start + 1
        ):
            yield [put(token, rng.choice(others))]


def _alter_literal(quoted: str) -> str | None:
    at = next((at for at, character in enumerate(quoted) if character.isascii() and character.isalnum()), None)
    if at is None:
        return None
    following = {"9": "0", "Z": "A", "z": "a"}.get(quoted[at], chr(ord(quoted[at]) + 1))
    return quoted[:at] + following + quoted[at + 1 :]


def _stand_ins_for(field: Field, condition: str | None, fields: list[Field], analysis: ProgramAnalysis) -> list[str]:
    """Names that a tired programmer might write instead."""
    if condition:
        return [name for name in field.conditions if name != condition]
    places = analysis.layout.places
    return [
        other.name
        for other in fields
        if other is not field and field in places and other in places and len(other.tables) == len(field.tables)
        if places[other].usage == places[field].usage and analysis.program.data.name_of(other) == other.name
    ]


def _deletion(found: Sequence[Piece], number: int, text: str) -> Iterator[list[Edit]]:
    piece, around = found[number], [Piece(".", []), *found, Piece(".", [])]
    before, after = around[number], around[number + 2]
    has_scope = piece.is_loop or (piece.kind != "PERFORM" and after.kind in (PHRASE, f"END-{piece.kind}"))
    if piece.kind not in VERBS - _NEVER_DELETED or has_scope:
        return
    start, end = piece.tokens[0].start, piece.tokens[-1].end
    own_sentence = before.kind == after.kind == "." and bool(after.tokens)
    stop = after.tokens[0].end if own_sentence else end
    alone = not text[line_start(text, start) : start].strip() and not text[stop : line_end(text, stop)].strip()
    opens = before.kind in ("IF", "ELSE", "WHEN", PHRASE) or before.is_loop
    if alone and (after.kind in VERBS or not opens) and len(found) > 2:
        yield [(line_start(text, start), line_end(text, stop), "")]
    else:
        yield [(start, end, "continue" if text[start].islower() else "CONTINUE")]


def _apply_edits(text: str, span: tuple[int, int], edits: list[Edit], format: Format) -> str | None:
    """None if a line would pass the margin."""
    body = text[slice(*span)]
    for start, end, replacement in sorted(edits, reverse=True):
        body = body[: start - span[0]] + replacement + body[end - span[0] :]
    if format == "free":
        return body
    fitted = []
    for line in body.split("\n"):
        if (excess := len(line) - RIGHT_MARGIN) > 0:
            if line[: AREA_B + excess].strip():
                return None
            line = line[excess:]
        fitted.append(line)
    return "\n".join(fitted)
