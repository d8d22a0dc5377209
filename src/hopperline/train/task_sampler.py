"""Decides which tasks a GRPO step sees, by the curriculum if that is on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hopperline.recipe.training import Grpo
from hopperline.records import Task, seeded_uniform
from hopperline.rollout.process import RolloutProcess
from hopperline.rollout.runner import RolloutRunner
from hopperline.rollout.trajectory import Batch, TrajectoryGroup
from hopperline.train.curriculum import Curriculum


class TaskSampler:
    """Goes through the tasks in a new seeded order each epoch. Its state is part of a checkpoint."""

    def __init__(
        self, tasks: Sequence[Task], runner: RolloutRunner | RolloutProcess, seed: int, settings: Grpo
    ) -> None:
        self._tasks, self._runner, self._seed, self._settings = tasks, runner, seed, settings
        self._drawn, self._curriculum = 0, Curriculum()
        self._order: tuple[int, list[Task]] = (-1, [])

    def next_batch(self, count: int, weights_version: int) -> Batch:
        """Groups of zero variance are replaced up to `grpo.refills` times, which DAPO calls dynamic sampling."""
        played, refills = self._play(count, weights_version), self._settings.refills
        for _ in range(refills):
            if missing := count - sum(not group.zero_variance for group in played):
                played += self._play(missing, weights_version)
        # A step needs something to take its mean over.
        kept = ([group for group in played if not group.zero_variance] or played[:1]) if refills else played
        if self._settings.shuffle_rewards:
            kept = [self._shuffle_scores(group, number) for number, group in enumerate(kept)]
        return Batch(played, kept)

    def _play(self, count: int, weights_version: int) -> list[TrajectoryGroup]:
        seed = int(seeded_uniform(self._seed, "step", self._drawn) * 2**48)
        tasks = [self._draw() for _ in range(count)]
        groups = self._runner.play(tasks, seed, weights_version)
        if self._settings.focus:  # the key that turns the curriculum on
            for task, group in zip(tasks, groups, strict=True):
                self._curriculum.update(task, group)
        return groups

    def _draw(self) -> Task:
        while True:
            epoch, position = divmod(self._drawn, len(self._tasks))
            if self._order[0] != epoch:
                self._order = (
                    epoch,
                    sorted(self._tasks, key=lambda task: seeded_uniform(self._seed, "epoch", epoch, task.id)),
                )
            self._drawn += 1
            task = self._order[1][position]
            if seeded_uniform(self._seed, "turn", self._drawn) < self._curriculum.expected_signal(task):
                return task

    def _shuffle_scores(self, group: TrajectoryGroup, number: int) -> TrajectoryGroup:
        """For a control run: shuffles the group's scores, so that they say nothing about its trajectories."""
        order = sorted(
            range(len(group.trajectories)), key=lambda n: seeded_uniform(self._seed, "deal", self._drawn, number, n)
        )
        dealt = zip(group.trajectories, order, strict=True)
        return replace(group, trajectories=[replace(each, score=group.trajectories[n].score) for each, n in dealt])

    def state(self) -> dict[str, Any]:
        return {"drawn": self._drawn, "focus": dict(self._curriculum.counts)}

    def restore(self, state: dict[str, Any]) -> None:
        self._drawn, self._curriculum = state["drawn"], Curriculum(state.get("focus"))
