"""Checkpoints are written in a scratch folder and then renamed, so each one that can be seen is whole."""

from dataclasses import dataclass
from pathlib import Path

from hopperline.artifacts.files import publish, remove
from hopperline.artifacts.receipts import CHECKPOINTS


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])


@dataclass(frozen=True)
class Checkpoints:
    out: Path
    keep: int

    @property
    def scratch(self) -> Path:
        return self.out / CHECKPOINTS / ".writing"

    def all(self) -> list[Path]:
        return sorted((self.out / CHECKPOINTS).glob("checkpoint-*"), key=step_of)

    def latest(self) -> Path | None:
        return next(reversed(self.all()), None)

    def unpublished(self, step: int) -> Path:
        return self.scratch / f"checkpoint-{step}"

    def publish(self, step: int) -> None:
        publish(self.unpublished(step), self.out / CHECKPOINTS / f"checkpoint-{step}")
        for old in self.all()[: -self.keep]:
            remove(old)
