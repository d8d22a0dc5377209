"""Makes a pass's input tensors so that neither the device nor the compiler has to stop for them."""

from typing import Any

import numpy as np
import torch


def to_device(values: Any, device: Any, dtype: str = "int64") -> Any:
    """A copy from ordinary memory would first wait for every kernel in the queue. One from pinned memory joins it."""
    tensor = torch.from_numpy(np.array(values, dtype=dtype))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def mark_varying(tensor: Any, dimension: int, typical: int = 8192) -> Any:
    """Tells the compiler that this size changes from pass to pass. It tunes for `typical`, not the first seen."""
    if tensor.shape[dimension] > 1:
        torch._dynamo.mark_dynamic(tensor, dimension, hint_override=typical)
    return tensor
