"""Reads a run from its work folder, finished or not. It takes no lock, so a run that is going on is not disturbed."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from hopperline.errors import InputError
from hopperline.records import Receipt, Rejected, Result, Task
from hopperline.workdir import layout
from hopperline.workdir.files import read_growing, read_rows
from hopperline.workdir.receipts import RECEIPT, STARTED, find_damage, read_receipt
from hopperline.workdir.status import why_out_of_date


@dataclass(frozen=True)
class StageState:
    folder: str
    state: Literal["finished", "unfinished", "out of date", "not started"]
    receipt: Receipt | None
    """For an unfinished stage, the receipt that it is working towards."""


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


_STEPS = {
    "cpt": f"{layout.CPT}/{layout.METRICS}",
    "warm": f"{layout.GRPO}/{layout.SFT_METRICS}",
    "grpo": f"{layout.GRPO}/{layout.METRICS}",
}


def read_run(workdir: Path, fresh: Evaluation | None = None) -> RunRecord:
    """Stage 07 passes the evaluation that it has not yet published."""
    stages = [_state(workdir, folder) for folder in layout.READS]
    if all(stage.receipt is None for stage in stages):
        raise InputError(f"{workdir} holds no run. Pass the folder that `hopperline run` was given as --workdir.")
    last, evaluation = stages[-1], fresh
    if fresh:
        stages[-1] = StageState(
            layout.EVAL, "finished", read_receipt(layout.partial_folder(workdir, layout.EVAL) / STARTED)
        )
    elif last.receipt and last.state == "finished":
        if fault := find_damage(workdir, last.receipt):
            raise InputError(f"In {workdir}, {fault}. Run the stage eval again.")
        summary = json.loads((workdir / layout.EVAL / layout.SUMMARY).read_bytes())
        results = list(read_rows(workdir / layout.EVAL / layout.RESULTS, Result))
        paths = {suite: workdir / layout.BENCHMARKS / f"{suite}.jsonl" for suite in summary["suites"]}
        asked = {result.suite for result in results if result.completion is not None} & paths.keys()
        tasks = {(suite, task.id): task for suite in asked for task in read_rows(paths[suite], Task)}
        evaluation = Evaluation(
            summary, results, tasks, list(read_rows(workdir / layout.EVAL / layout.SET_ASIDE, Rejected))
        )
    steps = {model: rows for model, path in _STEPS.items() if (rows := read_growing(workdir / path))}
    return RunRecord(workdir.resolve().name, stages, steps, evaluation)


def _state(workdir: Path, folder: str) -> StageState:
    if receipt := read_receipt(workdir / folder / RECEIPT):
        return StageState(folder, "out of date" if why_out_of_date(workdir, folder, receipt) else "finished", receipt)
    started = read_receipt(workdir / folder / STARTED) or read_receipt(layout.partial_folder(workdir, folder) / STARTED)
    return StageState(folder, "unfinished" if started else "not started", started)
