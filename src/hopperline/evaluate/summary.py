"""From each task's result to summary.json: the scores, and paired differences with their intervals."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import pvariance
from typing import Any

from scipy import stats

from hopperline.domain import PERPLEXITY
from hopperline.records import Origin, Result

POOLED = "all"


def summarise(results: Sequence[Result], models: Sequence[str], suites: Iterable[str]) -> dict[str, Any]:
    by_suite = {suite: [result for result in results if result.suite == suite] for suite in suites}
    summary = {suite: _suite(suite, rows) for suite, rows in by_suite.items()}
    by_suite[POOLED] = [result for result in results if result.suite != PERPLEXITY]
    pairs = dict.fromkeys([*pairwise(models), (models[0], models[-1])])
    comparisons = [
        {"suite": suite, "metric": metric, "before": before, "after": after, **compare(rows, metric, before, after)}
        for suite, rows in by_suite.items()
        for metric in _metrics(rows)
        for before, after in pairs
    ]
    return {"suites": summary, "comparisons": comparisons}


def _metrics(results: Iterable[Result]) -> list[str]:
    return list(dict.fromkeys(metric for result in results for metric in result.metrics))


def _suite(suite: str, results: list[Result]) -> dict[str, Any]:
    models = list(dict.fromkeys(result.model for result in results))
    first = [result for result in results if result.model == models[0]]
    return {
        "tasks": len({result.origin for result in first}) if suite == PERPLEXITY else len(first),
        "counted": {metric: sum(metric in result.metrics for result in first) for metric in _metrics(first)},
        "scores": {
            model: {metric: _value(metric, *_total(_sums(results, metric, model))) for metric in _metrics(first)}
            for model in models
        },
    }


def _sums(results: Iterable[Result], metric: str, model: str) -> dict[Origin, tuple[float, float]]:
    """For each origin, the metric's weighted sum and the weight."""
    sums: dict[Origin, tuple[float, float]] = defaultdict(lambda: (0.0, 0.0))
    for result in results:
        if result.model == model and metric in result.metrics:
            total, weight = sums[result.origin]
            sums[result.origin] = total + result.metrics[metric] * result.weight, weight + result.weight
    return sums


def _total(sums: dict[Origin, tuple[float, float]]) -> tuple[float, float]:
    return math.fsum(total for total, _ in sums.values()), math.fsum(weight for _, weight in sums.values())


def _value(metric: str, total: float, weight: float) -> float:
    return math.exp(total / weight) if metric == PERPLEXITY else total / weight


def _leave_one_out(metric: str, sums: dict[Origin, tuple[float, float]], order: Iterable[Origin]) -> Iterator[float]:
    total, weight = _total(sums)
    return (_value(metric, total - sums[origin][0], weight - sums[origin][1]) for origin in order)


def compare(results: Sequence[Result], metric: str, before: str, after: str) -> dict[str, Any]:
    """The 95% interval is a jackknife's, leaving out one origin at a time. One origin alone gives no interval."""
    old, new = _sums(results, metric, before), _sums(results, metric, after)
    difference = _value(metric, *_total(new)) - _value(metric, *_total(old))
    if (count := len(old)) < 2:
        return {"difference": difference, "low": None, "high": None, "origins": count}
    partial = [b - a for a, b in zip(_leave_one_out(metric, old, old), _leave_one_out(metric, new, old), strict=True)]
    margin = float(stats.t.ppf(0.975, count - 1)) * math.sqrt((count - 1) * pvariance(partial))
    return {"difference": difference, "low": difference - margin, "high": difference + margin, "origins": count}
