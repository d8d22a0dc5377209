"""The slice of the training side that chooses GRPO's checkpoint, and is not trained on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from hopperline.records import Task, seeded_uniform

_LARGEST_SHARE = 0.2


@dataclass(frozen=True)
class ValidationSplit:
    train: list[Task]
    val: list[Task]
    leaking: list[Task]
    """Tasks that would give a validation task's answer away. They are on neither side."""


def split_off_validation(tasks: Sequence[Task], wanted: int, seed: int) -> ValidationSplit:
    """Takes single tasks and not whole origins, so that no shape of exercise goes untrained."""
    by_origin = defaultdict(list)
    for task in tasks:
        by_origin[task.origin.key].append(task)
    val: dict[str, Task] = {}
    withheld: set[str] = set()
    order = sorted(tasks, key=lambda task: seeded_uniform(seed, "val", task.id))
    for task in order:
        if len(val) == wanted:
            break
        siblings = by_origin[task.origin.key]
        more = {task.id, *(other.id for other in siblings if _reveals_answer(other, task))} - withheld
        if task.id not in withheld and len(withheld) + len(more) <= _LARGEST_SHARE * len(tasks):
            val[task.id] = task
            withheld |= more
    # Where a paragraph has dozens of tasks, a few paragraphs use up the share. Their other tasks make up the number.
    spare = (task for task in order if task.id in withheld and task.id not in val)
    val |= {task.id: task for task in islice(spare, wanted - len(val))}
    return ValidationSplit(
        [task for task in tasks if task.id not in withheld],
        list(val.values()),
        [task for task in tasks if task.id in withheld and task.id not in val],
    )


def _reveals_answer(other: Task, task: Task) -> bool:
    answer = (task.reference or "").strip()
    return bool(answer) and (answer == (other.reference or "").strip() or answer in other.prompt_text)
