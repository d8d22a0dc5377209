"""transformers' Trainer on SFT's examples. What the examples of a pass start with in common is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import Trainer
from trl.trainer.utils import add_fused_lm_head, pad

from hopperline.models.prefix_tree import prefix_tree
from hopperline.train.fast_path import FUSED_HEAD_DEVICES, FastPath, tree_logprobs
from hopperline.train.sharding import Sharded, plain_model

_PROBE_TOKENS = 24


@dataclass(frozen=True)
class SftExample:
    ids: Sequence[int]
    loss_mask: Sequence[int]
    """1 for each token of the reference, and 0 for the rest."""
    weight: float = 1.0
    """Of each of those tokens, in the loss of its pass."""

    @property
    def scored(self) -> list[int]:
        """The positions whose next token is in the loss."""
        return [position for position, counts in enumerate(self.loss_mask[1:]) if counts]


class ExampleTrainer(Sharded, Trainer):
    """A step's loss is the mean of its passes', over all ranks."""

    def __init__(self, context_tokens: int, attention: str = "sdpa", **options: Any) -> None:
        super().__init__(data_collator=lambda examples: {"examples": examples}, **options)
        self.fast_path = FastPath(attention, "SFT pads its examples and computes each one whole, which is slower")
        self._context_tokens = context_tokens
        if self.accelerator.device.type in FUSED_HEAD_DEVICES and attention != "plain":
            add_fused_lm_head(plain_model(self.model))
        start = list(self.train_dataset[0].ids[:_PROBE_TOKENS])
        self._probe = [SftExample(ids, [1] * len(ids)) for ids in (start, start[: len(start) // 2] + start[::-1])]

    def compute_loss(self, model: Any, inputs: dict[str, Any], *_: Any, **__: Any) -> Any:
        examples, unwrapped = inputs["examples"], self.accelerator.unwrap_model(self.model)
        with self.accelerator.autocast():
            self.fast_path.check(
                [unwrapped],
                lambda: self._shared_logprobs(model, self._probe),
                lambda: self._plain_logprobs(model, self._probe),
            )
            shares = self.fast_path.takes(unwrapped, self._context_tokens)
            logprobs = (self._shared_logprobs if shares else self._plain_logprobs)(model, examples)
        return -(logprobs * logprobs.new_tensor([each.weight for each in examples for _ in each.scored])).sum()

    def _shared_logprobs(self, model: Any, examples: Sequence[SftExample]) -> Any:
        tree = prefix_tree([each.ids for each in examples])
        nodes = [path[position] for each, path in zip(examples, tree.paths, strict=True) for position in each.scored]
        return tree_logprobs(model, tree, nodes, 1.0, self.accelerator.device, self.fast_path.kernel, False)[0]

    def _plain_logprobs(self, model: Any, examples: Sequence[SftExample]) -> Any:
        """Padding comes last, so no real token sees it. Logits are computed only where some row has an answer."""
        device = self.accelerator.device
        ids = pad([torch.tensor(each.ids) for each in examples]).to(device)
        places = [(row, position) for row, each in enumerate(examples) for position in each.scored]
        rows, positions = torch.tensor(places, device=device).T
        columns, picks = positions.unique(return_inverse=True)
        logits = model(input_ids=ids[:, :-1], logits_to_keep=columns, use_cache=False).logits[rows, picks]
        return logits.float().log_softmax(-1).gather(1, ids[rows, positions + 1, None])[:, 0]
