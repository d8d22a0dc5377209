"""The independent check agrees with a right harness, and tells of one that is slightly wrong."""

import importlib
from pathlib import Path

import pytest

from hopperline.domains.cobol.execution.program import read_programs

TILL = """\
IDENTIFICATION DIVISION.
PROGRAM-ID. TILL.
ENVIRONMENT DIVISION.
INPUT-OUTPUT SECTION.
FILE-CONTROL.
    SELECT SALES ASSIGN TO "sales" FILE STATUS IS FS.
DATA DIVISION.
FILE SECTION.
FD SALES.
01 SALE PIC X(6).
WORKING-STORAGE SECTION.
01 FS PIC XX.
01 ITEM.
    05 KIND PIC X.
    05 PRICE PIC 9(3)V99.
01 RATES VALUE "050719".
    05 RATE PIC V99 OCCURS 3 INDEXED BY AT-RATE.
01 TAX PIC S9(3)V99 COMP-3.
01 SOLD PIC 9(4) COMP.
01 DIGIT PIC 9.
LOCAL-STORAGE SECTION.
01 TURN PIC 9.
01 TOTAL PIC 9(5)V99.
PROCEDURE DIVISION.
MAIN.
    OPEN OUTPUT SALES
    PERFORM SELL VARYING TURN FROM 1 BY 1 UNTIL TURN > 3
    CLOSE SALES
    OPEN INPUT SALES.
NEXT-SALE.
    READ SALES INTO ITEM AT END GO TO FINISH.
    PERFORM ADD-TAX THRU ADD-TAX-END
    GO TO NEXT-SALE.
SELL.
    COMPUTE PRICE = TURN * 12.35
    MOVE "S" TO KIND
    WRITE SALE FROM ITEM
    MOVE SPACES TO SALE.
ADD-TAX.
    ADD 1 TO SOLD
    SET AT-RATE TO SOLD
    IF PRICE > 30 GO TO ADD-TAX-END.
    COMPUTE TAX ROUNDED = PRICE * RATE (AT-RATE).
ADD-TAX-END.
    COMPUTE TOTAL = TOTAL + PRICE + TAX.
FINISH.
    CALL "LAST-DIGIT" USING TOTAL DIGIT
    DISPLAY "TOTAL " TOTAL " " DIGIT
    CLOSE SALES
    STOP RUN.
"""
LAST_DIGIT = """\
IDENTIFICATION DIVISION.
PROGRAM-ID. LAST-DIGIT.
DATA DIVISION.
LINKAGE SECTION.
01 AMOUNT PIC X(7).
01 DIGIT PIC 9.
PROCEDURE DIVISION USING AMOUNT DIGIT.
    MOVE AMOUNT (7:1) TO DIGIT
    GOBACK.
"""


@pytest.fixture
def tool(monkeypatch, tmp_path):
    (tmp_path / "TILL.cob").write_text(TILL)
    (tmp_path / "LAST-DIGIT.cob").write_text(LAST_DIGIT)
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "perf")
    monkeypatch.setattr("sys.argv", ["independent_check.py", str(tmp_path), "--only=TILL.cob", "--entries=4"])
    return importlib.import_module("independent_check")


def test_every_paragraph_of_a_program_and_its_subprogram_agrees(tool, capsys):
    assert tool.main() == 0
    report = capsys.readouterr().out.splitlines()
    assert "programs with an entry that agrees: 2" in report
    assert "paragraphs with an entry that agrees: 7" in report
    assert {"entries that agree: 16", "entries not compared: 0", "paragraphs rejected: 0"} <= set(report)


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("TAX ROUNDED", "TAX", "ADD-TAX: TAX ends with"),
        ("    ADD 1 TO SOLD\n    SET AT-RATE TO SOLD", "    ADD 1 TO SOLD", "ADD-TAX: AT-RATE ends with"),
        ("TOTAL = TOTAL + PRICE + TAX", "TAX = TAX", "ADD-TAX-END: TOTAL ends with"),  # the harness then lacks TOTAL
        ("END GO TO FINISH", "END GO TO SELL", "NEXT-SALE: it stops at GO TO SELL, not at GO TO FINISH"),
        ('"TOTAL "', '"TOTAL:"', "FINISH: it displays"),
        ("WRITE SALE FROM ITEM", "WRITE SALE FROM KIND", "SELL: it does"),
        ('"050719"', '"050718"', "ADD-TAX: RATES starts with"),
    ],
)
def test_a_harness_of_a_slightly_different_program_disagrees(tool, monkeypatch, capsys, right, wrong, said):
    def read(check, source, library):
        return read_programs(source.read_text().replace(right, wrong), "free", {})

    monkeypatch.setattr(tool.Check, "read", read)
    assert tool.main() == 1
    assert f"TILL.cob {said}" in capsys.readouterr().out


def test_a_folder_in_which_nothing_runs_does_not_pass(tool, tmp_path, capsys):
    (tmp_path / "TILL.cob").write_text(TILL.replace("ADD 1 TO SOLD", "ADD 1 TO UNDEFINED"))
    with pytest.raises(SystemExit, match="2"):
        tool.main()
    assert "no entry was compared" in capsys.readouterr().err
