"""Copies of held-out code are planted on the training side, each in a disguise."""

import pytest

from hopperline.data.decontamination import AnswerIndex, find_overlaps

from driving import CPU_STAGES, rows, run, write_files
from mined import BATCH, mined_task
from programs import COBOL, distinct, document, numbered, task_for

B = " " * 11
LINES = [f"{B}MOVE {n} TO F1-{n % 6}\n" for n in range(10)]
BODY = "".join(LINES)
EXEC = f"{B}EXEC CICS SYNCPOINT\n{B}END-EXEC\n"


def holding(body, number=2):
    return distinct(number, extra=f"       PLANTED.\n{body}{B}CONTINUE.\n")


DISGUISES = {
    "as it is": (holding(BODY), {}),
    "in lower case": (holding(BODY).lower(), {}),
    "spaced out": (holding(BODY.replace(" TO ", "    TO  ").replace("\n", "\n\n")), {}),
    "with sequence numbers and tags": (numbered(holding(BODY)), {}),
    "with comments between": (holding(BODY.replace("\n", "\n      * a remark\n")), {}),
    "with full stops": (holding(BODY.replace("\n", ".\n")), {}),
    "in free format": ("".join(line[7:] for line in holding(BODY).splitlines(True)), {}),
    "only eight lines": (holding("".join(LINES[1:9])), {}),
    "parted by an EXEC": (holding("".join([*LINES[:5], EXEC, *LINES[5:]])), {}),
    "parted by a COPY": (holding("".join([*LINES[:5], f"{B}COPY OTHER.\n", *LINES[5:]])), {}),
    "half in a copybook": (holding("".join([*LINES[:5], f"{B}COPY REST.\n"])), {"rest.cpy": "".join(LINES[5:])}),
    "in a copybook, to be replaced": (
        holding(f"{B}COPY REST REPLACING ==:X:== BY ==F1==.\n"),
        {"rest.cpy": BODY.replace("F1", ":X:")},
    ),
}


def is_found(task, text, books=None):
    includes = [document(book, path) for path, book in (books or {}).items()]
    answers = ((task.id, lines) for lines in COBOL.task_sets["complete"].answer_views(task))
    return bool(find_overlaps(answers, COBOL.corpus.normalized_views([document(text)], includes)))


@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_planted_copy_of_an_answer_is_found(disguise):
    assert is_found(task_for(holding(BODY, 1), "PLANTED"), *DISGUISES[disguise])


def test_a_copy_that_lacks_the_answers_exec_is_found():
    assert is_found(task_for(holding("".join([*LINES[:5], EXEC, *LINES[5:]]), 1), "PLANTED"), holding(BODY))


def test_seven_lines_of_a_longer_answer_are_not_a_leak():
    assert not is_found(task_for(holding(BODY, 1), "PLANTED"), holding("".join(LINES[:7])))


def test_an_answer_is_found_in_a_training_tasks_prompt():
    held_out, index = mined_task(BATCH, "WORK-OUT-FEE"), AnswerIndex()
    for lines in COBOL.task_sets["complete"].answer_views(held_out):
        index.add(held_out.id, lines)
    found = [
        any(map(index.found_in, COBOL.task_sets["complete"].training_views(mined_task(BATCH, *each))))
        for each in (("WORK-OUT-FEE", "predict"), ("WARN",))
    ]
    assert found == [True, False]


def test_a_paragraph_that_recurs_with_other_names_and_literals_is_marked_or_dropped(tmp_path):
    def endings(n):
        again = f"       AGAIN.\n{B}IF F{n}-1 > {n} MOVE {n + 20} TO F{n}-2.\n"
        return again + f"       OWN.\n{B}COMPUTE F{n}-3 = F{n}-1{' + 2' * (n + 1)}.\n"

    source = write_files(tmp_path / "s", {f"{n}.cbl": distinct(n, extra=endings(n)) for n in range(3)})
    run(tmp_path / "w", *CPU_STAGES[:3], "--source", source, settings={"benchmarks.suites": "paragraph_completion"})
    marks = {
        row["origin"]["name"]: row["marks"] for row in rows(tmp_path / "w/03-benchmarks/paragraph_completion.jsonl")
    }
    assert (marks["AGAIN"], marks["OWN"]) == (["recurs"], [])
    settings = {"benchmarks.suites": "paragraph_completion", "benchmarks.keep_recurring": "false"}
    run(tmp_path / "w", "benchmarks", "--source", source, settings=settings)
    kept = {row["origin"]["name"] for row in rows(tmp_path / "w/03-benchmarks/paragraph_completion.jsonl")}
    assert kept == {name for name, own in marks.items() if not own}


def test_no_exercise_is_on_both_sides_and_new_shapes_are_never_trained_on(prepared_copy):
    settings = {"benchmarks.suites": "exercise", "rl_prompts.kinds": "exercise", "benchmarks.exercises": 12}
    run(prepared_copy, *CPU_STAGES, settings=settings)
    held_out, trained = (
        rows(prepared_copy / file) for file in ("03-benchmarks/exercise.jsonl", "05-rl-prompts/prompts.jsonl")
    )
    assert {mark for row in held_out for mark in row["marks"]} == {"seen_shape", "new_shape"}
    assert {mark for row in trained for mark in row["marks"]} == {"seen_shape"}
    assert not {row["prompt"] for row in held_out} & {row["prompt"] for row in trained}
