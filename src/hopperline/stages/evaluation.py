"""Stage 07: every model on every suite, between the `empty` and `reference` baselines."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hopperline.console import log
from hopperline.domains.interface import PERPLEXITY, Scorer
from hopperline.errors import InputError
from hopperline.launchers.interface import run_with_restarts
from hopperline.models.of_run import base_digest, folder_digest, model_names, model_source
from hopperline.records import Document, Rejected, Result, Task
from hopperline.report.reading import METHOD, RESULTS, SET_ASIDE, SUMMARY, read_run
from hopperline.report.run import Evaluation
from hopperline.stages import BENCHMARKS, CPT, EVAL, GRPO, Context, Counts, Stage
from hopperline.workdir.files import read_rows, write_json, write_rows

if TYPE_CHECKING:
    from hopperline.evaluate.eval_set import EvalSet

REPORT = "report.html"


def run(context: Context) -> Counts:
    from hopperline.evaluate.eval_set import MIDDLE, forgetting_texts
    from hopperline.evaluate.jobs import sit, sittings
    from hopperline.evaluate.measure import baselines
    from hopperline.evaluate.summary import summarise
    from hopperline.report.page import write_report

    recipe = context.recipe
    room = model_source(context, "base").context_tokens(recipe.eval.context_tokens)
    eval_set, set_aside = _exam(context, room)
    entered = list(sittings(context, eval_set, room))
    if set_aside:
        log.warning("%d tasks do not fit the context, and are listed in %s/set_aside.jsonl", len(set_aside), EVAL)
    context.domain.wait_until_ready()
    with Scorer(context.domain) as scorer:
        results: list[Result] = list(baselines(eval_set, scorer, recipe.eval.samples))
    by_model = {
        each.name: run_with_restarts(partial(sit, context, each), recipe.cluster.max_restarts, context.out)
        for each in entered
    }
    models, others = model_names(context.workdir), [other.name for other in recipe.eval.models]
    results += (result for name in (*models, *others) for result in by_model[name])

    summary = summarise(results, models, others, context.domain.pools, checks=(*forgetting_texts(0), MIDDLE))
    write_rows(context.out / RESULTS, results)
    write_rows(context.out / SET_ASIDE, set_aside)
    write_json(context.out / SUMMARY, {**summary, "set_aside": [row.id for row in set_aside]})
    tasks = {(suite, task.id): task for suite, members in eval_set.tasks.items() for task in members}
    write_report(context.out / REPORT, [read_run(context.workdir, Evaluation(summary, results, tasks, set_aside))])
    return {"tasks": {name: suite["tasks"] for name, suite in summary["suites"].items()}, "set_aside": len(set_aside)}


def _exam(context: Context, room: int) -> tuple["EvalSet", list[Rejected]]:
    """Needs only the tokenizer, which the run's models share, so that a bad suite fails before any weights load."""
    from hopperline.evaluate.eval_set import EvalSet, forgetting_texts, gaps, reference_tokens, windows
    from hopperline.renderers.chat import Renderer

    settings, seed = context.recipe.eval, context.recipe.seed
    renderer = Renderer(model_source(context, "base").tokenizer(), context.recipe.model.thinking)

    def tokens_needed(task: Task) -> int:
        reference = reference_tokens(context.domain, renderer, task)
        return len(renderer.prompt(task.prompt).ids) + max(settings.max_new_tokens, reference)

    tasks: dict[str, list[Task]] = {}
    documents: list[Document] = []
    set_aside: list[Rejected] = []
    for suite in (PERPLEXITY, *context.domain.suites):
        if not (path := context.workdir / BENCHMARKS / f"{suite}.jsonl").exists():
            continue  # not chosen: stage 03's receipt has vouched for its files
        if suite == PERPLEXITY:
            documents = list(read_rows(path, Document))
            continue
        needs = [(task, tokens_needed(task)) for task in read_rows(path, Task)]
        tasks[suite] = [task for task, need in needs if need <= room]
        set_aside += (
            Rejected(id=task.id, reason="too long", detail=f"needs {need} tokens with its answer, and has {room}")
            for task, need in needs
            if need > room
        )
        if needs and not tasks[suite]:
            raise InputError(
                f"The suite {suite} is left with no tasks: none of its {len(needs)} prompts fits a context of {room} "
                f"tokens with its answer, and the shortest needs {min(need for _, need in needs)}. Raise "
                "eval.context_tokens, or lower eval.max_new_tokens or benchmarks.max_prompt_chars."
            )
    # vLLM scores a text by generating one token after it, so a window leaves room for that.
    scored = windows(PERPLEXITY, documents, renderer, room - 1, settings.perplexity_windows, seed)
    for suite, texts in forgetting_texts(settings.forgetting_texts).items():
        scored += windows(suite, texts, renderer, room - 1, 0, seed)
    to_fill = gaps(documents, context.domain, renderer, room - settings.max_new_tokens, settings.middle_tasks, seed)
    return EvalSet(tasks, scored, to_fill), set_aside


def _outside(context: Context) -> dict[str, Any]:
    folders = {other.name: Path(other.model).expanduser() for other in context.recipe.eval.models if not other.url}
    digests = {f"eval.models.{name}.files": folder_digest(path) for name, path in folders.items() if path.is_dir()}
    return {**base_digest(context), **digests, **METHOD}


STAGE = Stage(
    EVAL,
    run,
    keys=("domain", "seed", "rewards", "environment", "model", "eval"),
    reads={BENCHMARKS: ("",), CPT: ("model/", "base/"), GRPO: ("model/", "warm/")},
    outside=_outside,
    scores=True,
)
