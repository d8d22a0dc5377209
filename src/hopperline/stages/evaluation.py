"""Stage 07: every model on every suite, between the `empty` and `reference` baselines."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hopperline.console import log
from hopperline.domains.registry import load_domain
from hopperline.domains.selection import pools_of
from hopperline.endpoints import read_key
from hopperline.errors import InputError
from hopperline.inference.endpoint import Endpoint
from hopperline.launchers.interface import run_with_restarts
from hopperline.launchers.sampling import run_with_model
from hopperline.models.files import base_digest, folder_digest
from hopperline.models.loading import ModelSource
from hopperline.recipe import Recipe
from hopperline.records import Result
from hopperline.report.run import Evaluation, read_run
from hopperline.stages import Context, Counts, Stage
from hopperline.workdir.files import remove, write_json, write_rows
from hopperline.workdir.layout import BEST, EVAL, MODELS, REPORT, REPORT_NO_CODE, RESULTS, SET_ASIDE, SUMMARY
from hopperline.workdir.status import model_names

if TYPE_CHECKING:
    from hopperline.evaluate.eval_set import EvalSet
    from hopperline.evaluate.jobs import EvalJob


def run(context: Context) -> Counts:
    from hopperline.evaluate.eval_set import MIDDLE, SELECTION, build_eval_set, forgetting_texts
    from hopperline.evaluate.jobs import plan_jobs
    from hopperline.evaluate.summary import choose_best, summarise
    from hopperline.report.page import write_report

    recipe = context.recipe
    eval_set, set_aside = build_eval_set(context.domain, context.workdir)
    jobs = list(plan_jobs(context.domain, context.workdir, eval_set))
    if set_aside:
        log.warning("%d tasks do not fit the context, and are listed in %s/set_aside.jsonl", len(set_aside), EVAL)
    context.domain.wait_until_ready()
    baselines = context.launcher.start(partial(_score_baselines, recipe, context.workdir, eval_set))  # no GPU waits
    by_model = {each.name: _run_job(context, each) for each in jobs}
    models, others = model_names(context.workdir), [other.name for other in recipe.eval.models]
    best, selection = choose_best((it for name in models for it in by_model[name] if it.suite == SELECTION), models)
    if best == "warm" and not recipe.eval.warm_tasks:
        by_model[best] = _run_job(context, replace(next(it for it in jobs if it.name == best), eval_set=eval_set))
    results, scripts = baselines()
    results += (result for name in (*models, *others) for result in by_model[name] if result.suite != SELECTION)

    summary = summarise(results, models, others, pools_of(context.domain), (*forgetting_texts(0), MIDDLE), best)
    summary |= {"selection": selection, "scripts": scripts}
    write_rows(context.out / RESULTS, results)
    write_rows(context.out / SET_ASIDE, set_aside)
    write_json(context.out / SUMMARY, {**summary, "set_aside": [row.id for row in set_aside]})
    _link_best(context, best)
    tasks = {(suite, task.id): task for suite, members in eval_set.tasks.items() for task in members}
    record = read_run(context.workdir, Evaluation(summary, results, tasks, set_aside))
    write_report(context.out / REPORT, [record])
    write_report(context.out / REPORT_NO_CODE, [record], with_code=False)
    return {"tasks": {name: suite["tasks"] for name, suite in summary["suites"].items()}, "set_aside": len(set_aside)}


def _score_baselines(recipe: Recipe, workdir: Path, eval_set: "EvalSet") -> tuple[list[Result], dict[str, Any]]:
    from hopperline.evaluate.measure import score_baselines
    from hopperline.evaluate.scripted import score_scripts

    scripted, scripts = score_scripts(eval_set, domain := load_domain(recipe), workdir)
    return [*score_baselines(eval_set, domain), *scripted], scripts


def _link_best(context: Context, best: str) -> None:
    """Gives the best model one path, whichever it is, for a manifest to name."""
    remove(context.out / BEST)
    if best == "base":
        log.warning("No trained model did as well as base, so there is no %s/%s to serve.", EVAL, BEST)
        return
    try:
        (context.out / BEST).symlink_to(Path("..", MODELS[best]))
    except OSError as error:
        log.warning("Cannot link %s/%s on this volume (%s). Serve %s.", EVAL, BEST, error.strerror, MODELS[best])


def _run_job(context: Context, job: "EvalJob") -> list[Result]:
    def attempt() -> list[Result]:
        if not isinstance(job.model, ModelSource):
            return job.run(partial(Endpoint, job.model))
        return run_with_model(context.launcher, context.recipe, job.model, job.eval_set.context_tokens, job.run)

    return run_with_restarts(attempt, context.recipe.cluster.max_restarts, context.out)


def _model_digests(context: Context) -> dict[str, Any]:
    folders = {other.name: Path(other.model).expanduser() for other in context.recipe.eval.models if not other.url}
    digests = {f"eval.models.{name}.files": folder_digest(path) for name, path in folders.items() if path.is_dir()}
    return base_digest(context.recipe) | digests


def _check_other_models(context: Context) -> None:
    for other in context.recipe.eval.models:
        try:
            read_key(other.key_variable, other.name)
            if not other.url:
                ModelSource.named(other.model, other.revision).tokenizer()
        except InputError as error:
            raise InputError(str(error).replace("model.name", f"eval.models, {other.name}: model")) from None


STAGE = Stage(
    EVAL,
    run,
    keys=("domain", "seed", "rewards", "environment", "model", "eval"),
    outside=_model_digests,
    check_early=_check_other_models,
    gpus=lambda recipe: recipe.gpus_for(recipe.eval.tensor_parallel),
    scores=True,
)
