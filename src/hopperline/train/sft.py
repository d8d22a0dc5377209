"""Supervised fine-tuning (SFT) on the training tasks' references. Its keys are `grpo.warm`, and its model `warm`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import torch
from transformers import Trainer, TrainingArguments

from hopperline.console import log
from hopperline.domains.interface import Domain
from hopperline.domains.registry import load_domain
from hopperline.errors import InputError
from hopperline.records import Task, seeded_uniform
from hopperline.renderers.chat import Renderer
from hopperline.rollout.runner import tokenize_reference
from hopperline.train.alarms import not_finite
from hopperline.train.fit import fit, training_process
from hopperline.train.job import Job
from hopperline.train.packing import IGNORED
from hopperline.train.replay import Replay
from hopperline.train.sharding import Sharded
from hopperline.train.supervisor import Supervisor


@dataclass(frozen=True)
class SftExample:
    ids: Sequence[int]
    loss_mask: Sequence[int]
    """1 for each token of the reference, and 0 for the rest."""


class _Trainer(Sharded, Trainer):
    pass


def draw_examples(
    tasks: Sequence[Task], renderer: Renderer, domain: Domain, context: int, wanted: int, seed: int
) -> list[SftExample]:
    """Examples are drawn from each origin in turn, so even a short SFT run sees many. Each epoch has a new order."""
    known: dict[str, SftExample] = {}

    def fits(task: Task) -> bool:
        if task.id not in known:
            known[task.id] = SftExample(*tokenize_reference(task, renderer, domain.task_set(task)))
        return len(known[task.id].ids) <= context

    shown = [task for task in tasks if task.reference is not None]
    if not any(map(fits, shown)):
        raise InputError(
            f"SFT has nothing to show: none of the {len(tasks)} training tasks has a reference that fits in "
            f"{context} tokens with its prompt. Raise grpo.max_new_tokens, or set grpo.warm.steps to 0."
        )
    order = (task for epoch in count() for task in _interleave_origins(shown, seed, epoch) if fits(task))
    return [known[task.id] for task in islice(order, wanted)]


def _interleave_origins(tasks: Sequence[Task], seed: int, epoch: int) -> list[Task]:
    turns: dict[tuple[str, ...], int] = {}
    places = {}
    for task in sorted(tasks, key=lambda task: seeded_uniform(seed, "warm", epoch, task.id)):
        origin = (task.kind, *task.origin.key)
        turns[origin] = turn = turns.get(origin, 0) + 1
        places[task.id] = turn, seeded_uniform(seed, "warm turn", epoch, task.id)
    return sorted(tasks, key=lambda task: places[task.id])


def _with_replay(job: Job, examples: Sequence[SftExample], share: float) -> list[SftExample]:
    """As many rows in all, with the replayed ones spread evenly among them."""
    texts = map(Replay.of_run(job).window, count())
    replayed, own = (SftExample(ids, [1] * len(ids)) for ids in texts), iter(examples)
    return [next(replayed if int((row + 1) * share) > int(row * share) else own) for row in range(len(examples))]


def collate(batch: Sequence[SftExample]) -> dict[str, Any]:
    """Padding comes last, so no real token sees it. Logits are computed only where some row has an answer."""
    width = max(len(each.ids) for each in batch) - 1
    ids, targets = torch.zeros(len(batch), width, dtype=torch.long), torch.full((len(batch), width), IGNORED)
    for row, each in enumerate(batch):
        tokens, length = torch.tensor(each.ids), len(each.ids) - 1
        ids[row, :length] = tokens[:-1]
        targets[row, :length] = tokens[1:].masked_fill(torch.tensor(each.loss_mask[1:]) == 0, IGNORED)
    columns = (targets != IGNORED).any(0).nonzero()[:, 0]
    targets = targets[:, columns].contiguous()
    return {"input_ids": ids, "logits_to_keep": columns, "labels": targets, "shift_labels": targets, "use_cache": False}


def train(job: Job, tasks: Sequence[Task]) -> None:
    """Runs on every worker."""
    settings, renderer = job.settings, job.renderer()
    steps, size = job.recipe.grpo.warm.steps_for(len(tasks)), settings.batch_size
    shown = draw_examples(tasks, renderer, load_domain(job.recipe), job.context_tokens, steps * size, job.recipe.seed)
    if share := job.recipe.grpo.warm.replay:
        shown = _with_replay(job, shown, share)
    log.info("warm: %d tasks; %d steps of %d", len(tasks), steps, size)
    # Within a step, like lengths go together, which saves padding.
    batches = (shown[start : start + size] for start in range(0, len(shown), size))
    rows = [row for batch in batches for row in sorted(batch, key=lambda each: len(each.ids))]
    with training_process(job) as watchdog:
        arguments = TrainingArguments(**job.supervised_arguments(steps))
        trainer = _Trainer(model=job.load_with_lora(), args=arguments, data_collator=collate, train_dataset=rows)
        fit(job, trainer, Supervisor(job, watchdog, [not_finite(job.table)], lambda _: {}))
