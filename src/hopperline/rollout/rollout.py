"""Decides which tasks a training step sees."""

from collections.abc import Sequence
from typing import Any

from hopperline.records import Task, lottery
from hopperline.rollout.groups import Group, Player


class Rollout:
    """Goes through the tasks in a new seeded order each epoch. Its state is part of a checkpoint."""

    def __init__(self, tasks: Sequence[Task], player: Player, seed: int) -> None:
        self._tasks, self._player, self._seed = tasks, player, seed
        self._drawn = 0
        self._order: tuple[int, list[Task]] = (-1, [])

    def next_groups(self, count: int, weights_version: int) -> list[Group]:
        seed = int(lottery(self._seed, "step", self._drawn) * 2**48)
        return self._player.play([self._draw() for _ in range(count)], seed, weights_version)

    def _draw(self) -> Task:
        epoch, position = divmod(self._drawn, len(self._tasks))
        if self._order[0] != epoch:
            self._order = epoch, sorted(self._tasks, key=lambda task: lottery(self._seed, "epoch", epoch, task.id))
        self._drawn += 1
        return self._order[1][position]

    def state(self) -> dict[str, Any]:
        return {"drawn": self._drawn}

    def restore(self, state: dict[str, Any]) -> None:
        self._drawn = state["drawn"]
