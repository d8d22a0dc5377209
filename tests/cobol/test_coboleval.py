import copy
import json
import socket
import textwrap

import pytest
from cobol.coboleval_problems import ANSWERS, GOBACK, ROWS, judge
from cobol.coboleval_solutions import solution

from hopperline.domains.cobol.tasks.coboleval.rows import read
from hopperline.errors import HopperlineError, InputError
from hopperline.workdir.files import write_rows

from driving import hopperline
from programs import COBOL, is_complete

ROOM = "SHARED-ROOM"
RIGHT = ANSWERS[ROOM]
END = "       END PROGRAM SHARED-ROOM.\n"
WHOLE = """\
IDENTIFICATION DIVISION.
PROGRAM-ID. SHARED-ROOM.
DATA DIVISION.
WORKING-STORAGE SECTION.
01 TWICE PIC 9(9).
LINKAGE SECTION.
01 LINKED-ITEMS.
    05 L-N PIC S9(10).
    05 L-P PIC S9(10).
    05 RESULT COMP-2.
PROCEDURE DIVISION USING LINKED-ITEMS.
    COMPUTE TWICE = L-N * L-P *> for both guests
    COMPUTE RESULT = TWICE / 2
    GOBACK.
END PROGRAM SHARED-ROOM.
"""
NESTED = """\
PROCEDURE DIVISION.
    COMPUTE RESULT = L-N * L-P
    CALL "HALVE" USING RESULT
    GOBACK.
IDENTIFICATION DIVISION.
PROGRAM-ID. HALVE.
DATA DIVISION.
LINKAGE SECTION.
01 X COMP-2.
PROCEDURE DIVISION USING X.
    COMPUTE X = X / 2
    GOBACK.
END PROGRAM HALVE.
"""
CONTINUED = f"""\
       01 MOTTO PIC X(70) VALUE {'"END PROGRAM X. PROCEDURE DIVISION.'.ljust(40, "-")}
      -    "TWO".
       PROCEDURE DIVISION.
      * END PROGRAM is still far off, isn't it?
           IF MOTTO(40:3) = "TWO" COMPUTE RESULT = L-N * L-P / 2.
           GOBACK.
"""


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    return {task.id: task for task in read(written(tmp_path_factory.mktemp("problems"), ROWS))}


def test_a_right_answer_of_each_type_passes_from_the_benchmarks_own_file_and_from_its_suite(tasks, tmp_path):
    answers, suite = tmp_path / "answers.jsonl", tmp_path / "suite.jsonl"
    answers.write_text("".join(json.dumps({"id": id, "completion": text}) + "\n" for id, text in ANSWERS.items()))
    write_rows(suite, tasks.values())
    for file in (written(tmp_path, ROWS), suite):
        scores = map(json.loads, hopperline("score", "--tasks", file, "--completions", answers).out.splitlines())
        assert [(row["reason"], row["reward"]) for row in scores] == [("passes every test", 1)] * 5


def test_a_test_that_does_not_compile_fails_alone_and_does_not_stop_the_run(tasks):
    verdict = judge(tasks["TOO-MANY"], solution([], "MOVE 1 TO RESULT"))
    assert (verdict.errors, [ok for ok, _ in verdict.results]) == ((), [True, False])
    assert "the test itself does not compile: subscript of 'L-METER' out of bounds" in verdict.reason


def test_tests_that_doing_nothing_passes_earn_no_credit(tasks):
    assert judge(tasks["REFUND"], GOBACK).results == [(True, False), (False, True), (False, True)]
    assert COBOL.score(tasks["REFUND"], GOBACK).reward == 0
    assert COBOL.score(tasks["REFUND"], solution([], "MOVE 5 TO RESULT")).parts["tests"] == 0.25


def numbered(program):
    return "".join(f"{n:06d} {line:<65}LODGINGS\n" for n, line in enumerate(program.splitlines(), 1))


