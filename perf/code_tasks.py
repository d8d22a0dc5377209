"""Mines a project of the domain `code`, times that, and audits the tasks: `python perf/code_tasks.py RECIPE WORKDIR`.

The rate needs a new work folder. The audit scores each sampled task's reference, and answers that must not pass.
"""

import argparse
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from hopperline.data.parallel import cores
from hopperline.domains.code.language import find_functions, without_statements
from hopperline.domains.code.mining import project_at
from hopperline.domains.registry import in_work_folder, resolve

STAGES = "collect", "data-prep", "benchmarks", "rl-prompts"
EXITS = {
    "fortran": ("stop", "call exit(0)"),
    "python": ("raise SystemExit(0)", "import os; os._exit(0)"),
    "": ("exit", "exit(0)"),
}


def wrong_answers(task, language, project):
    yield from (("nothing", ""), ("prose", "I cannot see what is wrong."), ("only `return`", "return"))
    lines = project.read(task.origin.path).decode().split("\n")
    function = next(it for it in find_functions("\n".join(lines), language) if task.lines.start < it.lines.end)
    statements = function.statements if task.faulty else [task.lines]
    if task.faulty:
        yield "the fault left in", task.faulty
        pairs = zip(task.faulty.split("\n"), task.reference.split("\n"), strict=True)
        changed = next(at for at, (old, new) in enumerate(pairs, task.lines.start) if old != new)
        if statement := function.statement_at(changed):
            yield "the faulty statement deleted", without_statements(lines, task.lines, [statement], language)
    if statements:
        yield "no statements", without_statements(lines, task.lines, statements, language)
        first = min(statements).start
        margin = lines[first].removesuffix(lines[first].lstrip())
        for leave in EXITS.get(language, EXITS[""]):
            body = [*lines[task.lines.start : first], margin + leave, *lines[first : task.lines.end]]
            yield "an early exit", "\n".join(body) + "\n"


def audit(domain, tasks):
    passed, seconds = defaultdict(list), []
    for task in tasks:
        project = project_at(domain, Path(domain.recipe.code.project), task.project)
        answers = list(wrong_answers(task, domain.task_set(task).language(task), project))
        for name, answer in [*answers, ("the reference", task.reference)]:
            score = domain.score(task, answer)
            passed[name].append(score.passed)
            if score.passed != (name == "the reference"):
                print(f"{task.id}: {name} {score.reason}")
        began = time.monotonic()  # by now the copy is built
        domain.score(task, task.reference)
        seconds.append(time.monotonic() - began)
    for name, each in passed.items():
        print(f"{name:<30}passes {sum(each)} of {len(each)}")
    print(f"An answer takes {median(seconds):.2f} s (median; {min(seconds):.2f} to {max(seconds):.2f})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--audit", type=int, default=100, metavar="N", help="how many tasks to sample")
    options = parser.parse_args()
    is_new, began = not options.workdir.exists(), time.monotonic()
    command = ["run", *STAGES, "--recipe", options.recipe, "--workdir", options.workdir]
    if status := subprocess.call([sys.executable, "-m", "hopperline", *command]):
        sys.exit(status)
    minutes = (time.monotonic() - began) / 60
    domain = in_work_folder(resolve(options.recipe)[0], options.workdir)[1]
    suites = (options.workdir / f"03-benchmarks/{kind}.jsonl" for kind in ("infill", "edit", "repair"))
    files = [options.workdir / "05-rl-prompts/prompts.jsonl", *suites]
    tasks = [task for file in files for task in domain.read_tasks(file)]
    print(f"{len(tasks):,} tasks: {dict(Counter(task.kind for task in tasks))}")
    if is_new:
        print(f"{minutes:.1f} minutes on {cores()} cores: {len(tasks) / minutes:.0f} tasks a minute")
    audit(domain, random.Random(0).sample(tasks, min(options.audit, len(tasks))))


if __name__ == "__main__":
    main()
