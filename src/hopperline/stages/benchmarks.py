"""Stage 03: the validation side to evaluation suites."""

from collections import Counter

from hopperline.artifacts.files import write_rows
from hopperline.console import log
from hopperline.domain import PERPLEXITY, Scorer
from hopperline.errors import InputError
from hopperline.records import Rejected
from hopperline.stages import selection
from hopperline.stages.stage import BENCHMARKS, DATA_PREP, Context, Counts, Stage

DROPPED = "dropped/tasks.jsonl"
"""In a folder of its own, so that every table at the top of this stage's folder is a suite."""


def run(context: Context) -> Counts:
    settings, suites = context.recipe.benchmarks, _suites(context)
    sizes: dict[str, int] = {}
    if PERPLEXITY in suites:
        documents = list(context.documents("val"))
        write_rows(context.out / f"{PERPLEXITY}.jsonl", documents)
        sizes[PERPLEXITY] = len(documents)

    candidates = [task for task in selection.candidates(context, "val", settings) if task.kind in suites]
    rejected: list[Rejected] = []
    clear = list(selection.clear_of(context, candidates, "train", rejected))
    with Scorer(context.domain) as scorer:
        flaws = {task.id: flaw for task, flaw in zip(clear, scorer.flaws(clear), strict=True) if flaw}
    flawed: Counter[str] = Counter()
    for suite in (suite for suite in suites if suite != PERPLEXITY):
        # A task with a flawed reference still counts for the text metrics, so it fills what room is left.
        ranked = sorted((task for task in clear if task.kind == suite), key=lambda task: task.id in flaws)
        if not (tasks := selection.within_limits(ranked, settings, rejected)):
            ids = {task.id for task in candidates if task.kind == suite}
            cause = selection.explain((row for row in rejected if row.id in ids), "benchmarks")
            raise InputError(
                f"{BENCHMARKS}/{suite}.jsonl has no tasks: on the validation side, {cause}. Add a source, raise "
                "data.val_fraction or try another seed. Or go without it: "
                f"--set benchmarks.suites={','.join(other for other in suites if other != suite)}"
            )
        write_rows(context.out / f"{suite}.jsonl", sorted(tasks, key=lambda task: task.id))
        sizes[suite] = len(tasks)
        flawed.update(flaws[task.id][0] for task in tasks if task.id in flaws)

    (context.out / DROPPED).parent.mkdir()
    write_rows(context.out / DROPPED, rejected)
    return {"suites": sizes, "dropped": Counter(row.reason for row in rejected), "kept_although": flawed}


def _suites(context: Context) -> list[str]:
    domain, chosen = context.domain, context.recipe.benchmarks.suites
    suites = [suite for suite in (PERPLEXITY, *domain.suites) if suite in chosen or not chosen]
    if not chosen and next(context.documents("includes"), None) is None:
        for suite in domain.suites_needing_includes:
            log.warning("Leaving out the suite %s: the sources hold no file that others include.", suite)
            suites.remove(suite)
    return suites


STAGE = Stage(
    BENCHMARKS, run, keys=("domain", "seed", "benchmarks"), reads={DATA_PREP: ("train", "val", "includes")}, scores=True
)
