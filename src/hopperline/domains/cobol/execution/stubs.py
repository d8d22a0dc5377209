"""What stands in for the world outside a program: files, other programs, CICS, SQL, DL/I and the clock.

A stub is a few calls to host.c. `hl_out` records what goes out, `hl_in` supplies what comes in, and `hl_end` ends
the test. An input is known by its field and by how often that field has been supplied, never by where the call stands.
"""

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from hopperline.domains.cobol.syntax.data import NOW, File
from hopperline.domains.cobol.syntax.statements import Piece, operand_after, operand_end, operands
from hopperline.domains.cobol.syntax.tokens import Token, after_parenthesis, spell, texts, unglue, words

InputKind = Literal["data", "argument", "file", "cics", "sql", "dli"]

_ABENDS = {"CEE3ABD", "CEE3AB2", "ILBOABN0"}
_CICS_ENDS = {"RETURN", "XCTL"}
_CICS_ASKS = {"ASSIGN", "ASKTIME", "FORMATTIME", "INQUIRE", "RETRIEVE"}
_CICS_RECEIVES = {"INTO", "NUMITEMS", "COMPSTATUS", "ABCODE", "CHILD", "ANY"}
_CICS_KEYS = {"PROGRAM", "FILE", "DATESEP", "TIMESEP", "ASSOCIATION", "TERMINAL", "TRANSACTION"}
_UNRECORDED = {"RESP", "RESP2", "NOHANDLE", "INTO", "SET"}
_CLOCK = {("DATE",): "3:6", ("DATE", "YYYYMMDD"): "1:8", ("TIME",): "9:8"}
_SCREEN_WORDS = {"UPON", "AT", "LINE", "COL", "COLUMN", "POSITION", "WITH", "NO", "ERASE", "FOREGROUND-COLOR"}
_CALL_WORDS = {"USING", "BY", "REFERENCE", "CONTENT", "VALUE", "OMITTED", "STATIC", ","}
_RECORDED_ONLY = {"ALLOCATE", "CANCEL", "COMMIT", "FREE", "GENERATE", "INITIATE", "ROLLBACK", "TERMINATE", "UNLOCK"}


def key_of(name: str) -> int:
    return zlib.crc32(name.encode()) % 999_999_999 + 1


@dataclass
class Stub:
    code: list[Token] = field(default_factory=list)
    sent: list[Token] = field(default_factory=list)
    """The operands that it reads."""
    received: list[tuple[list[Token], InputKind]] = field(default_factory=list)
    moved: list[Token] = field(default_factory=list)
    """The operands that it sets from others."""
    status: str | None = None
    """The field whose first character chooses among AT END, INVALID KEY and their opposites."""

    def add(self, text: str) -> None:
        self.code += words(text)

    def record(self, label: str, *values: Sequence[Token]) -> None:
        """Each ? in the label takes a value."""
        label = label.replace('"', "'")
        label = label if len(label) < 120 else f"{label[:100]} {key_of(label)}"
        self.add(f'CALL "hl_out" USING "{label}" BY CONTENT' if values else f'CALL "hl_out" USING "{label}"')
        for value in values:
            shown = words('"an address"') if "ADDRESS" in texts(value) else unglue(value)
            self.code += shown
            self.sent += shown
        self.add("RETURNING OMITTED END-CALL")

    def supply(self, target: Sequence[Token], role: InputKind = "data") -> None:
        if target and target[0].text[-1] not in "\"'" and not target[0].is_number and target[0].text != "LENGTH":
            self.add(f'CALL "hl_in" USING "{key_of(target[0].text)}"')
            self.code += [*unglue(target), *words("RETURNING OMITTED END-CALL")]
            self.received.append((unglue(target), role))

    def move(self, source: Sequence[Token], target: Sequence[Token]) -> None:
        if source and target:
            self.code += [*words("MOVE"), *unglue(source), *words("TO"), *unglue(target)]
            self.sent += unglue(source)
            self.moved += unglue(target)

    def end(self, how: str) -> None:
        self.add(f'CALL "hl_end" USING "{how}" RETURN-CODE RETURNING OMITTED END-CALL')


