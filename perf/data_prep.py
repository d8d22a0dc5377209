"""Stages 01 and 02 on a made-up estate.

`python perf/data_prep.py [MEGABYTES ...]` gives time and memory at each size, by default 100 and 1000.
`python perf/run.py data_prep` races them against datatrove's MinHash deduplication, installed in runs/datatrove.
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import estate
import psutil
from race import Race

from hopperline.data.parallel import cores

RACE_MEGABYTES = 20
DATATROVE = Path("runs/datatrove")
REQUIREMENTS = ["datatrove[processing]==0.10.1", "orjson", "spacy"]


def measure(*command):
    """Seconds on the clock and of CPU, and the most memory that the process and its workers held together."""
    before, began, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic(), 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(list(map(str, command)), stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
            time.sleep(0.1)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read()[-3000:])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - began, sum(after[:2]) - sum(before[:2]), peak


def prepare(source, workdir):
    shutil.rmtree(workdir, ignore_errors=True)
    stages = ["run", "collect", "data-prep", "--recipe=smoke", f"--source={source}", f"--workdir={workdir}"]
    return measure(sys.executable, "-m", "hopperline", *stages)


def values(field, *tables):
    found = set()
    for table in tables:
        with table.open() as rows:
            found |= {json.loads(row)[field] for row in rows}
    return found


def recall(planted, removed):
    found = Counter(disguise for disguise, *pair in planted if removed.intersection(pair))
    wrong = removed - {path for _, *pair in planted for path in pair}
    shares = (f"{found[name]}/{count} {name}" for name, count in Counter(each[0] for each in planted).items())
    return f"removed {', '.join(shares)}, and {len(wrong)} others"


def outcome(planted, workdir):
    train, val, dropped = (
        values("path", workdir / f"02-data-prep/{name}.jsonl") for name in ("train", "val", "dropped")
    )
    leaks = sum(bool(train.intersection(pair) and val.intersection(pair)) for _, *pair in planted)
    return f"{recall(planted, dropped)}. {leaks} pairs span the split, of {len(train)} and {len(val)} files"


@contextmanager
def data_prep():
    if not (DATATROVE / "bin/python").exists():
        subprocess.run([sys.executable, "-m", "venv", DATATROVE], check=True)
    subprocess.run([DATATROVE / "bin/pip", "install", "--quiet", *REQUIREMENTS], check=True)
    with tempfile.TemporaryDirectory() as scratch:
        source, shards, ours, theirs = (Path(scratch) / name for name in ("estate", "shards", "ours", "theirs"))
        planted = estate.write(source, RACE_MEGABYTES * 10**6)
        # datatrove reads JSON Lines, a shard for each core. Making them is not counted against it.
        texts = {path.relative_to(source).as_posix(): path.read_text() for path in sorted(source.glob("*/*"))}
        rows = [json.dumps({"id": path, "text": text}) + "\n" for path, text in texts.items()]
        shards.mkdir()
        for shard in range(cores()):
            (shards / f"{shard}.jsonl").write_text("".join(rows[shard :: cores()]))
        cpu = {"ours": [], "datatrove": []}

        def timed(side, figures):
            cpu[side].append(round(figures[1], 1))
            return figures[0]

        def baseline():
            shutil.rmtree(theirs, ignore_errors=True)
            script = Path(__file__).with_name("datatrove_minhash.py")
            return timed("datatrove", measure(DATATROVE / "bin/python", script, shards, theirs, cores()))

        yield Race(lambda: timed("ours", prepare(source, ours)), baseline, at_least=2, rounds=3)
        print(f"  ours: {cpu['ours']} s of CPU; {outcome(planted, ours)}")
        removed = texts.keys() - values("id", *theirs.glob("kept/*"))
        print(f"  datatrove: {cpu['datatrove']} s of CPU; {recall(planted, removed)}")


if __name__ == "__main__":
    for megabytes in map(int, sys.argv[1:] or [100, 1000]):
        with tempfile.TemporaryDirectory() as folder:
            copies = estate.write(Path(folder) / "estate", megabytes * 10**6)
            seconds, cpu_seconds, memory = prepare(Path(folder) / "estate", Path(folder) / "work")
            print(f"{megabytes} MB: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {memory / 1e9:.2f} GB of memory")
            print(f"  {outcome(copies, Path(folder) / 'work')}", flush=True)
