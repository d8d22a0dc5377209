"""Small COBOL programs for tests, and the tasks made from them."""

from hopperline.data.decode import decode
from hopperline.domains.cobol.corpus.library import Library
from hopperline.domains.cobol.tasks.text import GapTaskSet
from hopperline.domains.registry import load_domain
from hopperline.recipe import Recipe
from hopperline.recipe.tasks import TaskLimits
from hopperline.records import RawFile

COBOL = load_domain(Recipe())
TEXT_KINDS = [kind for kind, each in COBOL.task_sets.items() if isinstance(each, GapTaskSet)]

FIXED = """\
       IDENTIFICATION DIVISION.
       PROGRAM-ID. INVOICE.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       COPY RATES.
       01  WS-INVOICE.
           05  WS-NET          PIC 9(5)V99 VALUE 100.
           05  WS-TAX          PIC 9(5)V99.
           05  WS-GROSS        PIC 9(6)V99.
       PROCEDURE DIVISION.
       100-MAIN.
           PERFORM 200-TAX
           PERFORM 300-TOTAL
           STOP RUN.
      * Works out the tax.
       200-TAX.
           COMPUTE WS-TAX ROUNDED = WS-NET * RATE-STANDARD
           PERFORM 400-SHOW.
       300-TOTAL.
           ADD WS-NET WS-TAX GIVING WS-GROSS.
       400-SHOW.
           DISPLAY 'TAX: ' WS-TAX.
"""

RATES = """\
       01  RATES.
           05  RATE-STANDARD   PIC V99 VALUE .20.
           05  RATE-REDUCED    PIC V99 VALUE .05.
"""

FREE = "".join(line[7:] if line[6] == " " else "*>" + line[7:] for line in FIXED.splitlines(keepends=True))

CICS = """\
       IDENTIFICATION DIVISION.
       PROGRAM-ID. LOOKUP.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       COPY DFHAID.
           EXEC SQL INCLUDE SQLCA END-EXEC.
           EXEC SQL
               INCLUDE RATES
           END-EXEC.
           EXEC SQL DECLARE C1 CURSOR FOR SELECT A FROM B END-EXEC.
       01  WS-RESP PIC S9(8) COMP.
       PROCEDURE DIVISION.
       100-MAIN.
           IF EIBAID = DFHPF3 AND SQLCODE = 0
               EXEC CICS
                   READ FILE('RATES') INTO(RATES) RESP(WS-RESP)
               END-EXEC
           END-IF
           IF WS-RESP = DFHRESP(NOTFND)
               MOVE 0 TO RATE-REDUCED
           END-IF.
"""


def numbered(text, tag="INVOICE1"):
    """With sequence numbers in columns 1-6 and a tag in 73-80."""
    return "".join(f"{n * 100:06}{line[6:]:<66}{tag}\n" for n, line in enumerate(text.splitlines(), 1))


def distinct(number, copy="", extra=""):
    """A program that resembles no other of its kind."""
    fields = "".join(f"           05  F{number}-{n} PIC 9({n + 1}).\n" for n in range(6))
    moves = "".join(f"           ADD {number * 10 + n} TO F{number}-{n}\n" for n in range(6))
    return (
        f"       IDENTIFICATION DIVISION.\n       PROGRAM-ID. P{number}.\n       DATA DIVISION.\n"
        f"       WORKING-STORAGE SECTION.\n{copy}       01  R{number}.\n{fields}       PROCEDURE DIVISION.\n"
        f"       M{number}.\n           PERFORM W{number}\n           GOBACK.\n"
        f"       W{number}.\n{moves}           DISPLAY R{number}.\n{extra}"
    )


def document(text, path="program.cbl"):
    raw = text if isinstance(text, bytes) else text.encode()
    return COBOL.corpus.read(RawFile(source="test", path=path, license="MIT"), decode(raw))


def tasks_of(text, books=None, **limits):
    books = [document(text, path) for path, text in (books or {"copy/rates.cpy": RATES}).items()]
    kinds = (each for each in COBOL.task_sets.values() if isinstance(each, GapTaskSet))
    return [task for each in kinds for task in each.from_document(document(text), Library(books), TaskLimits(**limits))]


def flaw_of(task):
    return COBOL.task_set(task).validate_reference(task)


def is_complete(task, completion):
    return COBOL.task_set(task).is_complete(task, completion)


def task_for(text, name, kind="paragraph_completion", **options):
    return next(task for task in tasks_of(text, **options) if (task.origin.name, task.kind) == (name, kind))
