"""Where a number stands on a bar of the page, in percent of its width."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from hopperline.evaluate.verdicts import Comparison
from hopperline.records import PERPLEXITY


@dataclass(frozen=True)
class Scale:
    least: float
    most: float

    def at(self, value: float) -> str:
        return f"{100 * (value - self.least) / (self.most - self.least or 1):.1f}%"

    def band(self, low: float, high: float) -> str:
        return f"left:{self.at(low)};width:{self.at(self.least + high - low)}"


def around_zero(rows: Iterable[Comparison]) -> Scale:
    reach = max(abs(row[key] or 0) for row in rows for key in ("difference", "low", "high")) or 1
    return Scale(-reach, reach)


def for_scores(scored: dict[str, Any], metric: str) -> Scale:
    values = [scores[metric] for scores in scored["scores"].values() if metric in scores]
    values += [end for bounds in scored["intervals"].values() for end in bounds.get(metric, ())]
    return Scale(1.0, max(values)) if metric == PERPLEXITY else Scale(min(0.0, *values), max(1.0, *values))
