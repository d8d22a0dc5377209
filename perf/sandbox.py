"""What the sandbox adds to starting a process and waiting for it: `python perf/sandbox.py`."""

import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from hopperline.sandbox import Sandbox

REPEATS = 500


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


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
                began, spent = time.perf_counter(), cpu_seconds()
                way()
                times[name].append((time.perf_counter() - began, cpu_seconds() - spent))
    print(f"`true`, in ms: the medians of {REPEATS} runs, by the clock and in CPU time")
    for name, values in times.items():
        print(f"  {name:<16}" + "".join(f"{1000 * statistics.median(each):7.2f}" for each in zip(*values, strict=True)))
