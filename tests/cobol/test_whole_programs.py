"""Where a harness once differed from its whole program, it now does the same or is rejected."""

import subprocess
import sys
from pathlib import Path

import pytest

from hopperline.domains.cobol.execution.rewriting import rewrite
from hopperline.domains.cobol.execution.stubs.stub import Surroundings
from hopperline.domains.cobol.syntax.environment import File
from hopperline.domains.cobol.syntax.tokens import words

from mined import after, free_program, mine

CHECK = Path(__file__).parents[2] / "perf/independent_check.py"


def with_files(control, files, data, code):
    environment = f"ENVIRONMENT DIVISION.\nINPUT-OUTPUT SECTION.\nFILE-CONTROL.\n{control}\n"
    return free_program(data, code, environment).replace("WORKING-STORAGE", f"FILE SECTION.\n{files}\nWORKING-STORAGE")


LONGER_RECORD = with_files(
    'SELECT F ASSIGN TO "f".',
    "FD F.\n01 SHORT-ONE PIC X(3).\n01 LONG-ONE.\n  05 FILLER PIC X(3).\n  05 AMOUNT PIC 999.",
    "01 SAVED PIC X(6).\n01 TOTAL PIC 9(4).",
    """PREPARE.
  OPEN OUTPUT F WRITE LONG-ONE FROM "ABC123" WRITE LONG-ONE FROM "DEF456" CLOSE F OPEN INPUT F.
SUM-UP.
  READ F AT END MOVE 0 TO TOTAL NOT AT END ADD AMOUNT TO TOTAL.
KEEP.
  READ F INTO SAVED.""",
)
RELATIVE_KEY = with_files(
    'SELECT F ASSIGN TO "f" ORGANIZATION RELATIVE ACCESS SEQUENTIAL RELATIVE KEY IS PLACE.',
    "FD F.\n01 R PIC X(3).",
    "01 PLACE PIC 99.\n01 TOTAL PIC 999.",
    """PREPARE.
  OPEN OUTPUT F WRITE R FROM "ABC" WRITE R FROM "DEF" CLOSE F OPEN INPUT F.
SUM-UP.
  READ F AT END MOVE 0 TO TOTAL NOT AT END ADD PLACE TO TOTAL.""",
)
TWO_FILES = with_files(
    'SELECT F ASSIGN TO "f".\nSELECT G ASSIGN TO "g".\nI-O-CONTROL.\nSAME AREA FOR F G.',
    "FD F.\n01 R PIC X(3).\nFD G.\n01 S PIC X(3).",
    "01 SAVED PIC X(3).",
    'P.\n  MOVE "ABC" TO R MOVE "DEF" TO S MOVE R TO SAVED.',
)
MENDED = {
    "a READ fills a record that is longer than the first": LONGER_RECORD,
    "a READ fills a record of variable length": with_files(
        'SELECT F ASSIGN TO "f".',
        "FD F.\n01 R.\n  05 N PIC 9.\n  05 E PIC X OCCURS 1 TO 5 DEPENDING ON N.",
        "01 SAVED PIC X.",
        """PREPARE.
  OPEN OUTPUT F MOVE 5 TO N WRITE R FROM "5ABCDE" CLOSE F OPEN INPUT F MOVE ALL "1" TO R.
TAKE.
  READ F MOVE E (5) TO SAVED.""",
    ),
    "READ and WRITE set the relative key": RELATIVE_KEY,
    "RELATIVE as an organisation names no key": with_files(
        'SELECT F ASSIGN TO "f" ORGANIZATION RELATIVE ACCESS RANDOM RELATIVE PLACE.',
        "FD F.\n01 R PIC X(3).",
        "01 PLACE PIC 99 VALUE 4.",
        'P.\n  OPEN OUTPUT F WRITE R FROM "ABC" CLOSE F OPEN INPUT F READ F.',
    ),
    "SAME AREA shares no record": TWO_FILES,
    "SAME RECORD AREA does": TWO_FILES.replace("SAME", "SAME RECORD"),
    "a picture may end in a comma or a full stop": free_program(
        "01 A PIC 9,9,.\n01 B PIC 99..", "P.\n  MOVE 12 TO A B DISPLAY A B."
    ),
    "a test finds nothing that the one before it left": free_program(
        "01 T PIC 9 OCCURS 3.\n01 A PIC X.\n01 B REDEFINES A PIC X(4).", 'P.\n  MOVE 7 TO T (3) MOVE "WXYZ" TO B.'
    ),
    "a comment entry may name a division": """\
       IDENTIFICATION DIVISION.
       PROGRAM-ID. P.
       AUTHOR. SOMEONE WHO ONCE WROTE
           DATA DIVISION.
           PROCEDURE DIVISION.
           OLD. DISPLAY "OLD".
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01  A PIC 9.
       PROCEDURE DIVISION.
       P.  ADD 1 TO A.
""",
    "ON OVERFLOW never belongs to a DISPLAY": free_program(
        "01 T PIC X(4).",
        """P.
  STRING "AB" DELIMITED BY SIZE INTO T
    ON OVERFLOW DISPLAY "FULL"
    NOT ON OVERFLOW DISPLAY "FITS"
  END-STRING.""",
    ),
    "a declarative may be USE AFTER EXCEPTION": with_files(
        'SELECT F ASSIGN TO "absent".',
        "FD F.\n01 R PIC X.",
        "01 FAILURES PIC 9.",
        """DECLARATIVES.
FAILED SECTION. USE AFTER EXCEPTION PROCEDURE ON F.
COUNT-IT. ADD 1 TO FAILURES.
END DECLARATIVES.
MAIN SECTION.
P. OPEN INPUT F.""",
    ),
}


