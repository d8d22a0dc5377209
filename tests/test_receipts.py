import hashlib
import json
import shutil
import signal

import pytest

from hopperline.pipeline import STAGES
from hopperline.workdir.locks import lock

from driving import CPU_STAGES, log_of, receipt, rows, run, started, wait_for, weight_gap, write_files


def snapshot(workdir):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in workdir.rglob("*")}


def ran(outcome):
    return [stage.name for stage in STAGES if f"{stage.folder}: running" in outcome.err]


def test_a_receipt_has_the_true_hash_of_every_input_and_output(finished):
    for stage in STAGES:
        written = receipt(finished, stage.folder)
        assert {"format", "stage", "settings", "inputs", "outputs", "counts", "versions", "seconds"} <= set(written)
        for name, digest in (written["inputs"] | written["outputs"]).items():
            assert hashlib.sha256((finished / name).read_bytes()).hexdigest() == digest
        files = {str(path.relative_to(finished)) for path in (finished / stage.folder).rglob("[!.]*") if path.is_file()}
        assert files == {*written["outputs"], f"{stage.folder}/receipt.json"}


def test_finished_stages_are_skipped_even_in_a_copy_and_with_force(finished_copy):
    again = run(finished_copy, "--force", settings={"cpt.save_every_steps": 7, "cluster.max_restarts": 9})
    assert ran(again) == []
    assert "paragraph_completion" in again.out


def test_a_changed_setting_runs_only_the_stages_that_it_reaches(finished_copy):
    assert ran(run(finished_copy, settings={"eval.max_new_tokens": 4})) == ["eval"]
    unchanged_output = {"eval.max_new_tokens": 4, "data.min_lines": 4}
    assert ran(run(finished_copy, settings=unchanged_output)) == ["data-prep"]


def test_a_damaged_output_is_made_again_and_never_read(prepared, prepared_copy):
    (prepared_copy / "02-data-prep/val.jsonl").write_text("{}\n")
    assert "val.jsonl has changed" in run(prepared_copy, "benchmarks", expect=2).err
    assert ran(run(prepared_copy, *CPU_STAGES)) == ["data-prep"]
    assert receipt(prepared_copy, "02-data-prep")["outputs"] == receipt(prepared, "02-data-prep")["outputs"]


def test_a_stage_names_the_earlier_one_that_it_needs(tmp_path):
    assert "Run the stage data-prep first" in run(tmp_path, "benchmarks", expect=2).err
    assert "Did you mean 'data-prep'" in run(tmp_path, "dataprep", expect=2).err


def test_a_new_split_cannot_be_evaluated_with_a_model_that_trained_on_it(finished_copy):
    run(finished_copy, *CPU_STAGES, "--force", settings={"seed": 5})
    assert "is out of date" in run(finished_copy, "eval", settings={"seed": 5}, expect=2).err


def test_another_recipes_base_model_is_not_passed_off_as_this_runs(finished_copy):
    assert "made with model.name 'random'" in run(finished_copy, "eval", recipe="cobol-cpu", expect=2).err


def test_replacing_trained_weights_takes_force(finished, finished_copy):
    change = {"grpo.max_steps": 1}
    refused = run(finished_copy, "grpo", settings=change, expect=2)
    assert "grpo.max_steps was 6 and is now 1" in refused.err
    assert "--force" in refused.err
    assert weight_gap(finished_copy / "06-grpo/model", finished / "06-grpo/model") == 0
    assert ran(run(finished_copy, "--force", settings=change)) == ["grpo", "eval"]
    assert len(rows(finished_copy / "06-grpo/metrics.jsonl")) == 1


def test_a_refused_run_leaves_the_model_with_the_data_that_it_was_trained_on(finished_copy):
    before = receipt(finished_copy, "02-data-prep")
    refused = run(finished_copy, settings={"data.val_fraction": 0.5}, expect=2)
    assert "its input 02-data-prep/train.jsonl changed" in refused.err
    assert receipt(finished_copy, "02-data-prep") == before
    assert ran(run(finished_copy)) == []
    assert not list(finished_copy.glob(".0*"))


def test_a_stage_that_is_run_alone_takes_force_to_put_a_model_out_of_date(finished_copy, monkeypatch):
    before, change = receipt(finished_copy, "01-collect"), {"collect.max_file_bytes": 2000}
    assert "04-cpt holds trained weights" in run(finished_copy, "collect", settings=change, expect=2).err
    assert receipt(finished_copy, "01-collect") == before
    assert ran(run(finished_copy, "data-prep", settings={"data.min_lines": 4})) == ["data-prep"]  # the same output

    monkeypatch.setenv("HOPPERLINE_RUN_OPTIONS", "--force")
    run(finished_copy, "collect", settings=change)
    assert receipt(finished_copy, "01-collect")["outputs"] != before["outputs"]


