import json
import random
import re
import textwrap
from functools import cache

import pytest

from hopperline.domains.cobol.tasks.program import draw_task
from hopperline.domains.cobol.tasks.program.judging import judge_program
from hopperline.domains.cobol.tasks.program.spec import Shape, draw_shape, parts

from driving import CPU_STAGES, hopperline, rows, run, write_files
from programs import COBOL

AXES = ("channel", "layout", "skip", "amount", "stop", "report", "style")
HEAD = "IDENTIFICATION DIVISION.\nPROGRAM-ID. TRIAL.\nPROCEDURE DIVISION.\n"


@cache
def tasks(side):
    return [draw_task(side, number, 0) for number in range(1, 101)]


def shape_of(task):
    return Shape(*task.origin.name.split("/"))


def task_with(**wanted):
    return next(task for task in tasks("train") if wanted.items() <= vars(shape_of(task)).items())


def test_the_reference_agrees_with_the_oracle_on_tasks_that_have_every_part():
    sample = tasks("train")[:8] + tasks("val")[:8]
    for axis in AXES:
        missing = set(parts()[axis]) - {getattr(shape_of(task), axis) for task in sample}
        sample += [task_with(**{axis: name}) for name in sorted(missing)]
    scores = {task.origin.name: COBOL.score(task, task.reference) for task in sample}
    assert {name: score.reason for name, score in scores.items() if score.reward != 1} == {}


def test_the_docs_count_the_shapes_that_can_be_drawn():
    rng = random.Random(0)
    drawn = [draw_shape(rng) for _ in range(15_000)]
    logics = {shape.logic for shape in drawn}
    sources, outputs = {(s.channel, s.layout) for s in drawn}, {(s.report, s.style) for s in drawn}
    steps = {(s.skip, s.amount, s.stop) for s in drawn}
    assert (len(logics), len(sources) * len(steps) * len(outputs)) == (640, 9200)


def test_a_task_depends_on_its_side_number_and_seed_alone():
    assert draw_task("val", 7, 0) == tasks("val")[6] != draw_task("val", 7, 1)


def test_half_of_the_held_out_tasks_have_logic_that_training_never_has():
    new = [task for task in tasks("val") if task.marks == ["new_shape"]]
    assert len(new) == len(tasks("val")) / 2
    assert {shape_of(task).logic for task in new}.isdisjoint(shape_of(task).logic for task in tasks("train"))


def test_every_part_has_a_held_out_wording_that_training_never_has():
    texts = {side: "\n".join(task.prompt_text for task in tasks(side)) for side in ("train", "val")}
    for part in (part for axis in parts().values() for part in axis.values() if part.words):
        patterns = [r"(?s:.{1,400}?)".join(map(re.escape, filter(None, re.split(r"{\w+}", w)))) for w in part.words]
        sides = [[side for side, text in texts.items() if re.search(pattern, text)] for pattern in patterns]
        assert sides == [["train"], ["train"], ["val"]], part.words


def test_the_request_gives_every_term_that_its_parts_code_uses():
    for named in parts().values():
        for part in named.values():
            used = set(re.findall(r"{\w+}", part.code))
            assert [words for words in part.words if not used <= set(re.findall(r"{\w+}", words))] == []


def test_every_task_tests_no_records_and_a_full_table_and_shows_its_first_test():
    for task in tasks("train"):
        tests, (message,) = {test.name: test for test in task.tests}, task.prompt
        most = int(re.search(r"to (\d+) records", message["content"])[1])
        assert re.fullmatch(r"TOTAL.0.0\.00", tests["no records"].expected[-1])
        assert shape_of(task).stop != "none" or re.match(rf"TOTAL.{most}\D", tests["a full table"].expected[-1])
        assert message["role"] == "user" and "\n".join(task.tests[0].expected) in message["content"]
        assert not task.tests[0].counts and sum(test.counts for test in task.tests) >= 5


