"""Stage 03: builds the evaluation suites from the validation side, decontaminated against the training side."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from hopperline.console import log
from hopperline.domains.decontamination import find_recurring
from hopperline.domains.interface import Split
from hopperline.domains.selection import OVER_MAX_TASKS, TaskPool
from hopperline.errors import TooLittleCode
from hopperline.evaluate.power import could_show_a_gain, explain_no_gain, held_out_clusters
from hopperline.records import PERPLEXITY, RECURS, Task
from hopperline.stages import Context, Counts, Stage
from hopperline.workdir.files import sha256, write_rows
from hopperline.workdir.layout import BENCHMARKS, read_documents
from hopperline.workdir.receipts import RECEIPT, read_receipt

# In a folder of their own, so that every table at the top of this stage's folder is a suite.
DROPPED, UNUSED = "dropped/tasks.jsonl", "dropped/paragraphs.jsonl"


def run(context: Context) -> Counts:
    settings, suites = context.recipe.benchmarks, _choose_suites(context)
    sizes: dict[str, int] = {}
    if PERPLEXITY in suites:
        write_rows(context.out / f"{PERPLEXITY}.jsonl", read_documents(context.workdir, "val"))
        sizes[PERPLEXITY] = sum(1 for _ in read_documents(context.workdir, "val"))

    flawed: Counter[str] = Counter()
    chosen: dict[str, list[Task]] = {}
    with closing(
        TaskPool(context.domain, split := Split("val", context.workdir, settings, suites), suites, context.out)
    ) as pool:
        pool.decontaminate("train")
        if not settings.keep_recurring:
            pool.drop(find_recurring(context.domain, context.workdir, pool.tasks()), "recurs on the training side")
        for suite in (suite for suite in suites if suite != PERPLEXITY):
            # A task with a flawed reference still counts for the text metrics, so it fills what room is left.
            chosen[suite], flaws = pool.choose(
                [each for each in pool.candidates if each.kind == suite], flawed_too=True
            )
            flawed += flaws
    for suite in [suite for suite, tasks in chosen.items() if not tasks]:
        _leave_out_empty(context, suite, chosen, pool.explain([suite], "benchmarks"))

    recurring = find_recurring(context.domain, context.workdir, [task for tasks in chosen.values() for task in tasks])
    for suite, tasks in chosen.items():
        if tasks:
            marked = (t.model_copy(update={"marks": [*t.marks, RECURS]}) if t.id in recurring else t for t in tasks)
            write_rows(context.out / f"{suite}.jsonl", marked)
            sizes[suite] = len(tasks)
    (context.out / DROPPED).parent.mkdir()
    write_rows(context.out / DROPPED, pool.rejected)
    write_rows(context.out / UNUSED, split.unused)
    dropped = Counter(row.reason for row in pool.rejected)
    return {"suites": sizes, "recurring": len(recurring), "dropped": dropped, "kept_although": flawed, **split.counts}


def over_the_cap(workdir: Path) -> int:
    """How many tasks the finished stage left out only for benchmarks.max_tasks."""
    receipt = read_receipt(workdir / BENCHMARKS / RECEIPT)
    return receipt.counts.get("dropped", {}).get(OVER_MAX_TASKS, 0) if receipt else 0


def _warn_if_no_gain_could_show(context: Context) -> None:
    clusters = held_out_clusters(context.domain, context.workdir)
    if not could_show_a_gain(clusters):
        fix = "Raise benchmarks.max_tasks" if over_the_cap(context.workdir) else "Add code"
        log.warning("%s %s before you pay for training. `hopperline assess` says more.", explain_no_gain(clusters), fix)


def _choose_suites(context: Context) -> list[str]:
    domain = context.domain
    if named := context.recipe.benchmarks.suites:
        return [suite for suite in domain.suites if suite in named]
    left_out = {kind for kind, each in domain.task_sets.items() if not each.is_default_suite}
    if next(read_documents(context.workdir, "includes"), None) is None:
        for suite in (kind for kind, each in domain.task_sets.items() if each.needs_includes):
            log.warning("Leaving out the suite %s: the sources hold no file that others include.", suite)
            left_out.add(suite)
    return [suite for suite in domain.suites if suite not in left_out]


def _leave_out_empty(context: Context, suite: str, chosen: dict[str, list[Task]], cause: str) -> None:
    """An empty suite is an error only if the user named it, or if no other has a task either."""
    if not context.recipe.benchmarks.suites and any(chosen.values()):
        log.warning("Leaving out the suite %s: on the validation side, %s.", suite, cause)
        return
    others = [PERPLEXITY, *(other for other, tasks in chosen.items() if tasks)]
    raise TooLittleCode(
        f"{BENCHMARKS}/{suite}.jsonl has no tasks: on the validation side, {cause}. Add a source, raise "
        f"data.val_fraction or try another seed. Or go without it: --set benchmarks.suites={','.join(others)}"
    )


def _benchmark_digests(context: Context) -> dict[str, Any]:
    files = {kind: each.benchmark_file(None) for kind, each in context.domain.task_sets.items()}
    return {f"benchmarks.{kind}": sha256(file) for kind, file in files.items() if file}


STAGE = Stage(
    BENCHMARKS,
    run,
    keys=("domain", "seed", "benchmarks", "mining", "code", "teacher"),
    outside=_benchmark_digests,
    afterwards=_warn_if_no_gain_could_show,
    scores=True,
)
