import json

import pytest

from hopperline.errors import HopperlineError

from driving import hopperline, write_files
from programs import COBOL, FIXED, FREE, task_for

B = " " * 11
IDLE = [
    "",
    "\n\n",
    f"{B}STOP RUN.\n",
    f"{B}stop run.\n",
    f"{B}GOBACK.\n",
    f"{B}CONTINUE.\n",
    f"{B}EXIT.\n",
    f"{B}.\n",
    "      *> MOVE 1 TO WS-GROSS.\n",
    f"{B}IF WS-NET > 0 CONTINUE END-IF.\n",
    f"{B}PERFORM 2 TIMES CONTINUE END-PERFORM.\n",
]


@pytest.mark.parametrize("text", [FIXED, FREE])
@pytest.mark.parametrize(
    ("name", "kind"), [("300-TOTAL", "paragraph_completion"), ("PROCEDURE DIVISION", "program_completion")]
)
def test_doing_nothing_scores_below_any_real_attempt(text, name, kind):
    task = task_for(text, name, kind)
    assert {COBOL.score(task, answer).reward for answer in IDLE} == {0}
    assert COBOL.score(task, "").metrics["compile_rate"] == 1
    broken, unrelated = (COBOL.score(task, f"{B}MOVE 1 TO {field}.\n") for field in ("NO-SUCH", "RATE-REDUCED"))
    assert 0 < broken.reward < unrelated.reward < COBOL.score(task, task.reference).reward == 1


def test_one_line_that_compiles_anywhere_scores_below_a_nearly_right_answer():
    task = task_for(FIXED, "200-TAX")
    cheap, nearly = (COBOL.score(task, text) for text in (f"{B}DISPLAY 'X'.\n", task.reference.replace("NET", "NETT")))
    assert (cheap.metrics["compile_rate"], nearly.metrics["compile_rate"]) == (1, 0)
    assert 0 < cheap.reward < nearly.reward / 2
    assert cheap.metrics["targets"] == 0


def test_the_compile_reward_falls_with_warnings_and_with_each_error():
    task = task_for(FIXED, "300-TOTAL")
    answers = ["MOVE 1 TO WS-GROSS.", "MOVE 'A' TO WS-GROSS.", "MOVE 1 TO A.", "MOVE 1 TO A MOVE 1 TO B."]
    scores = [COBOL.score(task, B + answer) for answer in answers]
    assert [score.parts["compile"] for score in scores] == [1, 0.7, 0.2, 0.1]
    assert scores[2].reason == "does not compile: 'A' is not defined"


@pytest.mark.parametrize(
    ("check", "answer"),
    [
        ("targets", f"{B}PERFORM 200-TAX THRU 999-NOWHERE.\n"),
        ("targets", f"{B}GO TO NOWHERE.\n"),
        ("columns", f"{B}MOVE 1 TO WS-GROSS.{' ' * 50}X\n"),
        ("columns", f"{B}MOVE 2 TO WS-TAX\nMOVE   MOVE 1 TO WS-GROSS.\n"),
        ("divisions", f"{B}MOVE 1 TO WS-GROSS.\n       DATA DIVISION.\n"),
        ("scopes", f"{B}MOVE 1 TO WS-GROSS END-IF.\n"),
        ("terminated", f"{B}MOVE 1 TO WS-GROSS\n"),
    ],
)
def test_each_structural_check_catches_its_own_fault_alone(check, answer):
    metrics = COBOL.score(task_for(FIXED, "300-TOTAL"), answer).metrics
    assert {name for name in ("targets", "columns", "divisions", "scopes", "terminated") if not metrics[name]} == {
        check
    }


def test_an_inline_perform_or_a_literal_is_not_taken_for_a_target():
    answer = f"{B}PERFORM WS-NET TIMES\n{B}  DISPLAY 'PERFORM X END-IF'\n{B}END-PERFORM.\n"
    assert COBOL.score(task_for(FIXED, "300-TOTAL"), answer).metrics["structure"] == 1


@pytest.mark.parametrize(
    ("picture", "valid"), [("S9(5)V99", 1), ("$$,$$9.99CR", 1), ("9(0)", 0), ("Q(3)", 0), ("9V9V9", 0)]
)
def test_pictures_are_checked(picture, valid):
    task = task_for(FIXED, "WS-INVOICE", "structural_validation")
    assert COBOL.score(task, f"{B}05 WS-NET PIC {picture}.\n").metrics["pictures"] == valid


@pytest.mark.parametrize("verb", ["COPY", "INCLUDE", f"CO\n      -{B}PY"])
def test_an_answer_cannot_make_the_compiler_read_another_file(tmp_path_factory, verb):
    folder = write_files(tmp_path_factory.mktemp("o"), {"x": f"{B}MOVE 1 TO WS-GROSS.\n"})
    score = COBOL.score(
        task_for(FREE if "\n" not in verb else FIXED, "300-TOTAL"), f"{B}DISPLAY 1.\n{B}{verb}\n{B}'{folder}/x'.\n"
    )
    assert "not found" in score.reason or "split over two lines" in score.reason


def test_nonsense_cannot_hide_in_an_exec_block_of_a_program_that_has_none():
    assert COBOL.score(task_for(FIXED, "300-TOTAL"), f"{B}EXEC CICS JUNK END-EXEC.\n").metrics["compile_rate"] == 0


def test_a_compiler_that_fails_by_itself_stops_the_run_and_is_not_a_low_score(tmp_path, monkeypatch):
    write_files(tmp_path, {"cobc": "#!/bin/sh\necho 'cobc: No space left on device' >&2\nexit 1\n"})
    (tmp_path / "cobc").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HopperlineError, match="No space left"):
        COBOL.score(task_for(FIXED, "300-TOTAL"), f"{B}MOVE 31337 TO WS-GROSS.\n")


def test_score_prints_a_row_for_each_completion_in_order(tmp_path):
    task = task_for(FIXED, "300-TOTAL")
    completions = [
        json.dumps({"id": task.id, "completion": text}) for text in ("", task.reference.replace("\n", "\r\n"))
    ]
    write_files(tmp_path, {"t": task.model_dump_json(), "c": "\ufeff" + "\r\n\r\n".join(completions)})
    command = ("score", "--tasks", tmp_path / "t", "--completions", tmp_path / "c")
    printed = [json.loads(line) for line in hopperline(*command).out.splitlines()]
    assert [(row["reward"], row["passed"], row["reason"]) for row in printed] == [
        (0, None, "does nothing"),
        (1, None, "compiles"),
    ]
    write_files(tmp_path, {"c": '{"id": "stranger", "completion": ""}'})
    assert "stranger" in hopperline(*command, expect=2).err
    write_files(tmp_path, {"c": completions[0] + "\n{broken"})
    assert "c, line 2" in hopperline(*command, expect=2).err
