import json
import re
import socket
from statistics import fmean

import pytest

from hopperline.domains.registry import load_domain
from hopperline.errors import HopperlineError
from hopperline.recipe import Recipe

from driving import hopperline, write_files
from mined import BATCH, ONLINE, free_program, indented, mined_task, mined_tasks
from programs import COBOL, FIXED, is_complete, task_for

B = " " * 11
NOTHING = ["", "      *> MOVE 0 TO FEE.\n", f"{B}CONTINUE.\n", f"{B}STOP RUN.\n", f"{B}GOBACK.\n"]


def fee():
    return mined_task(BATCH, "WORK-OUT-FEE")


def test_every_reference_passes_and_doing_nothing_never_does():
    tasks = [*mined_tasks(BATCH), *mined_tasks(ONLINE)]
    assert {task.kind for task in tasks} >= {"complete", "repair", "predict"}
    for number, task in enumerate(tasks):
        assert (COBOL.score(task, task.reference).reward, task.id) == (1, task.id)
        idle = [NOTHING[number % len(NOTHING)], *([task.faulty] if task.kind == "repair" else [])]
        assert {(score.reward, score.passed) for score in (COBOL.score(task, each) for each in idle)} == {(0, False)}


def test_code_that_only_reproduces_the_examples_earns_under_a_tenth():
    examples = re.findall(r"given (.*?)\n +\*\s+sets FEE = (\S+)", fee().prompt.replace(",\n      *  ", ","), re.DOTALL)
    code = "\n".join(f"IF {given.replace(', ', ' AND ')}\n  MOVE {value} TO FEE END-IF" for given, value in examples)
    score = COBOL.score(fee(), indented(code + "."))
    assert len(examples) >= 3
    assert (score.passed, score.metrics["compile_rate"], score.parts["tests"]) == (False, 1, 0)
    assert score.reward < 0.1


def test_an_answer_that_is_written_differently_passes():
    other = "evaluate true\nwhen ac-kind = 'G' move zero to fee\nwhen ac-balance <= 250\n"
    other += "  divide 40 into ac-balance giving fee rounded\nwhen other move 1.5 to fee\nend-evaluate."
    assert COBOL.score(fee(), indented(other)).reward == 1
    loop = "MOVE 'N' TO DONE\nPERFORM UNTIL DONE = 'Y'\n READ ACCOUNTS NEXT\n"
    loop += " EVALUATE FS(1:1)\n WHEN '1' MOVE 'Y' TO DONE\n"
    loop += (
        " WHEN '0' MOVE ACCOUNT-LINE TO AC-RECORD\n  COMPUTE TOTAL = TOTAL + AC-BALANCE\n END-EVALUATE\nEND-PERFORM."
    )
    assert COBOL.score(mined_task(BATCH, "ALL-ACCOUNTS"), indented(loop)).passed


def test_the_options_of_a_command_may_come_in_any_order_but_must_be_right():
    task = mined_task(ONLINE, "BF010")
    swapped = task.reference.replace("FILE('ROWS') RIDFLD(ROW-ID)", "RIDFLD(ROW-ID) DATASET('ROWS')").replace(
        "  EXEC", "EXEC"
    )
    assert COBOL.score(task, swapped).passed
    assert "it does CICS READ FILE('COWS')" in COBOL.score(task, task.reference.replace("'ROWS'", "'COWS'")).reason


def test_a_near_miss_gets_partial_credit_and_the_failing_test():
    score = COBOL.score(fee(), fee().reference.replace("1.50", "1.75"))
    assert 0 < score.parts["tests"] < 0.5
    assert re.search(r"fails \d+ of \d+ tests: with .*AC-BALANCE = .*FEE ends as 1.75, not 1.50", score.reason)


def test_a_repair_earns_nothing_for_tests_that_the_fault_never_broke():
    task = mined_task(BATCH, "WORK-OUT-FEE", "repair")
    score = COBOL.score(
        task, task.faulty.replace("IF AC-GOLD", "CONTINUE IF AC-GOLD").replace("IF NOT AC", "CONTINUE IF NOT AC")
    )
    assert (score.passed, score.parts["tests"], score.parts["compile"]) == (False, 0, 1)


def test_a_prediction_is_read_by_value():
    task = next(task for task in mined_tasks(BATCH) if task.kind == "predict" and task.expected == {"FEE": "1.50"})
    for text in ("      * FEE = 1.50\n", "So `fee` = +001.5.", "Thinking.\n```\nFEE: 1.5\n```"):
        assert COBOL.score(task, text).passed
    assert COBOL.score(task, "FEE = 2\nFEE = 1.50").reason == "FEE ends as 1.50, not 2"
    assert is_complete(task, "      * FEE = 1\n")
    assert not is_complete(task, "      * FEE = 1")


