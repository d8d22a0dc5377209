import pytest

from hopperline.domains import selection
from hopperline.records import Task

from driving import CPU_STAGES, receipt, rows, run, write_files
from programs import COBOL, TEXT_KINDS, distinct

TEXT_ONLY = {"benchmarks.suites": "perplexity", "rl_prompts.kinds": "paragraph_completion,program_completion"}
SHARED = "       TAIL.\n" + "".join(f"           DISPLAY 'LINE {n}'\n" for n in range(8))


def prompts(workdir):
    return [Task(**row) for row in rows(workdir / "05-rl-prompts/prompts.jsonl")]


@pytest.fixture
def sharing_boilerplate(tmp_path):
    """Each program ends in the same eight lines, in its own case and spacing, and then in a line of its own."""
    endings = {
        n: (SHARED.lower().replace("y '", "y   '") if n % 2 else SHARED) + f"           DISPLAY {n}.\n"
        for n in range(6)
    }
    return write_files(tmp_path / "s", {f"{n}.cbl": distinct(n, extra=ending) for n, ending in endings.items()})


def test_prompts_come_from_the_training_side_only(prepared):
    training = {row["path"] for row in rows(prepared / "02-data-prep/train.jsonl")}
    own = [task for task in prompts(prepared) if task.kind != "exercise"]
    assert len(own) == 48
    assert {task.origin.path for task in own} <= training


def test_a_prompt_carries_its_format_and_copybooks_and_can_be_scored_alone(prepared):
    tasks = [task for task in prompts(prepared) if task.kind in TEXT_KINDS]
    assert {task.format for task in tasks} == {"fixed", "free"}
    assert any(task.copybooks for task in tasks)
    assert all(COBOL.score(task, task.reference).parts["compile"] == 1 for task in tasks)


def test_a_prompt_whose_reference_does_not_compile_is_dropped_and_counted(tmp_path):
    files = {f"{n}.cbl": distinct(n, copy="       COPY LOST.\n" * (n % 2)) for n in range(9)}
    run(tmp_path / "w", *CPU_STAGES, "--source", write_files(tmp_path / "s", files), settings=TEXT_ONLY)
    assert all("COPY LOST" not in task.before for task in prompts(tmp_path / "w"))
    dropped = [row for row in rows(tmp_path / "w/05-rl-prompts/dropped.jsonl") if "compile" in row["reason"]]
    assert {row["detail"] for row in dropped} == {"copybook LOST not found"}
    assert receipt(tmp_path / "w", "05-rl-prompts")["counts"]["dropped"]["reference does not compile"] == len(dropped)


def test_no_prompt_left_is_an_error_that_names_the_cause(tmp_path):
    files = {f"{n}.cbl": distinct(n, copy="       COPY LOST.\n") for n in range(4)}
    failed = run(
        tmp_path / "w", *CPU_STAGES, "--source", write_files(tmp_path / "s", files), settings=TEXT_ONLY, expect=2
    )
    assert "prompts.jsonl has no tasks" in failed.err
    assert "copybook LOST not found" in failed.err


def test_a_prompt_whose_answer_overlaps_the_validation_side_is_dropped_and_counted(tmp_path, sharing_boilerplate):
    run(tmp_path / "w", *CPU_STAGES, "--source", sharing_boilerplate, settings=TEXT_ONLY)
    assert all("LINE 0" not in task.reference.upper() for task in prompts(tmp_path / "w"))
    assert receipt(tmp_path / "w", "05-rl-prompts")["counts"]["dropped"]["answer overlaps the validation side"] >= 4


def test_the_stage_fails_if_an_overlap_gets_past_its_filter(tmp_path, sharing_boilerplate, monkeypatch):
    monkeypatch.setattr(selection.TaskPool, "decontaminate", lambda *_: None)
    failed = run(tmp_path / "w", *CPU_STAGES, "--source", sharing_boilerplate, settings=TEXT_ONLY, expect=1)
    assert "overlap the validation side" in failed.err
    assert not (tmp_path / "w/05-rl-prompts").exists()


def test_a_recipe_that_names_no_kinds_trains_on_the_four_that_were_released():
    kinds = [kind for kind, each in COBOL.task_sets.items() if each.trains_by_default]
    assert kinds == ["complete", "repair", "predict", "exercise"]
