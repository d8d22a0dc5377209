"""GRPO: joins the rollouts to the trainer."""

import math
import textwrap
from contextlib import closing
from functools import partial
from statistics import fmean
from typing import Any

from trl import GRPOConfig

from hopperline.console import log
from hopperline.rollout.runner import make_runner
from hopperline.rollout.stopwatch import Stopwatch
from hopperline.rollout.trajectory import Batch, TrajectoryGroup
from hopperline.train import ranks
from hopperline.train.alarms import grpo_alarms
from hopperline.train.feed import ROLLOUT_STATE, BatchFeed
from hopperline.train.fit import fit, training_process
from hopperline.train.group_trainer import GroupTrainer, ReplayLoss, micro_batches
from hopperline.train.job import Job
from hopperline.train.metrics import Metrics, measure_speed, summarise
from hopperline.train.policy import OwnPolicy, VllmPolicy
from hopperline.train.replay import Replay
from hopperline.train.supervisor import Supervisor
from hopperline.train.validation import Validation
from hopperline.train.validation_slice import ValidationSplit
from hopperline.train.watchdog import Watchdog
from hopperline.workdir.files import read_growing

_PROBE_TOKENS = 128


def grpo_arguments(job: Job, steps: int) -> dict[str, Any]:
    settings = job.recipe.grpo
    passes = micro_batches(settings.groups_per_step, settings.group_size, settings.micro_batch, settings.workers)
    passes += bool(settings.replay)
    return {
        **job.arguments(steps, passes),
        "lr_scheduler_type": "constant_with_warmup",
        "num_generations": passes
        * settings.micro_batch,  # TRL forms no groups here, but this must divide a step's rows
        "max_completion_length": settings.max_new_tokens,
        "temperature": settings.temperature,
        "beta": settings.kl,
        "disable_dropout": True,
        # For the reference model, which TRL would otherwise spread over the node's GPUs before sharding it.
        "model_init_kwargs": {"device_map": None} if settings.sharding == "fsdp2" else None,
    }


def train(job: Job, split: ValidationSplit, server_url: str | None) -> dict[str, Any]:
    """Runs on every worker."""
    settings, tasks = job.recipe.grpo, len(split.train)
    steps = settings.steps(tasks, settings.groups_per_step)
    log.info("grpo: %d tasks; %d steps of %d groups of %d", tasks, steps, settings.groups_per_step, settings.group_size)
    if settings.shuffle_rewards:
        log.warning("grpo.shuffle_rewards is on: this run is a control, and should learn nothing")
    with training_process(job) as watchdog:
        loop = _Loop(job, watchdog, split, steps, server_url)
        with closing(loop.feed):
            fit(job, loop.trainer, loop.supervisor, loop.validation.save_chosen)
    return ranks.on_first(lambda: _counts(read_growing(job.metrics_path), loop.validation.chosen_step))


def has_begun(job: Job) -> bool:
    """Whether the stage's checkpoints are GRPO's. Until then they are SFT's."""
    return (latest := job.checkpoints.latest()) is not None and (latest / ROLLOUT_STATE).exists()


def _replay_loss(job: Job) -> ReplayLoss:
    settings, replay = job.recipe.grpo, Replay.of_run(job)
    each = math.ceil(settings.replay * settings.batch_size)
    return ReplayLoss(settings.replay, lambda step: [replay.window(step * each + n, "grpo") for n in range(each)])


