"""`hopperline score`: any completions, through the scoring path that training and evaluation use."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hopperline.domains.interface import Domain
from hopperline.errors import InputError
from hopperline.records import Completion, Task
from hopperline.workdir.files import read_rows

_LONGEST_ANSWER = 1_000_000


def score_files(tasks_file: Path, completions_file: Path, domain: Domain) -> Iterator[dict[str, Any]]:
    tasks: dict[str, Task] = {}
    own_format = next(filter(None, (each.read_own_format(tasks_file) for each in domain.task_sets.values())), None)
    for task in own_format or read_rows(tasks_file, Task):
        if tasks.setdefault(task.id, task) != task:
            raise InputError(f"{tasks_file} has two different tasks with the id {task.id!r}.")
        if task.domain != domain.name:
            raise InputError(
                f"{task.id} is of the domain {task.domain}, not {domain.name}. Pass that domain's --recipe."
            )
    tasks = {id: domain.task_set(task).parse(task) for id, task in tasks.items()}
    if not (completions := list(read_rows(completions_file, Completion))):
        raise InputError(f"{completions_file} has no completions.")
    if strangers := [row.id for row in completions if row.id not in tasks]:
        raise InputError(f"{completions_file} answers {strangers[0]!r}, and {tasks_file} has no task with that id.")
    if long := next((row for row in completions if len(row.completion) > _LONGEST_ANSWER), None):
        raise InputError(f"An answer to {long.id!r} is over {_LONGEST_ANSWER:,} characters, which is the limit.")
    domain.check_tools()
    scores = domain.score_all((tasks[row.id] for row in completions), (row.completion for row in completions))
    for row, score in zip(completions, scores, strict=True):
        yield {"id": row.id, **score.model_dump(include={"reward", "passed", "reason", "parts"})}