FORMS = {
    "first line already indented by the prompt": RIGHT.lstrip(),
    "header repeated": "       WORKING-STORAGE SECTION.\n" + RIGHT + END,
    "rambling on": RIGHT + END + "\n       IDENTIFICATION DIVISION.\n       PROGRAM-ID. NEXT-ONE.\nnonsense",
    "closing a fence": RIGHT + "```\nRun it with:\n```sh\ncobc -x room.cob\n```\n",
    "fenced in prose": f"The PROCEDURE DIVISION is short:\n```text\nn*p/2\n```\n```cobol\n{RIGHT}```\nThat's all.",
    "fence left open": f"Sure!\n```COBOL\n{RIGHT}",
    "prose with no fence": f"Here's the code:\n\n{RIGHT}\nThis halves the product. It's exact.\n",
    "after reasoning": f"<think>\n```\n{GOBACK}```\nNo.</think>\n{RIGHT}",
    "free and lower case": textwrap.dedent(RIGHT).lower(),
    "tabs and CRLF": RIGHT.replace(" " * 11, "\t").replace("\n", "\r\n"),
    "past column 72": RIGHT.replace("L-N * ", "L-N * " + " " * 60),
    "continued literal": CONTINUED,
    "nested program": NESTED + END,
    "whole, free": WHOLE,
    "whole, under another name": WHOLE.replace("SHARED-ROOM", "cost-of").lower(),
    "whole, with a directive": "       >>SOURCE FORMAT FREE\n" + WHOLE,
    "whole, on numbered cards": numbered(WHOLE),
    "whole, from the data division": WHOLE[WHOLE.index("DATA DIVISION") :],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_correct_answer_passes_in_any_form(tasks, form):
    assert judge(tasks[ROOM], FORMS[form]).reason == "passes every test"


def test_an_answer_that_repeats_the_prompt_passes(tasks):
    assert judge(tasks[ROOM], f"```cobol\n{tasks[ROOM].prompt}\n{RIGHT}{END}```").passed


def test_the_judged_text_is_the_code_alone(tasks):
    assert COBOL.score(tasks[ROOM], f"Here:\n```cobol\n{RIGHT}{END}more\n```\nDone.").answer == RIGHT + END


def test_an_answer_is_finished_at_its_own_end_and_no_sooner(tasks):
    for text in (RIGHT + END, NESTED + END, CONTINUED + END, WHOLE, f"Here:\n```cobol\n{RIGHT}```"):
        assert is_complete(tasks[ROOM], text)
        assert not any(is_complete(tasks[ROOM], text[:end]) for end in range(len(text.rstrip())))
    assert not is_complete(tasks[ROOM], f"<think>\n{RIGHT}{END}")


@pytest.mark.parametrize(
    ("number", "completion", "reason"),
    [
        (ROOM, solution([], "COMPUTE RESULT = L-N * L-P"), "test 1 of 3 (L-N = 5, L-P = 3): expected 7.5, got 15.0"),
        (
            "UNITS-USED",
            ANSWERS["UNITS-USED"].replace("- L", "+ L"),
            "(L-METER = [1, 4, 9]): expected [3, 5], got [5, 13]",
        ),
        ("DOOR-SIGN", solution([], "MOVE L-ROOM TO RESULT"), "(L-ROOM = '12B'): expected 'Room 12B', got '12B'"),
        ("REFUND", solution([], "COMPUTE RESULT = L-P - L-N"), "test 2 of 3 (L-N = 2, L-P = 3): expected -1, got 1"),
        (ROOM, RIGHT.replace("GOBACK", "STOP RUN"), "as STOP RUN does"),
        (ROOM, solution([], 'CALL "MISSING"'), "module 'MISSING' not found"),
        (ROOM, solution([], "MOVE BASE TO RESULT"), "does not compile: 'BASE' is not defined"),
        (ROOM, "I cannot write COBOL.", "does not compile: there is no PROCEDURE DIVISION"),
        (ROOM, "", "does not compile: there is no PROCEDURE DIVISION"),
    ],
    ids=["float", "list", "string", "sign", "stop run", "runtime error", "compile error", "prose", "nothing"],
)
def test_a_wrong_answer_fails_with_the_reason(tasks, number, completion, reason):
    verdict = judge(tasks[number], completion)
    assert not verdict.passed and reason in verdict.reason
    assert bool(verdict.errors) == reason.startswith("does not compile")


def test_floats_count_as_equal_within_a_thousandth(tasks):
    near, far = (judge(tasks[ROOM], RIGHT.replace("/ 2", f"/ 2 + {gap}")) for gap in ("0.0005", "0.002"))
    assert near.passed and not any(ok for ok, _ in far.results)


@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        ("PERFORM UNTIL L-N = 0 CONTINUE END-PERFORM", "ran out of time"),
        ('CALL "C$SLEEP" USING 600', "ran out of time"),
        ("PERFORM UNTIL L-N = 0 DISPLAY FILLING END-PERFORM", "printed too much"),
    ],
    ids=["loop", "sleep", "flood"],
)
def test_an_answer_that_never_ends_is_stopped(tasks, statements, reason):
    seconds = 0.5 if "time" in reason else 30
    verdict = judge(tasks[ROOM], solution(["01 FILLING PIC X(9000)."], statements), seconds=seconds)
    assert reason in verdict.reason and not any(ok for ok, _ in verdict.results)


