"""What a step is logged as: its row of metrics.jsonl, and the log line that says the same."""

import json
import math
from collections import Counter
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from hopperline.rollout.trajectory import Batch, pass_rate

Metrics = dict[str, Any]

_SHOWN = {
    "pass_rate": ".3f",
    "kl": ".4f",
    "length": ".0f",
    "cut_off": ".2f",
    "zero_variance": ".2f",
    "logprob_gap": ".1e",
    "weights_changed": ".3f",
    "stale_gap": ".1e",
    "loss": ".4f",
    "val_loss": ".4f",
    "val_reward": ".3f",
    "val_pass_rate": ".3f",
    "grad_norm": ".3g",
    "tokens_per_second": ".0f",
    "flop_utilisation": ".2f",  # MFU
}


def encode_row(row: Metrics) -> bytes:
    """A line of metrics.jsonl. JSON has no NaN or infinity, so those become null."""
    finite = {
        key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in row.items()
    }
    return json.dumps(finite).encode() + b"\n"


def log_line(name: str, row: Metrics, steps: int) -> str:
    words = [f"{name} step {row['step']}/{steps}"]
    if "reward" in row:
        words += [f"{part} {value:.3f}" for part, value in {"reward": row["reward"], **row["rewards"]}.items()]
    words += [f"{key} {row[key]:{style}}" for key, style in _SHOWN.items() if row.get(key) is not None]
    if row.get("checkpointed_layers"):
        words.append(f"checkpointed_layers {row['checkpointed_layers']}")
    words += [f"peak_memory {row['peak_memory_gb']:.1f}GB", f"time {row['seconds']:.1f}s"]
    if times := row.get("times"):
        words.append(f"({', '.join(f'{seconds:.1f} {part}' for part, seconds in times.items())})")
    minutes, seconds = divmod(round(row["seconds_left"]), 60)
    left = f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{seconds:02}s"
    return "  ".join([*words, f"left {left}"])


def summarise(batch: Batch) -> Metrics:
    """Covers every group that was played, so that replacing those of zero variance hides nothing from the alarms."""
    groups = batch.played
    trajectories = [each for group in groups for each in group.trajectories]
    parts = [each.score.parts for each in trajectories]
    names = dict.fromkeys(name for each in parts for name in each)
    idle = fmean(each.score.idle for each in trajectories)
    # One answer for one task is confidence. One answer for every task is collapse.
    alike = max(Counter(each.score.answer for each in trajectories).values()) / len(trajectories)
    return {
        "reward": fmean(each.score.reward for each in trajectories),
        "rewards": {name: fmean(each[name] for each in parts if name in each) for name in names},
        "pass_rate": pass_rate(groups),
        "zero_variance": fmean(group.zero_variance for group in groups),
        "collapsed": max(idle, alike) if len({group.task_id for group in groups}) > 1 else idle,
        "length": fmean(sum(each.loss_mask) for each in trajectories),
        "cut_off": fmean(each.cut_off for each in trajectories),
        "tasks": [group.task_id for group in groups],
        "groups_trained": len(batch.kept),
    }


def measure_speed(batch: Batch, lap: Mapping[str, float], step_seconds: float) -> Metrics:
    """`lap` has the seconds of each part but the update, which is the rest. Validation is no part of a step."""
    seconds = step_seconds - lap["validation"]
    generation, reward, sync, waiting = (lap[part] for part in ("generation", "reward", "sync", "waiting"))
    update = seconds - generation - reward - sync - waiting
    tokens = sum(len(group.prompt_ids) + sum(len(each.ids) for each in group.trajectories) for group in batch.played)
    return {
        "seconds": seconds,
        "times": {"generation": generation, "reward": reward, "update": update, "sync": sync, "waiting": waiting},
        "tokens_per_second": tokens / seconds,
    }
