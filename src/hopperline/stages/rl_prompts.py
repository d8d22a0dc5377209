"""Stage 05: the training side to tasks for GRPO."""

from collections import Counter
from collections.abc import Iterable, Iterator

from hopperline.data.decontamination import AnswerIndex, text_digest
from hopperline.domains.interface import PERPLEXITY, Domain
from hopperline.domains.selection import TaskPool, find_contaminated
from hopperline.errors import HopperlineError, InputError
from hopperline.records import Task
from hopperline.stages import BENCHMARKS, DATA_PREP, RL_PROMPTS, Context, Counts, Stage
from hopperline.workdir.files import read_rows, write_rows

PROMPTS = "prompts.jsonl"


def run(context: Context) -> Counts:
    settings = context.recipe.rl_prompts
    kinds = settings.kinds or context.domain.training_kinds
    with TaskPool(context, "train", kinds, settings) as pool:
        pool.drop(set(_find_repeats(context.domain, pool.tasks())), "same prompt as another task")
        pool.clear_of("val")
        pool.drop(_find_benchmark_leaks(context, pool.tasks()), "holds a benchmark's answer or prompt")
        tasks, _ = pool.choose(pool.candidates, flawed_too=False)
    own = [kind for kind in kinds if kind not in context.domain.whole_suites]
    if not tasks or (own and not any(task.kind in own for task in tasks)):
        generated = ",".join(dict.fromkeys(task.kind for task in tasks))
        raise InputError(
            f"{RL_PROMPTS}/{PROMPTS} has no tasks{' from the sources' * bool(tasks)}: on the training side, "
            f"{pool.explain(own or kinds, 'rl_prompts')}. Add a source, or the files that these documents include."
            + (f" Or go without: --set rl_prompts.kinds={generated}" if tasks else "")
        )
    write_rows(context.out / PROMPTS, tasks)
    write_rows(context.out / "dropped.jsonl", pool.rejected)
    write_rows(context.out / "dropped_paragraphs.jsonl", pool.unused)
    assert_no_leak(context)
    return {
        "prompts": len(tasks),
        "kinds": Counter(task.kind for task in tasks),
        "dropped": Counter(row.reason for row in pool.rejected),
        **pool.counts,
    }


def _find_repeats(domain: Domain, tasks: Iterable[Task]) -> Iterator[str]:
    """One gap can serve several suites, and a grammar can repeat itself. To train on, each counts once."""
    seen = set()
    for task in tasks:
        if (key := text_digest(domain.question(task))) in seen:
            yield task.id
        seen.add(key)


def _find_benchmark_leaks(context: Context, tasks: Iterable[Task]) -> set[str]:
    """The ids of those that hold a benchmark's answer in their prompt or their own answer, or that are one."""
    domain, prompts, answers = context.domain, set(), AnswerIndex()
    for path in sorted((context.workdir / BENCHMARKS).glob("*.jsonl")):
        for task in read_rows(path, Task) if path.stem != PERPLEXITY else ():
            prompts.add(text_digest(domain.question(task)))
            for lines in domain.answer_views(task):
                answers.add(task.id, lines)
    return {
        task.id
        for task in tasks
        if text_digest(domain.question(task)) in prompts or any(map(answers.found_in, domain.training_views(task)))
    }


def assert_no_leak(context: Context) -> None:
    """Checks the file as it was written, whatever the filters above did."""

    def tasks() -> Iterator[Task]:
        return read_rows(context.out / PROMPTS, Task)

    held_out = {(document.source, document.path) for document in context.documents("val")}
    leaks = find_contaminated(context, tasks(), "val") | _find_benchmark_leaks(context, tasks())
    leaks |= {task.id for task in tasks() if (task.origin.source, task.origin.path) in held_out}
    if leaks:
        raise HopperlineError(
            f"The training prompts overlap the validation side in {len(leaks)} tasks, such as {min(leaks)}. "
            "That is a fault in Hopperline: please report it."
        )


STAGE = Stage(
    RL_PROMPTS,
    run,
    keys=("domain", "seed", "rl_prompts", "mining"),
    reads={DATA_PREP: ("train", "val", "includes"), BENCHMARKS: ("",)},
    scores=True,
)
