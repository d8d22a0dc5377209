"""TRL's GRPO trainer, fed with whole scored groups in place of its own generation.

The reference model, the optimizer and the checkpoints are TRL's. The loss is its `dapo` loss for one update a batch,
written out here because TRL's makes the host wait some twenty times a pass, for its metrics. A test compares the
gradient with the stock trainer's. It has no term for balancing experts, which gpt-oss would weigh at 0.9.

The rows of a pass are computed as a prefix tree, so a group's prompt is computed once, and so is whatever its answers
start with in common.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import torch
from datasets import Dataset
from torch.utils.data import DataLoader
from trl import GRPOTrainer

from hopperline.models.tensors import to_device
from hopperline.rollout.trajectory import TrajectoryGroup
from hopperline.train import ranks
from hopperline.train.layouts import Layout, Pass, Scored
from hopperline.train.pass_trainer import PassTrainer

_STD_FLOOR = 1e-4  # as in TRL
_NOTHING = Scored.whole([0] * 8)
"""Every pass is a collective call, so a rank with no rows left computes this, with a weight of 0."""
_TOKEN_MEANS = ("kl", "entropy", "logprob_gap")


@dataclass(frozen=True)
class _Row:
    sequence: Scored
    sampled: Sequence[float]
    """The sampler's log-probability of each scored token."""
    advantage: float


@dataclass(frozen=True)
class ReplayLoss:
    """`weight` times the mean cross-entropy of a step's windows of text is added to the GRPO loss."""

    weight: float
    windows: Callable[[int], Sequence[Sequence[int]]]


def micro_batches(groups: int, group_size: int, micro_batch: int, ranks: int) -> int:
    """The passes that each rank makes in a step. They must be equal, since every pass is a collective call."""
    return math.ceil(math.ceil(groups / ranks) * group_size / micro_batch)


def _rows(group: TrajectoryGroup) -> list[_Row]:
    """A trajectory's advantage is its reward less the group's mean, over the group's standard deviation."""
    mean, spread, rows = fmean(group.rewards), stdev(group.rewards) + _STD_FLOOR, []
    for each in group.trajectories:
        in_loss = [place for place, counts in enumerate(each.loss_mask) if counts]
        sequence = Scored((*group.prompt_ids, *each.ids), [len(group.prompt_ids) - 1 + place for place in in_loss])
        rows.append(_Row(sequence, [each.logprobs[place] for place in in_loss], (each.score.reward - mean) / spread))
    return rows


def _scored_by_rollout(**_: Any) -> list[float]:
    raise AssertionError("TRL insists on a reward function, but groups arrive with their rewards.")


