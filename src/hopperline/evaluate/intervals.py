"""95% intervals for a mean over tasks that are not independent within an origin.

docs/evaluation.md gives the method, and 07-eval/simulate.py measures how often it covers the truth.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Values = NDArray[np.float64]
Labels = NDArray[np.intp]

_MISSED = 0.05
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    value: float
    origins: int
    low: float | None = None
    """One origin alone gives no interval."""
    high: float | None = None
    variance: float = 0.0


def mean(values: Values, origins: Labels) -> Estimate:
    """Of scores, or of paired differences. `origins` numbers each task's origin, from 0 and without gaps."""
    sizes = np.bincount(origins).astype(float)
    whole = math.fsum(values) / len(values)
    if len(sizes) < 2:
        return Estimate(whole, len(sizes))
    largest = float(np.abs(values).max())
    partial = _leave_one_out(np.bincount(origins, values), sizes)
    if np.ptp(partial) < _ROUNDING:
        # Every origin agrees, which shows only that those that would not are rare: about 3 in as many as were seen.
        margin = (1 - _MISSED ** (1 / len(sizes))) * (largest if largest > _ROUNDING else 1.0)
        return Estimate(whole, len(sizes), whole - margin, whole + margin)
    # Half a task's worth of variance more, or four lucky tasks among hundreds would make a verdict.
    return _jackknife(whole, partial, sizes, (largest / len(values)) ** 2 / 2)


def widen(estimate: Estimate, coarser: Estimate) -> Estimate:
    """So that it also holds the interval that larger clusters give."""
    if estimate.low is None or estimate.high is None or coarser.low is None or coarser.high is None:
        return estimate
    low, high = min(estimate.low, coarser.low), max(estimate.high, coarser.high)
    return replace(estimate, low=low, high=high, variance=max(estimate.variance, coarser.variance))


def perplexity(losses: Values, tokens: Values, origins: Labels, less: Values | None = None) -> Estimate:
    """From each window's mean loss. With `less`, the difference from the perplexity of those losses."""
    sizes = np.bincount(origins, tokens).astype(float)

    def difference(of: Callable[[Values], Values]) -> Values:
        return np.exp(of(losses)) - (0 if less is None else np.exp(of(less)))

    whole = float(difference(lambda each: np.asarray(math.fsum(each * tokens) / sizes.sum())))
    if len(sizes) < 2:
        return Estimate(whole, len(sizes))
    return _jackknife(whole, difference(lambda each: _leave_one_out(np.bincount(origins, each * tokens), sizes)), sizes)


def _leave_one_out(totals: NDArray[np.number], sizes: Values) -> Values:
    return (totals.sum() - totals) / (sizes.sum() - sizes)


def _jackknife(whole: float, partial: Values, sizes: Values, more_variance: float = 0.0) -> Estimate:
    count = len(sizes)
    variance = (count - 1) * float(partial.var()) + more_variance
    # A few large origins hold less information than their number suggests (Kish's effective count).
    t = float(stdtrit(max(1.0, sizes.sum() ** 2 / (sizes**2).sum() - 1), 1 - _MISSED / 2))
    margin = t * math.sqrt(variance)
    # Rare gains have a long tail that a sample under-represents. That side is stretched as Wilson's interval is.
    lean = t**2 / 2 * float(((partial.mean() - partial) ** 3).sum()) / variance if variance else 0.0
    stretched = abs(lean) + math.hypot(lean, margin)
    below, above = (margin, stretched) if lean > 0 else (stretched, margin)
    return Estimate(whole, count, whole - below, whole + above, variance)
