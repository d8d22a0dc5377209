"""Faults at seeded moments of all seven stages. The same command follows each, and ends as if unbroken."""

import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

import pytest

from hopperline.pipeline import STAGES

from driving import log_of, receipt, started, weight_gap

pytestmark = [pytest.mark.rehearsal, pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")]
RUNS, FAULTS_A_RUN, LONGEST = 5, 20, 600
SETTINGS = {
    "cpt.max_steps": 30,
    "cpt.save_every_steps": 5,
    "benchmarks.suites": "perplexity,repair,paragraph_completion",
}


def command(workdir, stage):
    return started(workdir, stage.name, settings=SETTINGS)


def finish(workdir, stage):
    with command(workdir, stage) as process:
        assert process.wait(LONGEST) == 0, log_of(workdir).read_text()[-3000:]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken") / "w"
    for stage in STAGES:
        finish(workdir, stage)
    return workdir


@pytest.fixture
def workdir(tmp_path):
    (disk := tmp_path / "w").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def kill(workdir, stage, process, rng):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def fill_the_disk(workdir, stage, process, rng):
    with suppress(OSError), (workdir / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(2**20))
    status, said = process.wait(LONGEST), log_of(workdir).read_text()
    (workdir / "filler").unlink(missing_ok=True)
    assert status == 0 or ("Traceback" not in said and "space" in said), said[-3000:]


def damage_a_file(workdir, stage, process, rng):
    """One that the stage has written, or less often a cache."""
    kill(workdir, stage, process, rng)
    folders = (workdir / ".cache", *workdir.glob(f"*{stage.folder}*"))
    cached, *own = (sorted(it for it in each.rglob("*") if it.is_file() and it.stat().st_size) for each in folders)
    if files := [*rng.sample(cached, min(len(cached), 2)), *(it for each in own for it in each)]:
        raw = (path := rng.choice(files)).read_bytes()
        at = rng.randrange(len(raw))
        path.write_bytes(raw[:at] + rng.choice([b"", bytes([raw[at] ^ 1]) + raw[at + 1 :]]))
        print("damaged", path)
        return path


def run_twice_at_once(workdir, stage, process, rng):
    log_of(workdir).unlink()
    with command(workdir, stage) as second:
        time.sleep(3)
        kill(workdir, stage, process, rng)
        kill(workdir, stage, second, rng)
    assert "Traceback" not in log_of(workdir).read_text()


def follow_the_advice(workdir, stage, damaged):
    """A damaged receipt or finished model is an error, which must name the file or its folder, and what to do."""
    with command(workdir, stage) as process:
        status, said = process.wait(LONGEST), log_of(workdir).read_text()
    if status:
        assert status == 2 and stage.folder in said and ("delete it" in said or "--force" in said), said[-3000:]
        if "delete it" in said:
            damaged.unlink()
        with started(workdir, stage.name, "--force", settings=SETTINGS) as process:
            assert process.wait(LONGEST) == 0, log_of(workdir).read_text()[-3000:]


def is_running_after(seconds, workdir, stage, process):
    deadline = time.monotonic() + LONGEST
    while process.poll() is None and f"{stage.folder}: running" not in log_of(workdir).read_text():
        assert time.monotonic() < deadline, "it hangs"
        time.sleep(0.002)
    time.sleep(seconds)
    if f"{stage.folder}: finished" in log_of(workdir).read_text() or process.poll() is not None:
        assert process.wait(LONGEST) == 0, log_of(workdir).read_text()[-3000:]
        return False
    return True


@pytest.mark.parametrize("seed", range(RUNS))
def test_twenty_faults_end_in_the_unbroken_result(unbroken, workdir, seed):
    rng = random.Random(seed)
    faults = Counter([*STAGES, *rng.choices(STAGES, [1, 1, 2, 4, 2, 4, 2], k=FAULTS_A_RUN - len(STAGES))])
    for stage in STAGES:
        left = receipt(unbroken, stage.folder)["seconds"]
        while faults[stage]:
            fault = rng.choice([kill, fill_the_disk, damage_a_file, run_twice_at_once])
            if (workdir / stage.folder / "receipt.json").exists():  # it ended first, or in spite of the last fault
                finish(workdir, stage)
                shutil.rmtree(workdir / stage.folder)
            with command(workdir, stage) as process:
                if not is_running_after(rng.random() * left, workdir, stage, process):
                    left /= 2  # caches and checkpoints shorten it
                    continue
                faults[stage] -= 1
                print(stage.name, fault.__name__)
                damaged = fault(workdir, stage, process, rng)
            if damaged and damaged.is_relative_to(workdir / stage.folder):
                follow_the_advice(workdir, stage, damaged)
        finish(workdir, stage)
    for folder in ("02-data-prep", "03-benchmarks", "05-rl-prompts"):
        assert receipt(workdir, folder)["outputs"] == receipt(unbroken, folder)["outputs"]
    assert weight_gap(workdir / "06-grpo/model", unbroken / "06-grpo/model") == 0
    assert (workdir / "07-eval/results.jsonl").read_bytes() == (unbroken / "07-eval/results.jsonl").read_bytes()
