"""What a step of GRPO is logged as."""

from collections import Counter
from collections.abc import Mapping
from statistics import fmean

from hopperline.rollout.runner import pass_rate
from hopperline.train.metrics import Metrics
from hopperline.train.task_sampler import Batch


def summarise(batch: Batch) -> Metrics:
    """Over all that was played, so that replacing flat groups hides nothing from the alarms."""
    groups = batch.played
    attempts = [attempt for group in groups for attempt in group.attempts]
    parts = [attempt.score.parts for attempt in attempts]
    names = dict.fromkeys(name for each in parts for name in each)
    idle = fmean(attempt.score.idle for attempt in attempts)
    # One answer for one task is confidence. One answer for every task is collapse.
    alike = max(Counter(attempt.score.answer for attempt in attempts).values()) / len(attempts)
    return {
        "reward": fmean(attempt.score.reward for attempt in attempts),
        "rewards": {name: fmean(each[name] for each in parts if name in each) for name in names},
        "pass_rate": pass_rate(groups),
        "zero_variance": fmean(group.zero_variance for group in groups),
        "collapsed": max(idle, alike) if len({group.task_id for group in groups}) > 1 else idle,
        "length": fmean(sum(attempt.loss_mask) for attempt in attempts),
        "tasks": [group.task_id for group in groups],
        "groups_trained": len(batch.kept),
    }


def speed(batch: Batch, lap: Mapping[str, float], step_seconds: float) -> Metrics:
    """`lap` has the seconds of each part but the update, which is the rest. Validation is no part of a step."""
    seconds = step_seconds - lap["validation"]
    generation, reward, sync, waiting = (lap[part] for part in ("generation", "reward", "sync", "waiting"))
    update = seconds - generation - reward - sync - waiting
    tokens = sum(len(group.prompt_ids) + sum(len(each.ids) for each in group.attempts) for group in batch.played)
    return {
        "seconds": seconds,
        "times": {"generation": generation, "reward": reward, "update": update, "sync": sync, "waiting": waiting},
        "tokens_per_second": tokens / seconds,
    }
