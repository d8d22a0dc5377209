"""Holds a pass's counts to a budget, and `plan` to a traced peak. Neither is timed, so neither is noisy."""

import json
import os
import subprocess
import sys

import pytest

from driving import ROOT

# Kernels, and GB moved outside matrix products and attention. Each is about 3% over its count.
BUDGET = {
    "cpt-1.5B": (2350, 187),
    "grpo-1.5B": (3500, 181),
    "cpt-7B-lora": (3700, 355),
    "grpo-7B-lora": (4680, 339),
    "cpt-32B": (8050, 1382),
    "grpo-32B": (10110, 1653),
}


def perf(script, *arguments):
    small_pages = os.environ | {"THP_MEM_ALLOC_ENABLE": "0"}  # a traced tensor costs only the pages that are touched
    command = [sys.executable, ROOT / "perf" / script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=small_pages)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
    return done.stdout


@pytest.mark.slow
def test_a_pass_keeps_to_its_budget():
    counted = json.loads(perf("count.py", "--json"))
    assert counted.keys() == BUDGET.keys()
    for case, (kernels, gigabytes) in BUDGET.items():
        counts = counted[case]
        assert (counts["attention_calls_per_layer"], counts["host_syncs"], counts["graph_breaks"]) == (1, 0, 0), case
        assert 0.8 * kernels < counts["kernels"] <= kernels, case
        assert 0.8 * gigabytes < counts["bytes"] / 1e9 <= gigabytes, case


@pytest.mark.rehearsal
def test_plan_is_within_a_tenth_of_the_traced_peak_for_every_gpu_recipe():
    assert perf("memory.py").count(" traced ") >= 25
