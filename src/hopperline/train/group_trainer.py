"""TRL's GRPO trainer, fed with whole scored groups in place of its own generation.

It keeps TRL's loss, optimizer and checkpoints. The methods that it overrides are private, so TRL is pinned, and a test
compares its gradient with the stock trainer's.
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
from trl.models.utils import disable_gradient_checkpointing
from trl.trainer.utils import pad

from hopperline.rollout.groups import Group
from hopperline.train.sharding import ShardsOnly

_STD_FLOOR = 1e-4  # as in TRL


@dataclass(frozen=True)
class _Row:
    prompt: Sequence[int]
    completion: Sequence[int]
    loss_mask: Sequence[int]
    logprobs: Sequence[float]
    advantage: float


_PADDING = _Row([0], [0], [0], [0.0], 0.0)


def micro_batches(groups: int, group_size: int, micro_batch: int, ranks: int) -> int:
    """The passes that each rank makes in a step. They must be equal, since every pass is a collective call."""
    return math.ceil(math.ceil(groups / ranks) * group_size / micro_batch)


def _rows(group: Group) -> list[_Row]:
    mean, spread = fmean(group.rewards), stdev(group.rewards) + _STD_FLOOR
    return [
        _Row(group.prompt_ids, each.ids, each.loss_mask, each.logprobs, (each.score.reward - mean) / spread)
        for each in group.attempts
    ]


def _scored_by_rollout(**_: Any) -> list[float]:
    raise AssertionError("TRL insists on a reward function, but groups arrive with their rewards.")


class GroupTrainer(ShardsOnly, GRPOTrainer):
    def __init__(
        self, next_groups: Callable[[int], list[Group]], corrects_sampler: bool = False, **options: Any
    ) -> None:
        """`next_groups` takes the number of finished steps, and must give every rank the same groups."""
        super().__init__(reward_funcs=_scored_by_rollout, train_dataset=Dataset.from_dict({"prompt": [""]}), **options)
        self.use_vllm = corrects_sampler  # set this late, it only turns on the loss's importance weights
        self._next_groups = next_groups
        self._waiting: list[dict[str, Any]] = []
        self._current: dict[str, Any] = {}
        self.gap_sum, self.gap_tokens = 0.0, 0

    def get_train_dataloader(self) -> Any:
        """Only a clock. The trainer reads ahead in it, and a step's groups must wait for the step before."""
        ticks = range(self.args.max_steps * self.args.gradient_accumulation_steps)
        return DataLoader(ticks, collate_fn=lambda _: {})

    def _prepare_inputs(self, _: Any) -> dict[str, Any]:
        if not self._waiting:
            self._waiting = self._deal(self._next_groups(self.state.global_step))
            self.gap_sum, self.gap_tokens = 0.0, 0
        self._current = batch = self._waiting.pop(0)
        if self.beta:
            batch["ref_per_token_logps"] = self._reference_logprobs(batch)
        return batch

    def _deal(self, groups: list[Group]) -> list[dict[str, Any]]:
        mine = groups[self.accelerator.process_index :: self.accelerator.num_processes]
        rows = [row for group in mine for row in _rows(group)]
        size, passes = self.args.per_device_train_batch_size, self.args.gradient_accumulation_steps
        tokens = sum(sum(attempt.loss_mask) for group in groups for attempt in group.attempts)
        rows += [_PADDING] * (size * passes - len(rows))  # TRL's loss gathers a value for each row from every rank
        return [self._batch(rows[n * size : (n + 1) * size], tokens) for n in range(passes)]

    def _batch(self, rows: list[_Row], tokens_in_step: int) -> dict[str, Any]:
        def padded(values: list[Sequence[float]], side: str = "right") -> Any:
            return pad([torch.tensor(value) for value in values], padding_side=side).to(self.accelerator.device)

        return {
            "prompt_ids": padded([row.prompt for row in rows], "left"),
            "prompt_mask": padded([[1] * len(row.prompt) for row in rows], "left"),
            "completion_ids": padded([row.completion for row in rows]),
            "completion_mask": padded([[1] * len(row.completion) for row in rows]),
            "tool_mask": padded([row.loss_mask for row in rows]),
            "sampling_per_token_logps": padded([row.logprobs for row in rows]),
            "advantages": torch.tensor([row.advantage for row in rows], device=self.accelerator.device),
            "num_items_in_batch": torch.tensor(float(tokens_in_step), device=self.accelerator.device),
        }

    @torch.no_grad()
    def _reference_logprobs(self, batch: dict[str, Any]) -> Any:
        """With LoRA, the reference is the model without its adapter."""
        lora = self.ref_model is None
        with (
            self.accelerator.unwrap_model(self.model).disable_adapter() if lora else nullcontext(),
            disable_gradient_checkpointing(self.model, self.args.gradient_checkpointing_kwargs),
        ):
            logprobs, *_ = super()._get_per_token_logps_and_entropies(
                self.model if lora else self.ref_model,
                torch.cat([batch["prompt_ids"], batch["completion_ids"]], dim=1),
                torch.cat([batch["prompt_mask"], batch["completion_mask"]], dim=1),
                batch["completion_ids"].shape[1],
            )
        return logprobs

    def _get_per_token_logps_and_entropies(self, *arguments: Any, **options: Any) -> Any:
        """Also measures how far the sampler's log-probabilities are from the trainer's."""
        result = super()._get_per_token_logps_and_entropies(*arguments, **options)
        gaps = (result[0].detach() - self._current["sampling_per_token_logps"]).abs()[self._current["tool_mask"] == 1]
        self.gap_sum += float(gaps.sum())
        self.gap_tokens += len(gaps)
        return result
