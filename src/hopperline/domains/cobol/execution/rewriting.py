"""Rewrites a paragraph to run in a harness. The original, its mutants and a model's answer all pass through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from hopperline.domains.cobol.execution.stubs import Stub, stub_for
from hopperline.domains.cobol.syntax.data import NOW, File
from hopperline.domains.cobol.syntax.stand_ins import response_code
from hopperline.domains.cobol.syntax.statements import PHRASE, VERBS, Piece, pieces
from hopperline.domains.cobol.syntax.tokens import Token, as_source, texts, words

SECTION_END = "EXIT SECTION"
TICK = 'CALL "hl_tick" RETURNING OMITTED END-CALL\n'
"""Counts a paragraph or a turn of a loop, so that an endless one ends the same way on any machine."""
_TAKES = {
    "END": {"READ", "RETURN", "SEARCH"},
    "INVALID": {"READ", "WRITE", "REWRITE", "DELETE", "START"},
    "EOP": {"WRITE"},
    "EXCEPTION": {"CALL", "ACCEPT", "DISPLAY", "STRING", "UNSTRING", "XML", "JSON"},
    "SIZE": {"ADD", "SUBTRACT", "MULTIPLY", "DIVIDE", "COMPUTE"},
}
_FIRST_OF_STATUS = {"END": "1", "INVALID": "2"}


class Surroundings(BaseModel):
    """What rewriting must know of the rest of the program."""

    labels: dict[str, tuple[int, int]]
    """The numbers of the first and last paragraphs that a name stands for."""
    files: dict[str, File]
    blocks: list[str]


@dataclass(frozen=True)
class Step:
    piece: Piece
    stub: Stub | None
    tokens: list[Token]
    """The piece's own, with the translator's names and the clock replaced."""


@dataclass
class Rewritten:
    code: str = ""
    steps: list[Step] = field(default_factory=list)
    performed: dict[str, tuple[int, int]] = field(default_factory=dict)
    left_for: dict[str, tuple[int, int]] = field(default_factory=dict)


@dataclass
class _Scope:
    verb: str
    stub: Stub | None = None
    has_else: bool = False


def rewrite(body: Sequence[Token], surroundings: Surroundings, probes: bool = False) -> Rewritten:
    """With `probes`, each statement tells the host its number among the steps."""
    return _Rewriter(surroundings, probes).run(pieces(body))


class _Rewriter:
    def __init__(self, surroundings: Surroundings, probes: bool) -> None:
        self._around, self._probes = surroundings, probes
        self._result = Rewritten()
        self._out: list[str] = []
        self._open: list[_Scope] = []

    def run(self, found: list[Piece]) -> Rewritten:
        for number, (piece, following) in enumerate(zip(found, [*found[1:], Piece("", [])], strict=False)):
            plain = Piece(piece.kind, list(self._plain(piece.tokens)))
            stub = stub_for(plain, self._around.files, self._around.blocks) if piece.kind in VERBS else None
            self._result.steps.append(Step(piece, stub, plain.tokens))
            if piece.kind in VERBS:
                self._out += [f'CALL "hl_at" USING "{number}" RETURNING OMITTED END-CALL\n'] * self._probes
                self._statement(plain, stub, following)
            else:
                self._joint(plain)
        if not found or found[-1].kind != ".":
            self._out.append(" CONTINUE.\n" if not found else " .\n")
        self._result.code = "".join(self._out)
        return self._result

    def _plain(self, tokens: list[Token]) -> Iterator[Token]:
        names, at = texts(tokens), 0
        while at < len(tokens):
            match names[at : at + 4]:
                case ["DFHRESP" | "DFHVALUE", "(", name, ")"]:
                    yield Token(str(response_code(name)))
                    at += 4
                case ["FUNCTION", "CURRENT-DATE" | "WHEN-COMPILED", *_]:
                    yield Token(NOW, tokens[at].glued)
                    at += 2
                case ["OF" | "IN", name, *_] if name in self._around.files:
                    at += 2
                case [name, *_]:
                    yield tokens[at]._replace(text=NOW) if name == "CURRENT-DATE" and at == 1 else tokens[at]
                    at += 1

    def _statement(self, piece: Piece, stub: Stub | None, following: Piece) -> None:
        tokens = stub.code if stub else piece.tokens
        if piece.kind == "PERFORM" and not piece.is_loop:
            tokens = self._rewrite_perform(tokens[1:])
        elif piece.kind == "GO" or piece.names[:2] == ["EXIT", "SECTION"]:
            tokens = self._rewrite_go_to(piece)
        self._out.append(as_source(tokens))
        if stub and piece.kind in ("SORT", "MERGE"):
            for at in (at for at, name in enumerate(piece.names) if name == "PROCEDURE"):
                rest = [token for token in piece.tokens[at + 1 :] if token.text != "IS"]
                self._out.append(
                    as_source(self._rewrite_perform(rest[: 3 if texts(rest[1:2]) in (["THRU"], ["THROUGH"]) else 1]))
                )
        self._out += [TICK] * piece.is_loop
        has_phrase = following.kind == PHRASE and piece.kind in _TAKES[following.phrase]
        if has_phrase or piece.is_loop or piece.kind in ("IF", "EVALUATE", "SEARCH"):
            self._open.append(_Scope(piece.kind, stub))
            if stub:
                self._out.append(f" EVALUATE {stub.status}(1:1)\n" if stub.status else " EVALUATE HL-WELL\n")
        elif following.kind == f"END-{piece.kind}" and piece.kind != "PERFORM":
            self._open.append(_Scope(piece.kind, Stub() if stub else None, has_else=True))

    def _joint(self, piece: Piece) -> None:
        """A stub's phrases become an EVALUATE, which must be closed wherever the statement's own scope ended."""

        def owns(scope: _Scope) -> bool:
            if piece.kind == PHRASE:
                return scope.verb in _TAKES[piece.phrase]
            if piece.kind == "ELSE":
                return scope.verb == "IF" and not scope.has_else
            return scope.verb in ("EVALUATE", "SEARCH") if piece.kind == "WHEN" else piece.kind == f"END-{scope.verb}"

        owner = next((scope for scope in reversed(self._open) if owns(scope)), None)
        while self._open and self._open[-1] is not owner and (owner or piece.kind == "."):
            self._close()
        if owner and owner.stub and piece.kind == PHRASE:
            first = "0" if piece.names[0] == "NOT" else _FIRST_OF_STATUS.get(piece.phrase, "?")
            self._out.append(f' WHEN "{first}"\n')
        elif owner and owner.stub:
            self._close()
        else:
            self._out.append(as_source(piece.tokens))
            if owner and piece.kind.startswith("END-"):
                self._open.pop()
            elif owner and piece.kind == "ELSE":
                owner.has_else = True

    def _close(self) -> None:
        if (scope := self._open.pop()).stub and not scope.has_else:
            self._out.append(" END-EVALUATE\n")

    def _label(self, tokens: Sequence[Token]) -> tuple[str, tuple[int, int] | None, Sequence[Token]]:
        """The paragraph's name at the start, its numbers if it is known, and the rest."""
        length = 3 if texts(tokens[1:2]) in (["OF"], ["IN"]) else 1
        name = " OF ".join(texts(tokens[:length:2]))
        return name, self._around.labels.get(name), tokens[length:]

    def _rewrite_perform(self, tokens: Sequence[Token]) -> list[Token]:
        name, first, rest = self._label(tokens)
        last = first
        if texts(rest[:1]) in (["THRU"], ["THROUGH"]):
            last_name, last, rest = self._label(rest[1:])
            name += f" THRU {last_name}"
        if not first or not last:
            return [*words("PERFORM"), *tokens]
        self._result.performed[name] = first[0], last[1]
        return [*words(f"PERFORM HL-P{first[0]} THRU HL-E{last[1]}"), *rest]

    def _rewrite_go_to(self, piece: Piece) -> list[Token]:
        if piece.kind == "EXIT":
            if not (section := self._around.labels.get(SECTION_END)):
                return piece.tokens
            self._result.left_for[SECTION_END] = section
            return words(f"GO TO HL-E{section[0]}")
        out, rest = words("GO TO"), piece.tokens[2 if piece.names[1:2] == ["TO"] else 1 :]
        while rest and (found := self._label(rest))[1]:
            self._result.left_for[found[0]] = found[1]
            out += words(f"HL-P{found[1][0]}")
            rest = list(found[2])
        return [*out, *rest]
