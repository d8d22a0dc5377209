"""How many paragraphs of a source become tasks, and how fast: `python perf/mining.py SOURCE`.

Both sides of the split are mined, and only exact copies of a file are dropped first.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

from hopperline.data.parallel import cores
from hopperline.domains.interface import Split
from hopperline.domains.registry import resolve
from hopperline.recipe.tasks import Mining
from hopperline.workdir.files import write_rows
from hopperline.workdir.layout import read_documents

IDLE = {"nothing": "", "a comment": "*> to do", "CONTINUE": "CONTINUE.", "STOP RUN": "STOP RUN.", "GOBACK": "GOBACK."}


def cpu_seconds():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def prepare(source, workdir):
    settings = ["data.duplicate_similarity=1", "data.max_source_share=1", "data.min_held_out=1", "collect.licenses=all"]
    command = ["run", "collect", "data-prep", "--source", source, "--workdir", str(workdir)]
    subprocess.run([sys.executable, "-m", "hopperline", *command, *(f"--set={each}" for each in settings)], check=True)
    return [each for side in ("train", "val") for each in read_documents(workdir, side) if each.kind == "program"]


def audit(domain, tasks):
    """Scores each task's reference, and the answers that must not pass."""
    scores = defaultdict(list)
    for task in tasks:
        answers = {"the reference": task.reference}
        answers |= {name: f"{' ' * 11}{text}\n" * bool(text) for name, text in IDLE.items()}
        if (faulty := dict(task).get("faulty")) and task.kind != "infill":
            answers["the unchanged mutant"] = faulty
        for name, score in zip(answers, domain.score_all([task] * len(answers), answers.values()), strict=True):
            scores[name].append(score)
            if score.passed != (name == "the reference"):
                print(f"{task.id}: {name} {score.reason}")
    for name, each in scores.items():
        passed, reward = sum(score.passed for score in each), fmean(score.reward for score in each)
        print(f"{name:<22}passes {passed} of {len(each)}, mean reward {reward:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--programs", type=int, metavar="N", help="mine only N programs, chosen at random")
    parser.add_argument("--audit", type=int, default=0, metavar="N", help="try right and idle answers on N tasks")
    parser.add_argument("--tasks", type=Path, metavar="FILE", help="write the tasks there")
    parser.add_argument("--kinds", default="complete,repair,predict")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="such as mining.requests=true")
    options, rng = parser.parse_args(), random.Random(0)
    limits = [f"mining.{key}={json.dumps(value)}" for key, value in Mining().model_dump().items()]
    recipe, domain = resolve("cobol-cpu", [*limits, *options.set])
    with tempfile.TemporaryDirectory() as name:
        programs = prepare(options.source, Path(name))
        programs = rng.sample(programs, min(options.programs or len(programs), len(programs)))
        write_rows(Path(name, "02-data-prep/train.jsonl"), programs)
        split = Split("train", Path(name), recipe.rl_prompts, kinds := options.kinds.split(","))
        began, spent = time.monotonic(), cpu_seconds()
        tasks = [task for kind in kinds for task in domain.task_sets[kind].build(split)]
        seconds, spent = time.monotonic() - began, cpu_seconds() - spent
    lines = sum(each.text.count("\n") for each in programs)
    print(json.dumps({**split.counts["mined"], "tasks": Counter(task.kind for task in tasks)}, indent=2))
    print(f"{len(programs)} programs, {lines:,} lines: {seconds:.0f} s on {cores()} cores, {spent:.0f} s of CPU")
    if options.tasks:
        write_rows(options.tasks, tasks)
        write_rows(options.tasks.with_suffix(".rejected.jsonl"), split.unused)
    audit(domain, rng.sample(tasks, min(options.audit, len(tasks))))


if __name__ == "__main__":
    main()
