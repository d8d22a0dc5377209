"""Compares runs: each one's last model, on the tasks that all of them were given."""

import json
from collections.abc import Hashable, Sequence

from hopperline.console import shorten
from hopperline.evaluate.summary import summarise
from hopperline.evaluate.verdicts import POOLED
from hopperline.records import PERPLEXITY, Result
from hopperline.report.run import Evaluation, RunRecord

_LONGEST_VALUE = 120


def compare(runs: Sequence[RunRecord]) -> tuple[Evaluation | None, list[str]]:
    """The comparison, if there can be one, and what a reader should know of it."""
    notes = [f"{run.name} has not been evaluated, so it has no verdict." for run in runs if not run.evaluation]
    evaluated = [(run, run.evaluation) for run in runs if run.evaluation]
    if len(evaluated) < 2:
        return None, notes
    lasts = [_results(run, each, each.summary["models"][-1]) for run, each in evaluated]
    shared = set.intersection(*map(set, lasts))
    first_run, first = evaluated[0]
    if not any(result.suite in first.summary["suites"] for key, result in lasts[0].items() if key in shared):
        return None, [
            *notes,
            "The runs share no task. Give them the same sources, seed and benchmarks to compare them.",
        ]
    if left_out := max(map(len, lasts)) - len(shared):
        notes.append(f"Up to {left_out:,} tasks or texts of a run are left out, since not every run was given them.")
    unlike = {"reward"} if len({json.dumps(run.settings.get("rewards")) for run, _ in evaluated}) > 1 else set()
    if unlike:
        notes.append("The runs weigh their rewards differently, so reward is not compared.")

    own = (*first.summary["models"], *first.summary["others"])
    baselines = dict.fromkeys(result.model for result in first.results if result.model not in own)
    names = [f"{run.name}/" if run.name in baselines else run.name for run, _ in evaluated]
    tables = {name: _results(first_run, first, name) for name in baselines} | dict(zip(names, lasts, strict=True))
    results = [
        result.model_copy(update={"model": name, "metrics": metrics})
        for name, table in tables.items()
        for key, result in table.items()
        if key in shared and (metrics := {each: value for each, value in result.metrics.items() if each not in unlike})
    ]
    pools = {name: pool["suites"] for name, pool in first.summary["pools"].items() if name != POOLED}
    return Evaluation(summarise(results, names, (), pools, first.summary["checks"]), results, first.tasks), notes


def _results(run: RunRecord, evaluation: Evaluation, model: str) -> dict[Hashable, Result]:
    """One model's results, keyed by what it was given, since two runs may use one id for different tasks."""
    inputs = {name: sha for stage in run.stages if stage.receipt for name, sha in stage.receipt.inputs.items()}
    texts = [sha for name, sha in inputs.items() if name.endswith((f"/{PERPLEXITY}.jsonl", "/tokenizer.json"))]
    window = run.settings.get("eval.context_tokens")

    def given(result: Result) -> Hashable:
        task = evaluation.tasks.get((result.suite, result.id))
        return result.suite, result.id, (task.prompt_text, task.reference) if task else (frozenset(texts), window)

    return {given(result): result for result in evaluation.results if result.model == model}


def differences(runs: Sequence[RunRecord]) -> dict[str, list[str]]:
    """The settings in which the runs differ. One that a run has not reached yet is no difference."""
    settings = [run.settings for run in runs]
    keys = sorted({key for each in settings for key in each})
    return {
        key: [
            shorten(json.dumps(each[key], ensure_ascii=False), _LONGEST_VALUE) if key in each else "-"
            for each in settings
        ]
        for key in keys
        if len({json.dumps(each[key], sort_keys=True) for each in settings if key in each}) > 1
    }
