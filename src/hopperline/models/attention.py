"""Lets a call of a transformers model bring its own attention, and finds out which models allow that."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from hopperline.models.tensors import to_device

_NAME = "hopperline_sdpa"
_ATTENTION_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}
# Of the mean gap in log-probability. In 16 bits, two orders of the same sum differ by 1 or 2% of its size, which for
# the probe's unlikely tokens is about 10. A sequence that sees another's tokens is out by over 15%.
_TOLERANCE, _TOLERANCE_IN_16_BITS, _SHARE_IN_16_BITS = 1e-3, 0.15, 0.03


class Attend(Protocol):
    def __call__(self, layer: Any, query: Any, key: Any, value: Any, scale: float | None, dropout: float) -> Any:
        """From tensors of (1, heads, tokens, width) to one of (1, tokens, heads, width)."""


def _attention(
    layer: Any, query: Any, key: Any, value: Any, mask: Any, attend: Attend | None = None, **options: Any
) -> tuple[Any, None]:
    if attend is None:
        return sdpa_attention_forward(layer, query, key, value, mask, **options)
    query, key = query.to(value.dtype), key.to(value.dtype)  # under autocast, the rotation leaves them in float32
    with _kernels(query):
        return attend(layer, query, key, value, options.get("scaling"), options.get("dropout", 0.0)), None


def _kernels(query: Any) -> AbstractContextManager[Any]:
    """Allows every attention kernel but cuDNN's, which makes a new plan for each new length."""
    if not query.is_cuda or torch.compiler.is_compiling():
        return nullcontext()
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


AttentionInterface.register(_NAME, _attention)
AttentionMaskInterface.register(_NAME, sdpa_mask)


def one_row_inputs(ids: list[int], positions: list[int], attend: Attend, device: Any) -> dict[str, Any]:
    """The arguments of a model that `install_attention` has accepted."""
    return {
        "input_ids": to_device([ids], device),
        "position_ids": to_device([positions], device),
        "attention_mask": torch.empty((0, 0, 0, 0), device=device),  # given four dimensions, the model builds none
        "attend": attend,
        "use_cache": False,
    }


def recurrent_layers(config: Any) -> set[str]:
    """The types of its layers that carry a state along a row, which no mask can stop."""
    return set(getattr(config.get_text_config(), "layer_types", None) or ()) - _ATTENTION_LAYERS


def install_attention(model: Any) -> str | None:
    """Makes the model take `one_row_inputs`, or says why it cannot. Its other calls are unchanged."""
    if others := recurrent_layers(model.config):
        return f"the model has {min(others)} layers"
    if model.config._attn_implementation not in ("sdpa", _NAME) or not model.is_backend_compatible():
        return "the model's attention cannot be replaced"
    model.set_attn_implementation(_NAME)
    return None


def attention_window(model: Any) -> int:
    """The longest sequence in which every layer sees every earlier token. Beyond it, the model must do the masking."""
    config = model.config.get_text_config()
    limits = (getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size"))
    return min(filter(None, limits), default=sys.maxsize)


@torch.no_grad()
def find_disagreement(model: Any, fast: Callable[[], Any], plain: Callable[[], Any], bf16: bool = False) -> str | None:
    """What is wrong with the fast path, if anything. Each path gives the same tokens' log-probabilities.

    `bf16` says that the paths compute in bfloat16, as they may with weights that are kept in float32.
    """
    expected = plain()
    try:
        gap = float((fast() - expected).abs().mean())
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # a model's code may refuse in any way
        return f"it failed with {type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
    exact = model.dtype == torch.float32 and not bf16 and not torch.is_autocast_enabled(expected.device.type)
    allowed = _TOLERANCE if exact else max(_TOLERANCE_IN_16_BITS, _SHARE_IN_16_BITS * float(expected.abs().mean()))
    if gap <= allowed or not expected.isfinite().all():
        return None  # weights that have become NaN are for the alarms to report
    return f"its log-probabilities differ from the plain path's by {gap:.2g}"
