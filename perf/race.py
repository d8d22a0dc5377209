"""Times our way and a baseline in turns, so that whatever else the machine does falls on both."""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Race:
    """Each side does the same work once. It returns the seconds that count, or None to have the whole call timed."""

    ours: Callable[[], float | None]
    baseline: Callable[[], float | None]
    at_least: float | None = None
    rounds: int = 5
    warm_up: bool = False
    """Whether each side first runs once untimed."""


def run(race: Race, rounds: int | None = None) -> dict:
    """A round's ratio is the baseline's seconds over ours. The side that goes first changes each round."""
    sides = {"ours": race.ours, "baseline": race.baseline}
    seconds = {name: [] for name in sides}
    for side in sides.values() if race.warm_up else ():
        side()
    for number in range(rounds or race.rounds):
        for name in sorted(sides, reverse=number % 2 == 0):
            began = time.perf_counter()
            own = sides[name]()
            seconds[name].append(time.perf_counter() - began if own is None else own)
    ratios = [theirs / ours for ours, theirs in zip(seconds["ours"], seconds["baseline"], strict=True)]
    return {
        "ratio": statistics.median(ratios),
        "low": min(ratios),
        "high": max(ratios),
        "at_least": race.at_least,
        "seconds": seconds,
        "cores": os.cpu_count(),
        "load": os.getloadavg()[0],
    }


def line(name: str, result: dict) -> str:
    ours, theirs = (statistics.median(result["seconds"][side]) for side in ("ours", "baseline"))
    words = f"{name:<12}{result['ratio']:5.2f}x ({result['low']:.2f} to {result['high']:.2f})"
    words += f"  ours {ours:.3g} s, baseline {theirs:.3g} s"
    if result["at_least"] is None:
        return words
    return f"{words}  {'meets' if result['ratio'] >= result['at_least'] else 'MISSES'} {result['at_least']:g}x"
