"""What a rollout gives: trajectories, in a group for each task."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated

from pydantic import Field

from hopperline.records import Score


@dataclass(frozen=True)
class Trajectory:
    ids: list[int]
    loss_mask: list[int]
    """1 for each token that the model wrote."""
    logprobs: list[float]
    text: str
    score: Score
    cut_off: bool = False
    """Whether a reply reached the limit on its length."""


@dataclass(frozen=True)
class TrajectoryGroup:
    task_id: str
    prompt_ids: tuple[int, ...]
    trajectories: Annotated[list[Trajectory], Field(alias="attempts")]  # as checkpoints name it
    weights_version: int

    @property
    def rewards(self) -> list[float]:
        return [each.score.reward for each in self.trajectories]

    @property
    def zero_variance(self) -> bool:
        """Whether all its rewards are equal. Such a group has no advantages, and teaches nothing."""
        return len(set(self.rewards)) == 1


def pass_rate(groups: Sequence[TrajectoryGroup]) -> float | None:
    """The share that pass, among the trajectories that were judged by running."""
    passed = [each.score.passed for group in groups for each in group.trajectories if each.score.passed is not None]
    return fmean(passed) if passed else None


@dataclass(frozen=True)
class Batch:
    played: list[TrajectoryGroup]
    """Every group, those of zero variance too, with its true rewards. Metrics and alarms read these."""
    kept: list[TrajectoryGroup]
    """The groups to train on: at least one, and at most as many as were asked for."""
