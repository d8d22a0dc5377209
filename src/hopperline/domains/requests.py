"""What developers' requests share in every language: how they are drawn, and the first script of the floor."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, TypeVar

from rapidfuzz import fuzz, process

from hopperline.domains.interface import TaskSet
from hopperline.records import Task

T = TypeVar("T")
NEAREST = "the nearest training task's answer"
_MOST_TRAINING_TASKS = 20_000


def in_turn(items: Iterable[T], group: Callable[[T], Hashable], rng: random.Random) -> Iterator[T]:
    """One of each group in turn, so that none crowds out the rest."""
    groups: dict[Hashable, list[T]] = defaultdict(list)
    for item in rng.sample(shuffled := list(items), len(shuffled)):
        groups[group(item)].append(item)
    order = rng.sample(list(groups.values()), len(groups))
    return (each for each in chain(*zip_longest(*order)) if each is not None)


def some_training_tasks(kind: TaskSet[Any], training: Iterable[Task]) -> list[Any]:
    return list(map(kind.parse, islice(training, _MOST_TRAINING_TASKS)))


def nearest_answers(kind: TaskSet[Any], tasks: Sequence[Task], training: Sequence[Task]) -> list[str]:
    prompts = [task.prompt_text for task in training]
    nearest = (process.extractOne(task.prompt_text, prompts, scorer=fuzz.ratio) for task in tasks)
    return [kind.demonstration(training[each[2]]) if each else "" for each in nearest]