def test_resume_from_means_nothing_to_the_stages_that_do_not_train(finished_copy):
    assert ran(run(finished_copy, "rl-prompts", "eval", "--resume-from", 150)) == []
    assert "needs a stage with checkpoints" in run(finished_copy, "grpo", "--resume-from", 150, expect=2).err


def test_a_verdict_of_too_few_names_the_cap_that_left_tasks_out(finished_copy):
    spare = receipt(finished_copy, "03-benchmarks")["counts"]["dropped"]["over max_tasks"]
    assert f"{spare} more held-out tasks were left out. Raise benchmarks.max_tasks" in run(finished_copy).err


def test_weights_without_a_receipt_are_not_replaced_either(finished_copy):
    (finished_copy / "04-cpt/receipt.json").unlink()
    assert "--force" in run(finished_copy, "cpt", expect=2).err


def test_a_folder_that_hopperline_did_not_write_is_not_replaced(tmp_path):
    write_files(tmp_path, {"01-collect/mine.txt": "keep me"})
    assert "did not write" in run(tmp_path, "collect", "--force", expect=2).err
    assert (tmp_path / "01-collect/mine.txt").exists()


@pytest.mark.parametrize("stages", [(), ("grpo", "eval")])
def test_from_reuses_the_stages_that_stand_and_writes_nothing_there(finished_copy, tmp_path, stages):
    before = snapshot(finished_copy)
    second = run(tmp_path / "second", *stages, "--from", finished_copy, settings={"grpo.max_steps": 1})
    assert ran(second) == ["grpo", "eval"]
    assert snapshot(finished_copy) == before
    shutil.rmtree(finished_copy)
    assert ran(run(tmp_path / "second", settings={"grpo.max_steps": 1})) == []


def test_from_must_name_a_work_folder(tmp_path):
    assert "no finished stage" in run(tmp_path / "w", "collect", "--from", tmp_path / "typo", expect=2).err


def test_a_receipt_from_before_a_key_existed_still_stands(prepared_copy):
    written = receipt(prepared_copy, "02-data-prep")
    del written["settings"]["data.min_lines"]
    write_files(prepared_copy, {"02-data-prep/receipt.json": json.dumps(written)})
    assert ran(run(prepared_copy, *CPU_STAGES)) == []


@pytest.mark.parametrize(("text", "message"), [('{"format": 99}', "newer Hopperline"), ('{"form', "is damaged")])
def test_an_unreadable_receipt_is_named(prepared_copy, text, message):
    write_files(prepared_copy, {"01-collect/receipt.json": text})
    assert message in run(prepared_copy, "collect", expect=2).err


def test_a_stage_cannot_be_replaced_while_another_run_reads_it(prepared_copy):
    with lock(prepared_copy, "02-data-prep", write=False):
        run(prepared_copy, "benchmarks")
        assert "reading it" in run(prepared_copy, "data-prep", settings={"seed": 3}, expect=2).err


@pytest.mark.parametrize("folder", ["04-cpt", "06-grpo"])
def test_a_killed_stage_is_locked_until_it_dies_then_continues_to_the_same_weights(finished, finished_copy, folder):
    stage = finished_copy / folder
    shutil.rmtree(stage)
    with started(finished_copy, folder) as process:
        wait_for(lambda: any(stage.glob("checkpoints/checkpoint-*")), process)
        saved = len(rows(stage / "metrics.jsonl"))
        wait_for(lambda: (stage / "metrics.jsonl").read_text().count("\n") > saved, process)
        process.send_signal(signal.SIGSTOP)
        assert f"process {process.pid}" in run(finished_copy, folder, expect=2).err
    assert not (stage / "receipt.json").exists()
    assert not (stage / "model").exists()
    assert "has not finished" in run(finished_copy, "eval", expect=2).err

    assert "continues from checkpoint-" in run(finished_copy, folder).err
    assert weight_gap(stage / "model", finished / folder / "model") < 1e-6
    ours, unbroken = rows(stage / "metrics.jsonl"), rows(finished / folder / "metrics.jsonl")
    assert [(row["step"], row.get("tasks")) for row in ours] == [(row["step"], row.get("tasks")) for row in unbroken]


def test_sigterm_saves_and_exits_with_143(prepared_copy):
    settings = {"cpt.max_steps": 0, "cpt.epochs": 1000, "cpt.save_every_steps": 100_000}
    with started(prepared_copy, "cpt", settings=settings) as process:
        wait_for(lambda: "cpt step 2/" in log_of(prepared_copy).read_text(), process)
        process.terminate()
        assert process.wait(120) == 143
    last = rows(prepared_copy / "04-cpt/metrics.jsonl")[-1]["step"]
    assert [path.name for path in prepared_copy.glob("04-cpt/checkpoints/checkpoint-*")] == [f"checkpoint-{last}"]
    assert "Traceback" not in log_of(prepared_copy).read_text()
