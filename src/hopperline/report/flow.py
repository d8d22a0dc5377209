"""Where the data went: the counts in the receipts, whatever they count."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from hopperline.report.run import RunRecord

_DATA_STAGES = ("collect", "data-prep", "benchmarks", "rl-prompts")


@dataclass(frozen=True)
class Tally:
    title: str
    counts: dict[str, float]


def stages(run: RunRecord) -> Iterator[tuple[str, list[Tally]]]:
    for stage in run.stages:
        if stage.receipt and stage.receipt.stage in _DATA_STAGES and (found := list(_tallies(stage.receipt.counts))):
            yield stage.folder, found


def _tallies(counts: Mapping[str, Any], *path: str) -> Iterator[Tally]:
    numbers = {key: value for key, value in counts.items() if isinstance(value, int | float)}
    if numbers:
        ranked = sorted(numbers.items(), key=lambda pair: -pair[1])
        yield Tally(": ".join(path).replace("_", " "), dict(ranked))
    for key, value in counts.items():
        if isinstance(value, dict):
            yield from _tallies(value, *path, key)


def figure(value: float) -> str:
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.3g}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