def stub_for(piece: Piece, files: Mapping[str, File], blocks: Sequence[str]) -> Stub | None:
    """None for a statement that runs as it is. `blocks` says which of EIBRESP, SQLCODE and DIBSTAT are declared."""
    stub, names, tokens = Stub(), piece.names, piece.tokens
    match names:
        case ["EXEC", "CICS", _, *_, "END-EXEC"]:
            _cics(stub, tokens[2:-1], blocks)
        case ["EXEC", "SQL", _, *_, "END-EXEC"]:
            _sql(stub, tokens[2:-1], blocks)
        case ["EXEC", "DLI", _, *_, "END-EXEC"]:
            _dli(stub, tokens[2:-1], blocks)
        case ["CALL", _, *_]:
            _call(stub, tokens[1:])
        case ["OPEN" | "CLOSE", *_]:
            _open_or_close(stub, names, files)
        case ["READ" | "RETURN" | "DELETE" | "START", name, *_]:
            _by_file(stub, piece, files.get(name))
        case ["WRITE" | "REWRITE" | "RELEASE", _, *_]:
            _write(stub, piece, files)
        case ["SORT" | "MERGE", name, *_] if name in files:
            stub.record(" ".join(name for name in names[: _procedure_start(names)] if name not in ("ON", "KEY")))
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
        case [verb, *_] if verb in ("EXEC", "CALL", "ACCEPT", "READ", "WRITE"):
            stub.add(f"MOVE INCOMPLETE-{verb}")
        case _:
            return None
    return stub


def _procedure_start(names: list[str]) -> int:
    return names.index("PROCEDURE") - 1 if "PROCEDURE" in names else len(names)


def _options(tokens: Sequence[Token]) -> list[tuple[str, list[Token]]]:
    found, at = [], 0
    while at < len(tokens):
        end = after_parenthesis(tokens, at + 1) if texts(tokens[at + 1 : at + 2]) == ["("] else at + 1
        found.append((tokens[at].text, unglue(tokens[at + 2 : end - 1]) if end > at + 1 else []))
        at = end
    return [(name, value) for name, value in found if name != ","]


def _cics(stub: Stub, tokens: Sequence[Token], blocks: Sequence[str]) -> None:
    options = {"FILE" if name == "DATASET" else name: value for name, value in _options(tokens)}
    command = tokens[0].text
    if command in ("HANDLE", "IGNORE"):  # their operands are paragraphs
        stub.record(f"CICS {' '.join(texts(tokens))}")
        return
    if len(map_name := options.get("MAP", [])) == 1 and map_name[0].is_text and "MAPONLY" not in options:
        side, suffix = ("FROM", "O") if command == "SEND" else ("INTO", "I")
        options.setdefault(side, words(map_name[0].text[1:-1].strip() + suffix))
    asked = {name for name in options if name in _CICS_RECEIVES and command != "ABEND"}
    if command in _CICS_ASKS:
        asked |= (
            options.keys() - _CICS_KEYS - {"SET", "RESP", "RESP2"} - ({"ABSTIME"} if command != "ASKTIME" else set())
        )
    if "COUNTER" in options or (command in ("GET", "QUERY") and "VALUE" in options):
        asked |= options.keys() & {"VALUE"}
    recorded = sorted(options.keys() - _UNRECORDED - {command})
    values = {name: options[name] for name in recorded if options[name] and name not in asked}
    stub.record(
        " ".join(["CICS", command, *(f"{name}(?)" if name in values else name for name in recorded)]), *values.values()
    )
    if command == "ABEND" or (command in _CICS_ENDS and "RESP" not in options):
        stub.end(f"CICS {command}")
        return
    for name in sorted(asked):
        stub.supply(options[name])
    if command == "LINK":
        stub.supply(options.get("COMMAREA", []), "argument")
    if command in ("READNEXT", "READPREV"):
        stub.supply(options.get("RIDFLD", []))
    block = words("EIBRESP") if "EIBRESP" in blocks else []
    stub.supply(options.get("RESP", block), "cics")
    stub.move(options.get("RESP", []), block)
    stub.supply(options.get("RESP2", []))
    if command in _CICS_ENDS:  # with RESP, control comes back if it fails
        stub.add(f"IF {spell(options['RESP'])} = 0")
        stub.end(f"CICS {command}")
        stub.add("END-IF")


