"""Linear layers for decoding. Rows are few, and peft's bookkeeping costs more than LoRA's arithmetic.

The adapter is not merged: that would round a small update away in bfloat16, or need a second copy of the weights.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from peft.tuners import lora
from torch.nn.functional import linear

from hopperline.models.cpu_lora import is_plain_adapter

_FEW_ROWS = range(2, 33)


class _Lean(torch.nn.Module):
    def __init__(self, layer: Any) -> None:
        super().__init__()
        base = getattr(layer, "base_layer", layer)
        self.weight, self.bias, self._adapter = base.weight, base.bias, None
        self._weights_first = _multiplies_weights_first(base)
        if base is not layer:
            down, up = layer.lora_A["default"].weight, layer.lora_B["default"].weight
            kind = down.device.type
            dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else down.dtype
            self._adapter = down.to(dtype), (up * layer.scaling["default"]).to(dtype)

    def forward(self, inputs: Any) -> Any:
        weight, bias = self.weight, self.bias
        if self._weights_first and inputs.shape[:-1].numel() in _FEW_ROWS:
            outputs = (weight @ inputs.flatten(0, -2).T).T.contiguous().unflatten(0, inputs.shape[:-1])
            outputs = outputs if bias is None else outputs.add_(bias)
        else:
            outputs = linear(inputs, weight, bias)
        if self._adapter:
            down, up = self._adapter
            outputs.add_(linear(linear(inputs.to(down.dtype), down), up))
        return outputs


def _multiplies_weights_first(layer: Any) -> bool:
    """With few rows, a CPU's float32 product is about a quarter quicker that way round."""
    on_cpu = type(layer) is torch.nn.Linear and layer.weight.is_cpu and not torch.is_autocast_enabled("cpu")
    return on_cpu and layer.weight.dtype == torch.float32


@contextmanager
def lean_layers(model: Any) -> Iterator[None]:
    """For use without gradients, while the weights stay as they are."""
    inside_lora = {each for layer in model.modules() if isinstance(layer, lora.LoraLayer) for each in layer.modules()}
    parents = (each for each in model.modules() if each not in inside_lora)
    places = [(parent, *child) for parent in parents for child in parent.named_children()]
    adapted = [(*at, layer) for *at, layer in places if is_plain_adapter(layer) or _multiplies_weights_first(layer)]
    try:
        for parent, name, layer in adapted:
            setattr(parent, name, _Lean(layer))
        yield
    finally:
        for parent, name, layer in adapted:
            setattr(parent, name, layer)
