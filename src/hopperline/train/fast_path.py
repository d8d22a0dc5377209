"""Chooses between the fast path (one packed row, with our own attention) and the model's plain, padded one."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from hopperline.console import log
from hopperline.models.attention import attention_window, find_disagreement, install_attention
from hopperline.models.loading import device
from hopperline.models.prefix_tree import PrefixTree
from hopperline.models.tree_attention import find_gradient_fault, tree_inputs
from hopperline.train import ranks
from hopperline.train.packing import IGNORED

# TRL's fused head holds only a tile of logits at a time. On a CPU it would compute every node's.
FUSED_HEAD_DEVICES = {"cuda"}
_NAMES = {"flash": "the flash kernel", "flex": "FlexAttention"}


class FastPath:
    def __init__(self, kernel: str, slower: str) -> None:
        """`kernel` is a recipe's `attention`. `slower` says what happens without the fast path."""
        self.kernel, self._slower = kernel, slower
        self._checked = self._warned = False

    def check(self, models: Sequence[Any], fast: Callable[[], Any], plain: Callable[[], Any]) -> None:
        """Compares the two paths, the first time that it is called. Every rank must call it, and all decide alike."""
        if self._checked:
            return
        self._checked = True
        if self.kernel != "plain" and (fault := next(filter(None, map(install_attention, models)), None)):
            self.give_up(fault)
        while self.kernel != "plain":
            # Alone first, since a failure within a sharded model's pass would leave its weights half gathered.
            fault = _on_any_rank(find_gradient_fault("flash", device())) if self.kernel == "flash" else None
            if not (fault := fault or _on_any_rank(find_disagreement(models[0], fast, plain))):
                return
            if self.kernel in _NAMES:
                _warn(f"SDPA is used in place of {_NAMES[self.kernel]}: {fault}.")
                self.kernel = "sdpa"
            else:
                self.give_up(f"the fast path was checked, and {fault}")

    def give_up(self, cause: str) -> None:
        if self.kernel != "plain":
            self.kernel = "plain"
            _warn(f"{self._slower}: {cause}.")

    def takes(self, model: Any, longest: int) -> bool:
        """Whether to take it. All ranks must pass the same `longest`: the paths gather weights in different orders."""
        window = attention_window(model)
        if self.kernel != "plain" and longest > window and not self._warned:
            self._warned = True
            _warn(f"{self._slower}, whenever a sequence is longer than the model's window of {window} tokens.")
        return self.kernel != "plain" and longest <= window


def _on_any_rank(fault: str | None) -> str | None:
    return next(filter(None, ranks.gather(fault)), None)


def _warn(message: str) -> None:
    if ranks.rank() == 0:
        log.warning("%s", message)


def tree_logprobs(
    model: Any, tree: PrefixTree, scored: list[int], temperature: float, device: Any, kernel: str, entropy: bool
) -> tuple[Any, Any]:
    """The log-probability of the target of each node in `scored`, and the entropy there. No other logits are made."""
    inputs, nodes = tree_inputs(tree, device, kernel), torch.tensor(scored, device=device)
    targets = torch.tensor(tree.targets, device=device)[nodes]
    if device.type in FUSED_HEAD_DEVICES:
        labels = torch.full_like(inputs["input_ids"], IGNORED)
        labels[0, nodes] = targets
        output = model(**inputs, shift_labels=labels, fused_lm_head=True)
        return output.log_probs[0, nodes], output.entropy[0, nodes].detach() if entropy else None
    logprobs = (model(**inputs, logits_to_keep=nodes).logits[0].float() / temperature).log_softmax(-1)
    with torch.no_grad():
        entropies = -logprobs.exp().mul_(logprobs).sum(-1) if entropy else None
    return logprobs.gather(1, targets[:, None])[:, 0], entropies
