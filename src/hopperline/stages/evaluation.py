"""Stage 07: every model on every suite, between the `empty` and `reference` baselines."""

from functools import partial
from typing import TYPE_CHECKING

from hopperline.artifacts.files import read_rows, write_json, write_rows
from hopperline.console import log
from hopperline.domain import PERPLEXITY, Scorer
from hopperline.errors import InputError
from hopperline.records import Document, Rejected, Result, Task
from hopperline.stages.models import base_digest, model_source
from hopperline.stages.stage import BENCHMARKS, CPT, EVAL, GRPO, Context, Counts, Stage
from hopperline.stages.workers import restarting

if TYPE_CHECKING:
    from hopperline.evaluate.measure import Exam

SUMMARY = "summary.json"
REPORT = "report.html"
MODELS = ("base", "cpt", "grpo")


def run(context: Context) -> Counts:
    from hopperline.evaluate import measure
    from hopperline.evaluate.report import write_report
    from hopperline.evaluate.summary import summarise

    exam, set_aside = _exam(context)
    if set_aside:
        log.warning("%d tasks do not fit the context, and are listed in %s/set_aside.jsonl", len(set_aside), EVAL)
    with Scorer(context.domain) as scorer:
        results = [result for name in ("empty", "reference") for result in measure.baseline(name, exam, scorer)]
    for name in MODELS:
        log.info("eval: scoring the model %s", name)
        results += restarting(partial(_sit, context, name, exam), context.recipe.cluster.max_restarts, context.out)

    summary = summarise(results, MODELS, [*([PERPLEXITY] if exam.windows else []), *exam.tasks])
    write_rows(context.out / "results.jsonl", results)
    write_rows(context.out / "set_aside.jsonl", set_aside)
    write_json(context.out / SUMMARY, {**summary, "set_aside": [row.id for row in set_aside]})
    write_report(context.out / REPORT, summary, set_aside)
    return {"tasks": {name: suite["tasks"] for name, suite in summary["suites"].items()}, "set_aside": len(set_aside)}


def _sit(context: Context, name: str, exam: "Exam") -> list[Result]:
    from hopperline.evaluate.sitting import sit
    from hopperline.rollout.vllm_server import ServerSampler, server_spec

    recipe, source = context.recipe, model_source(context, name)
    if recipe.eval.sampler == "transformers":
        return context.launcher.run(partial(sit, name, source, exam, recipe), 1)
    with context.launcher.serve(server_spec(recipe, source, exam.context_tokens, training=False)) as server:
        sampler = ServerSampler(server.url, recipe.cluster.stall_minutes * 60)
        sampler.wait_until_ready(recipe.cluster.wait_minutes * 60, server.check)
        return sit(name, source, exam, recipe, sampler)


def _exam(context: Context) -> tuple["Exam", list[Rejected]]:
    """Needs only the tokenizer, which the run's models share, so that a bad suite fails before any weights load."""
    from hopperline.evaluate.measure import Exam, windows
    from hopperline.rollout.tokens import Codec

    settings, base = context.recipe.eval, model_source(context, "base")
    codec, room = Codec(base.tokenizer()), base.context_tokens(settings.context_tokens)

    def tokens_needed(task: Task) -> int:
        answer = max(settings.max_new_tokens, len(codec.encode(task.reference or "")))
        return len(codec.prompt(task.prompt).ids) + answer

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
        if not tasks[suite]:
            raise InputError(
                f"The suite {suite} is left with no tasks: none of its {len(needs)} prompts fits a context of {room} "
                f"tokens with its answer, and the shortest needs {min(need for _, need in needs)}. Raise "
                "eval.context_tokens, or lower eval.max_new_tokens or benchmarks.max_prompt_chars."
            )
    # vLLM scores a text by generating one token after it, so a window leaves room for that.
    scored = windows(documents, codec, room - 1, settings.perplexity_windows, context.recipe.seed)
    return Exam(tasks, scored, room), set_aside


STAGE = Stage(
    EVAL,
    run,
    keys=("domain", "seed", "rewards", "model", "eval"),
    reads={BENCHMARKS: ("",), CPT: ("model/", "base/"), GRPO: ("model/",)},
    outside=base_digest,
    scores=True,
)