@pytest.mark.parametrize("task", [fee, lambda: task_for(FIXED, "200-TAX")])
def test_an_answer_may_be_bare_or_fenced_or_a_whole_program(task):
    task = task()
    whole, left = (
        BATCH if task.kind == "complete" else FIXED,
        "".join(line[11:] for line in task.reference.splitlines(True)),
    )
    forms = [
        task.reference + "```\nThat is all.",
        f"Here it is:\n\n```cobol\n       {task.origin.name}.\n{task.reference}```\nIt works.",
        f"```\n{left}```",
        f"{task.origin.name.lower()}.\n{left}",
        whole,
        f"The program:\n```cobol\n{whole}```\n",
    ]
    assert [COBOL.score(task, form).reward for form in forms] == [1] * len(forms)
    assert not is_complete(task, f"       {task.origin.name}.\n")


def test_unruly_answers_are_contained_and_get_a_reason(tmp_path):
    secret = write_files(tmp_path, {"fee.cpy": fee().reference}) / "fee.cpy"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        unruly = {
            "PERFORM UNTIL FEE = FEE + 1 CONTINUE END-PERFORM.": "it loops without end",
            "GO TO WORK-OUT-FEE.": "it loops without end",
            "PERFORM WORK-OUT-FEE.": "stack overflow",
            f"PERFORM 9999 TIMES DISPLAY '{'X' * 100}' END-PERFORM.": "it floods its output",
            "CALL 'C$SLEEP' USING 600.": "it also does CALL 'C$SLEEP' 600",
            f"CALL 'SYSTEM' USING 'touch {tmp_path}/made'.": "it also does CALL 'SYSTEM'",
            f"CALL 'CBL_COPY_FILE' USING '{secret}' '{tmp_path}/made'.": "it also does CALL 'CBL_COPY_FILE'",
            f"CALL 'socket' USING 2 1 0 CALL 'connect' USING 3 {listener.getsockname()[1]}.": "does CALL 'socket'",
            f"COPY '{secret}'.": "may not use COPY",
            "MOVE 1 TO HL-VARIANT.": "'HL-VARIANT' is not defined",
            "MOVE 'A' TO AC-KIND(AC-BALANCE + 2:1).": "fails at run time",
        }
        right = "".join(line[11:] for line in fee().reference.splitlines(True))
        for code, reason in unruly.items():
            score = COBOL.score(fee(), f"{right}{code}\n")
            assert (score.passed, reason in score.reason) == (False, True), score.reason
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert not (tmp_path / "made").exists()


def test_gcc_gives_the_verdicts_that_tcc_gives(monkeypatch):
    answers = [fee().reference, fee().reference.replace("250", "251"), f"{B}MOVE 1 TO NOWHERE.\n"]
    quick = [COBOL.score(fee(), answer) for answer in answers]
    monkeypatch.setattr("hopperline.domains.cobol.toolchain.compiler.quick_compiler", lambda: None)
    assert [COBOL.score(fee(), answer) for answer in answers] == quick


def test_a_missing_compiler_stops_the_run_and_is_not_a_zero(monkeypatch, tmp_path):
    task = fee()
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HopperlineError, match="cobc"):
        COBOL.score(task, task.reference)


def test_the_reward_of_pipelines_that_only_compile_can_be_chosen():
    weights = {"tests": 0.0, "compile": 0.0, "structure": 0.0, "similarity": 0.0, "syntax": 1.0}
    domain = load_domain(Recipe(rewards=weights))
    for task in (fee(), task_for(FIXED, "300-TOTAL")):
        rewards = [domain.score(task, answer).reward for answer in ("", f"{B}MOVE 1 TO A MOVE 1 TO B.\n")]
        assert rewards == pytest.approx([1, -0.4])


def test_a_task_file_can_be_scored_by_itself(tmp_path):
    tasks = [fee(), mined_task(BATCH, "WORK-OUT-FEE", "predict"), COBOL.task_sets["exercise"].trial_task()]
    answers = [{"id": task.id, "completion": text} for task in tasks for text in (task.reference, "")]
    write_files(
        tmp_path, {"t": "\n".join(task.model_dump_json() for task in tasks), "c": "\n".join(map(json.dumps, answers))}
    )
    printed = list(
        map(
            json.loads, hopperline("score", "--tasks", tmp_path / "t", "--completions", tmp_path / "c").out.splitlines()
        )
    )
    assert [row["passed"] for row in printed] == [True, False] * 3
    assert fmean(row["reward"] for row in printed) == 0.5


HELPED = """\
           IF AC-GOLD MOVE 0 TO FEE ELSE PERFORM ORDINARY-FEE.
       ORDINARY-FEE.
           COMPUTE WS-SHARE ROUNDED = AC-BALANCE / 40
           IF AC-BALANCE > 250 MOVE 1.5 TO FEE
           ELSE MOVE WS-SHARE TO FEE.
"""
SHARE = "       01  WS-SHARE PIC 9(5)V99.\n"


def fenced(code):
    return f"```cobol\n{code}```\n"


