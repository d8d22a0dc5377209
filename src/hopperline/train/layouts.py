"""A pass's sequences as a model's inputs: in one row, as a prefix tree, or in padded rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from hopperline.models.prefix_tree import PrefixTree, prefix_tree
from hopperline.models.tensors import to_device
from hopperline.models.tree_attention import tree_inputs


@dataclass(frozen=True)
class Scored:
    ids: Sequence[int]
    positions: Sequence[int]
    """Those whose next token is in the loss."""

    @classmethod
    def whole(cls, ids: Sequence[int]) -> "Scored":
        return cls(ids, range(len(ids) - 1))


@dataclass(frozen=True)
class Pass:
    """What one forward and backward pass reads. It gives a value for each scored position, in the order here."""

    rows: Sequence[Sequence[Scored]]
    """When padded, a row's sequences stand end to end."""
    weights: Sequence[float]
    """Of each sequence's scored tokens, in the loss."""
    share: bool = True

    @cached_property
    def sequences(self) -> list[Scored]:
        return [each for row in self.rows for each in row]

    @cached_property
    def tree(self) -> PrefixTree:
        return prefix_tree([each.ids for each in self.sequences], self.share)

    @property
    def scored_tokens(self) -> int:
        return sum(len(each.positions) for each in self.sequences)

    @property
    def width(self) -> int:
        """Of its padded rows. A sequence's last token is only a target."""
        return max(sum(len(each.ids) - 1 for each in row) for row in self.rows)

    def for_each_token(self, values: Sequence[float], device: Any) -> Any:
        """From a value for each sequence."""
        return to_device(np.repeat(values, [len(each.positions) for each in self.sequences]), device, "float32")


class Layout:
    """Made once for a pass, and used by the policy and its reference alike."""

    def __init__(self, work: Pass, kernel: str, temperature: float, device: Any) -> None:
        self.temperature, self._device = temperature, device
        if kernel == "plain":
            self._inputs, targets, wanted = self._pad(work)
        else:
            self._inputs, targets = tree_inputs(work.tree, device, kernel), np.array(work.tree.targets)
            self.positions = work.tree.positions
            paths = zip(work.sequences, work.tree.paths, strict=True)
            wanted = [np.array(path, int)[np.array(each.positions, int)] for each, path in paths]
        self._places, picks = np.unique(np.concatenate(wanted), return_inverse=True)
        self.places, self._picks = to_device(self._places, device), to_device(picks, device)
        self.targets = to_device(targets[self._places], device)
        self.tokens = self._inputs["input_ids"].numel()
        """With padding. `positions` has each of the others' place in its own sequence."""

    def _pad(self, work: Pass) -> tuple[dict[str, Any], Any, list[Any]]:
        """Padding comes last, so no real token sees it. With no mask given, transformers masks by the positions."""
        ids, targets, positions = np.zeros((3, len(work.rows), width := work.width), int)
        wanted, self.positions = [], []
        for number, row in enumerate(work.rows):
            start = 0
            for each in row:
                place = number, slice(start, start + (length := len(each.ids) - 1))
                ids[place], targets[place] = each.ids[:-1], each.ids[1:]
                positions[number, start:] = np.arange(width - start)
                wanted.append(number * width + start + np.array(each.positions, int))
                self.positions += range(length)
                start += length
        inputs = {"input_ids": to_device(ids, self._device), "use_cache": False}
        if any(len(row) > 1 for row in work.rows):
            inputs["position_ids"] = to_device(positions, self._device)
        return inputs, targets.flatten(), wanted

    def score(self, model: Any, tiled: bool, entropy: bool = False) -> tuple[Any, Any]:
        """Log-probabilities, and entropies if asked for. With `tiled`, the model must have had `install_head`."""
        logprobs, entropies = model(**self._inputs, scoring=self) if tiled else self._from_logits(model, entropy)
        return logprobs.index_select(0, self._picks), entropies.index_select(0, self._picks) if entropy else None

    def _from_logits(self, model: Any, entropy: bool) -> tuple[Any, Any]:
        """The model makes logits for the columns in which any row has a scored token."""
        rows, columns = np.divmod(self._places, self._inputs["input_ids"].shape[1])
        kept, columns = np.unique(columns, return_inverse=True)
        logits = model(**self._inputs, logits_to_keep=to_device(kept, self._device)).logits.flatten(0, 1)
        if len(logits) > len(rows):
            logits = logits.index_select(0, to_device(rows * len(kept) + columns, self._device))
        logits = logits.float() if self.temperature == 1 else logits.float() / self.temperature
        return _TargetLogprobs.apply(logits, self.targets[:, None], entropy)


class _TargetLogprobs(torch.autograd.Function):
    """Its gradient is written over the log-probabilities. Autograd would make two more matrices of that size."""

    @staticmethod
    def forward(context: Any, logits: Any, targets: Any, entropy: bool) -> tuple[Any, Any]:
        context.save_for_backward(logprobs := logits.log_softmax(-1), targets)
        entropies = -logprobs.exp().mul_(logprobs).sum(-1) if entropy else None
        if entropy:
            context.mark_non_differentiable(entropies)
        return logprobs.gather(1, targets)[:, 0], entropies

    @staticmethod
    def backward(context: Any, gradient: Any, _: Any) -> tuple[Any, None, None]:
        logprobs, targets = context.saved_tensors
        return logprobs.exp_().mul_(-gradient[:, None]).scatter_add_(1, targets, gradient[:, None]), None, None
