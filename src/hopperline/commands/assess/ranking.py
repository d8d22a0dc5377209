"""Ranks models, local or hosted, on the held-out tasks. Their answers are saved where stage 07 looks for them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hopperline.domains.answers import THINK, split_reasoning
from hopperline.domains.interface import Domain
from hopperline.endpoints import read_key
from hopperline.errors import InputError
from hopperline.evaluate.eval_set import EvalSet, tokens_needed
from hopperline.evaluate.jobs import make_job
from hopperline.evaluate.power import headline_suites
from hopperline.evaluate.summary import ResultSet
from hopperline.evaluate.verdicts import PASS, plain_label
from hopperline.inference.endpoint import Endpoint
from hopperline.launchers.interface import InProcess
from hopperline.launchers.sampling import run_with_model
from hopperline.models.loading import ModelSource
from hopperline.pipeline.packages import require_local_models
from hopperline.recipe import Recipe
from hopperline.recipe.evaluation import OtherModel
from hopperline.records import RECURS, Result, Task
from hopperline.renderers import load_renderer

Model = ModelSource | OtherModel
Tasks = dict[str, list[Task]]


def name_models(recipe: Recipe, given: Sequence[str]) -> dict[str, Model]:
    """Finds what is wrong with any of them now, before the estate is mined."""
    models: dict[str, Model] = {name: ModelSource.named(name) for name in given}
    for other in recipe.eval.models:
        read_key(other.key_variable, other.name)
        models[other.name] = other if other.url else ModelSource.named(other.model, other.revision)
    for name, model in models.items():
        if isinstance(model, ModelSource):
            require_local_models()
            try:
                model.tokenizer()
            except InputError as error:
                raise InputError(str(error).replace("model.name", "--model" if name in given else name)) from None
    return models


def rank_models(recipe: Recipe, domain: Domain, workdir: Path, models: dict[str, Model]) -> dict[str, dict[str, Any]]:
    """The best comes first."""
    tasks = {
        suite: [task for task in domain.read_tasks(path) if RECURS not in task.marks]
        for suite, path in headline_suites(domain, workdir).items()
    }
    results = [row for name, model in models.items() for row in _answer(recipe, domain, workdir, name, model, tasks)]
    if not results:
        return {}
    whole, kinds = (
        ResultSet(results),
        {it: ResultSet(row for row in results if row.suite == it) for it in tasks if tasks[it]},
    )
    metric = whole.main_metric
    pooled, by_kind = whole.describe(), {suite: each.describe() for suite, each in kinds.items()}

    def scored(described: dict[str, Any], name: str) -> dict[str, Any]:
        low, high = described["intervals"].get(name, {}).get(metric, (None, None))
        return {PASS: None, metric: described["scores"][name][metric], "low": low, "high": high}

    order = sorted(models, key=lambda name: -pooled["scores"][name][metric])
    return {
        name: {
            **scored(pooled, name),
            "metric": metric,
            "cut_off": sum(row.cut_off for row in results if row.model == name),
            "against_first": plain_label(row)
            if name != order[0] and (row := whole.compare(metric, order[0], name))
            else "",
            "kinds": {suite: scored(each, name) for suite, each in by_kind.items() if metric in each["counted"]},
        }
        for name in order
    }


def _answer(recipe: Recipe, domain: Domain, workdir: Path, name: str, model: Model, tasks: Tasks) -> Iterable[Result]:
    """A model that is cut off while it reasons is asked again, with room for that."""

    def ask(wanted: Tasks, max_new_tokens: int) -> dict[tuple[str, str], Result]:
        here, given = _on_this_machine(recipe, max_new_tokens), EvalSet(wanted)
        if isinstance(model, OtherModel):
            results = make_job(here, workdir, name, model, given).run(partial(Endpoint, model))
        else:
            job = make_job(here, workdir, name, model, replace(given, context_tokens=context))
            results = run_with_model(InProcess(), here, model, context, job.run)
        return {(row.suite, row.id): row for row in results}

    room = recipe.eval.reasoning_tokens
    if isinstance(model, ModelSource):
        renderer, context = load_renderer(model, recipe.model.thinking), model.context_tokens(2**31)
        longest = max(tokens_needed(domain, renderer, task) for each in tasks.values() for task in each)
        if longest > context:
            raise InputError(f"The context of {name} is {context} tokens, and a task needs {longest}. Leave it out.")
        room = min(room, context - longest)
    results = ask(tasks, recipe.eval.max_new_tokens)
    again = {suite: [it for it in each if _was_reasoning(results[suite, it.id])] for suite, each in tasks.items()}
    if room and any(again.values()):
        results |= ask(again, recipe.eval.max_new_tokens + room)
    return results.values()


def _was_reasoning(result: Result) -> bool:
    """Some endpoints keep their reasoning to themselves, and return nothing."""
    return result.cut_off and (THINK in (text := result.completion or "") or not split_reasoning(text)[1].strip())


def _on_this_machine(recipe: Recipe, max_new_tokens: int) -> Recipe:
    """A GPU recipe's way of sampling is for its cluster."""
    settings = {"max_new_tokens": max_new_tokens, "samples": 0, "sampler": "transformers", "tensor_parallel": 1}
    model = recipe.model
    if recipe.cluster.gpus_per_node:
        settings |= {"batch_size": min(recipe.eval.batch_size, 16)}
        model = model.model_copy(update={"dtype": "auto"})
    return recipe.model_copy(update={"eval": recipe.eval.model_copy(update=settings), "model": model})