def test_an_answer_may_bring_a_paragraph_and_a_field_of_its_own():
    body, helper = HELPED.split("\n", 1)
    forms = [
        SHARE + HELPED,
        f"Add this field:\n{fenced(SHARE)}and then write:\n{fenced(HELPED)}",
        f"{fenced(SHARE + '       WORK-OUT-FEE.' + chr(10) + body + chr(10))}It needs a helper:\n{fenced(helper)}",
    ]
    assert [COBOL.score(fee(), form).reason for form in forms] == [f"passes all {len(fee().tests)} tests"] * 3
    assert "'WS-SHARE' is not defined" in COBOL.score(fee(), HELPED).reason


def test_generation_goes_on_until_the_helper_is_written():
    assert not is_complete(fee(), HELPED)
    assert is_complete(fee(), f"{HELPED}       WARN.\n")


def test_an_answers_own_field_keeps_its_value_between_tests_as_working_storage_would():
    answer = "       01  SUM-UP PIC 9(7)V99 VALUE 0.\n" + HELPED.replace(
        "COMPUTE WS-SHARE ROUNDED =", "COMPUTE SUM-UP ROUNDED = SUM-UP +"
    )
    score = COBOL.score(fee(), answer.replace("WS-SHARE", "SUM-UP"))
    assert (score.passed, score.metrics["compile_rate"]) == (False, 1)


def test_of_several_blocks_the_last_is_the_answer_and_a_quoted_line_is_not():
    right, wrong = fenced(fee().reference), fenced(fee().reference.replace("250", "25"))
    assert COBOL.score(fee(), f"A first try:\n{wrong}That limit is wrong. So:\n{right}").passed
    assert not COBOL.score(fee(), f"A first try:\n{right}Or rather:\n{wrong}").passed
    assert COBOL.score(fee(), f"{right}Note this line:\n{fenced(indented('MOVE 1.50 TO FEE'))}").passed
    assert COBOL.score(fee(), f"Here is the paragraph:\n\n{fee().reference}\nThis waives the fee for gold.\n").passed


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("> 250", ">= 250"), ("> 250", "> 250.01"), (" ROUNDED", ""), ("IF AC-GOLD", "IF AC-GOLD AND AC-BALANCE < 99999")],
)
def test_a_subtly_wrong_answer_fails(right, wrong):
    score = COBOL.score(fee(), fee().reference.replace(right, wrong))
    assert (score.passed, score.metrics["compile_rate"]) == (False, 1)


NEAR_MISSES = free_program(
    """01 RC PIC XX.
01 RESP PIC S9(8) COMP.
01 CARD PIC X(16).
01 WORD PIC X(8).
01 SIZE-OF PIC 9.
01 TYPED PIC X(9).
01 STORED PIC X(9).
01 SEEN PIC 9(6).
01 AMOUNTS. 05 AMOUNT PIC 999 OCCURS 4.
01 N PIC 9.
01 TOTAL PIC 9(5).""",
    """P.
  CALL 'READER' USING RC
  EXEC CICS RECEIVE MAP('M') INTO(WORD) RESP(RESP) END-EXEC
  IF RC = '00' DISPLAY 'READ' END-IF
  IF RESP NOT = 0 DISPLAY 'NO MAP' END-IF
  IF CARD IS NOT NUMERIC DISPLAY 'BAD CARD' END-IF
  IF WORD(1:SIZE-OF) = LOW-VALUES DISPLAY 'EMPTY' END-IF
  IF FUNCTION MOD(SEEN 1000) = 0 DISPLAY 'A THOUSAND' END-IF
  IF TYPED NOT = STORED DISPLAY 'CHANGED' END-IF
  ADD AMOUNT(N) TO TOTAL.""",
)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("= '00'", "= '00' OR '04'"),
        ("= '00'", "= '00' OR '97'"),
        ("NOT = 0", "NOT = 0 AND NOT = DFHRESP(MAPFAIL)"),
        ("CARD IS", "CARD(1:15) IS"),
        ("WORD(1:SIZE-OF)", "WORD"),
        ("1000", "100"),
        ("TYPED NOT = STORED", "FUNCTION UPPER-CASE(TYPED) NOT = FUNCTION UPPER-CASE(STORED)"),
        ("TYPED NOT = STORED", "FUNCTION TRIM(TYPED) NOT = FUNCTION TRIM(STORED)"),
        ("AMOUNT(N)", "AMOUNT(1)"),
    ],
)
def test_an_answer_that_is_wrong_only_for_a_value_that_the_code_never_names_fails(right, wrong):
    task = mined_task(NEAR_MISSES, "P", "repair", "free")
    score = COBOL.score(task, task.reference.replace(right, wrong))
    assert (score.passed, score.metrics["compile_rate"]) == (False, 1)


def test_the_eib_holds_what_resp2_was_given():
    code = "P.\n  EXEC CICS READ FILE('F') INTO(ROW) RESP(R) RESP2(WHY) END-EXEC\n  IF EIBRESP2 > 1 DISPLAY EIBRESP2."
    data = "01 ROW PIC X(4).\n01 R PIC S9(8) COMP.\n01 WHY PIC S9(8) COMP."
    task = mined_task(free_program(data, code), "P", "repair", "free")
    assert COBOL.score(task, task.reference.replace("IF EIBRESP2", "IF WHY")).passed
