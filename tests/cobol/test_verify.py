import json
import subprocess
import sys

import pytest

from hopperline.commands.verify import verify_change
from hopperline.errors import InputError

from mined import ACCOUNT, BATCH, ONLINE, free_program
from programs import COBOL

DATA = """01 AMOUNT PIC S9(5)V99.
01 CAP PIC 9(3) VALUE 500.
01 COUNTER PIC 9(3) VALUE 0.
01 OUT.
   05 FEE PIC S9(5)V99.
   05 FILLER PIC X(2).
   05 NOTE-TEXT PIC X(6)."""
CODE = """MAIN.
  PERFORM CHARGE
  PERFORM TALLY-UP
  GOBACK.
CHARGE.
  IF AMOUNT > CAP
    COMPUTE FEE ROUNDED = AMOUNT / 40
    MOVE 'LARGE' TO NOTE-TEXT
  ELSE
    MOVE 1.5 TO FEE
  END-IF.
TALLY-UP.
  ADD 1 TO COUNTER."""
FEES = free_program(DATA, CODE)
LEAST = "MOVE 1.5 TO FEE"


def edited(text, *edits):
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def extracted(code):
    return LEAST, "PERFORM LEAST", "TALLY-UP.\n", f"LEAST.\n  {code}.\nTALLY-UP.\n"


def folder(path, **files):
    path.mkdir()
    for name, text in files.items():
        (path / name).write_text(text)
    return path


@pytest.fixture
def verify(tmp_path):
    def run(*edits, text=FEES):
        old = folder(tmp_path / "old", P=text, ACCOUNT=ACCOUNT)
        new = folder(tmp_path / "new", P=edited(text, *edits), ACCOUNT=ACCOUNT)
        return {row.paragraph: row for row in verify_change(old, new, [], COBOL)}

    return run


def verdicts(rows):
    return {name: row.verdict for name, row in rows.items()}


def test_a_moved_boundary_differs_with_its_input_and_both_results_in_the_paragraph_and_its_caller(verify):
    rows = verify("> CAP", ">= CAP")
    assert verdicts(rows) == {"MAIN": "differs", "CHARGE": "differs"}
    assert rows["CHARGE"].input == {"AMOUNT": "500.00"}
    assert (rows["CHARGE"].old["FEE"], rows["CHARGE"].new["FEE"]) == ("1.50", "12.50")


def test_comments_case_and_layout_are_no_change(verify):
    assert verify(f"  {LEAST}", "  *> the least\n  move 1.5\n to fee") == {}


@pytest.mark.parametrize(
    "edits",
    [
        ("IF AMOUNT > CAP", "IF NOT AMOUNT <= 500"),
        ("COMPUTE FEE ROUNDED = AMOUNT / 40", "DIVIDE AMOUNT BY 40 GIVING FEE ROUNDED"),
        extracted(LEAST),
        (LEAST, "MOVE 1.5 TO T MOVE T TO FEE", "01 CAP", "01 T PIC 9V9.\n01 CAP"),
        ("FEE", "CHARGED"),
        ("05 FEE PIC S9(5)V99", "05 FEE PIC S9(7)V99 COMP-3"),
    ],
)
def test_the_same_behaviour_in_other_words_is_the_same(verify, edits):
    rows = verify(*edits)
    assert verdicts(rows) == {"MAIN": "same", "CHARGE": "same"}
    assert rows["CHARGE"].tests > 20


@pytest.mark.parametrize(
    ("edits", "paragraph", "field"),
    [
        (("VALUE 500", "VALUE 501"), "CHARGE", "FEE"),
        (("VALUE 0", "VALUE 1"), "TALLY-UP", "COUNTER"),
        (("05 FEE PIC S9(5)V99", "05 FEE PIC S9(3)V99"), "CHARGE", "FEE"),
        (("> CAP", "> CAP AND AMOUNT NOT = 7777.77"), "CHARGE", "FEE"),
        (("ADD 1 TO COUNTER", "CONTINUE"), "TALLY-UP", "COUNTER"),
        ((LEAST, f"{LEAST} MOVE 'XX' TO OUT(8:2)"), "CHARGE", "OUT(8:2)"),
        (("FEE", "CHARGED", "1.5", "1.6"), "CHARGE", "CHARGED"),
        ((LEAST, f"{LEAST} DISPLAY FEE"), "CHARGE", "displays"),
        ((LEAST, f"{LEAST} STOP RUN"), "CHARGE", "ending"),
        (extracted(f"{LEAST} IF AMOUNT = -93.11 MOVE 0 TO FEE"), "CHARGE", "FEE"),
    ],
)
def test_a_change_of_behaviour_is_found_wherever_it_was_made(verify, edits, paragraph, field):
    row = verify(*edits)[paragraph]
    assert row.verdict == "differs"
    assert row.old[field] != row.new[field]


