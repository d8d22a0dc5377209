"""The curriculum (`grpo.focus`): GRPO draws most often the tasks that the model only sometimes solves."""

import json

from hopperline.records import Task
from hopperline.rollout.trajectory import TrajectoryGroup

_LEAST_SIGNAL = 0.05
"""No task is given up on, since what the model can do changes."""
_DECAY = 0.9
"""Each new group multiplies the older counts by this, so that recent groups matter most."""
_PARTIAL_SIGNAL = 0.25
"""The signal of a group whose trajectories all fail, or all pass, and still differ in reward."""

SignalCounts = dict[str, tuple[float, float]]


class Curriculum:
    """Most tasks are played once or never, so a task borrows from its origin, and an origin from its kind."""

    def __init__(self, counts: SignalCounts | None = None) -> None:
        self.counts = dict(counts or {})
        """For each kind, origin and task: the total signal of its recent groups, and their number."""

    def expected_signal(self, task: Task) -> float:
        """From 0 to 1, and so also its chance of being drawn. Each broader estimate is a prior worth one group."""
        estimate = 1.0
        for key in _keys(task):
            signal, groups = self.counts.get(key, (0.0, 0.0))
            estimate = (signal + estimate) / (groups + 1)
        return max(estimate, _LEAST_SIGNAL)

    def update(self, task: Task, group: TrajectoryGroup) -> None:
        for key in _keys(task):
            signal, groups = self.counts.get(key, (0.0, 0.0))
            self.counts[key] = _DECAY * signal + _signal(group), _DECAY * groups + 1


def _keys(task: Task) -> list[str]:
    origin = [task.kind, *task.origin.key]
    return [json.dumps(key) for key in (origin[:1], origin, [*origin, task.id])]


def _signal(group: TrajectoryGroup) -> float:
    """How much a group teaches: 1 if some trajectories pass and others fail, and 0 at zero variance."""
    if group.zero_variance:
        return 0.0
    return _PARTIAL_SIGNAL if {each.score.passed for each in group.trajectories} in ({True}, {False}) else 1.0
