"""Where the data went: the counts in the receipts, whatever they count."""

from collections.abc import Iterator, Mapping
from typing import Any

from hopperline.report.run import RunRecord

_DATA_STAGES = ("collect", "data-prep", "benchmarks", "rl-prompts")


def stage_tallies(run: RunRecord) -> Iterator[tuple[str, dict[str, dict[str, float]]]]:
    """Each data stage's folder, and its tables of counts by title."""
    for stage in run.stages:
        if stage.receipt and stage.receipt.stage in _DATA_STAGES and (found := dict(_tallies(stage.receipt.counts))):
            yield stage.folder, found


def _tallies(counts: Mapping[str, Any], *path: str) -> Iterator[tuple[str, dict[str, float]]]:
    if numbers := [(key, value) for key, value in counts.items() if isinstance(value, int | float)]:
        yield ": ".join(path).replace("_", " "), dict(sorted(numbers, key=lambda pair: -pair[1]))
    for key, value in counts.items():
        if isinstance(value, dict):
            yield from _tallies(value, *path, key)


def figure(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.3g}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
