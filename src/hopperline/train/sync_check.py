"""Whether vLLM has the trainer's weights, judged after each sync from both sides' log-probabilities of one probe."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

_STREAK = 3
_GROSS = 5  # times the tolerance. Rounding never gives that
_STRIDE = 4099  # a prime, so that no column is always the one sampled
_ADVICE = "Check grpo.sync_weights and vLLM's log"


class ChangeMeter:
    """The share of the weights that differ from those last sent. bfloat16 can round a whole update away."""

    def __init__(self) -> None:
        self._last: dict[str, Any] = {}
        self._now: dict[str, Any] = {}

    def watch(self, weights: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
        for name, weight in weights:
            self._now[name] = weight.flatten()[::_STRIDE].clone()
            yield name, weight

    def share(self) -> float | None:
        """Call once after each sync. None after the first."""
        last, self._last = self._last, dict(self._now)
        if not last:
            return None
        changed = sum((values != self._now[name]).sum() for name, values in last.items())
        return float(changed) / sum(map(len, last.values()))


@dataclass
class SyncCheck:
    tolerance: float
    gap: float | None = None
    _far: int = 0
    _frozen: int = 0
    _before: tuple[Sequence[float], Sequence[float]] = (), ()

    def fault(
        self, version: int, held: str, ours: Sequence[float], theirs: Sequence[float], changed: float | None
    ) -> str | None:
        """A step moves the probe by less than two 16-bit kernels differ, so the gap cannot show one lost update.

        But the same weights give vLLM the very same numbers again, and new weights do not.
        """
        self.gap = gap = fmean(abs(a - b) for a, b in zip(ours, theirs, strict=True))
        self._far = 0 if gap <= self.tolerance else self._far + 1
        if theirs != self._before[1]:
            self._frozen = 0
        elif changed and ours != self._before[0]:
            self._frozen += 1
        self._before = ours, theirs
        if held != str(version) or self._far >= _STREAK or not gap <= _GROSS * self.tolerance:
            return (
                f"the sampler's weights have parted from the trainer's. It has version {held} and should have "
                f"{version}, and on a fixed probe their log-probabilities differ by {gap:.2g} (alarms.sync_tolerance "
                f"is {self.tolerance:g}). {_ADVICE}. If the versions agree and the gap is small, raise the tolerance"
            )
        if self._frozen >= _STREAK:
            return (
                f"the sampler loads nothing. It was sent new weights {_STREAK} times, and its log-probabilities on a "
                f"fixed probe have not moved at all. {_ADVICE}"
            )
        return None