class _Loop:
    """What happens around each of the trainer's steps."""

    def __init__(
        self, job: Job, watchdog: Watchdog, split: ValidationSplit, steps: int, server_url: str | None
    ) -> None:
        recipe = job.recipe
        self._settings = settings = recipe.grpo
        arguments, renderer = GRPOConfig(**grpo_arguments(job, steps)), job.renderer()
        self.trainer = GroupTrainer(
            self._next_groups,
            corrects_sampler=settings.sampler != "transformers",
            **job.path_options(),
            replay=_replay_loss(job) if settings.replay else None,
            model=job.load_model(),
            args=arguments,
            processing_class=job.start.tokenizer(),
            peft_config=job.lora(),
        )
        self._policy: OwnPolicy | VllmPolicy = OwnPolicy(self.trainer, settings.batch_size)
        if settings.sampler != "transformers":
            prompt = renderer.prompt(split.train[0].request).ids[-_PROBE_TOKENS:]
            self._policy = VllmPolicy(job, self.trainer, prompt, server_url)
        self._synced, self._is_syncing, self._stopwatch = -1, False, Stopwatch()
        sample = None if server_url else self._policy.sample
        runner = partial(make_runner, recipe, job.start, job.context_tokens, server_url, sample)
        self.feed = BatchFeed(job, split.train, runner, steps, self._stopwatch)
        self.validation = Validation(job, split.val, self.feed.play_greedily, steps)
        self.supervisor = Supervisor(job, watchdog, grpo_alarms(recipe.alarms), self._measure, self.feed.save)
        self._batch = Batch([], [])
        self._at_start: Metrics = {}

    def _next_groups(self, step: int) -> list[TrajectoryGroup]:
        self.trainer.model.eval()
        # With overlap, this step's batch is already there. Only the next one needs the server to have the weights.
        self._sync(step, wait=not self._settings.overlap or self._synced < 0)
        if step == 0 and self.validation.is_due(step):
            with self._stopwatch.timing("validation"):
                self._at_start = {f"start_{key}": value for key, value in self.validation.measure().items()}
            log.info("grpo before training  val_reward %.3f", self._at_start["start_val_reward"])
            self.supervisor.allow_time()
        self._batch = self.feed.next_batch(step, self._policy.wait_for_sync)
        self.trainer.model.train()
        if step % self._settings.sample_every_steps == 0:
            _show_sample(self._batch.played[0])
        return self._batch.kept

    def _sync(self, step: int, wait: bool = True) -> None:
        if self._synced != step:
            self.feed.wait_until_idle()
            with self._stopwatch.timing("sync"):
                self._policy.start_sync(step)
            self._synced, self._is_syncing = step, True
        if wait:
            self._finish_sync()

    def _finish_sync(self) -> None:
        if self._is_syncing:
            self._is_syncing = False
            with self._stopwatch.timing("sync"):
                if fault := self._policy.finish_sync():
                    raise self.supervisor.alarm(self._synced + 1, fault)

    def _measure(self, logs: Metrics) -> Metrics:
        trainer, step = self.trainer, self.trainer.state.global_step
        self._finish_sync()  # before a checkpoint can hold a batch from the wrong weights
        gap, staleness = logs["logprob_gap"], step - 1 - self._batch.kept[0].weights_version
        row = {
            **summarise(self._batch),
            "kl": logs.get("kl"),
            # A batch that is a step old differs by that step's update too, so only the probe has the same weights.
            "logprob_gap": self._policy.probe_gap if staleness else gap,
            **({} if (changed := self._policy.weights_changed) is None else {"weights_changed": changed}),
            **({"staleness": staleness, "stale_gap": gap} if self._settings.overlap else {}),
            **({"overlapped": self.feed.overlapped} if self.feed.overlapped else {}),
            **measure_speed(self._batch, self._stopwatch.lap(), self.supervisor.step_seconds()),
            "val_reward": None,
            "val_pass_rate": None,
            **(self._at_start if step == 1 else {}),
        }
        row = trainer.measure_speed(row["seconds"]) | row
        return row | self._validate(step) if self.validation.is_due(step) else row

    def _validate(self, step: int) -> Metrics:
        self.supervisor.allow_time()
        self.trainer.model.eval()
        self._sync(step)
        scores = self.validation.measure()
        self.supervisor.allow_time()
        self.validation.offer(step, scores["val_reward"], self.trainer)
        self.trainer.model.train()
        self._stopwatch.lap()  # none of this belongs to the next step
        return scores


def _counts(rows: list[Metrics], chosen_step: int) -> dict[str, Any]:
    counts = {"steps": len(rows), "zero_variance": fmean(row["zero_variance"] for row in rows)}
    if (best := rows[chosen_step - 1].get("val_reward")) is None:
        return counts
    if (start := rows[0]["start_val_reward"]) >= best:
        log.warning("No step of GRPO beat the model that it started from, whose val_reward is %.3f.", start)
    return counts | {"best_step": chosen_step, "start_val_reward": start, "val_reward": best}


def _show_sample(group: TrajectoryGroup) -> None:
    score = group.trajectories[0].score
    text = textwrap.indent(score.answer.rstrip() or "(empty)", "    | ", lambda _: True)
    log.info("sample completion for %s, scored %.3f (%s):\n%s", group.task_id, score.reward, score.reason, text)
