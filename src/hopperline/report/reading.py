"""Reads a run from its work folder, finished or not. It takes no lock, so a run that is going on is not disturbed."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hopperline.errors import InputError
from hopperline.records import Rejected, Result, Task
from hopperline.report.run import Evaluation, RunRecord, StageState
from hopperline.stages import BENCHMARKS, COLLECT, CPT, DATA_PREP, EVAL, GRPO, RL_PROMPTS
from hopperline.workdir.files import read_rows
from hopperline.workdir.receipts import RECEIPT, STARTED, find_damage, read_receipt

SUMMARY = "summary.json"
RESULTS = "results.jsonl"
SET_ASIDE = "set_aside.jsonl"
METHOD = {"eval.method": 2}
"""Raised when summary.json gains something that its readers need, so that an older evaluation runs again."""

_STEPS = {"cpt": f"{CPT}/metrics.jsonl", "warm": f"{GRPO}/warm_metrics.jsonl", "grpo": f"{GRPO}/metrics.jsonl"}


def read_run(workdir: Path, fresh: Evaluation | None = None) -> RunRecord:
    """Stage 07 passes the evaluation that it has not yet published."""
    stages = list(_states(workdir))
    if all(stage.receipt is None for stage in stages):
        raise InputError(f"{workdir} holds no run. Pass the folder that `hopperline run` was given as --workdir.")
    last, evaluation = stages[-1], fresh
    if fresh:
        stages[-1] = StageState(EVAL, "finished", read_receipt(_partial(workdir, EVAL) / STARTED))
    elif last.receipt and last.state == "finished":
        if fault := find_damage(workdir, last.receipt):
            raise InputError(f"In {workdir}, {fault}. Run the stage eval again.")
        summary = json.loads((workdir / EVAL / SUMMARY).read_bytes())
        results = list(read_rows(workdir / EVAL / RESULTS, Result))
        paths = {suite: workdir / BENCHMARKS / f"{suite}.jsonl" for suite in summary["suites"]}
        asked = {result.suite for result in results if result.completion is not None} & paths.keys()
        tasks = {(suite, task.id): task for suite in asked for task in read_rows(paths[suite], Task)}
        evaluation = Evaluation(summary, results, tasks, list(read_rows(workdir / EVAL / SET_ASIDE, Rejected)))
    steps = {model: rows for model, path in _STEPS.items() if (rows := list(_steps(workdir / path)))}
    return RunRecord(workdir.resolve().name, stages, steps, evaluation)


def _partial(workdir: Path, folder: str) -> Path:
    return workdir / f".{folder}.partial"


def _states(workdir: Path) -> Iterator[StageState]:
    """A stage is out of date once a file that it read is no longer its maker's current output."""
    current: dict[str, str] = {}
    for folder in (COLLECT, DATA_PREP, BENCHMARKS, CPT, RL_PROMPTS, GRPO, EVAL):
        if receipt := read_receipt(workdir / folder / RECEIPT):
            stands = inputs_are_current(workdir, receipt.inputs, current)
            stands &= folder != EVAL or all(receipt.settings.get(key) == value for key, value in METHOD.items())
            current |= receipt.outputs if stands else {}
            yield StageState(folder, "finished" if stands else "out of date", receipt)
        else:
            started = read_receipt(workdir / folder / STARTED) or read_receipt(_partial(workdir, folder) / STARTED)
            yield StageState(folder, "unfinished" if started else "not started", started)


def inputs_are_current(workdir: Path, inputs: dict[str, str], current: dict[str, str]) -> bool:
    """A stage's folder may have been deleted to save space, and that alone changes nothing."""
    kept = {name: sha for name, sha in inputs.items() if (workdir / name.partition("/")[0]).exists()}
    return kept.items() <= current.items()


def _steps(path: Path) -> Iterator[dict[str, Any]]:
    with suppress(FileNotFoundError):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # the trainer may be writing the last line now
                yield json.loads(line)
