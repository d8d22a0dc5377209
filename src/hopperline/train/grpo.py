"""GRPO: joins a rollout to the trainer."""

import json
import textwrap
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from trl import GRPOConfig

from hopperline.artifacts.files import write_json
from hopperline.console import log
from hopperline.domains import load_domain
from hopperline.records import Task
from hopperline.rollout.groups import Group, Player
from hopperline.rollout.rollout import Rollout
from hopperline.rollout.tokens import Codec
from hopperline.train import ranks
from hopperline.train.alarms import grpo_alarms
from hopperline.train.fit import fit, training_process
from hopperline.train.group_trainer import GroupTrainer, micro_batches
from hopperline.train.job import Job
from hopperline.train.metrics import Metrics, MetricsFile
from hopperline.train.policy import OwnPolicy, Policy, SharedScorer, VllmPolicy
from hopperline.train.supervisor import Supervisor

_ROLLOUT_STATE = "rollout.json"
_PROBE_TOKENS = 128


def grpo_arguments(job: Job, steps: int) -> dict[str, Any]:
    settings = job.recipe.grpo
    passes = micro_batches(settings.groups_per_step, settings.group_size, settings.micro_batch, settings.workers)
    return {
        **job.arguments(steps, passes),
        "lr_scheduler_type": "constant_with_warmup",
        "num_generations": settings.group_size,
        "max_completion_length": settings.max_new_tokens,
        "temperature": settings.temperature,
        "beta": settings.kl,
        "loss_type": "dapo",  # the mean over the step's tokens, which neither padding nor the number of ranks changes
        "disable_dropout": True,
        # For vLLM's rounding. TRL's default weighs a whole sequence, which silences long answers in bfloat16.
        "vllm_importance_sampling_mode": "token_truncate",
        # For the reference model, which TRL would otherwise spread over the node's GPUs before sharding it.
        "model_init_kwargs": {"device_map": None} if settings.sharding == "fsdp2" else None,
    }


def train(job: Job, tasks: Sequence[Task], context_tokens: int, server_url: str | None) -> dict[str, Any]:
    """Runs on every worker."""
    recipe, settings = job.recipe, job.recipe.grpo
    steps = settings.steps(len(tasks), settings.groups_per_step)
    log.info(
        "grpo: %d tasks; %d steps of %d groups of %d", len(tasks), steps, settings.groups_per_step, settings.group_size
    )
    groups: list[Group] = []

    def next_groups(step: int) -> list[Group]:
        trainer.model.eval()
        if fault := policy.sync(step):
            raise supervisor.alarm(step + 1, fault)
        groups[:] = rollout.next_groups(settings.groups_per_step, weights_version=step)
        trainer.model.train()
        if step % settings.sample_every_steps == 0:
            _show_sample(groups[0])
        return groups

    def measure(logs: Metrics) -> Metrics:
        gaps, tokens = zip(*ranks.gather((trainer.gap_sum, trainer.gap_tokens)), strict=True)
        return {**summarise(groups), "kl": logs.get("kl"), "logprob_gap": sum(gaps) / sum(tokens)}

    def save_state(checkpoint: Path) -> None:
        write_json(checkpoint / _ROLLOUT_STATE, rollout.state())

    with training_process(job), SharedScorer(load_domain(recipe)) as scorer:
        arguments, codec = GRPOConfig(**grpo_arguments(job, steps)), Codec(job.start.tokenizer())
        trainer = GroupTrainer(
            next_groups,
            corrects_sampler=settings.sampler != "transformers",
            model=job.load_model(),
            args=arguments,
            processing_class=job.start.tokenizer(),
            peft_config=job.lora(),
        )
        policy: Policy = OwnPolicy(trainer, settings.batch_size)
        if settings.sampler != "transformers":
            probe = codec.prompt(tasks[0].prompt).ids[:_PROBE_TOKENS]
            policy = VllmPolicy(job, trainer, probe, context_tokens, server_url)
        player = Player(
            policy.sample, codec, scorer, settings.max_new_tokens, settings.temperature, settings.group_size
        )
        rollout = Rollout(tasks, player, recipe.seed)
        if checkpoint := job.checkpoints.latest():
            rollout.restore(json.loads((checkpoint / _ROLLOUT_STATE).read_text()))
        supervisor = Supervisor(job, grpo_alarms(recipe.alarms), measure, save_state)
        fit(job, trainer, supervisor)
    return {"steps": steps, "zero_variance": fmean(row["zero_variance"] for row in MetricsFile(job.out).read())}


def summarise(groups: Sequence[Group]) -> Metrics:
    attempts = [attempt for group in groups for attempt in group.attempts]
    parts = [attempt.score.parts for attempt in attempts]
    names = dict.fromkeys(name for each in parts for name in each)
    idle = fmean(attempt.score.idle for attempt in attempts)
    # One answer for one task is confidence. One answer for every task is collapse.
    alike = max(Counter(attempt.score.answer for attempt in attempts).values()) / len(attempts)
    return {
        "reward": fmean(attempt.score.reward for attempt in attempts),
        "rewards": {name: fmean(each[name] for each in parts if name in each) for name in names},
        "zero_variance": fmean(len(set(group.rewards)) == 1 for group in groups),
        "collapsed": max(idle, alike) if len({group.task_id for group in groups}) > 1 else idle,
        "length": fmean(sum(attempt.loss_mask) for attempt in attempts),
        "tasks": [group.task_id for group in groups],
    }


def _show_sample(group: Group) -> None:
    score = group.attempts[0].score
    text = textwrap.indent(score.answer.rstrip() or "(empty)", "    | ", lambda _: True)
    log.info("sample completion for %s, scored %.3f (%s):\n%s", group.task_id, score.reward, score.reason, text)