def _sql(stub: Stub, tokens: Sequence[Token], blocks: Sequence[str]) -> None:
    command = tokens[0].text
    if command in ("DECLARE", "WHENEVER", "BEGIN", "END"):
        stub.add("CONTINUE")
        return
    label = ["SQL"]
    sent: list[list[Token]] = []
    received: list[list[Token]] = []
    receiving, at = command == "SET", 0
    while at < len(tokens):
        name = tokens[at].text
        if name == ":" and at + 1 < len(tokens):
            qualified = texts(tokens[at + 2 : at + 3]) == ["."] and at + 3 < len(tokens)
            variable = f"{tokens[at + 3].text} OF {tokens[at + 1].text}" if qualified else tokens[at + 1].text
            (received if receiving else sent).append(words(variable))
            label += [] if receiving else ["?"]
            at += 4 if qualified else 2
            continue
        receiving = (name == "INTO" and command != "INSERT") or (receiving and name in ("SET", ",", "INDICATOR"))
        label += [name] if name != "," else []
        at += 1
    stub.record(" ".join(label), *sent)
    for target in received:
        stub.supply(target)
    stub.supply(words("SQLCODE") if "SQLCODE" in blocks else [], "sql")


def _dli(stub: Stub, tokens: Sequence[Token], blocks: Sequence[str]) -> None:
    label, sent, received = ["DLI"], [], []
    for name, value in _options(tokens):
        compared = next((at for at, token in enumerate(value) if re.fullmatch("[<>=]=?", token.text)), None)
        if name == "INTO":
            received.append(value)
        elif name in ("FROM", "PCB", "ID") or (name == "WHERE" and compared is not None):
            start = compared + 1 if compared is not None else 0
            label.append(f"{name}({spell(value[:start])}?)")
            sent.append(value[start : operand_end(value, start)])
        else:
            label.append(f"{name}({spell(value)})" if value else name)
    stub.record(" ".join(label), *sent)
    for target in received:
        stub.supply(target)
    stub.supply(words("DIBSTAT") if "DIBSTAT" in blocks else [], "dli")


def _call(stub: Stub, tokens: Sequence[Token]) -> None:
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
    stub.record("CALL" + " ?" * len(sent), *sent)
    if sent and (program := sent[0][0].text.strip("\"' ").upper()) in _ABENDS:
        stub.end(program)
    for target in changed:
        stub.supply(target, "argument")


def _status(stub: Stub, file: File | None) -> None:
    """A file that the program does not have leaves an undefined name, for the compiler to report."""
    stub.status = file.status if file else "UNKNOWN-FILE"
    stub.supply(words(stub.status), "file")


def _open_or_close(stub: Stub, names: list[str], files: Mapping[str, File]) -> None:
    mode = ""
    for name in names[1:]:
        if name in ("INPUT", "OUTPUT", "I-O", "EXTEND"):
            mode = f" {name}"
        elif name not in ("WITH", "LOCK", "NO", "REWIND", ","):
            stub.record(f"{names[0]}{mode} {name}")
            _status(stub, files.get(name))


def _by_file(stub: Stub, piece: Piece, file: File | None) -> None:
    verb, name, *rest = piece.names
    direction = [word for word in rest if word in ("NEXT", "PREVIOUS", ">", ">=", "<", "<=", "GREATER", "LESS", "NOT")]
    key = list(operands(piece.tokens))[-1] if "KEY" in rest and "INTO" not in rest[rest.index("KEY") :] else []
    if file and file.key and not key and "NEXT" not in rest and "PREVIOUS" not in rest:
        key = words(file.key)
    if not (file and file.key) and "NEXT" in direction:
        direction.remove("NEXT")
    stub.record(" ".join([verb, name, *direction, *"?" * bool(key)]), *([key] if key else []))
    _status(stub, file)
    if verb in ("READ", "RETURN") and file and file.records:
        stub.add(f'IF {stub.status}(1:1) = "0"')
        stub.supply(words(file.records[0]))
        stub.move(words(file.records[0]), operand_after(piece.tokens, "INTO"))
        stub.add("END-IF")


def _write(stub: Stub, piece: Piece, files: Mapping[str, File]) -> None:
    record, names = next(operands(piece.tokens[1:])), piece.names
    stub.move(operand_after(piece.tokens, "FROM"), record)
    start = next((at for at, name in enumerate(names) if name in ("BEFORE", "AFTER")), len(names))
    spacing = [name for name in names[start:] if name not in ("ADVANCING", "LINE", "LINES")]
    stub.record(" ".join([names[0], names[1], "?", *spacing]), record)
    _status(stub, next((file for file in files.values() if names[1] in file.records), None))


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
