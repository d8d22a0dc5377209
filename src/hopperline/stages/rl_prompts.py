"""Stage 05: the training side to tasks for GRPO."""

from collections import Counter

from hopperline.artifacts.files import read_rows, write_rows
from hopperline.corpus.leakage import overlapping
from hopperline.domain import PERPLEXITY, Scorer
from hopperline.errors import HopperlineError, InputError
from hopperline.records import Rejected, Task
from hopperline.stages import selection
from hopperline.stages.stage import BENCHMARKS, DATA_PREP, RL_PROMPTS, Context, Counts, Stage

PROMPTS = "prompts.jsonl"


def run(context: Context) -> Counts:
    settings = context.recipe.rl_prompts
    # One gap can serve several suites. To train on, it counts once.
    distinct = {
        (task.origin.source, task.origin.path, task.reference): task
        for task in selection.candidates(context, "train", settings)
    }
    rejected: list[Rejected] = []
    clear = list(selection.clear_of(context, list(distinct.values()), "val", rejected))
    # In the order of their documents, so that the compiler's verdict on each document is reused.
    by_document = sorted(clear, key=lambda task: (task.origin.source, task.origin.path))
    with Scorer(context.domain) as scorer:
        flaws = {task.id: flaw for task, flaw in zip(by_document, scorer.flaws(by_document), strict=True) if flaw}
    rejected += [Rejected(id=id, reason=reason, detail=detail) for id, (reason, detail) in flaws.items()]
    sound = (task for task in clear if task.id not in flaws)

    if not (tasks := selection.within_limits(sound, settings, rejected)):
        raise InputError(
            f"{RL_PROMPTS}/{PROMPTS} has no tasks: on the training side, {selection.explain(rejected, 'rl_prompts')}. "
            "Add a source, or the files that these documents include."
        )
    write_rows(context.out / PROMPTS, sorted(tasks, key=lambda task: task.id))
    write_rows(context.out / "dropped.jsonl", rejected)
    assert_no_leak(context)
    return {"prompts": len(tasks), "dropped": Counter(row.reason for row in rejected)}


def assert_no_leak(context: Context) -> None:
    """Checks the file as it was written, whatever the filters above did."""
    tasks = list(read_rows(context.out / PROMPTS, Task))
    held_out = {(document.source, document.path) for document in context.documents("val")}
    suites = [path for path in sorted((context.workdir / BENCHMARKS).glob("*.jsonl")) if path.stem != PERPLEXITY]
    benchmarks = {task.id: context.domain.answer_lines(task) for path in suites for task in read_rows(path, Task)}
    leaks = selection.leaking(context, tasks, "val") | overlapping(benchmarks, map(context.domain.answer_lines, tasks))
    leaks |= {task.id for task in tasks if (task.origin.source, task.origin.path) in held_out}
    if leaks:
        raise HopperlineError(
            f"The training prompts overlap the validation side in {len(leaks)} tasks, such as {min(leaks)}. "
            "That is a fault in Hopperline: please report it."
        )


STAGE = Stage(
    RL_PROMPTS,
    run,
    keys=("domain", "seed", "rl_prompts"),
    reads={DATA_PREP: ("train", "val", "includes"), BENCHMARKS: ("",)},
    scores=True,
)
