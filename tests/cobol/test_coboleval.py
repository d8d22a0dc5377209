import json
import socket
import textwrap

import pytest
from cobol.coboleval_solutions import SOLUTIONS, solution

from hopperline.domains.cobol.tasks import coboleval
from hopperline.errors import HopperlineError, InputError
from hopperline.records import Task
from hopperline.sandbox import Sandbox

from driving import ROOT

FILE = ROOT.parent / "shared/data/coboleval/CobolEval.jsonl"
GOBACK = "       PROCEDURE DIVISION.\n           GOBACK.\n"
AREA = 45
RIGHT = solution(["01 TWICE PIC 9(9)."], "COMPUTE TWICE = L-A * L-H\nCOMPUTE RESULT = TWICE / 2")
END = "       END PROGRAM TRIANGLE-AREA.\n"
WHOLE = """\
IDENTIFICATION DIVISION.
PROGRAM-ID. TRIANGLE-AREA.
DATA DIVISION.
WORKING-STORAGE SECTION.
01 TWICE PIC 9(9).
LINKAGE SECTION.
01 LINKED-ITEMS.
    05 L-A PIC S9(10).
    05 L-H PIC S9(10).
    05 RESULT COMP-2.
PROCEDURE DIVISION USING LINKED-ITEMS.
    COMPUTE TWICE = L-A * L-H *> the rectangle
    COMPUTE RESULT = TWICE / 2
    GOBACK.
END PROGRAM TRIANGLE-AREA.
"""
NESTED = """\
PROCEDURE DIVISION.
    COMPUTE RESULT = L-A * L-H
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
           IF MOTTO(40:3) = "TWO" COMPUTE RESULT = L-A * L-H / 2.
           GOBACK.
"""

pytestmark = pytest.mark.skipif(not FILE.exists(), reason=f"COBOLEval's file is not at {FILE}")


@pytest.fixture(scope="module")
def tasks():
    return {int(task.id.partition("/")[2]): task for task in coboleval.read(FILE)}


def judge(task, completion, **options):
    return coboleval.judge(task, completion, Sandbox(), **options)


def numbered(program):
    return "".join(f"{n:06d} {line:<65}TRIANGLE\n" for n, line in enumerate(program.splitlines(), 1))


def test_the_file_gives_146_tasks_of_which_131_are_sound(tasks):
    assert len(tasks) == len({task.origin.path for task in tasks.values()}) == 146
    assert sum(task.marks == ["sound"] for task in tasks.values()) == 131
    assert sum(len(task.tests) for task in tasks.values()) == 821
    assert {(task.domain, task.kind, task.reference) for task in tasks.values()} == {("cobol", "coboleval", None)}


def test_the_solutions_cover_every_type_of_result(tasks):
    def types(numbers):
        return {(tasks[number].value_type, tasks[number].is_list) for number in numbers}

    assert len(SOLUTIONS) == 15 and types(SOLUTIONS) == types(tasks)


@pytest.mark.parametrize("number", SOLUTIONS)
def test_a_correct_solution_passes_from_the_row_alone(tasks, number):
    verdict = judge(Task.model_validate_json(tasks[number].model_dump_json()), SOLUTIONS[number])
    assert (verdict.reason, verdict.passed, verdict.credit, verdict.error) == ("passes every test", True, 1, None)