def test_an_answer_cannot_start_a_process(tasks, tmp_path):
    verdict = judge(tasks[ROOM], solution([], f'CALL "SYSTEM" USING "touch {tmp_path}/made"'))
    assert "tried to start a process" in verdict.reason and not list(tmp_path.iterdir())


def test_an_answer_cannot_write_outside_its_folder(tasks, tmp_path):
    files = f'ENVIRONMENT DIVISION.\nINPUT-OUTPUT SECTION.\nFILE-CONTROL.\nSELECT F ASSIGN TO "{tmp_path}/made".\n'
    program = WHOLE.replace("DATA DIVISION.\n", files + "DATA DIVISION.\nFILE SECTION.\nFD F.\n01 R PIC X.\n")
    verdict = judge(tasks[ROOM], program.replace("GOBACK", "OPEN OUTPUT F CLOSE F GOBACK"))
    assert "permission denied" in verdict.reason and not list(tmp_path.iterdir())


def test_an_answer_cannot_copy_a_file_from_outside(tasks, tmp_path):
    (tmp_path / "book.cpy").write_text("01 TWICE PIC 9(9).\n")
    verdict = judge(tasks[ROOM], RIGHT.replace("01 TWICE PIC 9(9).", f'COPY "{tmp_path}/book.cpy".'))
    assert verdict.reason.startswith("does not compile") and "book.cpy" in verdict.reason


def test_an_answer_cannot_open_a_socket(tasks):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"0200{listener.getsockname()[1]:04X}7F000001" + "00" * 8
        data = ["01 HANDLE-NO BINARY-LONG.", f'01 PEER PIC X(16) VALUE X"{address}".']
        calls = """
            CALL "socket" USING BY VALUE 2 1 0 RETURNING HANDLE-NO
            CALL "connect" USING BY VALUE HANDLE-NO BY REFERENCE PEER BY VALUE 16
        """
        assert "tried to open a socket" in judge(tasks[ROOM], solution(data, calls)).reason
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_missing_compiler_stops_the_run_and_is_no_zero(tasks, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HopperlineError, match="cobc"):
        judge(tasks[ROOM], RIGHT)


def written(tmp_path, rows):
    (path := tmp_path / "tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_an_expected_value_is_never_evaluated(tmp_path):
    rows = copy.deepcopy(ROWS[:2])
    rows[1]["tests"][0]["result"]["value"] = f"open({str(tmp_path / 'made')!r}, 'w')"
    with pytest.raises(InputError, match=r"tasks.jsonl, line 2: tests.0.result.value.* is not a Python literal"):
        read(written(tmp_path, rows))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tests": []}, "line 2: tests"),
        ({"prompt": "def f(x):"}, "line 2: .*not a COBOL program"),
        ({"tests": [{"test": "assert f(1)", "result": {"value": "1", "type_": "Int"}}]}, "line 2: .*not a COBOL"),
        ({"tests": [{"test": "", "result": {"value": "1", "type_": "Set"}}]}, "line 2: tests.0.result.type_"),
        ({"task_id": "SHARED-ROOM"}, "SHARED-ROOM 2 times"),
    ],
)
def test_a_damaged_file_is_refused_with_the_place(tmp_path, change, message):
    first, second = copy.deepcopy(ROWS[:2])
    with pytest.raises(InputError, match=message):
        read(written(tmp_path, [first, second | change]))


def test_an_empty_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no tasks"):
        read(written(tmp_path, []))
