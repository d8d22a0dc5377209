"""Drives Hopperline as a user does."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from hopperline.cli import main

ROOT = Path(__file__).parent.parent
CPU_STAGES = ("collect", "data-prep", "benchmarks", "rl-prompts")


@dataclass
class Outcome:
    code: int
    out: str
    err: str


def hopperline(*arguments, expect=0):
    """Runs the command line in this process, which saves importing torch each time."""
    out, err = io.StringIO(), io.StringIO()
    handler = signal.getsignal(signal.SIGTERM)
    code = 0
    try:
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            main([str(argument) for argument in arguments])
    except SystemExit as stop:
        code = stop.code or 0
    finally:
        signal.signal(signal.SIGTERM, handler)
    assert code == expect, err.getvalue()
    return Outcome(code, out.getvalue(), err.getvalue())


def run_arguments(workdir, *arguments, recipe="smoke", settings=None):
    overrides = [word for key, value in (settings or {}).items() for word in ("--set", f"{key}={value}")]
    return ["run", *map(str, arguments), "--recipe", str(recipe), "--workdir", str(workdir), *overrides]


def run(workdir, *arguments, expect=0, **options):
    return hopperline(*run_arguments(workdir, *arguments, **options), expect=expect)


@contextlib.contextmanager
def started(workdir, *arguments, program=(sys.executable, "-m", "hopperline"), **options):
    """A run in a process of its own. Its output goes to `log_of(workdir)`."""
    with log_of(workdir).open("w") as log:
        process = subprocess.Popen(
            [*program, *run_arguments(workdir, *arguments, **options)],
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def log_of(workdir):
    return workdir.with_name(workdir.name + ".log")


def wait_for(condition, process, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert process.poll() is None, f"the run ended first, with {process.returncode}"
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def rows(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def receipt(workdir, folder):
    return json.loads((workdir / folder / "receipt.json").read_text())


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def prepare(folder, files, **settings):
    """The rows of training, validation and dropped.jsonl, each by path."""
    run(folder / "w", "collect", "data-prep", "--source", write_files(folder / "s", files), settings=settings)
    return sides(folder / "w")


def sides(workdir):
    tables = (rows(workdir / f"02-data-prep/{table}.jsonl") for table in ("train", "val", "dropped"))
    return [{row["path"]: row for row in table} for table in tables]


def weight_gap(first, second):
    """The largest difference between two saved models."""
    from safetensors.torch import load_file

    a, b = (load_file(folder / "model.safetensors") for folder in (first, second))
    assert a.keys() == b.keys()
    return max(float((a[name] - b[name]).abs().max()) for name in a)
