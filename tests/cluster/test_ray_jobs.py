"""Each RayJob's entrypoint and environment, exactly as rendered, through `ray job submit` on a local Ray."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from hopperline.pipeline.packages import version_of

from cluster.control_plane import free_port
from cluster.terminal import PATH, Terminal
from driving import CPU_STAGES, receipt, rows, run, wait_for, write_files

RECIPE = "smoke-distributed"


def submit(terminal, file):
    """Returns what `kubectl logs job/NAME` would."""
    submitter = [sys.executable, Path(__file__).with_name("ray_submitter.py"), terminal.folder / "volume"]
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", *submitter],
        input=json.dumps(terminal.rendered(file)),
        env=os.environ | {"PATH": PATH},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1200,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture
def terminal(tmp_path):
    (tmp_path / "volume").mkdir()
    return Terminal(tmp_path).but(RECIPE=RECIPE, FABRIC="none")


@pytest.fixture
def workdir(terminal):
    return terminal.folder / "volume/runs/cobol"


@pytest.mark.rehearsal
def test_the_three_stages_run_and_the_drivers_output_has_the_reward_lines(terminal, workdir):
    run(workdir, *CPU_STAGES, recipe=RECIPE)
    outputs = {}
    for folder in ("04-cpt", "06-grpo", "07-eval"):
        stage = folder.partition("-")[2]
        outputs[stage] = submit(terminal, f"{folder}/rayjob.yaml")
        assert "Job 'test' succeeded" in outputs[stage], outputs[stage]
        assert "Starting Ray on this machine" not in outputs[stage]
        assert receipt(workdir, folder)["stage"] == stage
        assert f"{folder}: finished" in (workdir / f"logs/{stage}.log").read_text()
    steps = [str(row["step"]) for row in rows(workdir / "06-grpo/metrics.jsonl")]
    assert len(steps) >= 3
    for output in (outputs["grpo"], (workdir / "logs/grpo.log").read_text()):
        assert re.findall(r"grpo step (\d+)/\d+  reward \d", output) == steps


@pytest.mark.slow
def test_the_preflight_checks_each_worker_and_all_reduces(terminal, workdir):
    output = submit(terminal, "kubernetes/preflight.yaml")
    assert "Job 'test' succeeded" in output, output
    assert re.findall(r"(?m)^ok +([\w-]+)", output) == ["disk", "storage", "model", "scoring", "all-reduce"]
    assert "gloo, 2 ranks" in output
    assert sorted(path.name for path in workdir.iterdir()) == [".locks", "logs"]


@pytest.mark.rehearsal
def test_the_preflight_trains_saves_and_resumes_on_ray(terminal):
    output = submit(terminal.but(PREFLIGHT_OPTIONS="--train"), "kubernetes/preflight.yaml")
    assert "Job 'test' succeeded" in output, output
    assert re.findall(r"(\w+) continues from checkpoint-1", output) == ["cpt", "grpo"]


@pytest.mark.rehearsal
def test_the_deployments_command_serves_a_finished_model_only_to_the_key(terminal, workdir, finished):
    from hopperline.inference.vllm_spec import CPU_ENVIRONMENT

    shutil.copytree(finished, workdir, symlinks=True)
    (container,) = terminal.rendered("kubernetes/serve.yaml")[0]["spec"]["template"]["spec"]["containers"]
    port, volume = free_port(), str(terminal.folder / "volume")
    command = [word.replace("/mnt/hopperline", volume) for word in container["command"] + container["args"]]
    on_cpu = ["--host=127.0.0.1", f"--port={port}", "--dtype=float32", "--enforce-eager"]
    settings = " ".join(f"{name}={value}" for name, value in CPU_ENVIRONMENT.items())
    private = "VLLM_API_KEY=secret VLLM_HOST_IP=127.0.0.1 GLOO_SOCKET_IFNAME=lo VLLM_NO_USAGE_STATS=1 HF_HUB_OFFLINE=1"
    # `vllm` asks for its own version, and the CPU build is distributed under another name.
    write_files(terminal.folder, {"vllm-0.dist-info/METADATA": f"Name: vllm\nVersion: {version_of('vllm')}+cpu\n"})
    line = f"env PYTHONPATH={terminal.folder} {private} {settings} {' '.join(command + on_cpu)}"
    with (
        terminal.started(line) as (server, output),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        wait_for(lambda: "Application startup complete" in output.read_text(), server, 600)
        assert client.get(container["startupProbe"]["httpGet"]["path"]).status_code == 200
        request = {"model": "cobol", "prompt": "       PROCEDURE DIVISION.\n", "max_tokens": 8, "min_tokens": 8}
        assert client.post("/v1/completions", json=request).status_code == 401
        answer = client.post("/v1/completions", json=request, headers={"Authorization": "Bearer secret"})
        assert answer.json()["usage"]["completion_tokens"] == 8