FORMS = {
    "first line already indented by the prompt": RIGHT.lstrip(),
    "header repeated": "       WORKING-STORAGE SECTION.\n" + RIGHT + END,
    "rambling on": RIGHT + END + "\n       IDENTIFICATION DIVISION.\n       PROGRAM-ID. NEXT-ONE.\nnonsense",
    "closing a fence": RIGHT + "```\nRun it with:\n```sh\ncobc -x area.cob\n```\n",
    "fenced in prose": f"The PROCEDURE DIVISION is short:\n```text\nb*h/2\n```\n```cobol\n{RIGHT}```\nThat's all.",
    "fence left open": f"Sure!\n```COBOL\n{RIGHT}",
    "prose with no fence": f"Here's the code:\n\n{RIGHT}\nThis halves the product. It's exact.\n",
    "after reasoning": f"<think>\n```\n{GOBACK}```\nNo.</think>\n{RIGHT}",
    "free and lower case": textwrap.dedent(RIGHT).lower(),
    "tabs and CRLF": RIGHT.replace(" " * 11, "\t").replace("\n", "\r\n"),
    "past column 72": RIGHT.replace("L-A * ", "L-A * " + " " * 60),
    "continued literal": CONTINUED,
    "nested program": NESTED + END,
    "whole, free": WHOLE,
    "whole, under another name": WHOLE.replace("TRIANGLE-AREA", "area-of").lower(),
    "whole, with a directive": "       >>SOURCE FORMAT FREE\n" + WHOLE,
    "whole, on numbered cards": numbered(WHOLE),
    "whole, from the data division": WHOLE[WHOLE.index("DATA DIVISION") :],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_correct_answer_passes_in_any_form(tasks, form):
    assert judge(tasks[AREA], FORMS[form]).reason == "passes every test"


def test_an_answer_that_repeats_the_prompt_passes(tasks):
    assert judge(tasks[AREA], f"```cobol\n{tasks[AREA].prompt}\n{RIGHT}{END}```").passed


def test_the_judged_text_is_the_code_alone(tasks):
    assert judge(tasks[AREA], f"Here:\n```cobol\n{RIGHT}{END}more\n```\nDone.").answer == RIGHT + END


def test_an_answer_is_finished_at_its_own_end_and_no_sooner(tasks):
    for text in (RIGHT + END, NESTED + END, CONTINUED + END, WHOLE, f"Here:\n```cobol\n{RIGHT}```"):
        assert coboleval.finished(tasks[AREA], text)
        assert not any(coboleval.finished(tasks[AREA], text[:end]) for end in range(len(text.rstrip())))
    assert not coboleval.finished(tasks[AREA], f"<think>\n{RIGHT}{END}")


@pytest.mark.parametrize(
    ("number", "completion", "reason"),
    [
        (AREA, solution([], "COMPUTE RESULT = L-A * L-H"), "test 1 of 3 (L-A = 5, L-H = 3): expected 7.5, got 15.0"),
        (9, SOLUTIONS[9].replace("MAX", "MIN"), "(L-NUMBERS = [1, 2, 3, 4]): expected [1, 2, 3, 4], got [1, 1, 1, 1]"),
        (27, solution([], "MOVE L-STRING TO RESULT"), "test 2 of 3 (L-STRING = 'Hello!'): expected 'hELLO!', got 'He"),
        (102, SOLUTIONS[102].replace("-1", "1"), "expected -1, got 1"),
        (AREA, RIGHT.replace("GOBACK", "STOP RUN"), "as STOP RUN does"),
        (AREA, solution([], 'CALL "MISSING"'), "module 'MISSING' not found"),
        (AREA, solution([], "MOVE BASE TO RESULT"), "does not compile: 'BASE' is not defined"),
        (AREA, "I cannot write COBOL.", "does not compile: there is no PROCEDURE DIVISION"),
        (AREA, "", "does not compile: there is no PROCEDURE DIVISION"),
    ],
    ids=["float", "list", "string", "sign", "stop run", "runtime error", "compile error", "prose", "nothing"],
)
def test_a_wrong_answer_fails_with_the_reason(tasks, number, completion, reason):
    verdict = judge(tasks[number], completion)
    assert not verdict.passed and reason in verdict.reason
    assert (verdict.error is not None) == reason.startswith("does not compile")


def test_a_test_that_does_not_compile_fails_alone_and_does_not_stop_the_run(tasks):
    verdict = judge(tasks[68], solution([], "MOVE 2 TO RESULT(1)\nMOVE 1 TO RESULT(2)"))
    assert verdict.error is None and verdict.tests[:3] == (True, True, False)
    assert "the test itself does not compile: subscript of 'L-ARR' out of bounds" in verdict.reason


def test_floats_count_as_equal_within_a_thousandth(tasks):
    near, far = (judge(tasks[AREA], RIGHT.replace("/ 2", f"/ 2 + {gap}")) for gap in ("0.0005", "0.002"))
    assert near.passed and not any(far.tests)


def test_tests_that_doing_nothing_passes_earn_no_credit(tasks):
    idle = judge(tasks[23], GOBACK)
    assert idle.tests == idle.free == (True, False, False) and idle.credit == 0
    assert judge(tasks[23], solution([], "MOVE 1 TO RESULT")).credit == 0.5


@pytest.mark.parametrize(
    ("statements", "reason"),
    [
        ("PERFORM UNTIL L-A = 0 CONTINUE END-PERFORM", "ran out of time"),
        ('CALL "C$SLEEP" USING 600', "ran out of time"),
        ("PERFORM UNTIL L-A = 0 DISPLAY FILLING END-PERFORM", "printed too much"),
    ],
    ids=["loop", "sleep", "flood"],
)
def test_an_answer_that_never_ends_is_stopped(tasks, statements, reason):
    seconds = 0.5 if "time" in reason else 30
    verdict = judge(tasks[AREA], solution(["01 FILLING PIC X(9000)."], statements), seconds=seconds)
    assert reason in verdict.reason and not any(verdict.tests)


def test_an_answer_cannot_start_a_process(tasks, tmp_path):
    verdict = judge(tasks[AREA], solution([], f'CALL "SYSTEM" USING "touch {tmp_path}/made"'))
    assert "tried to start a process" in verdict.reason and not list(tmp_path.iterdir())


def test_an_answer_cannot_write_outside_its_folder(tasks, tmp_path):
    files = f'ENVIRONMENT DIVISION.\nINPUT-OUTPUT SECTION.\nFILE-CONTROL.\nSELECT F ASSIGN TO "{tmp_path}/made".\n'
    program = WHOLE.replace("DATA DIVISION.\n", files + "DATA DIVISION.\nFILE SECTION.\nFD F.\n01 R PIC X.\n")
    verdict = judge(tasks[AREA], program.replace("GOBACK", "OPEN OUTPUT F CLOSE F GOBACK"))
    assert "permission denied" in verdict.reason and not list(tmp_path.iterdir())


def test_an_answer_cannot_copy_a_file_from_outside(tasks, tmp_path):
    (tmp_path / "book.cpy").write_text("01 TWICE PIC 9(9).\n")
    verdict = judge(tasks[AREA], RIGHT.replace("01 TWICE PIC 9(9).", f'COPY "{tmp_path}/book.cpy".'))
    assert verdict.reason.startswith("does not compile") and "book.cpy" in verdict.reason


def test_an_answer_cannot_open_a_socket(tasks):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"0200{listener.getsockname()[1]:04X}7F000001" + "00" * 8
        data = ["01 HANDLE-NO BINARY-LONG.", f'01 PEER PIC X(16) VALUE X"{address}".']
        calls = """
            CALL "socket" USING BY VALUE 2 1 0 RETURNING HANDLE-NO
            CALL "connect" USING BY VALUE HANDLE-NO BY REFERENCE PEER BY VALUE 16
        """
        assert "tried to open a socket" in judge(tasks[AREA], solution(data, calls)).reason
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_missing_compiler_stops_the_run_and_is_no_zero(tasks, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HopperlineError, match="cobc"):
        judge(tasks[AREA], RIGHT)


def first_rows():
    with FILE.open() as file:
        return [json.loads(next(file)) for _ in range(2)]


def written(tmp_path, rows):
    (path := tmp_path / "tasks.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_an_expected_value_is_never_evaluated(tmp_path):
    rows = first_rows()
    rows[1]["tests"][0]["result"]["value"] = f"open({str(tmp_path / 'made')!r}, 'w')"
    with pytest.raises(InputError, match=r"tasks.jsonl, line 2: tests.0.result.value.* is not a Python literal"):
        coboleval.read(written(tmp_path, rows))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tests": []}, "line 2: tests"),
        ({"prompt": "def f(x):"}, "line 2: .*not a COBOL program"),
        ({"tests": [{"test": "assert f(1)", "result": {"value": "1", "type_": "Int"}}]}, "line 2: .*not a COBOL"),
        ({"tests": [{"test": "", "result": {"value": "1", "type_": "Set"}}]}, "line 2: tests.0.result.type_"),
        ({"task_id": "HumanEval/0"}, "HumanEval/0 2 times"),
    ],
)
def test_a_damaged_file_is_refused_with_the_place(tmp_path, change, message):
    first, second = first_rows()
    with pytest.raises(InputError, match=message):
        coboleval.read(written(tmp_path, [first, second | change]))


def test_an_empty_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no tasks"):
        coboleval.read(written(tmp_path, []))


@pytest.mark.slow
def test_a_bare_goback_compiles_on_every_task_and_passes_none(tasks):
    verdicts = [judge(task, GOBACK) for task in tasks.values()]
    assert [verdict.error for verdict in verdicts if verdict.error] == []
    sound = [verdict for task, verdict in zip(tasks.values(), verdicts, strict=True) if task.marks]
    assert [verdict for verdict in sound if "expected" not in verdict.reason or verdict.tests != verdict.free] == []
    assert not any(verdict.passed or verdict.credit for verdict in verdicts)
    assert sum(sum(verdict.tests) for verdict in verdicts) == 164
