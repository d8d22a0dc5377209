"""Checkpoints are written in a scratch folder and then renamed, so each one that can be seen is whole."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from hopperline.errors import HopperlineError
from hopperline.workdir.files import publish, remove
from hopperline.workdir.receipts import CHECKPOINTS, checkpoints_in
from hopperline.workdir.seals import seal

_SUSPECT = "suspect"
"""Marks a checkpoint that was saved while an alarm was building up."""


@dataclass(frozen=True)
class Checkpoints:
    out: Path
    keep: int

    @property
    def scratch(self) -> Path:
        return self.out / CHECKPOINTS / ".scratch"

    def latest(self) -> Path | None:
        return next(reversed(checkpoints_in(self.out).values()), None)

    def last_healthy(self) -> int | None:
        healthy = (step for step, path in checkpoints_in(self.out).items() if not (path / _SUSPECT).exists())
        return max(healthy, default=None)

    def unpublished(self, step: int) -> Path:
        return self.scratch / f"checkpoint-{step}"

    def unpublished_steps(self) -> list[int]:
        return [int(path.name.partition("-")[2]) for path in self.scratch.glob("checkpoint-*")]

    def publish(self, step: int, healthy: bool) -> None:
        """Keeps the newest few, and always the last healthy one."""
        if not healthy:
            (self.unpublished(step) / _SUSPECT).touch()
        seal(self.out, self.unpublished(step), f"checkpoint-{step}")
        publish(self.unpublished(step), self.out / CHECKPOINTS / f"checkpoint-{step}")
        spared = self.last_healthy()
        for old, path in list(checkpoints_in(self.out).items())[: -self.keep]:
            if old != spared:
                remove(path)

    def clear(self) -> None:
        for path in checkpoints_in(self.out).values():
            remove(path)

    def require_room(self, needed: int, purpose: str) -> None:
        if (free := shutil.disk_usage(self.out).free) < needed:
            raise HopperlineError(
                f"{self.out} has {free / 1e9:.1f} GB free, and needs {needed / 1e9:.1f} GB for {purpose}. Free some "
                "space or lower keep_checkpoints, then run the same command to continue."
            )
