import subprocess
import sys
from contextlib import ExitStack

import pytest

from driving import run
from tiny import TINY


@pytest.fixture(scope="session")
def wordle_run(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("wordle")
    run(workdir, recipe="wordle-cpu", settings=TINY)
    return workdir


@pytest.fixture
def serve_wordle():
    """Starts `hopperline serve-env wordle`, and returns the process and its URL."""
    with ExitStack() as lifetime:

        def start(*options, port=0):
            command = [sys.executable, "-m", "hopperline", "serve-env", "wordle", f"--port={port}", *options]
            process = lifetime.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            lifetime.callback(process.kill)
            return process, process.stdout.readline().strip()

        yield start
