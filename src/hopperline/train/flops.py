"""MFU (model FLOPs utilisation): the share of the GPUs' peak that a trainer uses, logged as `flop_utilisation`."""

from collections.abc import Iterable
from typing import Any

import torch

from hopperline.models import sizing
from hopperline.recipe.architecture import Architecture, from_config
from hopperline.train import ranks

# Dense bfloat16, from NVIDIA's data sheets. The first of these that is part of a card's name is used.
_PEAK_FLOPS = {
    "H100 PCIe": 756e12,
    "H100 NVL": 835e12,
    "H200 NVL": 835e12,
    "H100": 989e12,
    "H200": 989e12,
    "A100": 312e12,
    "L40S": 362e12,
}


def peak_flops() -> float | None:
    """The peak of this process's GPU in bfloat16, if it has a GPU that is listed above."""
    name = torch.cuda.get_device_name() if torch.cuda.is_available() else ""
    return next((peak for card, peak in _PEAK_FLOPS.items() if card in name), None)


def pass_flops(model: Architecture, tokens: int, pairs: int, scored: int, trains: str = "none") -> float:
    """`pairs` are of a query and a key that it sees, and `scored` tokens get logits. `trains` is none, lora or all.

    What is computed again to save memory is not counted, nor is padding, nor LoRA's own small products.
    """
    head = model.vocab_size * model.hidden_size
    layers = sizing.parameters(model) - head * (1 if model.tie_word_embeddings else 2)
    products = 2 * (layers * tokens + head * scored)
    attention = 4 * model.num_hidden_layers * model.num_attention_heads * model.head_size * pairs
    return products * {"none": 1, "lora": 2, "all": 3}[trains] + attention * (1 if trains == "none" else 3)


class FlopMeter:
    """Counts the FLOPs of one rank's passes, for MFU."""

    def __init__(self, model: Any, bf16: bool) -> None:
        shape = from_config(model.config.get_text_config().to_dict())
        self._model = shape if shape and not shape.has_experts else None
        self._trains = "all" if model.get_input_embeddings().weight.requires_grad else "lora"
        self._peak = peak_flops() if bf16 else None
        self._flops = 0.0

    def count(self, positions: Iterable[int], scored: int, backward: bool) -> None:
        """`positions` has each computed token's place in its own sequence."""
        if self._model and self._peak:
            places = list(positions)
            pairs = sum(places) + len(places)
            self._flops += pass_flops(self._model, len(places), pairs, scored, self._trains if backward else "none")

    def mfu(self, seconds: float) -> float | None:
        """The share of all ranks' peak, since the last call. Every rank must call it.

        None on a CPU, in float32, on a card that is not known, and for a model that `plan` cannot size.
        """
        flops, self._flops = ranks.gather(self._flops), 0.0
        return sum(flops) / (len(flops) * self._peak * seconds) if self._model and self._peak else None
