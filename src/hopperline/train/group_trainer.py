"""TRL's GRPO trainer, fed with whole scored groups in place of its own generation.

The GRPO loss is TRL's `GRPOTrainer._compute_loss`, and the optimizer and checkpoints are TRL's too. This module gives
that loss its advantages, in `_rows`, and its log-probabilities. The methods that it overrides are private, so TRL is
pinned, and a test compares its gradient with the stock trainer's. The rows of a pass are computed as a prefix tree, so
a group's prompt is computed once, and so is whatever its answers start with in common.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import torch
from datasets import Dataset
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader
from trl import GRPOTrainer
from trl.trainer.utils import pad

from hopperline.models.prefix_tree import prefix_tree
from hopperline.rollout.trajectory import TrajectoryGroup
from hopperline.train.fast_path import FastPath, tree_logprobs
from hopperline.train.flops import FlopMeter
from hopperline.train.sharding import Sharded

_STD_FLOOR = 1e-4  # as in TRL


@dataclass(frozen=True)
class _Row:
    prompt: Sequence[int]
    completion: Sequence[int]
    loss_mask: Sequence[int]
    logprobs: Sequence[float]
    advantage: float


_PADDING = _Row([0], [0], [0], [0.0], 0.0)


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
    mean, spread = fmean(group.rewards), stdev(group.rewards) + _STD_FLOOR
    return [
        _Row(group.prompt_ids, each.ids, each.loss_mask, each.logprobs, (each.score.reward - mean) / spread)
        for each in group.trajectories
    ]


def _probe(group: TrajectoryGroup) -> list[_Row]:
    """Short rows of real tokens that part in the prompt, at its end and in the answer."""
    prompt, answer = group.prompt_ids[-24:], [*group.trajectories[0].ids, *group.prompt_ids][:8]
    pairs = [(prompt, answer), (prompt, answer[:4] + answer[:2]), (prompt, answer[1:]), (prompt[::-1], answer)]
    return [_Row(start, rest, [1] * len(rest), [0.0] * len(rest), 0.0) for start, rest in pairs]


def _scored_by_rollout(**_: Any) -> list[float]:
    raise AssertionError("TRL insists on a reward function, but groups arrive with their rewards.")


class GroupTrainer(Sharded, GRPOTrainer):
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
        super().__init__(reward_funcs=_scored_by_rollout, train_dataset=Dataset.from_dict({"prompt": [""]}), **options)
        self.use_vllm = corrects_sampler  # set this late, it only turns on the loss's importance weights
        self._next_groups, self._replay = next_groups, replay
        self._waiting: list[dict[str, Any]] = []
        self._current: dict[str, Any] = {}
        self.gap_sum, self.gap_tokens = 0.0, 0
        self.fast_path = FastPath(attention, "GRPO computes a prompt again for each trajectory, which is slower")
        self._shares = False
        self.meter = FlopMeter(self.model, self.args.bf16)

    def get_train_dataloader(self) -> Any:
        """Yields only empty batches: the trainer reads ahead, and a step's groups must wait for the step before."""
        ticks = range(self.args.max_steps * self.args.gradient_accumulation_steps)
        return DataLoader(ticks, collate_fn=lambda _: {})

    def _prepare_inputs(self, _: Any) -> dict[str, Any]:
        if not self._waiting:
            groups = self._next_groups(self.state.global_step)
            self._choose_path(groups)
            self._waiting = self._split_into_passes(groups)
            if self._replay:
                self._waiting.append(self._replay_batch(self._replay))
            self.gap_sum, self.gap_tokens = 0.0, 0
        self._current = batch = self._waiting.pop(0)
        if "replay_weights" in batch:
            return batch
        if not self._shares:
            self._count_plain_passes(batch["rows"])
        if self.beta:
            batch["ref_per_token_logps"] = self._reference_logprobs(batch)
        return batch

    def compute_loss(self, model: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        if "replay_weights" not in inputs:
            return super().compute_loss(model, inputs, *arguments, **options)
        logits = model(input_ids=inputs["ids"][:, :-1], use_cache=False).logits
        losses = cross_entropy(logits.flatten(0, 1).float(), inputs["ids"][:, 1:].flatten(), reduction="none")
        return (losses * inputs["replay_weights"].flatten()).sum()

    def _replay_batch(self, replay: ReplayLoss) -> dict[str, Any]:
        windows, ranks = replay.windows(self.state.global_step), self.accelerator.num_processes
        weight = replay.weight * ranks / sum(len(each) - 1 for each in windows)  # gradients are a mean over the ranks
        mine = [(each, weight) for each in windows[self.accelerator.process_index :: ranks]] or [([0, 0], 0.0)]
        positions = [position for each, _ in mine for position in range(len(each) - 1)]
        self.meter.count(positions, len(positions), backward=True)
        return {
            "ids": self._pad([each for each, _ in mine]),
            "replay_weights": self._pad([[share] * (len(each) - 1) for each, share in mine]),
        }

    def _pad(self, values: Sequence[Sequence[float]], side: str = "right") -> Any:
        return pad([torch.tensor(value) for value in values], padding_side=side).to(self.accelerator.device)

    def _choose_path(self, groups: list[TrajectoryGroup]) -> None:
        probe = self._batch(_probe(groups[0]), 0)
        model, *reference = (self.accelerator.unwrap_model(m) for m in (self.model, self.ref_model) if m is not None)
        with self.accelerator.autocast():
            self.fast_path.check(
                [model, *reference],
                lambda: self._shared_logprobs(self.model, probe)[0],
                lambda: self._plain_logprobs(self.model, probe),
            )
        longest = max(len(group.prompt_ids) + len(each.ids) for group in groups for each in group.trajectories)
        self._shares = self.fast_path.takes(model, longest)

    def _count_plain_passes(self, rows: list[_Row]) -> None:
        positions = [position for row in rows for position in range(len(row.prompt) + len(row.completion) - 1)]
        for backward in (True, False) if self.beta else (True,):
            self.meter.count(positions, sum(sum(row.loss_mask) for row in rows), backward)

    def _split_into_passes(self, groups: list[TrajectoryGroup]) -> list[dict[str, Any]]:
        mine = groups[self.accelerator.process_index :: self.accelerator.num_processes]
        rows = [row for group in mine for row in _rows(group)]
        size, passes = self.args.per_device_train_batch_size, self.args.gradient_accumulation_steps - bool(self._replay)
        tokens = sum(sum(each.loss_mask) for group in groups for each in group.trajectories)
        rows += [_PADDING] * (size * passes - len(rows))  # TRL's loss gathers a value for each row from every rank
        return [self._batch(rows[n * size : (n + 1) * size], tokens) for n in range(passes)]

    def _batch(self, rows: list[_Row], tokens_in_step: int) -> dict[str, Any]:
        return {
            "rows": rows,
            "prompt_ids": self._pad([row.prompt for row in rows], "left"),
            "prompt_mask": self._pad([[1] * len(row.prompt) for row in rows], "left"),
            "completion_ids": self._pad([row.completion for row in rows]),
            "completion_mask": self._pad([[1] * len(row.completion) for row in rows]),
            "tool_mask": self._pad([row.loss_mask for row in rows]),
            "sampling_per_token_logps": self._pad([row.logprobs for row in rows]),
            "advantages": torch.tensor([row.advantage for row in rows], device=self.accelerator.device),
            "num_items_in_batch": torch.tensor(float(tokens_in_step), device=self.accelerator.device),
        }

    @torch.no_grad()
    def _reference_logprobs(self, batch: dict[str, Any]) -> Any:
        """With LoRA, the reference is the model without its adapter."""
        lora = self.ref_model is None
        model = self.model if lora else self.ref_model
        with self.accelerator.unwrap_model(self.model).disable_adapter() if lora else nullcontext():
            return self._shared_logprobs(model, batch)[0] if self._shares else self._plain_logprobs(model, batch)

    def _plain_logprobs(self, model: Any, batch: dict[str, Any]) -> Any:
        ids = torch.cat([batch["prompt_ids"], batch["completion_ids"]], dim=1)
        mask = torch.cat([batch["prompt_mask"], batch["completion_mask"]], dim=1)
        return super()._get_per_token_logps_and_entropies(model, ids, mask, batch["completion_ids"].shape[1])[0]

    def _shared_logprobs(self, model: Any, batch: dict[str, Any], entropy: bool = False) -> tuple[Any, Any]:
        """Log-probabilities and entropies in the shape of the batch's completions, and 0 outside the loss."""
        rows, device = batch["rows"], self.accelerator.device
        tree = prefix_tree([(*row.prompt, *row.completion) for row in rows])
        wanted = [
            node
            for row, path in zip(rows, tree.paths, strict=True)
            for node, counts in zip(path[len(row.prompt) - 1 :], row.loss_mask, strict=True)
            if counts
        ]
        # A pass of padding alone still needs a loss that leads back to the weights.
        scored = {node: number for number, node in enumerate(sorted(set(wanted)) or [0])}
        with self.accelerator.autocast():
            logprobs, entropies = tree_logprobs(
                model, tree, list(scored), self.temperature, device, self.fast_path.kernel, entropy
            )
        if self._shares:  # and so this is not the probe
            self.meter.count(tree.positions, len(scored), backward=torch.is_grad_enabled())
        in_loss = batch["tool_mask"] == 1
        picks = torch.tensor([scored[node] for node in wanted], device=device, dtype=torch.long)

        def spread(values: Any) -> Any:
            return values.new_zeros(in_loss.shape).masked_scatter(in_loss, values[picks])

        return spread(logprobs), spread(entropies) if entropy else None

    def _get_per_token_logps_and_entropies(self, model: Any, *arguments: Any, **options: Any) -> Any:
        """Also measures how far the sampler's log-probabilities are from the trainer's."""
        if self._shares:
            result = (*self._shared_logprobs(model, self._current, entropy=True), None)
        else:
            result = super()._get_per_token_logps_and_entropies(model, *arguments, **options)
        gaps = (result[0].detach() - self._current["sampling_per_token_logps"]).abs()[self._current["tool_mask"] == 1]
        self.gap_sum += float(gaps.sum())
        self.gap_tokens += len(gaps)
        return result
