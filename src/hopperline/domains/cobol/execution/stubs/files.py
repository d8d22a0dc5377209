"""The stubs of statements on files."""

from collections.abc import Iterator
from contextlib import contextmanager

from hopperline.domains.cobol.execution.stubs.stub import Stub, Surroundings
from hopperline.domains.cobol.syntax.environment import File
from hopperline.domains.cobol.syntax.statements import Piece, operand_after, operands
from hopperline.domains.cobol.syntax.tokens import Token, texts, words

MODES = ("INPUT", "OUTPUT", "I-O", "EXTEND")
_TAPE_WORDS = ("REEL", "UNIT", "FOR", "REMOVAL", "REVERSED")
_FIRST_OF_STATUS = {"END": "1", "INVALID": "2"}


def first_of_status(phrase: str) -> str:
    """How a status starts that this phrase handles."""
    return _FIRST_OF_STATUS.get(phrase, "?")


def file_stub(stub: Stub, piece: Piece, around: Surroundings, phrase: str) -> None:
    """`phrase` is END or INVALID if the statement has one."""
    if piece.kind in ("OPEN", "CLOSE"):
        mode = ""
        for name in piece.names[1:]:
            if name in MODES:
                mode = f" {name}"
            elif name not in ("WITH", "LOCK", "NO", "REWIND", ",") and not (around.exact and name in _TAPE_WORDS):
                stub.record(f"{piece.kind}{mode} {name}")
                with _status(stub, around.files.get(name), around, ""):
                    pass
    elif piece.kind in ("WRITE", "REWRITE", "RELEASE"):
        _write(stub, piece, around, phrase)
    else:
        _by_file(stub, piece, around, phrase)


@contextmanager
def _status(stub: Stub, file: File | None, around: Surroundings, phrase: str) -> Iterator[None]:
    """A file that the program does not have leaves an undefined name, for the compiler to report."""
    stub.status = file.status if file else "UNKNOWN-FILE"
    stub.supply(words(stub.status), "file")
    unhandled = f'IF {stub.status}(1:1) NOT = "0" AND NOT = "{first_of_status(phrase)}"'
    if file and around.exact and not file.has_own_status and not file.handler:
        stub.add(f'{unhandled} MOVE "00" TO {stub.status} END-IF')  # such a failure would end the program
    yield
    if file and file.handler:
        stub.add(f"{unhandled} PERFORM HL-P{file.handler[0]} THRU HL-E{file.handler[1]} END-IF")
        stub.performed.append(file.handler)


def _by_file(stub: Stub, piece: Piece, around: Surroundings, phrase: str) -> None:
    verb, name, *rest = piece.names
    file = around.files.get(name)
    direction = [word for word in rest if word in ("NEXT", "PREVIOUS", ">", ">=", "<", "<=", "GREATER", "LESS", "NOT")]
    key = list(operands(piece.tokens))[-1] if "KEY" in rest and "INTO" not in rest[rest.index("KEY") :] else []
    if file and file.key and not key and "NEXT" not in rest and "PREVIOUS" not in rest:
        key = words(file.key)
    if not (file and file.key) and "NEXT" in direction:
        direction.remove("NEXT")
    stub.record(" ".join([verb, name, *direction, *"?" * bool(key)]), *([key] if key else []))
    with _status(stub, file, around, phrase):
        if verb in ("READ", "RETURN") and file and file.records:
            stub.add(f'IF {stub.status}(1:1) = "0"')
            stub.supply(words(file.records[0]), whole_area=around.exact)
            stub.supply(words(file.length or ""))
            stub.supply(words(file.relative_key or "") if not key else [])
            _move_longest(stub, file.records if around.exact else file.records[:1], file, piece)
            stub.add("END-IF")


def _move_longest(stub: Stub, records: list[str], file: File, piece: Piece) -> None:
    """INTO takes the file's whole area, and only the compiler knows which record covers that."""
    target = operand_after(piece.tokens, "INTO")
    if len(records) == 1:
        stub.move(_as_long_as(words(records[0]), file), target)
    elif target:
        stub.add(f"EVALUATE FUNCTION MAX({' '.join(f'FUNCTION LENGTH({each})' for each in records)})")
        for record in records:
            stub.add(f"WHEN FUNCTION LENGTH({record})")
            stub.move(_as_long_as(words(record), file), target)
        stub.add("END-EVALUATE")


def _write(stub: Stub, piece: Piece, around: Surroundings, phrase: str) -> None:
    record, names = next(operands(piece.tokens[1:])), piece.names
    file = next((file for file in around.files.values() if names[1] in file.records), None)
    stub.move(operand_after(piece.tokens, "FROM"), record)
    start = next((at for at, name in enumerate(names) if name in ("BEFORE", "AFTER")), len(names))
    spacing = [token for token in piece.tokens[start:] if token.text not in ("ADVANCING", "LINE", "LINES")]
    # A field that holds a number of lines counts by its value.
    lines = spacing[1:] if around.exact and {"PAGE", *around.mnemonics}.isdisjoint(texts(spacing)) else []
    label = [*names[:2], "?", *texts(spacing[:1] if lines else spacing), *"?" * bool(lines)]
    stub.record(" ".join(label), _as_long_as(record, file), *([lines] if lines else []))
    with _status(stub, file, around, phrase):
        if piece.kind == "WRITE" and file and file.relative_key and not file.key:
            stub.add(f'IF {stub.status}(1:1) = "0"')
            stub.supply(words(file.relative_key))
            stub.add("END-IF")


def _as_long_as(record: list[Token], file: File | None) -> list[Token]:
    return [*record, *words(f"(1:{file.length})")] if file and file.length else record
