"""GRPO: joins a rollout to the trainer."""

import json
import textwrap
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from trl import GRPOConfig

from hopperline.artifacts.files import write_json
from hopperline.console import log
from hopperline.domain import Domain, Scorer
from hopperline.records import Task
from hopperline.rollout.groups import Group, Player
from hopperline.rollout.local_sampler import LocalSampler
from hopperline.rollout.rollout import Rollout
from hopperline.rollout.tokens import Codec
from hopperline.train.group_trainer import GroupTrainer, micro_batches
from hopperline.train.job import Job
from hopperline.train.metrics import Metrics, MetricsFile
from hopperline.train.supervisor import Supervisor

_ROLLOUT_STATE = "rollout.json"


def grpo_config(job: Job, steps: int) -> Any:
    settings = job.recipe.grpo
    passes = micro_batches(settings.batch_size // settings.group_size, settings.group_size, settings.micro_batch, 1)
    return GRPOConfig(
        **job.arguments(steps, passes),
        lr_scheduler_type="constant_with_warmup",
        num_generations=settings.group_size,
        max_completion_length=settings.max_new_tokens,
        temperature=settings.temperature,
        beta=settings.kl,
        loss_type="dapo",  # the mean over the step's tokens, which neither padding nor the number of ranks changes
        disable_dropout=True,
    )


def train(job: Job, domain: Domain, tasks: Sequence[Task]) -> dict[str, Any]:
    settings = job.recipe.grpo
    per_step = settings.batch_size // settings.group_size
    steps = job.steps(len(tasks), per_step)
    log.info("grpo: %d tasks; %d steps of %d groups of %d", len(tasks), steps, per_step, settings.group_size)
    groups: list[Group] = []

    def next_groups(step: int) -> list[Group]:
        trainer.model.eval()
        with trainer.accelerator.autocast():
            groups[:] = rollout.next_groups(per_step, weights_version=step)
        trainer.model.train()
        if step % settings.sample_every_steps == 0:
            _show_sample(groups[0])
        return groups

    def measure(logs: Metrics) -> Metrics:
        return {**summarise(groups), "kl": logs.get("kl"), "logprob_gap": trainer.gap_sum / trainer.gap_tokens}

    def save_state(checkpoint: Path) -> None:
        write_json(checkpoint / _ROLLOUT_STATE, rollout.state())

    arguments = grpo_config(job, steps)
    trainer = GroupTrainer(
        next_groups,
        model=job.load_model(),
        args=arguments,
        processing_class=job.start.tokenizer(),
        peft_config=job.lora(),
    )
    with Scorer(domain) as scorer:
        player = Player(
            LocalSampler(trainer.model, settings.batch_size),
            Codec(job.start.tokenizer()),
            scorer,
            settings.max_new_tokens,
            settings.temperature,
            settings.group_size,
        )
        rollout = Rollout(tasks, player, job.recipe.seed)
        if checkpoint := job.checkpoints.latest():
            rollout.restore(json.loads((checkpoint / _ROLLOUT_STATE).read_text()))
        job.fit(trainer, Supervisor(job.name, settings, job.checkpoints, measure, save_state))
    rows = MetricsFile(job.out).read()
    return {"steps": steps, "zero_variance": fmean(row["zero_variance"] for row in rows)}


def summarise(groups: Sequence[Group]) -> Metrics:
    attempts = [attempt for group in groups for attempt in group.attempts]
    parts = [attempt.score.parts for attempt in attempts]
    names = dict.fromkeys(name for each in parts for name in each)
    return {
        "reward": fmean(attempt.score.reward for attempt in attempts),
        "rewards": {name: fmean(each[name] for each in parts if name in each) for name in names},
        "zero_variance": fmean(len(set(group.rewards)) == 1 for group in groups),
        "length": fmean(sum(attempt.loss_mask) for attempt in attempts),
        "tasks": [group.task_id for group in groups],
    }


def _show_sample(group: Group) -> None:
    score = group.attempts[0].score
    text = textwrap.indent(score.answer.rstrip() or "(empty)", "    | ", lambda _: True)
    log.info("sample completion for %s, scored %.3f (%s):\n%s", group.task_id, score.reward, score.reason, text)