@pytest.mark.parametrize(
    ("wanted", "right", "wrong"),
    [
        ({"skip": "quantity"}, "UNITS OF ITEM <", "UNITS OF ITEM <="),
        ({"amount": "discount"}, "ROUNDED", "ROUNDED MODE NEAREST-EVEN"),
        ({"stop": "budget"}, "+ AMOUNT >", "+ AMOUNT >="),
        ({"report": "top"}, ">= KEPT-AMOUNT", "> KEPT-AMOUNT"),
        ({"stop": "none"}, "TOTAL-AMOUNT PIC 9(11)", "TOTAL-AMOUNT PIC 9(6)"),
    ],
)
def test_a_slip_at_a_boundary_a_tie_or_a_size_earns_only_partial_credit(wanted, right, wrong):
    task = task_with(**wanted)
    score = COBOL.score(task, task.reference.replace(right, wrong))
    assert not score.passed and 0.07 < score.reward < 0.54
    assert re.match(r"fails \d+ of 12 tests: with .*, line \d+ should be '", score.reason)


@pytest.mark.parametrize("answer", ["", "I cannot help with that.", HEAD + "STOP RUN.", "<think>{}"])
def test_an_idle_answer_earns_nothing(answer):
    task = task_with(channel="file")
    score = COBOL.score(task, answer.format(task.reference))
    assert (score.reward, score.passed, score.idle) == (0, False, True)


def test_printing_the_example_earns_nothing_for_tests():
    task = task_with(channel="console")
    score = COBOL.score(task, HEAD + "".join(f'DISPLAY "{line}".\n' for line in task.tests[0].expected))
    assert score.reason.startswith("fails 11 of 12") and score.parts["tests"] == 0


def in_fixed_format_after_a_draft(code):
    fixed = textwrap.indent(code.replace("DIVISION.\n", "DIVISION.\n*\n", 1), " " * 7).replace(" *\n", "* It's mine\n")
    return f"<think>Hm.</think>A draft:\n```\n{HEAD}GOBACK.\n```\nBetter:\n```cobol\n{fixed}```\nRun it with cobc."


def in_prose_with_no_fence(code):
    return f"Here is the program.\n\n{code}\nThis reads each record once."


def with_a_subprogram(code):
    return code.replace("STOP RUN", 'CALL "TRIAL"') + f"END PROGRAM BATCH-REPORT.\n{HEAD}STOP RUN.\nEND PROGRAM TRIAL."


@pytest.mark.parametrize("write", [in_fixed_format_after_a_draft, in_prose_with_no_fence, with_a_subprogram])
def test_a_right_program_passes_however_it_is_written(write):
    task = task_with(channel="console")
    score = COBOL.score(task, write(task.reference))
    assert score.reward == 1, score.reason


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("PERFORM FOREVER CONTINUE END-PERFORM.", "ran out of time"),
        ("PERFORM FOREVER DISPLAY 1234567890 END-PERFORM.", "printed too much"),
        ("MOVE 1 TO NOWHERE.", "does not compile: 'NOWHERE' is not defined"),
    ],
)
def test_a_broken_or_endless_program_fails_with_the_reason(body, reason):
    seconds = 0.3 if "time" in reason else 5
    verdict = judge_program(task_with(channel="console"), HEAD + body, COBOL.sandbox, seconds)
    assert reason in verdict.reason and verdict.credit == 0


def test_it_is_built_only_where_named_and_its_references_pass_on_the_command_line(tmp_path):
    kind = COBOL.task_sets["program"]
    assert not (kind.is_default_suite or kind.trains_by_default or kind.pool)
    named = {"benchmarks.suites": "program", "rl_prompts.kinds": "program"}
    run(tmp_path, *CPU_STAGES, settings=named | {"benchmarks.programs": 2, "rl_prompts.programs": 5})
    assert len(rows(tmp_path / "05-rl-prompts/prompts.jsonl")) == 5

    suite = tmp_path / "03-benchmarks/program.jsonl"
    answers = "".join(json.dumps({"id": row["id"], "completion": row["reference"]}) + "\n" for row in rows(suite))
    write_files(tmp_path, {"answers.jsonl": answers})
    scored = hopperline("score", "--tasks", suite, "--completions", tmp_path / "answers.jsonl")
    assert [json.loads(line)["passed"] for line in scored.out.splitlines()] == [True, True]
