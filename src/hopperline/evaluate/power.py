"""The smallest gain in pass rate that a held-out side would show four times in five. docs/assess.md has the method."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from hopperline.domains.interface import Domain
from hopperline.domains.selection import pools_of
from hopperline.evaluate.verdicts import FEWEST_ORIGINS
from hopperline.records import RECURS, Task
from hopperline.workdir.files import read_rows
from hopperline.workdir.layout import suite_files

Clusters = Sequence[Sequence[int]]
"""For each program, how many tasks each of its origins has."""

LARGEST_LIKELY_GAIN, WORTH_SHOWING = 0.3, 0.15
LOST = 0.05
"""The share of tasks that a better model is taken to lose."""
WITHIN_ORIGIN, WITHIN_PROGRAM = 0.2, 0.05
"""How alike two tasks' gains are taken to be, as a correlation."""
_POWER, _CONFIDENCE = 0.8, 0.975
_WIDER = 1.05  # our intervals are the wider of two, and lean to one side
_USUAL_PROGRAM = (3,) * 4


def headline_suites(domain: Domain, workdir: Path) -> dict[str, Path]:
    """The files of the suites whose pool gets the headline."""
    files, pooled = suite_files(workdir), next(iter(pools_of(domain).values()), [])
    return {suite: path for suite, path in files.items() if suite in pooled} or files


def held_out_clusters(domain: Domain, workdir: Path) -> Clusters:
    programs: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for task in (each for path in headline_suites(domain, workdir).values() for each in read_rows(path, Task)):
        if RECURS not in task.marks:
            programs[task.origin.key[: 2 if domain.task_set(task).shares_program else 3]][task.origin.name] += 1
    return [list(each.values()) for each in programs.values()]


def smallest_detectable_gain(clusters: Clusters) -> float | None:
    """None if not even a model that passed every task could be told from one that passed none."""
    from scipy.special import stdtrit

    origins, sizes = [count for each in clusters for count in each], list(map(sum, clusters))
    if len(origins) < FEWEST_ORIGINS or len(clusters) < 2:
        return None
    tasks, in_origins, in_programs = sum(sizes), sum(n * n for n in origins), sum(n * n for n in sizes)
    pairs = tasks + WITHIN_ORIGIN * (in_origins - tasks) + WITHIN_PROGRAM * (in_programs - in_origins)
    freedom = max(1.0, tasks**2 / in_programs - 1)
    errors = _WIDER * float(stdtrit(freedom, _CONFIDENCE) + stdtrit(freedom, _POWER))
    # The gain g is `errors` standard errors from zero, where one task's variance is g + 2 LOST - g squared.
    k = errors**2 * pairs / tasks**2
    gain = (k + math.sqrt(k * k + 8 * LOST * k * (1 + k))) / (2 * (1 + k))
    return gain if gain < 1 - 2 * LOST else None


def could_show_a_gain(clusters: Clusters) -> bool:
    return (smallest_detectable_gain(clusters) or 1) <= LARGEST_LIKELY_GAIN


def programs_needed(clusters: Clusters) -> int:
    """How many held-out programs like these would show a gain of WORTH_SHOWING."""
    like = list(clusters) or [_USUAL_PROGRAM]
    count = 2
    while (smallest_detectable_gain([like[n % len(like)] for n in range(count)]) or 1) > WORTH_SHOWING:
        count += 1 + count // 10
    return count


def explain_no_gain(clusters: Clusters) -> str:
    tasks, origins = sum(map(sum, clusters)), sum(map(len, clusters))
    gain = smallest_detectable_gain(clusters)
    shown = f"only a gain of {100 * gain:.0f} points or more" if gain else "none"
    held_out = f"{tasks} held-out tasks from {origins} origins"
    held_out += f" in {len(clusters)} programs" if len(clusters) < origins else ""
    return f"No likely gain could be shown: {held_out} would show {shown}."
