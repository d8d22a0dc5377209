"""What stands in for the world outside a program: files, other programs, CICS, SQL, DL/I and the clock.

A stub is a few calls to host.c. `hl_out` records what goes out, `hl_in` supplies what comes in, and `hl_end` ends
the test. An input is known by its field and by how often that field has been supplied, never by where the call stands.
"""

from collections.abc import Sequence

from hopperline.domains.cobol.execution.stubs.embedded import cics_stub, dli_stub, sql_stub
from hopperline.domains.cobol.execution.stubs.files import file_stub
from hopperline.domains.cobol.execution.stubs.stub import Stub, Surroundings
from hopperline.domains.cobol.syntax.data import NOW, OUTCOME
from hopperline.domains.cobol.syntax.environment import File as File
from hopperline.domains.cobol.syntax.statements import Piece, operand_after, operands
from hopperline.domains.cobol.syntax.statements import operand_end as operand_end
from hopperline.domains.cobol.syntax.tokens import Token, texts, unglue, words
from hopperline.domains.cobol.syntax.tokens import after_parenthesis as after_parenthesis
from hopperline.domains.cobol.syntax.tokens import spell as spell

_ABENDS = {"CEE3ABD", "CEE3AB2", "ILBOABN0"}
_CLOCK = {("DATE",): "3:6", ("DATE", "YYYYMMDD"): "1:8", ("TIME",): "9:8"}
_SCREEN_WORDS = {"UPON", "AT", "LINE", "COL", "COLUMN", "POSITION", "WITH", "NO", "ERASE", "FOREGROUND-COLOR"}
_CALL_WORDS = {"USING", "BY", "REFERENCE", "CONTENT", "VALUE", "OMITTED", "STATIC", ","}
_RECORDED_ONLY = {"ALLOCATE", "CANCEL", "COMMIT", "FREE", "GENERATE", "INITIATE", "ROLLBACK", "TERMINATE", "UNLOCK"}


def stub_for(piece: Piece, around: Surroundings, phrase: str = "") -> Stub | None:
    """None for a statement that runs as it is. `phrase` is the one, if any, by which it handles a failure."""
    stub, names, tokens = Stub(), piece.names, piece.tokens
    if around.exact and phrase in ("EXCEPTION", "EOP"):
        stub.supply(words(OUTCOME), "outcome")
    match names:
        case ["EXEC", "CICS", _, *_, "END-EXEC"]:
            cics_stub(stub, tokens[2:-1], around)
        case ["EXEC", "SQL", _, *_, "END-EXEC"]:
            sql_stub(stub, tokens[2:-1], around)
        case ["EXEC", "DLI", _, *_, "END-EXEC"]:
            dli_stub(stub, tokens[2:-1], around)
        case ["CALL", _, *_]:
            _call(stub, tokens[1:], around)
        case ["OPEN" | "CLOSE", *_] | ["READ" | "RETURN" | "DELETE" | "START" | "WRITE" | "REWRITE" | "RELEASE", _, *_]:
            file_stub(stub, piece, around, phrase)
        case ["SORT" | "MERGE", name, *_] if name in around.files:
            end = names.index("PROCEDURE") - 1 if "PROCEDURE" in names else len(names)
            stub.record(" ".join(name for name in names[:end] if name not in ("ON", "KEY")))
        case ["ACCEPT", _, *_]:
            _accept(stub, tokens[1:])
        case ["DISPLAY", *_]:
            _display(stub, tokens)
        case ["STOP", *_] | ["GOBACK", *_] | ["EXIT", "PROGRAM" | "FUNCTION", *_]:
            stub.move(operand_after(tokens, "RETURNING") or operand_after(tokens, "GIVING"), words("RETURN-CODE"))
            stub.end("STOP RUN" if names[0] == "STOP" else "GOBACK")
        case ["ENTRY" | "USE", *_]:
            stub.add("CONTINUE")
        case [verb, *_] if verb in _RECORDED_ONLY or (verb == "SET" and {"ADDRESS", "ENTRY", "ENVIRONMENT"} & {*names}):
            stub.record(" ".join(names))
            if around.exact and names[:3] == ["SET", "ADDRESS", "OF"]:  # the record is now other storage
                stub.supply(tokens[3:4], "argument")
        case [verb, *_] if verb in ("EXEC", "CALL", "ACCEPT", "READ", "WRITE"):
            stub.add(f"MOVE INCOMPLETE-{verb}")
        case _:
            return None
    return stub


def _call(stub: Stub, tokens: Sequence[Token], around: Surroundings) -> None:
    sent: list[list[Token]] = []
    changed, by_reference = [], True
    parts = list(operands(tokens))
    for at, part in enumerate(parts):
        if (name := part[0].text) in ("RETURNING", "GIVING"):
            changed += [each for each in parts[at + 1 :] if each[0].text not in ("OMITTED", "NULL", "NOTHING")]
            break
        by_reference = name == "REFERENCE" or (by_reference and name not in ("CONTENT", "VALUE"))
        if name not in _CALL_WORDS:
            changed += [part] if by_reference and sent and name not in ("ADDRESS", "FUNCTION") else []
            sent.append(part)
    shared = [words(name) for name in around.shared]
    stub.record("CALL" + " ?" * len(sent), *sent, *shared)
    if sent and (program := sent[0][0].text.strip("\"' ").upper()) in _ABENDS:
        stub.end(program)
    if "RETURN-CODE" in around.blocks and {"RETURNING", "GIVING"}.isdisjoint(texts(tokens)):
        changed.append(words("RETURN-CODE"))
    may_fail = bool(stub.received)
    stub.add(f'IF {OUTCOME} = "0" CONTINUE' * may_fail)
    for target in (*changed, *shared):
        stub.supply(target, "argument")
    stub.add("END-IF" * may_fail)


def _accept(stub: Stub, tokens: Sequence[Token]) -> None:
    target = next(operands(tokens))
    rest = texts(tokens[len(target) :])
    source = tuple(rest[1:]) if rest[:1] == ["FROM"] else ()
    if source in _CLOCK:
        stub.move(words(f"{NOW}({_CLOCK[source]})"), target)
    else:
        stub.record(" ".join(["ACCEPT", *(word for word in source if word not in ("CONSOLE", "SYSIN"))]))
        stub.supply(target if target[0].text != "OMITTED" else [])


def _display(stub: Stub, tokens: Sequence[Token]) -> None:
    """All goes to one stream, which the host keeps."""
    names = texts(tokens)
    end = next((at for at, name in enumerate(names) if name in _SCREEN_WORDS), len(names))
    stub.code += tokens[:end]
    stub.sent += unglue(tokens[1:end])
    stub.add("NO ADVANCING END-DISPLAY" if "ADVANCING" in names else "END-DISPLAY")
