"""Kills, stalls and the other modes. Every drill ends by proving that no process is left."""

import ipaddress
import json
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from driving import CPU_STAGES, receipt, rows, run, run_arguments, weight_gap, write_files
from tiny import TINY
from watching import watched

pytestmark = pytest.mark.rehearsal

WORKER_1 = r"worker 1 is process (\d+)"
SERVER = r"vLLM is starting at \S+, as process (\d+)"


def drawn(workdir):
    return [(row["step"], row["tasks"]) for row in rows(workdir / "06-grpo/metrics.jsonl")]


def rank_drill(name, workdir):
    program = Path(__file__).with_name("rank_drills.py")
    done = subprocess.run([sys.executable, program, name, workdir], capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-4000:]
    return json.loads(done.stdout.splitlines()[-1]), done.stderr


def test_cpt_ends_with_an_unbroken_runs_weights_after_a_kill_a_stall_sigterm_and_a_dead_driver(prepared_copy, tmp_path):
    settings = {"cpt.max_steps": 100, "cpt.epochs": 100, "cluster.stall_minutes": 0.4}
    unbroken = shutil.copytree(prepared_copy, tmp_path / "unbroken")
    with watched(unbroken, "cpt", settings=settings) as whole:
        whole.finish(0)

    with watched(prepared_copy, "cpt", settings=settings) as broken:
        broken.wait_for("cpt step 12/")
        broken.signal(WORKER_1, signal.SIGKILL)
        broken.wait_for("cpt step 32/")
        assert "Worker 1 was lost" in broken.log
        broken.signal(WORKER_1, signal.SIGSTOP)
        broken.wait_for("cpt step 52/")
        assert re.search(r"--- rank-0\n.*trainer\.py.*--- rank-1\n.*A step stalled", broken.log, re.DOTALL)
        broken.process.terminate()
        broken.finish(143)
    last = rows(prepared_copy / "04-cpt/metrics.jsonl")[-1]["step"]
    assert len(list(prepared_copy.glob(f"04-cpt/checkpoints/checkpoint-{last}/*/*optim_states.pt"))) == 2

    with watched(prepared_copy, "cpt", settings=settings) as orphaned:
        orphaned.wait_for("cpt step 72/")
        orphaned.look()
        orphaned.process.kill()
        orphaned.finish(-signal.SIGKILL)
    with watched(prepared_copy, "cpt", settings=settings) as rest:
        rest.finish(0)
    assert [row["step"] for row in rows(prepared_copy / "04-cpt/metrics.jsonl")] == list(range(1, 101))
    assert weight_gap(prepared_copy / "04-cpt/model", unbroken / "04-cpt/model") == 0


def test_grpo_with_lora_draws_an_unbroken_runs_tasks_after_losing_its_server_and_a_worker(before_grpo, tmp_path):
    settings = {"grpo.max_steps": 10, "grpo.lora_rank": 4}
    unbroken = shutil.copytree(before_grpo, tmp_path / "unbroken")
    run(unbroken, "grpo", settings=settings)
    with watched(before_grpo, "grpo", settings=settings) as broken:
        broken.wait_for("grpo step 3/")
        broken.signal(SERVER, signal.SIGKILL)
        broken.wait_for("The vLLM server was killed by SIGKILL.*\nRestarting", seconds=60)
        broken.wait_for("grpo step 7/")
        broken.signal(WORKER_1, signal.SIGKILL)
        broken.finish(0)
    assert "Restarting, 2 of 3" in broken.log
    assert drawn(before_grpo) == drawn(unbroken)
    metrics = rows(before_grpo / "06-grpo/metrics.jsonl")
    assert all(row["logprob_gap"] < 1e-3 for row in metrics)
    assert metrics[-1]["kl"] > 1e-4


def test_without_the_sync_the_alarm_fires_and_nothing_ever_leaves_loopback(before_grpo, tmp_path):
    """In a network namespace that has only loopback, with every address that any process names written down."""
    if not shutil.which("strace") or subprocess.run(["unshare", "-rn", "ip", "link"], capture_output=True).returncode:
        pytest.skip("needs strace, iproute2 and a network namespace")
    confined = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    traced = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=connect,sendto,sendmmsg",
        "-s0",
        "-o",
        tmp_path / "t",
    ]
    arguments = run_arguments(before_grpo, "grpo", recipe="smoke-distributed", settings={"grpo.sync_weights": "false"})
    done = subprocess.run(
        [*confined, *traced, sys.executable, "-m", "hopperline", *arguments],
        capture_output=True,
        text=True,
        timeout=1500,
    )
    assert done.returncode == 3, done.stderr[-4000:]
    assert "It has version 0 and should have 1" in done.stderr
    assert float(re.search(r"differ by (\S+)", done.stderr)[1]) > 1e-2
    named = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"(?:::ffff:)?([^"]+)"', (tmp_path / "t").read_text()))
    assert named
    assert {address for address in named if not ipaddress.ip_address(address).is_loopback} == set()


@pytest.mark.parametrize("overlap", ["false", "true"])
def test_the_probe_catches_a_sync_that_claims_the_right_version(before_grpo, monkeypatch, overlap):
    from hopperline.inference.vllm_engine import ServedEngine
    from hopperline.launchers import on_ray
    from hopperline.launchers.interface import InProcess

    monkeypatch.setattr(on_ray, "OnRay", lambda *_: InProcess())
    monkeypatch.setattr(ServedEngine, "_push_through_files", lambda _: None)
    stopped = run(before_grpo, "grpo", settings={"grpo.sampler": "server", "grpo.overlap": overlap}, expect=3)
    assert "It has version 1 and should have 1" in stopped.err
    assert len(rows(before_grpo / "06-grpo/metrics.jsonl")) == 1


