"""LoRA for decoding, where peft's bookkeeping in each layer costs more than the adapter's arithmetic.

The adapter is not merged: that would round a small update away in bfloat16, or need a second copy of the weights.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from peft.tuners import lora
from torch.nn.functional import linear


class _Lean(torch.nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        base, down, up = layer.base_layer, layer.lora_A["default"].weight, layer.lora_B["default"].weight
        kind = down.device.type
        dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else down.dtype
        self._weights = base.weight, base.bias, down.to(dtype), (up * layer.scaling["default"]).to(dtype)

    def forward(self, inputs: Any) -> Any:
        weight, bias, down, up = self._weights
        return linear(inputs, weight, bias).add_(linear(linear(inputs.to(down.dtype), down), up))


def _is_ordinary(layer: Any) -> bool:
    return (
        type(layer) is lora.Linear
        and type(layer.base_layer) is torch.nn.Linear
        and layer.active_adapters == ["default"]
        and not (layer.disable_adapters or layer.merged or layer.lora_variant or layer.lora_bias["default"])
    )


@contextmanager
def lean_lora(model: Any) -> Iterator[None]:
    """For use without gradients, while the weights stay as they are."""
    places = [(parent, *child) for parent in model.modules() for child in parent.named_children()]
    adapted = [(parent, name, layer) for parent, name, layer in places if _is_ordinary(layer)]
    try:
        for parent, name, layer in adapted:
            setattr(parent, name, _Lean(layer))
        yield
    finally:
        for parent, name, layer in adapted:
            setattr(parent, name, layer)
