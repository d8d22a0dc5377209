"""Alarms and checkpoints, in one process. tests/distributed has the same on many."""

import json
import os
import re
import shutil
import socket
import time
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import torch

from hopperline.console import log
from hopperline.kubernetes.jobs import STEP_LINE
from hopperline.models.loading import ModelSource
from hopperline.recipe.loading import load_recipe
from hopperline.recipe.training import Alarms
from hopperline.train import block_trainer, cpt
from hopperline.train.alarms import Alarm, grpo_alarms
from hopperline.train.checkpoints import Checkpoints
from hopperline.train.fit import training_process
from hopperline.train.job import Job
from hopperline.train.pass_trainer import PassTrainer
from hopperline.train.prometheus import serve_metrics
from hopperline.train.snapshot import Snapshot
from hopperline.train.supervisor import Supervisor
from hopperline.train.watchdog import Watchdog

from cluster.control_plane import free_port
from driving import ROOT, log_of, receipt, rows, run, started, wait_for

HEALTHY = {"loss": 0.1, "grad_norm": 1.0, "kl": 0.1, "collapsed": 0.2, "zero_variance": 0.5}
RUNAWAY = {"alarms.kl": 1e-9, "alarms.kl_steps": 4, "grpo.save_every_steps": 1, "grpo.keep_checkpoints": 2}


def checkpoints(stage):
    return sorted(int(path.name.partition("-")[2]) for path in stage.glob("checkpoints/checkpoint-*"))


@pytest.mark.parametrize(
    ("bad", "steps", "name"),
    [
        ({"loss": float("nan")}, 1, "not finite"),
        ({"grad_norm": float("inf")}, 1, "not finite"),
        ({"kl": 5.1}, 10, "runaway KL"),
        ({"collapsed": 0.95}, 20, "collapsed output"),
        ({"zero_variance": 1.0}, 20, "no reward variance"),
    ],
)
def test_an_alarm_fires_only_after_its_steps_in_a_row(bad, steps, name):
    def fired(history):
        return [alarm.what for alarm in grpo_alarms(Alarms()) if alarm.streak(history) >= alarm.steps]

    nearly = [HEALTHY | bad] * (steps - 1)
    assert fired([*nearly, HEALTHY, *nearly]) == []
    [what] = fired([HEALTHY, *nearly, HEALTHY | bad])
    assert name in what


def test_an_alarm_keeps_the_last_healthy_checkpoint_and_the_user_goes_on_from_it(finished, before_grpo):
    stage = before_grpo / "06-grpo"
    stopped = run(before_grpo, "grpo", settings=RUNAWAY, expect=3).err
    assert "stopped at step 5: runaway KL" in stopped
    assert "Lower grpo.learning_rate" in stopped
    assert "--resume-from 1" in stopped
    assert checkpoints(stage) == [1, 3, 4]
    assert not (stage / "model").exists()

    calmer = {"grpo.learning_rate": 1e-5, "grpo.kl": 0.5, "grpo.micro_batch": 2}
    assert "--resume-from STEP: 1, 3, 4" in run(before_grpo, "grpo", settings=calmer, expect=2).err
    assert "It has: 1, 3, 4" in run(before_grpo, "grpo", "--resume-from", 2, settings=calmer, expect=2).err
    other = {"grpo.temperature": 2}
    assert "grpo.temperature has changed" in run(before_grpo, "grpo", "--resume-from", 1, settings=other, expect=2).err
    run(before_grpo, "grpo", "--resume-from", 1, settings=calmer)
    metrics = rows(stage / "metrics.jsonl")
    assert [row["learning_rate"] for row in metrics] == [1e-3, *[1e-5] * 5]
    assert metrics[1]["tasks"] == rows(finished / "06-grpo/metrics.jsonl")[1]["tasks"]  # later draws follow the weights
    [resumed] = receipt(before_grpo, "06-grpo")["resumes"]
    assert resumed["step"] == 1
    assert resumed["changed"]["grpo.micro_batch"] == {"from": 4, "to": 2}
    assert "skipped" in run(before_grpo, "grpo", "--resume-from", 1, settings=calmer).err


def test_a_resume_of_cpt_does_not_take_grpo_back_when_the_command_is_repeated(before_grpo):
    resumed = {**receipt(before_grpo, "04-cpt"), "resumes": [{"step": 1, "changed": {}}]}
    (before_grpo / "04-cpt/receipt.json").write_text(json.dumps(resumed))
    run(before_grpo, "cpt", "grpo", "--resume-from", 1, settings=RUNAWAY, expect=3)
    assert (
        "continues from checkpoint-4"
        in run(before_grpo, "cpt", "grpo", "--resume-from", 1, settings=RUNAWAY, expect=3).err
    )


