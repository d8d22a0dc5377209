"""Cuts procedure code into a flat list of pieces: each statement's head, and the words that nest statements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from hopperline.domains.cobol.syntax.source import WORD
from hopperline.domains.cobol.syntax.tokens import Token, after_parenthesis, texts, unglue

_EFFECTIVE_VERBS = frozenset({
    "ACCEPT", "ADD", "ALLOCATE", "CALL", "CANCEL", "CLOSE", "COMMIT", "COMPUTE", "DELETE", "DISPLAY", "DIVIDE", "EXEC",
    "FREE", "GENERATE", "GO", "INITIALIZE", "INITIATE", "INSPECT", "MERGE", "MOVE", "MULTIPLY", "OPEN", "READ",
    "RELEASE", "RETURN", "REWRITE", "ROLLBACK", "SEARCH", "SET", "SORT", "START", "STRING", "SUBTRACT", "TERMINATE",
    "UNLOCK", "UNSTRING", "WRITE",
})  # fmt: skip
VERBS = _EFFECTIVE_VERBS | {
    "ALTER", "CONTINUE", "ENTRY", "EVALUATE", "EXIT", "GOBACK", "IF", "JSON", "NEXT", "PERFORM", "STOP", "USE", "XML",
}  # fmt: skip
SCOPE_ENDS = frozenset(f"END-{verb}" for verb in (
    "ACCEPT", "ADD", "CALL", "COMPUTE", "DELETE", "DISPLAY", "DIVIDE", "EVALUATE", "EXEC", "IF", "JSON", "MULTIPLY",
    "PERFORM", "READ", "RETURN", "REWRITE", "SEARCH", "START", "STRING", "SUBTRACT", "UNSTRING", "WRITE", "XML",
))  # fmt: skip
_JOINTS = SCOPE_ENDS - {"END-EXEC"} | {"ELSE", "WHEN", "."}
_PHRASES = {"END": "END", "INVALID": "INVALID", "EOP": "EOP", "END-OF-PAGE": "EOP", "SIZE": "SIZE"}
_PHRASES |= {"EXCEPTION": "EXCEPTION", "OVERFLOW": "EXCEPTION"}
_STARTS = VERBS | _JOINTS | {"NOT", "AT", "ON", *_PHRASES}
_NOT_A_VERB_AFTER = {("EXIT", "PERFORM"), ("XML", "GENERATE"), ("JSON", "GENERATE"), ("TO", "ENTRY")}
_LOOP_WORDS = {"UNTIL", "VARYING", "WITH", "TEST", "FOREVER", "FUNCTION", "LENGTH"}
_BEFORE_TARGET = {"PERFORM", "GO", "PROCEDURE", "THRU", "THROUGH"}
PHRASE = "phrase"


@dataclass(frozen=True)
class Piece:
    kind: str
    """A verb, a word such as ELSE or END-IF, a full stop, or PHRASE for the likes of NOT AT END."""
    tokens: list[Token]

    @cached_property
    def names(self) -> list[str]:
        return texts(self.tokens)

    @property
    def phrase(self) -> str:
        return next(_PHRASES[name] for name in self.names if name in _PHRASES)

    @property
    def is_loop(self) -> bool:
        """Whether it is a PERFORM with its body in line."""
        if self.kind != "PERFORM":
            return False
        end = operand_end(self.tokens, 1)
        return len(self.names) == 1 or self.names[1] in _LOOP_WORDS or self.names[end : end + 1] == ["TIMES"]


def pieces(tokens: Sequence[Token]) -> list[Piece]:
    names, found, at = texts(tokens), [], 0
    while at < len(names):
        kind, end = _opening(names, at) or ("?", at + 1)
        if kind == "EXEC":
            end = next((end + 1 for end in range(at, len(names)) if names[end] == "END-EXEC"), len(names))
        elif kind == "USE":  # its EXCEPTION opens no phrase
            end = next((end for end in range(at, len(names)) if names[end] == "."), len(names))
        elif kind in VERBS or kind in ("WHEN", "?"):
            while end < len(names) and not _opening(names, end):
                end += 1
        found.append(Piece(kind, unglue(tokens[at:end])))
        at = end
    return found


def _opening(names: list[str], at: int) -> tuple[str, int] | None:
    """The kind of piece that starts here, and the end of its opening words."""
    if (name := names[at]) not in _STARTS:
        return None
    if name in _JOINTS:
        return name, at + 1
    if name in VERBS:
        is_verb = names[at + 1 : at + 2] == ["SENTENCE"] if name == "NEXT" else True
        return (name, at + 1) if is_verb and (at == 0 or (names[at - 1], name) not in _NOT_A_VERB_AFTER) else None
    at += names[at] == "NOT"
    at += names[at : at + 1] in (["AT"], ["ON"])
    word, following = [*names[at : at + 2], "", ""][:2]
    if word not in _PHRASES or (word == "SIZE" and following != "ERROR"):
        return None
    return PHRASE, at + 1 + ((word, following) in (("SIZE", "ERROR"), ("INVALID", "KEY")))


def operand_end(tokens: Sequence[Token], at: int) -> int:
    """The end of the identifier, literal or function call that starts here."""
    names = texts(tokens[at : at + 2])
    if names[1:] == ["OF"] and names[0] in ("LENGTH", "ADDRESS"):
        return operand_end(tokens, at + 2)
    end = at + (2 if names[:1] in (["FUNCTION"], ["ALL"]) else 1)
    while end + 1 < len(tokens) and tokens[end].text in ("OF", "IN"):
        end += 2
    while end < len(tokens) and tokens[end].text == "(":
        end = after_parenthesis(tokens, end)
    return min(end, len(tokens))


def operands(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    at = 0
    while at < len(tokens):
        end = operand_end(tokens, at)
        yield unglue(tokens[at:end])
        at = end


def operand_after(tokens: Sequence[Token], word: str) -> list[Token]:
    names = texts(tokens)
    if word not in names:
        return []
    at = names.index(word) + 1
    at += names[at : at + 1] == ["IS"]
    return unglue(tokens[at : operand_end(tokens, at)])


def written_span(piece: Piece) -> range:
    """The positions among which stand the fields that the statement sets."""
    names = piece.names

    def first(*choices: str) -> int:
        return next((at for at, name in enumerate(names) if name in choices), len(names))

    match piece.kind:
        case "MOVE":
            return range(first("TO"), len(names))
        case "ADD" | "SUBTRACT" | "MULTIPLY" | "DIVIDE":
            return range(first("GIVING") if "GIVING" in names else first("TO", "FROM", "BY", "INTO"), len(names))
        case "COMPUTE" | "SET" | "INITIALIZE":
            return range(1, first("=", "EQUAL", "TO", "UP", "DOWN", "REPLACING"))
        case "STRING" | "UNSTRING":
            return range(first("INTO"), len(names))
        case "INSPECT":
            return range(1 if first("REPLACING", "CONVERTING") < len(names) else first("TALLYING"), first("FOR", "BY"))
        case "PERFORM" | "SEARCH":
            return range(first("VARYING"), first("FROM"))
        case "SORT" | "XML" | "JSON":
            return range(1, min(3, len(names)))
    return range(0)


def targets(tokens: Sequence[Token]) -> set[str]:
    """The paragraphs that this code performs or goes to."""
    found: set[str] = set()
    for piece in pieces(tokens):
        names = [name for name in piece.names if name not in ("TO", "IS")]
        if piece.kind in ("GO", "SORT", "MERGE") or (piece.kind == "PERFORM" and not piece.is_loop):
            found |= {name for word, name in pairwise(names) if word in _BEFORE_TARGET and WORD.fullmatch(name)}
    return found


def has_statement(tokens: Sequence[Token]) -> bool:
    """Whether the code does more than stop, or test a condition."""
    return not _EFFECTIVE_VERBS.isdisjoint(texts(tokens)) or bool(targets(tokens))
