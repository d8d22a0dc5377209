"""The stubs of EXEC CICS, EXEC SQL and EXEC DLI."""

import re
from collections.abc import Sequence

from hopperline.domains.cobol.execution.stubs.stub import Stub, Surroundings
from hopperline.domains.cobol.syntax.stand_ins import response_code
from hopperline.domains.cobol.syntax.statements import Piece, operand_end
from hopperline.domains.cobol.syntax.tokens import Token, after_parenthesis, spell, texts, unglue, words

_WHENEVER = {"SQLERROR": "SQLCODE < 0", "NOT": "SQLCODE = 100", "SQLWARNING": "SQLCODE > 0 AND NOT = 100"}
_CICS_DELIVERS = f"= 0 OR {response_code('DUPKEY')} OR {response_code('LENGERR')}"
_CICS_ENDS = {"RETURN", "XCTL"}
_CICS_ASKS = {"ASSIGN", "ASKTIME", "FORMATTIME", "INQUIRE", "RETRIEVE"}
_CICS_RECEIVES = {"INTO", "NUMITEMS", "COMPSTATUS", "ABCODE", "CHILD", "ANY"}
_CICS_KEYS = {"PROGRAM", "FILE", "DATESEP", "TIMESEP", "ASSOCIATION", "TERMINAL", "TRANSACTION"}
_UNRECORDED = {"RESP", "RESP2", "NOHANDLE", "INTO", "SET"}


def _options(tokens: Sequence[Token]) -> list[tuple[str, list[Token]]]:
    found, at = [], 0
    while at < len(tokens):
        end = after_parenthesis(tokens, at + 1) if texts(tokens[at + 1 : at + 2]) == ["("] else at + 1
        found.append((tokens[at].text, unglue(tokens[at + 2 : end - 1]) if end > at + 1 else []))
        at = end
    return [(name, value) for name, value in found if name != ","]


def cics_stub(stub: Stub, tokens: Sequence[Token], around: Surroundings) -> None:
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
    may_fail = not around.exact or around.ignores_conditions or not options.keys().isdisjoint(("RESP", "NOHANDLE"))
    recorded += ["NOHANDLE"] * (around.exact and "NOHANDLE" in options and "RESP" not in options)
    values = {name: options[name] for name in recorded if options[name] and name not in asked}
    stub.record(
        " ".join(["CICS", command, *(f"{name}(?)" if name in values else name for name in recorded)]), *values.values()
    )
    if command == "ABEND" or (command in _CICS_ENDS and "RESP" not in options):
        stub.end(f"CICS {command}")
        return
    block = words("EIBRESP") if "EIBRESP" in around.blocks else []
    response = options.get("RESP", block) if may_fail else []
    with stub.answering(response, "cics", _CICS_DELIVERS if around.exact else ""):
        for name in sorted(asked):
            stub.supply(options[name])
        if command == "LINK":
            stub.supply(options.get("COMMAREA", []), "argument")
        if command in ("READNEXT", "READPREV"):
            stub.supply(options.get("RIDFLD", []))
    # Otherwise a failure does not come back: it goes to a handler, or ends the task.
    stub.move(options.get("RESP", [] if may_fail else words("0")), block)
    stub.supply(options.get("RESP2", []))
    stub.move(options.get("RESP2", []), words("EIBRESP2") if around.exact and "EIBRESP2" in around.blocks else [])
    if command in _CICS_ENDS:  # with RESP, control comes back if it fails
        stub.add(f"IF {spell(options['RESP'])} = 0")
        stub.end(f"CICS {command}")
        stub.add("END-IF")


def sql_stub(stub: Stub, tokens: Sequence[Token], around: Surroundings) -> None:
    command = tokens[0].text
    if command in ("DECLARE", "WHENEVER", "BEGIN", "END"):
        if around.exact and command == "DECLARE":
            stub.record(f"SQL {' '.join(texts(tokens))}")
        stub.add("CONTINUE")
        return
    if command == "OPEN" and tokens[1:]:  # this is when a cursor's host variables are read
        tokens = [*tokens, *words(around.cursors.get(tokens[1].text, ""))]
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
    with stub.answering(words("SQLCODE" * ("SQLCODE" in around.blocks)), "sql", ">= 0 AND NOT = 100" * around.exact):
        for target in received:
            stub.supply(target)
    stub.jumps += [(_WHENEVER[condition], target) for condition, target in around.whenever.items()]


def with_whenever(piece: Piece, whenever: dict[str, str]) -> dict[str, str]:
    """What is in force after this statement. It goes by the order of the text, not of the run."""
    match [name for name in piece.names if name not in (":", "TO", "FOUND")] if piece.kind == "EXEC" else []:
        case [_, "SQL", "WHENEVER", condition, "GO" | "GOTO", target, _] if condition in _WHENEVER:
            return whenever | {condition: target}
        case [_, "SQL", "WHENEVER", condition, "CONTINUE", _]:
            return {each: target for each, target in whenever.items() if each != condition}
    return whenever


def dli_stub(stub: Stub, tokens: Sequence[Token], around: Surroundings) -> None:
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
    with stub.answering(words("DIBSTAT" * ("DIBSTAT" in around.blocks)), "dli", '= " " OR "GA" OR "GK"' * around.exact):
        for target in received:
            stub.supply(target)
