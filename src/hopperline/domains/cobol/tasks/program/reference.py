"""Puts a shape into COBOL, in free format."""

import re
from textwrap import indent

from hopperline.domains.cobol.syntax.source import WORD
from hopperline.domains.cobol.tasks.program.spec import Shape, Terms, parts

_TEXT = "    05 REF-NO PIC 9(4).\n    05 PARTY PIC X(16).\n    05 CATEGORY PIC X(3).\n"
_FIELDS = f"{_TEXT}    05 UNITS PIC 9(3).\n    05 PRICE PIC 9(4)V99."
_RECORDS = {
    "columns": f"01 IN-RECORD.\n{_FIELDS}",
    "delimited": "01 IN-RECORD PIC X(40).",
    "packed": f"01 IN-RECORD.\n{_TEXT}    05 UNITS PIC 9(4) COMP.\n    05 PRICE PIC S9(5)V99 COMP-3.",
}
_FILES = """\
ENVIRONMENT DIVISION.
INPUT-OUTPUT SECTION.
FILE-CONTROL.
    SELECT IN-FILE ASSIGN TO "{file}" ORGANIZATION {organization}.
    SELECT OUT-FILE ASSIGN TO "report.txt" ORGANIZATION LINE SEQUENTIAL.
DATA DIVISION.
FILE SECTION.
FD IN-FILE.
{record}
FD OUT-FILE.
01 OUT-LINE PIC X(60).
WORKING-STORAGE SECTION."""
_NO_FILES = "DATA DIVISION.\nWORKING-STORAGE SECTION.\n{record}\n01 OUT-LINE PIC X(60)."
# A program declares only the entries that its procedure names.
_STORAGE = (
    '01 INPUT-STATE PIC X VALUE "N".\n    88 FINISHED VALUE "Y".',
    f"01 ITEM.\n{_FIELDS}\n    05 AMOUNT PIC 9(8)V99 COMP-3.",
    """\
01 KEPT-TABLE.
    05 KEPT-ITEM OCCURS {most} TIMES.
        10 KEPT-REF PIC 9(4).
        10 KEPT-PARTY PIC X(16).
        10 KEPT-CATEGORY PIC X(3).
        10 KEPT-UNITS PIC 9(3).
        10 KEPT-PRICE PIC 9(4)V99.
        10 KEPT-AMOUNT PIC 9(8)V99 COMP-3.""",
    '01 RATE-TABLE VALUE "{rate_table}".\n    05 RATE-ENTRY OCCURS 3 TIMES INDEXED BY RX.\n'
    "        10 RATE-CATEGORY PIC X(3).\n        10 RATE-PERCENT PIC 99.",
    "01 NAME-WORDS.\n    05 NAME-WORD PIC X(16) OCCURS 3 TIMES.",
    *(f"01 {name} PIC 9(4) COMP VALUE 0." for name in ("KEPT-COUNT", "HITS", "I", "J", "K")),
    *(f"01 {name} PIC 9(11)V99 COMP-3 VALUE 0." for name in ("TOTAL-AMOUNT", "SUBTOTAL")),
    "01 LAST-CATEGORY PIC X(3) VALUE SPACES.",
    "01 PRICE-TEXT PIC X(7).",
    "01 NAME-OUT PIC X(16).",
    "01 COUNT-OUT PIC Z(3)9.",
    "01 MONEY-OUT PIC Z(10)9.99.",
)
_MAIN = """\
PERFORM READ-ITEM
PERFORM UNTIL FINISHED
    PERFORM TAKE-ITEM
    PERFORM READ-ITEM
END-PERFORM
PERFORM WRITE-DETAILS
EMIT "TOTAL" #KEPT-COUNT $TOTAL-AMOUNT"""
_STOP = "\n    SET FINISHED TO TRUE\n    EXIT PARAGRAPH\nEND-IF"
_KEEP = "ADD 1 TO KEPT-COUNT\nMOVE ITEM TO KEPT-ITEM(KEPT-COUNT)\nADD AMOUNT TO TOTAL-AMOUNT"
_INSERTION_SORT = r"""PERFORM VARYING I FROM 2 BY 1 UNTIL I > KEPT-COUNT
    PERFORM VARYING J FROM I BY -1 UNTIL J = 1
        IF \1
            EXIT PERFORM
        END-IF
        MOVE KEPT-ITEM(J) TO ITEM
        MOVE KEPT-ITEM(J - 1) TO KEPT-ITEM(J)
        MOVE ITEM TO KEPT-ITEM(J - 1)
    END-PERFORM
END-PERFORM"""
_EDITED = {"#": "COUNT-OUT", "$": "MONEY-OUT", "@": "NAME-OUT"}