def test_alarm_on_one_rank_stops_every_rank(finished_copy):
    messages, _ = rank_drill("alarm", finished_copy)
    assert len(messages) == 2
    assert all("stopped at step 13: rank 1 objects" in each and "--resume-from 10" in each for each in messages)


def test_a_rank_that_stalls_before_the_first_step_has_every_ranks_stack_shown(tmp_path):
    message, _ = rank_drill("stalled_start", tmp_path)
    assert re.search(r"--- rank-0\n.*in gather.*--- rank-1\n.*in never_load.*wait_minutes", message, re.DOTALL)


def test_a_servers_gpus_are_its_own_and_workers_do_not_wait_for_ever_for_more(tmp_path):
    message, log = rank_drill("placement", tmp_path)
    assert len(set(re.findall(r"GPU (\d)", log))) == 3
    assert "needs 2 GPU, has 1 free" in message


def test_work_for_cpus_takes_no_gpu_and_asks_for_a_cpu_which_a_clusters_head_does_not_offer(tmp_path):
    assert rank_drill("off_the_head", tmp_path)[0] == {"in the driver": False, "holds": ["CPU"]}


def test_zero3_with_uneven_groups_matches_one_worker_and_resumes_at_another_rate(before_grpo, tmp_path):
    """Three groups on two ranks, so that one rank pads."""
    uneven = {
        "grpo.batch_size": 12,
        "grpo.refills": 0,  # with either of these, another rate gives other answers, and so other tasks
        "grpo.focus": "false",
        "grpo.max_steps": 4,
        "grpo.save_every_steps": 1,
        "grpo.sampler": "transformers",
        "cluster.max_restarts": 0,
    }
    alone = shutil.copytree(before_grpo, tmp_path / "alone")
    run(alone, "grpo", settings=uneven)
    with watched(before_grpo, "grpo", settings={**uneven, "alarms.kl": 1e-9, "alarms.kl_steps": 2}) as alarmed:
        alarmed.finish(3)
    assert "Traceback" not in alarmed.log
    one, two = (rows(folder / "06-grpo/metrics.jsonl")[0] for folder in (alone, before_grpo))
    for key in ("reward", "loss", "grad_norm"):
        assert two[key] == pytest.approx(one[key], abs=1e-4)

    calmer = {**uneven, "grpo.learning_rate": 1e-7, "grpo.micro_batch": 2}
    with watched(before_grpo, "grpo", "--resume-from", 1, settings=calmer) as resumed:
        resumed.finish(0)
    assert drawn(before_grpo) == drawn(alone)
    assert receipt(before_grpo, "06-grpo")["resumes"][0]["step"] == 1
    # Adam moves a weight by about the rate in a step: once by 1e-3, and then hardly at all.
    assert weight_gap(before_grpo / "06-grpo/model", before_grpo / "04-cpt/model") == pytest.approx(1e-3, rel=0.01)


@pytest.mark.parametrize(
    "shape",
    [{}, {"grpo.workers": 1, "grpo.sharding": "none", "grpo.lora_rank": 4, "grpo.learning_rate": 0.01}],
    ids=["zero3", "lora"],
)
def test_colocated_vllm_has_the_trainers_weights(before_grpo, shape):
    """TRL starts it in 16 bits, so the gap is rounding. At a KL of 0.005, stale weights would give about 0.08."""
    settings = {"grpo.sampler": "colocated", "alarms.sync_tolerance": 0.02, "cluster.max_restarts": 0, **shape}
    with watched(before_grpo, "grpo", settings=settings) as colocated:
        colocated.finish(0)
    metrics = rows(before_grpo / "06-grpo/metrics.jsonl")
    assert all(row["logprob_gap"] < 0.02 for row in metrics)
    assert metrics[-1]["kl"] > 0.005


@pytest.mark.parametrize(
    ("deed", "message"), [("time.sleep(999)", "gave no answer in 5 seconds"), ("sys.exit(0)", "raised SystemExit")]
)
def test_a_reward_that_wedges_in_the_middle_of_training_ends_every_rank_and_is_named(tmp_path, deed, message):
    code = f"""import sys, time
def problems():
    return [{{"prompt": f"{{n}} + {{n}} =", "reference": 2 * n}} for n in range(30)]
def reward(problem, completion):
    if completion.strip() not in ("", problem["reference"]):
        {deed}
    return bool(completion)
"""
    settings = TINY | {"domain": write_files(tmp_path, {"mine.py": code}) / "mine.py", "environment.call_seconds": 5}
    settings |= {"grpo.warm.steps": 0, "grpo.val_tasks": 0, "grpo.workers": 2, "grpo.sharding": "zero3"}
    with watched(tmp_path / "work", *CPU_STAGES, "cpt", "grpo", recipe="language-cpu", settings=settings) as wedged:
        wedged.finish(2)
    assert "worker 1 is process" in wedged.log and "Restarting" not in wedged.log
    assert re.search(rf"(?s)(?=.*{message})(?=.*scoring \S+ in reward\(\))", wedged.log.rpartition("error:")[2])
