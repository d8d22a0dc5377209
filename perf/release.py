"""This checkout beside an earlier commit, in turns: `python perf/release.py bf10670`.

Each side runs its own benchmarks' code, in a process that is set up as its own command line would.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import race

ROOT = Path(__file__).resolve().parents[1]
NAMES = "grpo_step", "grpo_short", "cpt", "reward", "data_prep"


@contextmanager
def own_side(name):
    """Gives what does the work once. The modules are those of the working directory's tree."""
    if name != "data_prep":
        with getattr(importlib.import_module("reward" if name == "reward" else "training"), name)() as contest:
            yield contest.ours
        return
    with tempfile.TemporaryDirectory() as scratch:
        importlib.import_module("estate").write(source := Path(scratch, "estate"), 20 * 10**6)
        yield lambda: importlib.import_module("data_prep").prepare(source, Path(scratch, "work"))[0]


def serve(name):
    """Answers each line of input with the seconds that the work took."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.path.insert(0, "perf")
    with suppress(SystemExit):
        importlib.import_module("hopperline.cli").main(["--version"])
    with own_side(name) as work:
        for _ in sys.stdin:
            began = time.perf_counter()
            print(work() or time.perf_counter() - began, file=answers, flush=True)


def ask(side):
    print(file=side.stdin, flush=True)
    return float(side.stdout.readline())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("--only", choices=NAMES, nargs="+", default=NAMES)
    parser.add_argument("--rounds", type=int, choices=range(1, 101), metavar="N", default=5)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve)
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.run(["git", "archive", options.commit], cwd=ROOT, stdout=subprocess.PIPE, check=True)
        subprocess.run(["tar", "-x"], cwd=earlier, input=archive.stdout, check=True)
        for name in options.only:
            command = [sys.executable, Path(__file__).resolve(), options.commit, "--serve", name]
            start = partial(subprocess.Popen, command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            with ExitStack() as running:
                trees = (start(cwd=tree, env=os.environ | {"PYTHONPATH": f"{tree}/src"}) for tree in (ROOT, earlier))
                now, then = (partial(ask, running.enter_context(each)) for each in trees)
                print(race.line(name, race.run(race.Race(now, then, 1, options.rounds, warm_up=True))), flush=True)


if __name__ == "__main__":
    main()