def test_real_collapse_sounds_the_alarm(before_grpo):
    settings = {"grpo.max_new_tokens": 1, "grpo.temperature": 0.01, "alarms.collapse_steps": 2}
    assert "collapsed output" in run(before_grpo, "grpo", settings=settings, expect=3).err


def test_a_loss_that_is_not_finite_stops_cpt(prepared_copy):
    assert "not finite" in run(prepared_copy, "cpt", settings={"cpt.learning_rate": 1e30}, expect=3).err
    assert rows(prepared_copy / "04-cpt/metrics.jsonl")[-1]["grad_norm"] is None
    assert not (prepared_copy / "04-cpt/model").exists()


def test_out_of_memory_names_the_fix_and_a_smaller_micro_batch_goes_on_with_the_same_data(
    finished, prepared_copy, monkeypatch
):
    batches = iter(range(1000))

    def collate_until_full(blocks, collate=block_trainer.collate):
        if len(blocks) == 8 and next(batches) == 14:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")
        return collate(blocks)

    monkeypatch.setattr(block_trainer, "collate", collate_until_full)
    assert "Lower cpt.micro_batch and add --resume-from 10" in run(prepared_copy, "cpt", expect=1).err
    run(prepared_copy, "cpt", "--resume-from", 10, settings={"cpt.micro_batch": 4})
    ours, unbroken = (rows(folder / "04-cpt/metrics.jsonl") for folder in (prepared_copy, finished))
    assert [row["loss"] for row in ours[:20]] == pytest.approx([row["loss"] for row in unbroken[:20]], abs=1e-4)


def test_checkpoints_are_also_saved_by_elapsed_time(before_grpo):
    by_time = {**RUNAWAY, "grpo.save_every_steps": 1000, "grpo.save_every_minutes": 1e-6}
    run(before_grpo, "grpo", settings=by_time, expect=3)
    assert checkpoints(before_grpo / "06-grpo") == [1, 3, 4]


@pytest.mark.parametrize(
    ("roomy_checks", "purpose", "kept"), [(0, "4 checkpoints and the model", []), (2, "the next", [10])]
)
def test_a_full_disk_is_found_before_a_checkpoint_is_written(prepared_copy, monkeypatch, roomy_checks, purpose, kept):
    free = iter([10**12] * roomy_checks)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=next(free, 1000)))
    assert purpose in run(prepared_copy, "cpt", expect=1).err
    assert checkpoints(prepared_copy / "04-cpt") == kept


def test_a_stalled_step_shows_its_stack_and_ends_the_run(prepared_copy, tmp_path):
    settings = {"cpt.max_steps": 0, "cpt.epochs": 1000, "cluster.stall_minutes": 0.1}
    hung_file = tmp_path / "pipe"  # with no reader, so opening it never returns, as on a lost volume
    os.mkfifo(hung_file)
    with started(prepared_copy, "cpt", settings=settings) as process:
        wait_for(lambda: "cpt step 2/" in log_of(prepared_copy).read_text(), process)
        hung_file.replace(prepared_copy / "04-cpt/metrics.jsonl")
        assert process.wait(120) == 1
    assert re.search(r"supervisor\.py.* in _record.*a step stalled", log_of(prepared_copy).read_text(), re.DOTALL)


def test_each_step_gives_the_time_left_in_the_log_and_to_prometheus_and_the_dashboard_asks_for_what_is_served(
    before_grpo, monkeypatch
):
    port, pages = free_port(), []
    monkeypatch.setenv("HOPPERLINE_METRICS_HOST", "127.0.0.1")
    monkeypatch.setenv("HOPPERLINE_METRICS_PORT", str(port))

    def scrape(self, *_, **__):
        pages.append(httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text)

    monkeypatch.setattr(Supervisor, "on_step_end", scrape, raising=False)
    settings = {"grpo.max_steps": 3, "grpo.warm.steps": 2, "grpo.val_tasks": 2, "grpo.val_every_steps": 2}
    said, steps = run(before_grpo, "grpo", settings=settings).err, rows(before_grpo / "06-grpo/metrics.jsonl")
    assert [step for step, _ in STEP_LINE.findall(said)][1:3] == ["warm step 2/2", "grpo step 1/3"]
    assert [steps[0]["seconds_left"], steps[2]["seconds_left"]] == [2 * steps[0]["seconds"], 0]
    assert f'hopperline_reward{{model="grpo",run="{before_grpo.name}"}} {steps[1]["reward"]}' in pages[-1]
    asked = set(re.findall(r"hopperline_\w+", (ROOT / "kubernetes/grafana-dashboard.json").read_text()))
    assert asked - set(re.findall(r"(?m)^\w+", pages[-1])) == {"hopperline_val_loss"}  # which is CPT's


