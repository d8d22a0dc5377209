"""Stage 03: the validation side to evaluation suites."""

from collections import Counter
from pathlib import Path
from typing import Any

from hopperline.console import log
from hopperline.domains.interface import PERPLEXITY
from hopperline.domains.selection import OVER_MAX_TASKS, TaskPool, by_kind
from hopperline.errors import InputError
from hopperline.records import RECURS, Task
from hopperline.stages import BENCHMARKS, DATA_PREP, Context, Counts, Stage
from hopperline.workdir.files import write_rows
from hopperline.workdir.receipts import RECEIPT, read_receipt

# In a folder of their own, so that every table at the top of this stage's folder is a suite.
DROPPED, UNUSED = "dropped/tasks.jsonl", "dropped/paragraphs.jsonl"


def run(context: Context) -> Counts:
    settings, suites = context.recipe.benchmarks, _suites(context)
    sizes: dict[str, int] = {}
    if PERPLEXITY in suites:
        write_rows(context.out / f"{PERPLEXITY}.jsonl", context.documents("val"))
        sizes[PERPLEXITY] = sum(1 for _ in context.documents("val"))

    flawed: Counter[str] = Counter()
    chosen: dict[str, list[Task]] = {}
    with TaskPool(context, "val", suites, settings) as pool:
        pool.clear_of("train")
        candidates = by_kind(pool.candidates)
        for suite in (suite for suite in suites if suite != PERPLEXITY):
            # A task with a flawed reference still counts for the text metrics, so it fills what room is left.
            chosen[suite], flaws = pool.choose(candidates.get(suite, []), flawed_too=True)
            flawed += flaws
    for suite in [suite for suite, tasks in chosen.items() if not tasks]:
        _without(context, suite, chosen, pool.explain([suite], "benchmarks"))

    recurring = _find_recurring(context, [task for tasks in chosen.values() for task in tasks])
    for suite, tasks in chosen.items():
        if tasks:
            marked = (
                task.model_copy(update={"marks": [*task.marks, *[RECURS] * (task.id in recurring)]}) for task in tasks
            )
            write_rows(context.out / f"{suite}.jsonl", marked)
            sizes[suite] = len(tasks)
    (context.out / DROPPED).parent.mkdir()
    write_rows(context.out / DROPPED, pool.rejected)
    write_rows(context.out / UNUSED, pool.unused)
    dropped = Counter(row.reason for row in pool.rejected)
    return {"suites": sizes, "recurring": len(recurring), "dropped": dropped, "kept_although": flawed, **pool.counts}


def over_the_cap(workdir: Path) -> int:
    """How many tasks the finished stage left out only for benchmarks.max_tasks."""
    receipt = read_receipt(workdir / BENCHMARKS / RECEIPT)
    return receipt.counts.get("dropped", {}).get(OVER_MAX_TASKS, 0) if receipt else 0


def _suites(context: Context) -> list[str]:
    domain, named = context.domain, context.recipe.benchmarks.suites
    wanted = named or (PERPLEXITY, *domain.usual_suites())
    suites = [suite for suite in (*[PERPLEXITY] * domain.has_corpus, *domain.suites) if suite in wanted]
    if not named and next(context.documents("includes"), None) is None:
        for suite in domain.suites_needing_includes:
            log.warning("Leaving out the suite %s: the sources hold no file that others include.", suite)
            suites.remove(suite)
    return suites


def _without(context: Context, suite: str, chosen: dict[str, list[Task]], cause: str) -> None:
    """An empty suite is an error, unless the user did not name it and another of its pool has tasks."""
    fellows = [other for pool in context.domain.pools.values() if suite in pool for other in pool]
    if not context.recipe.benchmarks.suites and any(chosen.get(other) for other in fellows):
        log.warning("Leaving out the suite %s: on the validation side, %s.", suite, cause)
        return
    others = [PERPLEXITY, *(other for other, tasks in chosen.items() if tasks)]
    raise InputError(
        f"{BENCHMARKS}/{suite}.jsonl has no tasks: on the validation side, {cause}. Add a source, raise "
        f"data.val_fraction or try another seed. Or go without it: --set benchmarks.suites={','.join(others)}"
    )


def _find_recurring(context: Context, tasks: list[Task]) -> set[str]:
    outlines = {task.id: outline for task in tasks if (outline := context.domain.outline(task))}
    wanted = set(outlines.values())
    found = {each for document in context.documents("train") for each in context.domain.outlines(document) & wanted}
    return {id for id, outline in outlines.items() if outline in found}


def _outside(context: Context) -> dict[str, Any]:
    return context.domain.outside_benchmarks()


STAGE = Stage(
    BENCHMARKS,
    run,
    keys=("domain", "seed", "benchmarks", "mining"),
    reads={DATA_PREP: ("train", "val", "includes")},
    outside=_outside,
    scores=True,
)
