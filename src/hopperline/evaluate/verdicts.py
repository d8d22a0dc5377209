"""From a paired difference to a plain answer."""

import math
from typing import Any

from hopperline.records import PERPLEXITY

BETTER, WORSE, TOO_FEW = "better", "worse", "too few"
FEWEST_ORIGINS = 10
FEWEST_TEXTS = 3
"""For perplexity. A text's loss is a mean over many tokens, and no rare pass, so Student's t holds for few."""
NEGLIGIBLE, LARGE = 0.02, 0.1
"""Of a score from 0 to 1, or as a share of any other."""
PASS = "pass@1"
POOLED = "all"
SECTIONS = ("pools", "suites", "subsets", "checks")
"""The parts of summary.json that hold scores."""

_LOWER_IS_BETTER = (PERPLEXITY, "edit_distance")
# A difference this many standard errors from zero is found four times in five, at the 5% level.
_STANDARD_ERRORS = 1.96 + 0.84

Comparison = dict[str, Any]


def direction(metric: str) -> int:
    """A domain marks a count of what a trajectory spent by ending its name in `_taken`."""
    return -1 if metric in _LOWER_IS_BETTER or metric.endswith("_taken") else 1


def fewest_origins(metric: str) -> int:
    return FEWEST_TEXTS if metric == PERPLEXITY else FEWEST_ORIGINS


def verdict(metric: str, low: float | None, high: float | None, origins: int) -> str:
    if low is None or high is None or origins < fewest_origins(metric) or low <= 0 <= high:
        return TOO_FEW
    return BETTER if low * direction(metric) > 0 else WORSE


def label(row: Comparison) -> str:
    """The verdict, with what its interval says of the size."""
    if row.get("negligible"):
        return "no difference that matters" if row["verdict"] == TOO_FEW else f"slightly {row['verdict']}"
    if row["verdict"] == TOO_FEW and row.get("large"):
        return f"{TOO_FEW}, but much {BETTER if row['difference'] * direction(row['metric']) > 0 else WORSE}"
    return row["verdict"]


def plain_label(row: Comparison) -> str:
    return label(row).replace(f"{TOO_FEW}, but", "can't tell, but looks").replace(TOO_FEW, "can't tell")


def tasks_needed(
    difference: float, variance_of_one: float, tasks: int, origins: int, fewest: int = FEWEST_ORIGINS
) -> int:
    """About how many tasks like these would show such a difference, rounded up to two figures."""
    by_variance = _STANDARD_ERRORS**2 * variance_of_one / difference**2
    # Where the interval is wide for want of origins, or for its skew, the variance alone would ask for no more.
    needed = math.ceil(max(by_variance, tasks * fewest / origins, 1.2 * tasks))
    unit = 10 ** max(0, len(str(needed)) - 2)
    return math.ceil(needed / unit) * unit


def number(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.{3 if abs(value) < 100 else 1}f}"


def interval(row: Comparison) -> str:
    return "-" if row["low"] is None else f"{number(row['low'], '+')} to {number(row['high'], '+')}"


def unit(row: Comparison) -> str:
    return "windows" if row["metric"] == PERPLEXITY else "tasks"


def sentence(row: Comparison) -> str:
    """The verdict, in words that can be quoted."""
    before, after = row["before"], row["after"]
    where = {POOLED: "on all tasks together", PERPLEXITY: "in perplexity"}.get(row["suite"], f"on {row['suite']} tasks")
    if row["verdict"] == TOO_FEW and row.get("negligible"):
        return f"There is no difference that matters between {after} and {before} {where}."
    if row["verdict"] == TOO_FEW:
        move = f", but it looks {label(row).partition('but ')[2]}" if row.get("large") else ""
        return f"Too few {unit(row)} to tell whether {after} is better than {before} {where}{move}."
    return f"{after} is {row['verdict']} than {before} {where}."


def evidence(row: Comparison) -> str:
    within = "" if row["low"] is None else f" (95% interval {interval(row)})"
    origins = f"{row['origins']:,} origin{'s' * (row['origins'] != 1)}"
    text = f"{row['metric']} {number(row['difference'], '+')}{within}, over {row['tasks']:,} {unit(row)} from {origins}"
    text += f": {row['gained']:,} gained, {row['lost']:,} lost."
    if row["verdict"] == TOO_FEW and not row.get("negligible"):
        fewest = fewest_origins(row["metric"])
        text += (
            f" To show a difference of {number(row['needed_for'])} would take about {row['tasks_needed']:,} {unit(row)}"
        )
        text += f", from {fewest} origins or more." if row["origins"] < fewest else "."
    return text
