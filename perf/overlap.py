"""GRPO with `grpo.overlap` beside GRPO without, through the real stage. vLLM has one core, and the trainer another."""

import json
import logging
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import psutil
import torch
from race import Race
from training import COBOL

from hopperline.console import log
from hopperline.domains.registry import load_domain
from hopperline.launchers.interface import InProcess
from hopperline.recipe.loading import load_recipe
from hopperline.stages import Context, grpo

RECIPE = """
domain = "./domain.py"
model.name = "HuggingFaceTB/SmolLM2-135M"

[grpo]
sampler = "server"
learning_rate = 1e-6
max_steps = 5
batch_size = 16
group_size = 8
micro_batch = 8
refills = 0
focus = false
max_prompt_tokens = 128
max_new_tokens = 48
"""
DOMAIN = """
def problems():
    return [{{"prompt": text}} for text in {prompts!r}]

def reward(problem, completion):
    return sum(completion.encode()) % 101 / 101
"""


class OneServer(InProcess):
    """Starts vLLM once, on a core of its own. Each run sends it its own weights first."""

    def __init__(self, lifetime, core):
        super().__init__()
        self._lifetime, self._core, self._server = lifetime, core, None

    def serve(self, spec):
        if not self._server:
            pinned = replace(spec, command=["taskset", "--cpu-list", str(self._core), *spec.command])
            self._server = self._lifetime.enter_context(super().serve(pinned))
        return nullcontext(self._server)


def pin(cores):
    for thread in psutil.Process().threads():
        os.sched_setaffinity(thread.id, cores)
    torch.set_num_threads(len(cores))


@contextmanager
def overlap():
    if len(cores := sorted(os.sched_getaffinity(0))) < 2:
        sys.exit("The benchmark overlap needs two cores.")
    log.setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as lifetime:
        file, workdir, out = (Path(scratch) / name for name in ("recipe.toml", "work", "out"))
        file.write_text(RECIPE)
        prompts = [COBOL[start : start + 300] for start in range(0, 18_000, 300)]
        file.with_name("domain.py").write_text(DOMAIN.format(prompts=prompts))
        earlier = [
            "collect",
            "data-prep",
            "benchmarks",
            "cpt",
            "rl-prompts",
            f"--recipe={file}",
            f"--workdir={workdir}",
        ]
        subprocess.run([sys.executable, "-m", "hopperline", "run", *earlier], check=True, capture_output=True)
        launcher, times = OneServer(lifetime, cores[1]), {}
        lifetime.callback(pin, cores)
        pin(cores[:1])

        def seconds_a_step(overlapped):
            """The first step has no batch waiting, and the last starts none."""
            recipe = load_recipe(str(file), [f"grpo.overlap={json.dumps(overlapped)}"])
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir()
            grpo.run(Context(recipe, load_domain(recipe), workdir, out, launcher))
            steps = [json.loads(line) for line in (out / "metrics.jsonl").read_text().splitlines()][1:-1]
            times[overlapped] = {
                part: statistics.fmean(row["times"][part] for row in steps) for part in steps[0]["times"]
            }
            return statistics.fmean(row["seconds"] for row in steps)

        yield Race(partial(seconds_a_step, True), partial(seconds_a_step, False), at_least=1.5, rounds=3)
        for overlapped, name in ((True, "ours"), (False, "synchronous")):
            print(f"  {name}:", ", ".join(f"{part} {seconds:.1f} s" for part, seconds in times[overlapped].items()))
