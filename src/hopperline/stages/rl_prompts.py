"""Stage 05: builds the tasks for SFT and GRPO from the training side, decontaminated against the benchmarks."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from hopperline.domains.decontamination import find_benchmark_leaks, find_contaminated, find_repeats
from hopperline.domains.interface import Split
from hopperline.domains.selection import TaskPool
from hopperline.domains.teacher.asking import teacher_of
from hopperline.domains.teacher.demonstrations import choose_tasks, collect
from hopperline.errors import HopperlineError, TooLittleCode
from hopperline.records import Task
from hopperline.stages import Context, Counts, Stage
from hopperline.workdir.files import write_rows
from hopperline.workdir.layout import DEMONSTRATIONS, PROMPTS, RL_PROMPTS, read_documents


def run(context: Context) -> Counts:
    domain, workdir, settings = context.domain, context.workdir, context.recipe.rl_prompts
    kinds = settings.kinds or [kind for kind, each in domain.task_sets.items() if each.trains_by_default]
    with closing(TaskPool(domain, split := Split("train", workdir, settings, kinds), kinds, context.out)) as pool:
        pool.drop(find_repeats(domain, pool.tasks()), "same prompt as another task")
        pool.decontaminate("val")
        pool.drop(find_benchmark_leaks(domain, workdir, pool.tasks()), "holds a benchmark's answer or prompt")
        tasks, _ = pool.choose(pool.candidates, flawed_too=False)
    own = [kind for kind in kinds if domain.task_sets[kind].from_sources]
    if not tasks or (own and not any(task.kind in own for task in tasks)):
        generated = ",".join(dict.fromkeys(task.kind for task in tasks))
        raise TooLittleCode(
            f"{RL_PROMPTS}/{PROMPTS} has no tasks{' from the sources' if tasks else ''}: on the training side, "
            f"{pool.explain(own or kinds, 'rl_prompts')}. Add a source, or the files that these documents include."
            + (f" Or go without: --set rl_prompts.kinds={generated}" if tasks else "")
        )
    write_rows(context.out / PROMPTS, tasks)
    write_rows(context.out / "dropped.jsonl", pool.rejected)
    write_rows(context.out / "dropped_paragraphs.jsonl", split.unused)
    assert_no_leak(context)
    if context.recipe.teacher.url and not domain.has_episodes:
        split.counts.setdefault("teacher", {})["answers"] = _ask_teacher(context, tasks)
    return {
        "prompts": len(tasks),
        "kinds": Counter(task.kind for task in tasks),
        "dropped": Counter(row.reason for row in pool.rejected),
        **split.counts,
    }


def _ask_teacher(context: Context, tasks: list[Task]) -> dict[str, int]:
    """Only now, so that it is shown no task that decontamination has dropped."""
    recipe, teacher = context.recipe, teacher_of(context.recipe, "SFT on its answers")
    chosen = choose_tasks(tasks, recipe.teacher.answers, recipe.seed)
    kept, counts = collect(context.domain, chosen, partial(teacher.map, "answers", teacher.ask))
    write_rows(context.out / DEMONSTRATIONS, kept)
    return counts


def assert_no_leak(context: Context) -> None:
    """Checks the file as it was written, whatever the filters above did."""
    domain, workdir = context.domain, context.workdir

    def tasks() -> Iterator[Task]:
        return domain.read_tasks(context.out / PROMPTS)

    held_out = {(document.source, document.path) for document in read_documents(context.workdir, "val")}
    leaks = find_contaminated(domain, workdir, tasks(), "val") | find_benchmark_leaks(domain, workdir, tasks())
    leaks |= {task.id for task in tasks() if (task.origin.source, task.origin.path) in held_out}
    if leaks:
        raise HopperlineError(
            f"The training prompts overlap the validation side in {len(leaks)} tasks, such as {min(leaks)}. "
            "That is a fault in Hopperline: please report it."
        )


STAGE = Stage(RL_PROMPTS, run, keys=("domain", "seed", "rl_prompts", "mining", "code", "teacher"), scores=True)