def write_reference(shape: Shape, terms: Terms) -> str:
    def code(axis: str) -> str:
        return shape.part(axis).code.strip()

    has_files, then = shape.channel == "file", shape.part("report").then
    opening, closing = ("OPEN INPUT IN-FILE OUTPUT OUT-FILE", "CLOSE IN-FILE OUT-FILE") if has_files else ("", "")
    paragraphs = {
        "MAIN-LINE": [opening, _MAIN, closing, "STOP RUN"],
        "READ-ITEM": [code("stop") and "IF FINISHED\n    EXIT PARAGRAPH\nEND-IF", code("channel"), code("layout")],
        "TAKE-ITEM": [code("skip"), code("amount"), code("stop") and code("stop") + _STOP, _KEEP],
        "WRITE-DETAILS": [code("report"), then and parts()["report"][then].code],
        "FORMAT-NAME": [code("style")],
    }
    bodies = {name: "\n".join(filter(None, pieces)) for name, pieces in paragraphs.items()}
    procedure = "\n".join(f"{name}.\n{indent(_expand(body, shape), '    ')}." for name, body in bodies.items() if body)
    used = set(WORD.findall(procedure))
    storage = [entry for entry in _STORAGE if used.intersection(re.findall(r"\b\d\d ([\w-]+)", entry))]
    head = ["IDENTIFICATION DIVISION.", "PROGRAM-ID. BATCH-REPORT.", _FILES if has_files else _NO_FILES]
    return "\n".join([*head, *storage, "PROCEDURE DIVISION.", procedure, ""]).format(
        **vars(terms),
        record=_RECORDS[shape.layout],
        organization=shape.organization,
        rate_table="".join(f"{code}{percent:02}" for code, percent in terms.rates.items()),
    )


def _expand(code: str, shape: Shape) -> str:
    """`SORT-UNTIL c` sorts the table, where c says that entries J - 1 and J are in order. `EMIT` writes a line."""
    code = re.sub(r"SORT-UNTIL (.*)", _INSERTION_SORT, code).replace(" OR (", "\n            OR (")
    return re.sub(r"( *)EMIT (.*)", lambda match: indent(_emit(match[2], shape), match[1]), code)


def _emit(operands: str, shape: Shape) -> str:
    """An operand marked # is a count, $ is money, and @ is a name, which is shown in the shape's style."""
    lines, fields = [], []
    for mark, operand in re.findall(r'([#$@]?)("[^"]*"|[\w-]+(?:\(.*?\))?)', operands):
        if mark:
            lines.append(f"MOVE {operand} TO {_EDITED[mark]}")
        if mark == "@" and shape.style != "plain":
            lines.append("PERFORM FORMAT-NAME")
        fields.append(f"FUNCTION TRIM({_EDITED[mark]})" if mark else operand)
    joined = ' "{bar}"\n    '.join(fields)
    write = "WRITE OUT-LINE" if shape.channel == "file" else "DISPLAY FUNCTION TRIM(OUT-LINE)"
    return "\n".join([*lines, "MOVE SPACES TO OUT-LINE", f"STRING {joined} DELIMITED BY SIZE INTO OUT-LINE", write])
