"""A trained model is never stranded, and stored state is checked before it is trusted."""

import os
import shutil
import signal

import pytest

from hopperline.workdir.journal import Journal

from driving import CPU_STAGES, hopperline, log_of, receipt, run, started, wait_for, weight_gap, write_files

OTHER_SPLIT = {"data.val_fraction": 0.5}


def test_a_command_that_fails_later_changes_nothing_first(finished, finished_copy, tmp_path):
    run(finished_copy, settings=OTHER_SPLIT | {"benchmarks.coboleval": tmp_path / "absent.jsonl"}, expect=2)
    assert receipt(finished_copy, "02-data-prep") == receipt(finished, "02-data-prep")
    hopperline("export", "--out", tmp_path / "model", "--workdir", finished_copy)


def test_a_kill_after_new_data_is_published_leaves_the_model_up_to_date(finished, finished_copy, tmp_path):
    with started(finished_copy, *CPU_STAGES, settings=OTHER_SPLIT) as process:
        wait_for(lambda: "02-data-prep: finished" in log_of(finished_copy).read_text(), process)
        os.killpg(process.pid, signal.SIGKILL)
    hopperline("export", "--out", tmp_path / "model", "--workdir", finished_copy)
    assert ": running" not in run(finished_copy).err
    assert receipt(finished_copy, "02-data-prep") == receipt(finished, "02-data-prep")


def test_a_model_whose_data_was_replaced_by_force_exports_with_what_it_was_trained_on(finished_copy, tmp_path):
    hopperline("export", "--out", tmp_path / "before", "--workdir", finished_copy, "--model", "grpo")
    run(finished_copy, "collect", "data-prep", "--force", settings=OTHER_SPLIT)
    shutil.rmtree(finished_copy / "04-cpt")
    hopperline("export", "--out", tmp_path / "after", "--workdir", finished_copy, "--model", "grpo")
    assert weight_gap(tmp_path / "before", tmp_path / "after") == 0
    cards = [(tmp_path / each / "README.md").read_text() for each in ("before", "after")]
    assert all("| sample |" in card for card in cards)


@pytest.mark.parametrize(
    "damage", [lambda raw: raw[:-9], lambda raw: raw[:-9] + b"123456789"], ids=["short", "altered"]
)
def test_a_damaged_checkpoint_is_passed_over_and_the_result_is_the_same(finished, before_grpo, damage):
    saved = before_grpo / "06-grpo/checkpoints/checkpoint-4"
    with started(before_grpo, "grpo") as process:
        wait_for(saved.exists, process)
        os.killpg(process.pid, signal.SIGKILL)
    shutil.rmtree(saved.with_name("checkpoint-6"), ignore_errors=True)
    (weights := saved / "model.safetensors").write_bytes(damage(weights.read_bytes()))
    assert "checkpoint-4 is damaged (model.safetensors)" in run(before_grpo, "grpo").err
    assert weight_gap(before_grpo / "06-grpo/model", finished / "06-grpo/model") == 0


def test_a_damaged_random_base_model_is_made_again(finished, prepared_copy):
    with started(prepared_copy, "cpt") as process:
        wait_for((prepared_copy / "04-cpt/base").exists, process)
        os.killpg(process.pid, signal.SIGKILL)
    (prepared_copy / "04-cpt/base/tokenizer_config.json").write_text("{")
    assert "base is damaged (tokenizer_config.json)" in run(prepared_copy, "cpt").err
    assert weight_gap(prepared_copy / "04-cpt/model", finished / "04-cpt/model") == 0


def test_a_damaged_cache_of_mining_is_made_again(prepared, prepared_copy):
    files = [path for path in (prepared_copy / ".cache").rglob("*") if path.is_file()]
    for path in files:
        raw = path.read_bytes()
        path.write_bytes(raw[: len(raw) // 2] + b"~" + raw[len(raw) // 2 + 1 :])
    shutil.rmtree(prepared_copy / "03-benchmarks")
    assert files and "damaged" in run(prepared_copy, "benchmarks").err
    assert receipt(prepared_copy, "03-benchmarks")["outputs"] == receipt(prepared, "03-benchmarks")["outputs"]


def test_a_saved_answer_that_is_altered_or_cut_is_forgotten_and_the_others_stay(tmp_path):
    Journal(path := tmp_path / "j").add({"a": "first", "b": "second", "c": "third"})
    path.write_bytes(path.read_bytes().replace(b"first", b"worst")[:-3])
    Journal(path).add({"d": "fourth"})
    assert Journal(path).rows == {"b": "second", "d": "fourth"}


def test_a_recipe_past_its_limit_is_refused(tmp_path):
    (recipe := tmp_path / "r.toml").write_text("#" * 1_000_001)
    assert "which is the limit" in run(tmp_path / "w", recipe=recipe, expect=2).err


@pytest.mark.parametrize("left", [".started.json.partial", "checkpoints/.seals/base"])
def test_a_training_stage_that_was_cut_off_with_no_record_of_its_start_begins_again(prepared_copy, left):
    write_files(prepared_copy / "04-cpt", {left: ""})
    assert "04-cpt: finished" in run(prepared_copy, "cpt", settings={"cpt.max_steps": 1}).err