class GroupTrainer(PassTrainer, GRPOTrainer):
    def __init__(
        self,
        next_groups: Callable[[int], list[TrajectoryGroup]],
        corrects_sampler: bool = False,
        attention: str = "sdpa",
        replay: ReplayLoss | None = None,
        **options: Any,
    ) -> None:
        """`next_groups` takes the number of finished steps, and must give every rank the same groups.

        With `replay`, the last of a step's passes is of replayed text.
        """
        options |= {"reward_funcs": _scored_by_rollout, "train_dataset": Dataset.from_dict({"prompt": [""]})}
        super().__init__("GRPO computes a prompt again for each trajectory, which is slower", attention, **options)
        self._next_groups, self._corrects_sampler, self._replay = next_groups, corrects_sampler, replay
        self._waiting: list[dict[str, Any]] = []
        self._sums: list[Any] = []

    def get_train_dataloader(self) -> Any:
        """Yields only empty batches: the trainer reads ahead, and a step's groups must wait for the step before."""
        ticks = range(self.args.max_steps * self.args.gradient_accumulation_steps)
        return DataLoader(ticks, collate_fn=lambda _: {})

    def training_step(self, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        if not self._waiting:
            self._waiting = self.split_into_passes(self._next_groups(self.state.global_step))
        return super().training_step(model, self._waiting.pop(0), *arguments, **options)

    def _prepare_inputs(self, batch: dict[str, Any]) -> dict[str, Any]:
        return batch

    def split_into_passes(self, groups: list[TrajectoryGroup]) -> list[dict[str, Any]]:
        """The loss is a mean over the step's tokens. Gradients are a mean over the ranks."""
        rows = [row for group in groups[ranks.rank() :: ranks.count()] for row in _rows(group)]
        size, passes = self.args.per_device_train_batch_size, self.args.gradient_accumulation_steps - bool(self._replay)
        self._step_tokens = max(1, sum(sum(each.loss_mask) for group in groups for each in group.trajectories))
        self.longest = max(len(group.prompt_ids) + len(each.ids) for group in groups for each in group.trajectories)
        self._sums = []
        batches = [self._batch(rows[n * size : (n + 1) * size]) for n in range(passes)]
        return [*batches, self._replay_batch(self._replay)] if self._replay else batches

    def _batch(self, rows: list[_Row]) -> dict[str, Any]:
        weight = ranks.count() / self._step_tokens
        if not any(row.sampled for row in rows):
            rows, weight = [_Row(_NOTHING, [0.0] * len(_NOTHING.positions), 0.0)], 0.0
        return {"work": Pass([[row.sequence] for row in rows], [weight] * len(rows)), "rows": tuple(rows)}

    def _replay_batch(self, replay: ReplayLoss) -> dict[str, Any]:
        windows = replay.windows(self.state.global_step)
        self.longest = max(self.longest, *map(len, windows))
        weight = replay.weight * ranks.count() / sum(len(each) - 1 for each in windows)
        mine = [[Scored.whole(each)] for each in windows[ranks.rank() :: ranks.count()]]
        return {"work": Pass(mine, [weight] * len(mine), share=False) if mine else Pass([[_NOTHING]], [0.0])}

    def pass_loss(self, model: Any, batch: dict[str, Any], layout: Layout) -> Any:
        if "rows" not in batch:
            layout.temperature = 1.0
            return super().pass_loss(model, batch, layout)
        work, rows, device = batch["work"], batch["rows"], self.accelerator.device
        reference = self._reference_logprobs(layout) if self.beta else None
        logprobs, entropies = self.score(model, layout, entropy=True)
        drift = logprobs.detach() - to_device([each for row in rows for each in row.sampled], device, "float32")
        ratio = (logprobs - logprobs.detach()).exp()  # 1, with the policy's gradient. So nothing is ever clipped
        losses = -ratio * work.for_each_token([row.advantage for row in rows], device)
        if self._corrects_sampler:  # for vLLM's rounding, and for a batch that is a step old
            losses = losses * drift.nan_to_num().exp().clamp(max=self.vllm_importance_sampling_clip_max)
        kl = torch.zeros_like(drift)
        if reference is not None:
            kl = ((reference - logprobs).exp() - (reference - logprobs) - 1) * ratio
            losses = losses + self.beta * kl
        if work.weights[0] and not self.trial:
            self._sums.append(torch.stack([kl.detach(), entropies, drift.abs()]).sum(1))
        return (losses * work.for_each_token(work.weights, device)).sum()

    @torch.no_grad()
    def _reference_logprobs(self, layout: Layout) -> Any:
        """With LoRA, the reference is the model without its adapter."""
        lora = self.ref_model is None
        with self.accelerator.unwrap_model(self.model).disable_adapter() if lora else nullcontext():
            return self.score(self.model if lora else self.ref_model, layout, trains=False)[0]

    def log(self, logs: dict[str, Any], *arguments: Any, **options: Any) -> None:
        """Adds means over the step's tokens. `logprob_gap` is from the sampler's log-probabilities to the trainer's."""
        if "loss" in logs:
            mine = torch.stack(self._sums).sum(0).tolist() if self._sums else [0.0] * len(_TOKEN_MEANS)
            means = (sum(each) / self._step_tokens for each in zip(*ranks.gather(mine), strict=True))
            logs |= {name: mean for name, mean in zip(_TOKEN_MEANS, means, strict=True) if name != "kl" or self.beta}
        super().log(logs, *arguments, **options)
