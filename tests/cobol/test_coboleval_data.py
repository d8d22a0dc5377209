"""COBOLEval's own file. test_coboleval.py tests the judging without it."""

import pytest
from cobol.coboleval_problems import GOBACK, judge
from cobol.coboleval_solutions import SOLUTIONS, solution

from hopperline.domains.cobol.tasks.coboleval.rows import read

from driving import ROOT

FILE = ROOT.parent / "shared/data/coboleval/CobolEval.jsonl"

pytestmark = pytest.mark.skipif(not FILE.exists(), reason=f"COBOLEval's file is not at {FILE}")


@pytest.fixture(scope="module")
def tasks():
    return {int(task.id.partition("/")[2]): task for task in read(FILE)}


def test_the_file_gives_146_tasks_of_which_131_are_sound(tasks):
    assert len(tasks) == len({task.origin.path for task in tasks.values()}) == 146
    assert sum(task.marks == ["sound"] for task in tasks.values()) == 131
    assert sum(len(task.tests) for task in tasks.values()) == 821
    assert {(task.domain, task.kind, task.reference) for task in tasks.values()} == {("cobol", "coboleval", None)}


@pytest.mark.slow
def test_a_solution_passes_for_every_type_of_result(tasks):
    def types(numbers):
        return {(tasks[number].value_type, tasks[number].is_list) for number in numbers}

    assert types(SOLUTIONS) == types(tasks)
    assert {judge(tasks[number], text).reason for number, text in SOLUTIONS.items()} == {"passes every test"}
    assert (
        "the test itself does not compile"
        in judge(tasks[68], solution([], "MOVE 2 TO RESULT(1)\nMOVE 1 TO RESULT(2)")).reason
    )


@pytest.mark.slow
def test_a_bare_goback_compiles_on_every_task_and_passes_none(tasks):
    verdicts = [judge(task, GOBACK) for task in tasks.values()]
    assert [verdict.errors for verdict in verdicts if verdict.errors] == []
    sound = [verdict for task, verdict in zip(tasks.values(), verdicts, strict=True) if task.marks]
    assert all("expected" in each.reason and all(ok != counts for ok, counts in each.results) for each in sound)
    assert not any(verdict.passed or verdict.credit for verdict in verdicts)
    assert sum(ok for verdict in verdicts for ok, _ in verdict.results) == 164