def test_a_port_that_is_taken_costs_only_the_metrics(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("HOPPERLINE_METRICS_HOST", "127.0.0.1")
        monkeypatch.setenv("HOPPERLINE_METRICS_PORT", str(taken.getsockname()[1]))
        monkeypatch.setattr(log, "warning", lambda message, *_: said.append(message))
        said = []
        with serve_metrics("run", "cpt") as publish:
            publish({"step": 1})
    assert ["without serving metrics" in each for each in said] == [True]


def test_a_resumed_run_keeps_the_path_that_timing_chose(prepared_copy, monkeypatch):
    settings, batches = {"cpt.attention": "auto", "cpt.max_steps": 14}, iter(range(1000))

    def collate_until_full(blocks, collate=block_trainer.collate):
        if len(blocks) == 8 and next(batches) == 13:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return collate(blocks)

    monkeypatch.setattr(block_trainer, "collate", collate_until_full)
    monkeypatch.setattr(PassTrainer, "_time", lambda trainer, *_: float(trainer.fast_path.name != "plain"))
    assert 'attention "plain" is quickest here' in run(prepared_copy, "cpt", settings=settings, expect=1).err
    monkeypatch.delattr(PassTrainer, "_time")
    assert "continues from checkpoint-10" in run(prepared_copy, "cpt", settings=settings).err
    assert [row["attention"] for row in rows(prepared_copy / "04-cpt/metrics.jsonl")] == ["plain"] * 14


def test_training_goes_on_while_a_snapshot_is_written_and_only_a_whole_one_is_published(prepared_copy, monkeypatch):
    """DeepSpeed's own engine is in tests/distributed."""
    out, seen = prepared_copy / "04-cpt", []

    class SlowVolume:
        def save(self, state, path):
            while len(rows(out / "metrics.jsonl")) < 13:
                time.sleep(0.01)
            seen.append((state["weight"].item(), checkpoints(out)))
            Path(path).touch()

    def save_checkpoint(trainer, *arguments, save=PassTrainer._save_checkpoint):
        save(trainer, *arguments)
        trainer.snapshot, weight = Snapshot(SlowVolume()), torch.tensor(1.0)
        trainer.snapshot.save({"weight": weight}, f"{trainer.args.output_dir}/checkpoint-10/shard")
        weight += 1

    monkeypatch.setattr(PassTrainer, "_save_checkpoint", save_checkpoint)
    monkeypatch.setattr(cpt, "not_finite", lambda _: Alarm(lambda row: row["step"] == 18, 1, "it ends here", ""))
    run(prepared_copy, "cpt", expect=3)
    assert seen == [(1.0, [])]
    assert (out / "checkpoints/checkpoint-10/shard").exists()


def test_a_pod_with_no_room_for_a_snapshot_writes_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr("hopperline.data.parallel.CGROUP", tmp_path)
    (tmp_path / "memory.stat").write_text("anon 9000\nfile 50000\n")
    for limit in ("max", "10000"):
        (tmp_path / "memory.max").write_text(limit)
        Snapshot(torch).save({"weight": torch.ones(1000)}, str(tmp_path / limit))
    assert [(tmp_path / limit).exists() for limit in ("max", "10000")] == [False, True]


def test_a_save_is_allowed_more_time_than_a_step_by_its_size(prepared_copy, monkeypatch):
    allowed, while_saving, publish = [], [], Checkpoints.publish
    monkeypatch.setattr(Watchdog, "reset", lambda _, seconds=None: allowed.append(seconds or 60))
    monkeypatch.setattr(Checkpoints, "publish", lambda *given: while_saving.append(allowed[-1]) or publish(*given))
    monkeypatch.setattr("hopperline.train.supervisor._SLOWEST_WRITING", 1)
    run(prepared_copy, "cpt", settings={"cpt.max_steps": 2, "cpt.save_every_steps": 1, "cluster.stall_minutes": 1})
    (seconds,) = while_saving
    assert seconds > (prepared_copy / "04-cpt/model/model.safetensors").stat().st_size


def test_training_keeps_attention_from_cudnn_which_plans_again_for_each_length(tmp_path):
    recipe = load_recipe("smoke")
    torch.backends.cuda.enable_cudnn_sdp(True)
    with training_process(Job("warm", recipe, recipe.grpo.sft_training, ModelSource("unread"), tmp_path)):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
