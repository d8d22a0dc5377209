"""Which tasks are worth drawing: those that the model sometimes solves."""

import json

from hopperline.records import Task
from hopperline.rollout.trajectory import TrajectoryGroup

_LEAST = 0.05
"""No task is given up on, since what the model can do changes."""
_MEMORY = 0.9
"""What is left of a count after one more group."""
_PARTIAL = 0.25
"""For a group whose attempts all fail, or all pass, and still differ in reward."""

SignalCounts = dict[str, tuple[float, float]]


class Curriculum:
    """Most tasks are played once or never, so a task borrows from its origin, and an origin from its kind."""

    def __init__(self, counts: SignalCounts | None = None) -> None:
        self.counts = dict(counts or {})
        """For each kind, origin and task: the worth of its recent groups, and their number."""

    def promise(self, task: Task) -> float:
        """What its next group should be worth, from 1 down. The broader estimate counts as one group."""
        estimate = 1.0
        for key in _keys(task):
            worth, groups = self.counts.get(key, (0.0, 0.0))
            estimate = (worth + estimate) / (groups + 1)
        return max(estimate, _LEAST)

    def note(self, task: Task, group: TrajectoryGroup) -> None:
        for key in _keys(task):
            worth, groups = self.counts.get(key, (0.0, 0.0))
            self.counts[key] = _MEMORY * worth + _worth(group), _MEMORY * groups + 1


def _keys(task: Task) -> list[str]:
    origin = [task.kind, *task.origin.key]
    return [json.dumps(key) for key in (origin[:1], origin, [*origin, task.id])]


def _worth(group: TrajectoryGroup) -> float:
    if group.zero_variance:
        return 0.0
    return _PARTIAL if {attempt.score.passed for attempt in group.trajectories} in ({True}, {False}) else 1.0
