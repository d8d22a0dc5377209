"""The baseline `scripted`: for each suite, the best of its kind's scripts. It is chosen in the floor's own favour."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hopperline.domains.interface import Domain
from hopperline.evaluate.eval_set import SELECTION, EvalSet
from hopperline.evaluate.measure import baseline_results
from hopperline.records import SCRIPTED, Result, Task
from hopperline.workdir.files import read_rows
from hopperline.workdir.layout import PROMPTS, RL_PROMPTS


def score_scripts(eval_set: EvalSet, domain: Domain, workdir: Path) -> tuple[list[Result], dict[str, dict[str, float]]]:
    """The results, and for each suite each script's pass rate."""
    results, rates = [], {}
    for suite, tasks in eval_set.tasks.items():
        if (
            suite != SELECTION
            and tasks
            and (scripts := domain.task_set(tasks[0]).scripts(tasks, _training(workdir, tasks)))
        ):
            scored = {
                name: list(
                    baseline_results(domain, suite, [(SCRIPTED, *pair) for pair in zip(tasks, answers, strict=True)])
                )
                for name, answers in scripts.items()
            }
            rates[suite] = {name: sum(bool(it.passed) for it in rows) / len(rows) for name, rows in scored.items()}
            results += scored[max(scored, key=rates[suite].__getitem__)]
    return results, rates


def _training(workdir: Path, like: Sequence[Task]) -> Iterator[Task]:
    """None if stage 05's folder has been deleted to save space."""
    path = workdir / RL_PROMPTS / PROMPTS
    yield from (task for task in (read_rows(path, Task) if path.exists() else ()) if task.kind == like[0].kind)
