"""The signs that more steps would be wasted. An alarm reads only the logged steps, so it survives a restart."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from hopperline.recipe.training import Alarms
from hopperline.train.metrics import Metrics


@dataclass(frozen=True)
class Alarm:
    bad: Callable[[Metrics], bool]
    steps: int
    """It fires after this many bad steps in a row. 0 turns it off."""
    what: str
    advice: str

    def streak(self, history: Sequence[Metrics]) -> int:
        return sum(1 for _ in takewhile(self.bad, reversed(history))) if self.steps else 0


def not_finite(table: str) -> Alarm:
    return Alarm(
        lambda row: any(row[key] is not None and not math.isfinite(row[key]) for key in ("loss", "grad_norm")),
        1,
        "the loss or its gradient is not finite",
        f"Lower {table}.learning_rate",
    )


def grpo_alarms(limits: Alarms) -> list[Alarm]:
    return [
        not_finite("grpo"),
        Alarm(
            lambda row: (row["kl"] or 0) > limits.kl,
            limits.kl_steps,
            f"runaway KL: over {limits.kl} for {limits.kl_steps} steps",
            "Lower grpo.learning_rate, or raise grpo.kl",
        ),
        Alarm(
            lambda row: row["collapsed"] >= limits.collapse,
            limits.collapse_steps,
            f"collapsed output: for {limits.collapse_steps} steps, at least {limits.collapse:.0%} of the answers did "
            "nothing or were one and the same",
            "Lower grpo.learning_rate, or raise grpo.kl, and read the sample completions",
        ),
        Alarm(
            lambda row: row["zero_variance"] == 1,
            limits.flat_steps,
            f"no reward variance: for {limits.flat_steps} steps, the answers in each group all scored the same",
            "The tasks are too hard or too easy. Start again with a higher grpo.temperature or grpo.group_size, or "
            "another rl_prompts.max_answer_chars",
        ),
    ]
