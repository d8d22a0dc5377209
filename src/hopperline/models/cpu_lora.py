"""LoRA for a CPU, where no compiler fuses it."""

from typing import Any

import torch
from peft.tuners import lora


class CpuLora(lora.Linear):
    """Adds the adapter's product into the layer's output. peft's own layer makes three more tensors of that size."""

    def forward(self, inputs: Any, *arguments: Any, **options: Any) -> Any:
        if arguments or options or not is_plain_adapter(self) or not self._has_one_dtype(inputs):
            return super().forward(inputs, *arguments, **options)
        rows, up = inputs.flatten(0, -2), self.lora_B["default"].weight
        narrow = self.lora_A["default"](rows) * self.scaling["default"]
        outputs = self.base_layer(rows).addmm_(narrow, up.T.to(narrow.dtype))  # autocast skips what works in place
        return outputs.unflatten(0, inputs.shape[:-1])

    def _has_one_dtype(self, inputs: Any) -> bool:
        return inputs.dtype == self.lora_B["default"].weight.dtype or torch.is_autocast_enabled("cpu")


def is_plain_adapter(layer: Any) -> bool:
    """Whether its output is just the base layer's, plus the scaled product of two matrices."""
    return (
        type(layer) in (lora.Linear, CpuLora)
        and type(layer.base_layer) is torch.nn.Linear
        and layer.active_adapters == ["default"]
        and not (layer.disable_adapters or layer.merged or layer.lora_variant or layer.lora_bias["default"])
    )
