"""Wall time and peak memory of whole recipes, stage by stage: `python perf/recipes.py [RECIPE ...]`."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPEATS = 3


def measure(recipe: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as workdir:
        command = [sys.executable, "-m", "hopperline", "run", "--recipe", recipe, "--workdir", workdir]
        began = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{recipe} failed. To see why: {' '.join(command)}")
        receipts = (json.loads(path.read_text()) for path in sorted(Path(workdir).glob("*/receipt.json")))
        return {
            **{f"{receipt['stage']}, s": receipt["seconds"] for receipt in receipts},
            "whole run, s": time.monotonic() - began,
            "largest process, GB": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
        }


if __name__ == "__main__":
    for name in sys.argv[1:] or ["smoke"]:
        runs = [measure(name) for _ in range(REPEATS)]
        print(f"{name}: median, least and most of {REPEATS} runs")
        for figure in runs[0]:
            values = [run[figure] for run in runs]
            print(f"  {figure:<22}{statistics.median(values):8.1f}{min(values):8.1f}{max(values):8.1f}")
