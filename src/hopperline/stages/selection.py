"""What stages 03 and 05 share: building tasks from one side, and keeping those that are clear of the other."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hopperline.corpus.leakage import holds, overlapping
from hopperline.recipe.tasks import TaskLimits
from hopperline.records import Rejected, Task, lottery
from hopperline.stages.stage import Context


def candidates(context: Context, side: str, limits: TaskLimits) -> list[Task]:
    """One side's tasks, in an order that the seed fixes."""
    batches = context.domain.tasks(context.documents(side), list(context.documents("includes")), limits)
    tasks = (task for batch in batches for task in batch)
    return sorted(tasks, key=lambda task: lottery(context.recipe.seed, "task", task.id))


def leaking(context: Context, tasks: Iterable[Task], side: str) -> set[str]:
    """The ids of the tasks whose answer overlaps a document of that side."""
    answers = {task.id: context.domain.answer_lines(task) for task in tasks}
    return overlapping(answers, map(context.domain.lines, context.documents(side)))


def clear_of(context: Context, tasks: Sequence[Task], side: str, rejected: list[Rejected]) -> Iterator[Task]:
    leaks = leaking(context, tasks, side)
    side_name = {"train": "training", "val": "validation"}[side]
    for task in tasks:
        if task.id in leaks:
            rejected.append(Rejected(id=task.id, reason=f"answer overlaps the {side_name} side"))
        elif task.reference and holds(task.prompt, task.reference):
            rejected.append(Rejected(id=task.id, reason="prompt holds its answer"))
        else:
            yield task


def within_limits(tasks: Iterable[Task], limits: TaskLimits, rejected: list[Rejected]) -> list[Task]:
    kept: list[Task] = []
    per_document: Counter[tuple[str, str]] = Counter()
    for task in tasks:
        document = (task.origin.source, task.origin.path)
        if len(kept) >= limits.max_tasks:
            rejected.append(Rejected(id=task.id, reason="over max_tasks"))
        elif per_document[document] >= limits.max_tasks_per_document:
            rejected.append(Rejected(id=task.id, reason="over max_tasks_per_document"))
        else:
            per_document[document] += 1
            kept.append(task)
    return kept


def explain(rejected: Iterable[Rejected], table: str) -> str:
    """Why no task is left, and the fix."""
    reasons = Counter(": ".join(filter(None, [row.reason, row.detail])) for row in rejected)
    if reasons:
        return f"every candidate was dropped ({'; '.join(f'{n} x {why}' for why, n in reasons.most_common(5))})"
    return f"no document has a suitable part within {table}.max_answer_chars and {table}.max_prompt_chars"
