"""Supervised fine-tuning (SFT) on the training tasks' references. Its keys are `grpo.warm`, and its model `warm`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from statistics import fmean

from transformers import TrainingArguments

from hopperline.console import log
from hopperline.domains.interface import Domain
from hopperline.domains.registry import load_domain
from hopperline.errors import InputError
from hopperline.records import Task, seeded_uniform
from hopperline.renderers.chat import Renderer
from hopperline.rollout.runner import tokenize_reference
from hopperline.train.alarms import not_finite
from hopperline.train.example_trainer import ExampleTrainer, SftExample
from hopperline.train.fit import fit, training_process
from hopperline.train.job import Job
from hopperline.train.replay import Replay
from hopperline.train.supervisor import Supervisor


def draw_examples(
    tasks: Sequence[Task], renderer: Renderer, domain: Domain, context: int, wanted: int, seed: int
) -> list[SftExample]:
    """Examples are drawn from each origin in turn, so even a short SFT run sees many. Each epoch has a new order."""
    known: dict[str, SftExample] = {}

    def fits(task: Task) -> bool:
        if task.id not in known:
            known[task.id] = SftExample(*tokenize_reference(task, renderer, domain.task_set(task)))
        return len(known[task.id].ids) <= context

    shown = [task for task in tasks if task.reference is not None or hasattr(task, "shown")]
    if not any(map(fits, shown)):
        raise InputError(
            f"SFT has nothing to show: none of the {len(tasks)} training tasks has a reference that fits in "
            f"{context} tokens with its prompt. Raise grpo.max_new_tokens, or set grpo.warm.steps to 0."
        )
    settings = domain.recipe.grpo.warm
    epochs = (_mix_kinds(_interleave_origins(shown, seed, each, settings.siblings), settings.mix) for each in count())
    order = (task for epoch in epochs for turn in epoch for task in turn if fits(task))
    return [known[task.id] for task in islice(order, wanted)]


def _interleave_origins(tasks: Sequence[Task], seed: int, epoch: int, siblings: int) -> list[list[Task]]:
    """A turn is `siblings` tasks of one kind and origin. Those with a model's answer to show come first."""
    by_origin = defaultdict(list)
    for task in sorted(
        tasks, key=lambda task: (not hasattr(task, "shown"), seeded_uniform(seed, "warm", epoch, task.id))
    ):
        by_origin[task.kind, *task.origin.key].append(task)
    turns = {
        (first, seeded_uniform(seed, "warm turn", epoch, own[first].id)): own[first : first + siblings]
        for own in by_origin.values()
        for first in range(0, len(own), siblings)
    }
    return [turns[place] for place in sorted(turns)]


def _mix_kinds(turns: list[list[Task]], weights: Mapping[str, float]) -> list[list[Task]]:
    """Until it runs out, each kind has a share of the examples that follows its weight, which is 1 unless given."""
    if not weights:
        return turns
    shown, places = Counter[str](), []
    for turn in turns:
        shown[kind := turn[0].kind] += len(turn)
        places.append(shown[kind] / weights.get(kind, 1))
    return [turns[number] for number in sorted(range(len(turns)), key=places.__getitem__)]


def _with_replay(job: Job, examples: Sequence[SftExample], share: float) -> list[SftExample]:
    """As many rows in all, with the replayed ones spread evenly among them.

    A replayed window weighs as much as an average answer. At full weight, its many tokens would drown the tasks.
    """
    answer, texts = fmean(len(each.scored) for each in examples), map(Replay.of_run(job).window, count())
    replayed, own = (SftExample(ids, [1] * len(ids), answer / (len(ids) - 1)) for ids in texts), iter(examples)
    return [next(replayed if int((row + 1) * share) > int(row * share) else own) for row in range(len(examples))]


def in_steps(examples: Sequence[SftExample], batch_size: int, micro_batch: int) -> Iterator[SftExample]:
    """Weighted so that a step's loss is a mean over its tokens. Within a step, those that start alike go together."""
    for start in range(0, len(examples), batch_size):
        batch = sorted(examples[start : start + batch_size], key=lambda each: tuple(each.ids))
        scale = batch_size / micro_batch / sum(each.weight * len(each.scored) for each in batch)
        yield from (replace(each, weight=each.weight * scale) for each in batch)


def train(job: Job, tasks: Sequence[Task]) -> None:
    """Runs on every worker."""
    settings, renderer = job.settings, job.renderer()
    steps, size = job.recipe.grpo.warm.steps_for(len(tasks)), settings.batch_size
    shown = draw_examples(tasks, renderer, load_domain(job.recipe), job.context_tokens, steps * size, job.recipe.seed)
    if share := job.recipe.grpo.warm.replay:
        shown = _with_replay(job, shown, share)
    log.info("warm: %d tasks; %d steps of %d", len(tasks), steps, size)
    with training_process(job) as watchdog:
        arguments = TrainingArguments(**job.supervised_arguments(steps))
        trainer = ExampleTrainer(
            job.context_tokens,
            **job.path_options(),
            model=job.load_with_lora(),
            args=arguments,
            train_dataset=list(in_steps(shown, size, settings.micro_batch)),
        )
        supervisor: Supervisor = Supervisor(
            job, watchdog, [not_finite(job.table)], lambda _: trainer.measure_speed(supervisor.step_seconds())
        )
        fit(job, trainer, supervisor)
