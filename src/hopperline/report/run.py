"""What the report and the model card know of a run."""

from dataclasses import dataclass, field
from typing import Any, Literal

from hopperline.records import Receipt, Rejected, Result, Task


@dataclass(frozen=True)
class StageState:
    folder: str
    state: Literal["finished", "unfinished", "out of date", "not started"]
    receipt: Receipt | None
    """Of an unfinished stage, the one that it is working towards."""


@dataclass(frozen=True)
class Evaluation:
    summary: dict[str, Any]
    results: list[Result]
    tasks: dict[tuple[str, str], Task]
    """By suite and id."""
    set_aside: list[Rejected] = field(default_factory=list)


@dataclass(frozen=True)
class RunRecord:
    name: str
    stages: list[StageState]
    steps: dict[str, list[dict[str, Any]]]
    """For each model that has been in training, a row of metrics a step."""
    evaluation: Evaluation | None

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for stage in self.stages if stage.receipt for key, value in stage.receipt.settings.items()}

    def counts(self, stage_name: str) -> dict[str, Any]:
        found = (each.receipt for each in self.stages if each.receipt and each.receipt.stage == stage_name)
        return next((receipt.counts for receipt in found), {})