@pytest.mark.parametrize(
    ("edits", "paragraph", "reason"),
    [
        ((LEAST, "MOVE 1.5 TO FEES"), "CHARGE", "new version: does not compile"),
        (("ADD 1 TO COUNTER", "ADD 1 TO COUNTER IF COUNTER > 999 MOVE 0 TO FEE"), "TALLY-UP", "`MOVE 0 TO FEE`"),
        (("  GOBACK.\n", "  .\nEXTRA.\n  ADD 1 TO FEE.\n"), "MAIN", "fall through"),
        (("ADD 1 TO COUNTER.", "ADD 1 TO COUNTER.\nSPARE.\n  ADD 1 TO FEE."), "SPARE", "only the new version"),
        (("PROCEDURE", "LINKAGE SECTION.\n01 L PIC X.\nPROCEDURE"), "DATA DIVISION", "share"),
        (("IDENTIFICATION", "CBL ARITH(EXTEND)\nIDENTIFICATION"), "IDENTIFICATION DIVISION", "directive"),
        (("AMOUNT PIC S9(5)V99", "AMOUNT PIC S9(4)V99"), "CHARGE", "AMOUNT can no longer hold"),
        (("  ADD 1 TO COUNTER.", "  COPY BUMP."), "TALLY-UP", "missing copybook: BUMP"),
    ],
)
def test_what_could_not_be_checked_is_never_the_same(verify, edits, paragraph, reason):
    row = verify(*edits)[paragraph]
    assert row.verdict == "unchecked"
    assert reason in row.reason


def test_values_that_never_change_are_inputs_where_nothing_else_is(verify):
    text = free_program("01 AGE PIC 99 VALUE 30.\n01 OK PIC X.", "P.\n  IF AGE > 17 MOVE 'Y' TO OK.")
    assert verify("> 17", "> 18", text=text)["P"].input["AGE, in place of its VALUE"] == "18"


def test_what_a_file_supplies_is_part_of_the_input(verify):
    row = verify("ADD AC-BALANCE TO TOTAL", "MOVE AC-BALANCE TO TOTAL", text=BATCH)["ALL-ACCOUNTS"]
    assert row.verdict == "differs"
    assert any(name.startswith("AC-BALANCE") and "comes in" in name for name in row.input)


def test_other_words_to_cics_differ_and_a_go_to_may_be_structured_away(verify):
    jump = "GO TO DONE\n           END-IF\n           MOVE FUNCTION"
    rows = verify("FILE('ROWS')", "FILE('ROW')", jump, "CONTINUE\n           ELSE MOVE FUNCTION", text=ONLINE)
    assert verdicts(rows) == {"BF010": "differs", "BT010": "same", "BS010": "same"}
    assert "'ROWS'" in rows["BF010"].old["calls"]


def test_a_changed_copybook_is_checked_in_its_programs_and_other_files_are_unchecked(tmp_path):
    old = folder(tmp_path / "old", P=BATCH, ACCOUNT=ACCOUNT, GONE=FEES, LONE=ACCOUNT)
    new = folder(tmp_path / "new", P=BATCH, ACCOUNT=edited(ACCOUNT, "'G'", "'H'"), LONE=edited(ACCOUNT, "X(4)", "X"))
    (new / "NEW.cbl").write_bytes(bytes(range(20)) * 9)
    rows = {(row.path, row.paragraph): row.verdict for row in verify_change(old, new, [], COBOL)}
    others = {(name, ""): "unchecked" for name in ("GONE", "LONE", "NEW.cbl")}
    assert rows == {("P", "WORK-OUT-FEE"): "differs", **others}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("P", "none", "no file or folder"), ("P", ".", "two files or two folders"), ("B", "B", "holds no program")],
)
def test_a_wrong_call_names_its_cause(tmp_path, old, new, cause):
    root = folder(tmp_path / "files", P=FEES, B=ACCOUNT)
    with pytest.raises(InputError, match=cause):
        list(verify_change(root / old, root / new, [], COBOL))


@pytest.mark.parametrize(
    ("edit", "books", "code", "keys"),
    [
        ("GREATER THAN 250", True, 0, set()),
        ("> 251", True, 4, {"input", "old", "new"}),
        ("> 251", False, 5, {"reason"}),
    ],
)
def test_the_command_prints_json_and_exits_by_the_verdicts_without_torch(tmp_path, edit, books, code, keys):
    root = folder(tmp_path / "files", OLD=BATCH, NEW=edited(BATCH, "> 250", edit))
    sources = ["--source", str(folder(tmp_path / "books", ACCOUNT=ACCOUNT))] * books
    script = "import sys; sys.modules['torch'] = None; from hopperline.cli import main; main()"
    command = [sys.executable, "-c", script, "verify", str(root / "OLD"), str(root / "NEW"), *sources, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    (row,) = map(json.loads, done.stdout.splitlines())
    assert done.returncode == code
    assert row.keys() == {"path", "paragraph", "verdict", "tests"} | keys
