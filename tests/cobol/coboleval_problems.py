"""Problems of our own, in the format of COBOLEval's file. Together they have every type of result."""

import textwrap

from cobol.coboleval_solutions import solution

from hopperline.domains.cobol.tasks.coboleval.answers import extract
from hopperline.domains.cobol.tasks.coboleval.judging import judge_program

from programs import COBOL

GOBACK = "       PROCEDURE DIVISION.\n           GOBACK.\n"
PICTURES = {"Int": "PIC S9(10)", "Float": "COMP-2", "Bool": "PIC 9", "String": "PIC X(20)"}
WRITTEN_AS = PICTURES | {"Int": "PIC S9(10) SIGN LEADING", "Float": "PIC -9(6).9(6)"}


def judge(task, completion, **options):
    return judge_program(task, extract(completion), COBOL.sandbox, **options)


def problem(name, arguments, kind, cases, entries=0):
    """`cases` has each test's statements and expected value. With `entries`, the result is a list."""
    result = f"05 RESULT {PICTURES[kind]}{f' OCCURS {entries}' * bool(entries)}."
    linked = "01 LINKED-ITEMS.\n" + "".join(f"    {entry}\n" for entry in (*arguments, result))
    places = [f"RESULT({n})" for n in range(1, entries + 1)] or ["RESULT"]
    prompt = f"IDENTIFICATION DIVISION.\nPROGRAM-ID. {name}.\nDATA DIVISION.\nLINKAGE SECTION.\n{linked}"
    head = (
        "IDENTIFICATION DIVISION.\nPROGRAM-ID. TRIAL.\nENVIRONMENT DIVISION.\nINPUT-OUTPUT SECTION.\nFILE-CONTROL.\n"
        f'SELECT SHEET ASSIGN TO "{name}.TXT" LINE SEQUENTIAL.\nDATA DIVISION.\nFILE SECTION.\nFD SHEET.\n'
        f"01 SHEET-LINE {WRITTEN_AS[kind]}.\nWORKING-STORAGE SECTION.\n{linked}PROCEDURE DIVISION.\n"
    )
    writes = "".join(f"MOVE {place} TO SHEET-LINE WRITE SHEET-LINE\n" for place in places)
    tail = f'\nCALL "{name}" USING LINKED-ITEMS\nOPEN OUTPUT SHEET\n{writes}CLOSE SHEET.\n'
    return {
        "task_id": name,
        "entry_point": name.lower(),
        "prompt": textwrap.indent(prompt + "WORKING-STORAGE SECTION.\n", " " * 7),
        "tests": [
            {
                "test": textwrap.indent(head + setup + tail, " " * 7),
                "result": {"value": repr(value), "type_": {"List": kind} if entries else kind},
            }
            for setup, value in cases.items()
        ],
    }


def stay(nights, price):
    return f"MOVE {nights} TO L-N\nMOVE {price} TO L-P"


def readings(*values):
    return "\n".join(f"MOVE {value} TO L-METER({n})" for n, value in enumerate(values, 1))


STAY = ["05 L-N PIC S9(10).", "05 L-P PIC S9(10)."]
METER = ["05 L-METER PIC S9(10) OCCURS 3."]
ROWS = [
    problem("SHARED-ROOM", STAY, "Float", {stay(5, 3): 7.5, stay(2, 2): 2.0, stay(10, 8): 40.0}),
    problem("REFUND", STAY, "Int", {stay(3, 3): 0, stay(2, 3): -1, stay(9, 4): 5}),
    problem("LONG-STAY", STAY, "Bool", {stay(7, 1): True, stay(6, 1): False}),
    problem("DOOR-SIGN", ["05 L-ROOM PIC X(3)."], "String", {"MOVE '12B' TO L-ROOM": "Room 12B"}),
    problem("UNITS-USED", METER, "Int", {readings(1, 4, 9): [3, 5], readings(5, 5, 2): [0, -3]}, entries=2),
    problem("TOO-MANY", METER, "Int", {readings(1, 2, 3): 1, readings(1, 2, 3, 4): 1}),
]
ANSWERS = {
    "SHARED-ROOM": solution(["01 TWICE PIC 9(9)."], "COMPUTE TWICE = L-N * L-P\nCOMPUTE RESULT = TWICE / 2"),
    "REFUND": solution([], "COMPUTE RESULT = L-N - L-P"),
    "LONG-STAY": solution([], "IF L-N >= 7 MOVE 1 TO RESULT END-IF"),
    "DOOR-SIGN": solution([], "STRING 'Room ' L-ROOM DELIMITED SIZE INTO RESULT"),
    "UNITS-USED": solution(
        [], "COMPUTE RESULT(1) = L-METER(2) - L-METER(1)\nCOMPUTE RESULT(2) = L-METER(3) - L-METER(2)"
    ),
}