@pytest.mark.parametrize("fact", MENDED)
def test_every_harness_does_as_its_whole_program(fact, tmp_path):
    (tmp_path / "P.cob").write_text(MENDED[fact])
    done = subprocess.run([sys.executable, CHECK, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert {"paragraphs rejected: 0", "entries not compared: 0"} <= set(done.stdout.splitlines())


@pytest.mark.parametrize(("text", "read"), [(LONGER_RECORD, "AMOUNT"), (RELATIVE_KEY, "PLACE")], ids=["record", "key"])
def test_mined_tests_vary_what_a_read_gives(text, read):
    supplied = mine(text, "free")["SUM-UP"].observed.supplied
    assert read in {name for _, names in supplied.values() for name in names}


@pytest.mark.parametrize("operand", ["WHEN-COMPILED", "FUNCTION WHEN-COMPILED"])
def test_the_time_of_compilation_is_a_rejection(operand):
    text = free_program("01 A PIC 9.\n01 T PIC X(21).", f"P.\n  IF A > 4 MOVE {operand} TO T ELSE MOVE 'NO' TO T.")
    assert mine(text, "free")["P"].reason == "time of compilation"


def test_a_stop_after_which_the_program_goes_on_is_a_rejection():
    text = free_program("01 A PIC 9.", "P.\n  IF A > 4 STOP 'MOUNT THE TAPE' END-IF ADD 1 TO A.")
    assert mine(text, "free")["P"].reason == "STOP that waits for the operator"


def test_xml_from_names_in_lower_case_is_a_rejection():
    text = free_program("01 Box.\n  05 depth PIC 9.\n01 T PIC X(60).", "P.\n  XML GENERATE T FROM BOX.")
    assert mine(text, "free")["P"].reason == "XML or JSON from names in lower case"


def test_a_debugging_section_is_a_rejection_only_in_debugging_mode():
    code = """DECLARATIVES.
WATCH SECTION. USE FOR DEBUGGING ON P.
COUNT-IT. ADD 1 TO B.
END DECLARATIVES.
MAIN SECTION.
P. IF A > 4 ADD A TO B ELSE MOVE 0 TO B."""
    data = "01 A PIC 9.\n01 B PIC 99."
    mode = "ENVIRONMENT DIVISION.\nCONFIGURATION SECTION.\nSOURCE-COMPUTER. ANY-ONE WITH DEBUGGING MODE.\n"
    assert mine(free_program(data, code, mode), "free")["P"].detail == "USE FOR DEBUGGING"
    assert after(mine(free_program(data, code), "free")["P"], {"A": 5, "B": 1})["B"] == "6"


def test_a_read_in_a_task_of_the_first_release_still_fills_the_first_record():
    around = Surroundings(labels={}, files={"F": File(records=["SHORT-ONE", "LONG-ONE"], status="FS")}, blocks=[])
    code = rewrite(words("READ F INTO SAVED."), around).code
    assert "MOVE SHORT-ONE TO SAVED" in code
    assert "LONG-ONE" not in code and "hl_in_area" not in code
