"""Rewrites a paragraph to run in a harness. The original, its mutants and a model's answer all pass through here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile

from hopperline.domains.cobol.execution.stubs import stub_for
from hopperline.domains.cobol.execution.stubs.embedded import with_whenever
from hopperline.domains.cobol.execution.stubs.files import first_of_status
from hopperline.domains.cobol.execution.stubs.stub import Stub, Surroundings
from hopperline.domains.cobol.syntax.data import NOW, OUTCOME
from hopperline.domains.cobol.syntax.stand_ins import response_code
from hopperline.domains.cobol.syntax.statements import PHRASE, VERBS, Piece, operand_after, operand_end, pieces
from hopperline.domains.cobol.syntax.tokens import Token, after_parenthesis, as_source, texts, unglue, words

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
_OVERFLOW = {"STRING", "UNSTRING"}
"""These take ON OVERFLOW, and not ON EXCEPTION. CALL takes either."""


@dataclass(frozen=True)
class Step:
    piece: Piece
    stub: Stub | None
    tokens: list[Token]
    """The piece's own, with the translator's names and the clock replaced."""
    owner: int | None = None
    """For the likes of WHEN and END-IF, the step that opened their scope."""
    has_scope: bool = False
    """Whether other pieces belong to this statement."""


@dataclass
class Rewritten:
    steps: list[Step] = field(default_factory=list)
    parts: list[str] = field(default_factory=list)
    """The code of each step."""
    performed: dict[str, tuple[int, int]] = field(default_factory=dict)
    left_for: dict[str, tuple[int, int]] = field(default_factory=dict)

    @property
    def ending(self) -> str:
        return " CONTINUE.\n" if not self.steps else "" if self.steps[-1].piece.kind == "." else " .\n"

    @property
    def code(self) -> str:
        return "".join(self.parts) + self.ending


@dataclass
class _Scope:
    verb: str
    step: int
    stub: Stub | None = None
    has_else: bool = False


def rewrite(body: Sequence[Token], surroundings: Surroundings) -> Rewritten:
    return _Rewriter(surroundings).run(pieces(body))


def end_test(how: str) -> str:
    return f'CALL "hl_end" USING "{how}" RETURN-CODE RETURNING OMITTED END-CALL\n'


def _takes(verb: str, phrase: Piece, exact: bool) -> bool:
    if exact and phrase.phrase == "EXCEPTION":
        return verb == "CALL" or (verb in _TAKES["EXCEPTION"] and ("OVERFLOW" in phrase.names) == (verb in _OVERFLOW))
    return verb in _TAKES[phrase.phrase]


def _handling_phrase(found: Sequence[Piece], at: int, exact: bool) -> str:
    """The phrase by which the statement here handles a failure. Its opposite may come first."""
    verb, following = found[at].kind, found[at + 1 : at + 2]
    if not following or following[0].kind != PHRASE or not _takes(verb, following[0], exact):
        return ""
    phrase = following[0].phrase
    within = takewhile(lambda piece: piece.kind not in (".", verb, f"END-{verb}"), islice(found, at + 1, None))
    return phrase * any(each.kind == PHRASE and each.phrase == phrase and each.names[0] != "NOT" for each in within)


def _divisors(piece: Piece) -> Iterator[Sequence[Token]]:
    if piece.kind == "DIVIDE":
        yield operand_after(piece.tokens, "BY" if "BY" in piece.names else "DIVIDE")
    for at in range(1, len(piece.names) if piece.kind == "COMPUTE" else 0):
        if piece.names[at - 1] == "/" and piece.names[at] not in "+-":
            yield piece.tokens[at : (after_parenthesis if piece.names[at] == "(" else operand_end)(piece.tokens, at)]


class _Rewriter:
    def __init__(self, surroundings: Surroundings) -> None:
        self._around = surroundings
        self._result = Rewritten()
        self._out: list[str] = []
        self._open: list[_Scope] = []

    def run(self, found: list[Piece]) -> Rewritten:
        for number, (piece, following) in enumerate(zip(found, [*found[1:], Piece("", [])], strict=False)):
            plain, depth = Piece(piece.kind, list(self._plain(piece.tokens))), len(self._open)
            if piece.kind in VERBS:
                stub = stub_for(plain, self._around, _handling_phrase(found, number, self._around.exact))
                self._statement(number, plain, stub, following)
                self._result.steps.append(Step(piece, stub, plain.tokens, has_scope=len(self._open) > depth))
            else:
                self._result.steps.append(Step(piece, None, plain.tokens, self._joint(plain)))
            self._result.parts.append("".join(self._out))
            self._out.clear()
            if (
                self._around.exact
                and (whenever := with_whenever(piece, self._around.whenever)) != self._around.whenever
            ):
                self._around = self._around.model_copy(update={"whenever": whenever})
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
                    is_register = name == "CURRENT-DATE" and at == 1 and name not in self._around.blocks
                    yield tokens[at]._replace(text=NOW) if is_register else tokens[at]
                    at += 1

    def _statement(self, number: int, piece: Piece, stub: Stub | None, following: Piece) -> None:
        tokens = stub.code if stub else piece.tokens
        if piece.kind == "PERFORM" and not piece.is_loop:
            tokens = self._rewrite_perform(tokens[1:])
        elif piece.kind == "GO" or piece.names[:2] == ["EXIT", "SECTION"]:
            tokens = self._rewrite_go_to(piece)
        has_phrase = following.kind == PHRASE and _takes(piece.kind, following, self._around.exact)
        # GnuCOBOL would leave the result as it was, and so pass an answer that forgets to test for zero.
        for divisor in _divisors(piece) if self._around.exact and not has_phrase else ():
            if divisor and not divisor[0].is_number:
                self._out.append(f"IF {as_source(unglue(divisor))} = 0 {end_test('!it divides by zero')} END-IF\n")
        self._out.append(as_source(tokens))
        for condition, target in stub.jumps if stub else ():
            self._out.append(
                f"IF {condition} {as_source(self._rewrite_go_to(Piece('GO', words(f'GO {target}'))))} END-IF\n"
            )
        self._result.performed |= {f"USE {span}": span for span in stub.performed} if stub else {}
        if stub and piece.kind in ("SORT", "MERGE"):
            for at in (at for at, name in enumerate(piece.names) if name == "PROCEDURE"):
                rest = [token for token in piece.tokens[at + 1 :] if token.text != "IS"]
                self._out.append(
                    as_source(self._rewrite_perform(rest[: 3 if texts(rest[1:2]) in (["THRU"], ["THROUGH"]) else 1]))
                )
        self._out += [TICK] * piece.is_loop
        if has_phrase or piece.is_loop or piece.kind in ("IF", "EVALUATE", "SEARCH"):
            self._open.append(_Scope(piece.kind, number, stub))
            if stub:
                by_status = stub.status and not (self._around.exact and following.phrase == "EOP")
                outcome = OUTCOME if self._around.exact else "HL-WELL"
                self._out.append(f" EVALUATE {stub.status}(1:1)\n" if by_status else f" EVALUATE {outcome}\n")
        elif following.kind == f"END-{piece.kind}" and piece.kind != "PERFORM":
            self._open.append(_Scope(piece.kind, number, Stub() if stub else None, has_else=True))

    def _joint(self, piece: Piece) -> int | None:
        """A stub's phrases become an EVALUATE, which must be closed wherever the statement's own scope ended.

        Returns the step that the piece belongs to.
        """

        def owns(scope: _Scope) -> bool:
            if piece.kind == PHRASE:
                return _takes(scope.verb, piece, self._around.exact)
            if piece.kind == "ELSE":
                return scope.verb == "IF" and not scope.has_else
            return scope.verb in ("EVALUATE", "SEARCH") if piece.kind == "WHEN" else piece.kind == f"END-{scope.verb}"

        owner = next((scope for scope in reversed(self._open) if owns(scope)), None)
        while self._open and self._open[-1] is not owner and (owner or piece.kind == "."):
            self._close()
        if owner and owner.stub and piece.kind == PHRASE:
            first = "0" if piece.names[0] == "NOT" else first_of_status(piece.phrase)
            self._out.append(f' WHEN "{first}"\n')
        elif owner and owner.stub:
            self._close()
        else:
            self._out.append(as_source(piece.tokens))
            if owner and piece.kind.startswith("END-"):
                self._open.pop()
            elif owner and piece.kind == "ELSE":
                owner.has_else = True
        return owner.step if owner else None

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
