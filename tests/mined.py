"""Small programs with the world outside in them, and the tasks mined from them."""

from decimal import Decimal
from functools import cache
from itertools import islice

from hopperline.domains.cobol.execution.harness import Input
from hopperline.domains.cobol.execution.host import Detail, build_host
from hopperline.domains.cobol.mining.builder import MinedTaskBuilder
from hopperline.domains.cobol.mining.miner import MinedParagraph, Miner, SourceFile
from hopperline.domains.cobol.tasks.mined import MinedTaskSet
from hopperline.recipe.tasks import Mining
from hopperline.records import Origin

from programs import COBOL

BATCH = """\
       IDENTIFICATION DIVISION.
       PROGRAM-ID. FEES.
       ENVIRONMENT DIVISION.
       INPUT-OUTPUT SECTION.
       FILE-CONTROL.
           SELECT ACCOUNTS ASSIGN TO ACCTS FILE STATUS IS FS.
           SELECT LETTERS ASSIGN TO LETTERS.
       DATA DIVISION.
       FILE SECTION.
       FD  ACCOUNTS.
       01  ACCOUNT-LINE        PIC X(12).
       FD  LETTERS.
       01  LETTER              PIC X(30).
       WORKING-STORAGE SECTION.
       COPY ACCOUNT REPLACING ==:P:== BY ==AC==.
       01  FS                  PIC XX.
       01  FEE                 PIC S9(3)V99 COMP-3.
       01  TOTAL               PIC 9(7)V99.
       01  DONE                PIC X.
       PROCEDURE DIVISION.
       ALL-ACCOUNTS.
           MOVE 'N' TO DONE
           PERFORM UNTIL DONE = 'Y'
               READ ACCOUNTS INTO AC-RECORD
                   AT END MOVE 'Y' TO DONE
                   NOT AT END ADD AC-BALANCE TO TOTAL
               END-READ
           END-PERFORM.
      * The monthly fee, waived for large balances.
       WORK-OUT-FEE.
           IF AC-GOLD
               MOVE 0 TO FEE
           ELSE
               IF AC-BALANCE > 250
                   MOVE 1.50 TO FEE
               ELSE
                   COMPUTE FEE ROUNDED = AC-BALANCE / 40
               END-IF
           END-IF.
       WARN.
           IF FEE > 5
               WRITE LETTER FROM 'YOUR FEE HAS GONE UP, WE ARE SORRY TO
      -        'SAY'
               CALL 'AUDIT' USING AC-RECORD
           END-IF
           DISPLAY 'FEE ' FEE.
       START-UP.
           MOVE 0 TO TOTAL.
"""

ACCOUNT = """\
       01  :P:-RECORD.
           05  :P:-KIND        PIC X.
               88  :P:-GOLD    VALUE 'G'.
           05  :P:-BALANCE     PIC 9(5)V99.
           05  FILLER          PIC X(4).
"""

ONLINE = """\
       IDENTIFICATION DIVISION.
       PROGRAM-ID. ENQUIRE.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
           EXEC SQL INCLUDE SQLCA END-EXEC.
       COPY DFHAID.
       01  MQ-NAMES-HERE. COPY CMQV.
       01  ROW.
           05  ROW-ID          PIC 9(4).
           05  ROW-NAME        PIC X(10).
       01  RESP                PIC S9(8) COMP.
       01  REASON              PIC S9(9) BINARY.
       01  MSG                 PIC X(20).
       01  TODAY               PIC X(8).
       PROCEDURE DIVISION.
       BY-FILE SECTION.
       BF010.
           IF EIBAID = DFHPF3
               EXEC CICS RETURN END-EXEC
           END-IF
           EXEC CICS READ FILE('ROWS') RIDFLD(ROW-ID) INTO(ROW)
               RESP(RESP) END-EXEC
           IF RESP = DFHRESP(NOTFND)
               MOVE 'NO SUCH ROW' TO MSG
               GO TO DONE
           END-IF
           MOVE ROW-NAME TO MSG.
       DONE.
           EXIT.
       BY-TABLE SECTION.
       BT010.
           EXEC SQL SELECT NAME INTO :ROW.ROW-NAME FROM T
               WHERE ID = :ROW-ID END-EXEC
           IF SQLCODE = 100
               GO TO DONE
           END-IF
           MOVE FUNCTION CURRENT-DATE(1:8) TO TODAY
           MOVE ROW-NAME TO MSG.
       DONE.
           EXIT.
       BY-SEGMENT SECTION.
       BS010.
           EXEC DLI GU SEGMENT(ROOT) INTO(ROW) WHERE(K = ROW-ID)
           END-EXEC
           IF DIBSTAT = 'GE'
               MOVE 'GONE' TO MSG
           END-IF
           CALL 'MQGET' USING ROW REASON
           IF REASON = MQRC-NO-MSG-AVAILABLE
               PERFORM BY-TABLE
           END-IF.
"""


@cache
def mine(text, format="fixed", dialects=("ibm", "gnucobol"), **books):
    """Each paragraph's result, by name."""
    return dict(Miner(dialects, COBOL.sandbox).mine(SourceFile(text, format, {"ACCOUNT": ACCOUNT, **books})))


@cache
def mined_tasks(text, format="fixed", **books):
    results = mine(text, format, **books)
    found = ((name, result) for name, result in results.items() if isinstance(result, MinedParagraph))
    builders = (
        MinedTaskBuilder(result, "test", Origin(source="test", path="p", name=name), Mining(), False)
        for name, result in found
    )
    kinds = [each for each in COBOL.task_sets.values() if isinstance(each, MinedTaskSet)]
    return [
        task for builder in builders for each in kinds for task in islice(each.from_paragraph(builder), builder.most)
    ]


def mined_task(text, name, kind="complete", format="fixed", **books):
    return next(task for task in mined_tasks(text, format, **books) if (task.origin.name, task.kind) == (name, kind))


def expected_results(text, dialect):
    """What each paragraph of a program in free format does in its tests."""
    found = ((name, each) for name, each in mine(text, "free", (dialect,)).items() if isinstance(each, MinedParagraph))
    return {name: [case.run.behaviour for case in each.suite.cases] for name, each in found}


def after(mined, given, supplied=None):
    """What each watched field shows once the paragraph has run on these values. A stub is given one value."""
    harness = mined.harness

    def contents(values):
        typed = {name: value if isinstance(value, str) else Decimal(str(value)) for name, value in values.items()}
        return {name: harness.slots[name].encode(value).decode("latin-1") for name, value in typed.items()}

    turns = {name: [{name: content}] for name, content in contents(supplied or {}).items()}
    source = harness.source([mined.program.rewritten[mined.paragraph.number].code])
    with build_host(source, harness, COBOL.sandbox) as host:
        packed = harness.packer()(Input(given=contents(given), supplied=turns))
        (run,) = harness.run(host, [packed], detail=Detail.WITH_FIELDS)[0]
    assert not run.fault
    return {name: harness.slots[name].show(content) for name, content in harness.snapshots(run)[-1].items()}


def indented(code):
    return "".join(f"{' ' * 11}{line}\n" for line in code.split("\n"))


def free_program(data, code, environment=""):
    head = f"IDENTIFICATION DIVISION.\nPROGRAM-ID. P.\n{environment}DATA DIVISION.\nWORKING-STORAGE SECTION.\n"
    return f"{head}{data}\nPROCEDURE DIVISION.\n{code}\n"
