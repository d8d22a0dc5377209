"""What the sandbox adds to starting a process and waiting for it: `python perf/sandbox.py`."""

import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from hopperline.sandbox import Sandbox

REPEATS = 500

if __name__ == "__main__":
    sandbox, command = Sandbox(), [shutil.which("true")]
    print(sandbox.check())
    with tempfile.TemporaryDirectory() as folder:
        ways = {
            "subprocess.run": lambda: subprocess.run(command, cwd=folder, capture_output=True),
            "as a program": lambda: sandbox.run(command, Path(folder), 10),
            "as a compiler": lambda: sandbox.run(command, Path(folder), 10, spawns=True),
        }
        times = {name: [] for name in ways}
        for _ in range(REPEATS):
            for name, way in ways.items():
                began = time.perf_counter()
                way()
                times[name].append(1000 * (time.perf_counter() - began))
    print(f"`true`, in ms: the quartiles of {REPEATS} runs")
    for name, values in times.items():
        print(f"  {name:<16}" + "".join(f"{value:7.2f}" for value in statistics.quantiles(values)))
