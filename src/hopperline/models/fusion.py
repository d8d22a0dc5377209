"""Fused layers: `torch.compile` turns the many small operations between a layer's matrix products into a few kernels.

Only a layer's `forward` is compiled, so the hooks of FSDP2 and DDP run around it as ever, and all layers share one
compilation. Calls that bring no flash attention, such as a sampler's, are left as they are.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch.nn.functional import rms_norm, silu
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from hopperline.models.tensors import mark_varying

_VARIANTS = 64  # of a layer: for training, recomputing, evaluating and the reference, in each kind of layer
_LLAMA_LIKE = ("Llama", "Mistral", "Qwen2", "Qwen3", "Granite")


def decoder_layers(model: Any) -> list[Any]:
    return [module for module in model.modules() if isinstance(module, GradientCheckpointingLayer)]


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    torch._dynamo.config.recompile_limit = _VARIANTS
    torch._dynamo.config.optimize_ddp = False  # it would cut each layer up, so that gradients are sent sooner
    # That fusion depends on the number of tokens, so a short pass would be compiled anew.
    return torch.compile(function, options={"triton.mix_order_reduction": False})


def _layer(layer: Any, recompute: bool, *arguments: Any, **options: Any) -> Any:
    forward = partial(type(layer).forward, layer, **options)
    return checkpoint(forward, *arguments, use_reentrant=False) if recompute else forward(*arguments)


def _swiglu(gate: Any, up: Any) -> Any:
    return silu(gate) * up


def _rotate_and_attend(attend: Any, scale: float, dropout: float, *tensors: Any) -> Any:
    query, key, value, cos, sin = tensors
    rotated = apply_rotary_pos_emb(query[None], key[None], cos, sin, unsqueeze_dim=2)
    return attend(None, *(each.to(value.dtype).transpose(1, 2) for each in (*rotated, value[None])), scale, dropout)


class Fusion:
    """Installed on a model, and switched on and off for each pass."""

    def __init__(self, model: Any, whole_layers: bool) -> None:
        """ZeRO-3 gathers each matrix in a hook, which cannot be compiled. There, what lies between the
        matrices is fused part by part."""
        self.whole_layers, self._active = whole_layers, False
        self.on = False
        self.recomputed = 0
        """How many of the first whole layers keep no activations. The compiler recomputes only what is needed."""
        for number, layer in enumerate(decoder_layers(model)):
            layer.forward = partial(self._forward, layer, number)
        parts: dict[str, Callable[..., Any]] = {"RMSNorm": self._norm, "MLP": self._mlp, "Attention": self._attention}
        fused = {family + name: forward for family in _LLAMA_LIKE for name, forward in parts.items()}
        for module in () if whole_layers else model.modules():
            if (forward := fused.get(type(module).__name__)) and model.config.hidden_act == "silu":
                module.forward = partial(forward, module)

    def _forward(self, layer: Any, number: int, hidden: Any, *arguments: Any, **options: Any) -> Any:
        fused = self.on and getattr(options.get("attend"), "compiles", False)
        if fused and self.whole_layers:
            if hidden.requires_grad != torch.is_grad_enabled():  # or the first layer would be compiled apart
                hidden = hidden.detach().requires_grad_(torch.is_grad_enabled())
            for tensor in tree_leaves((hidden, arguments, options)):
                if isinstance(tensor, torch.Tensor) and tensor.shape[:2] == hidden.shape[:2]:
                    mark_varying(tensor, 1)
            recompute = number < self.recomputed and torch.is_grad_enabled()
            return _compiled(_layer)(layer, recompute, hidden, *arguments, **options)
        self._active = fused
        try:
            return type(layer).forward(layer, hidden, *arguments, **options)
        finally:
            self._active = False

    def _norm(self, norm: Any, hidden: Any) -> Any:
        if not self._active:
            return type(norm).forward(norm, hidden)
        return rms_norm(hidden, hidden.shape[-1:], norm.weight, norm.variance_epsilon)

    def _attention(self, attention: Any, hidden_states: Any, **options: Any) -> Any:
        if not self._active:
            return type(attention).forward(attention, hidden_states, **options)
        row = hidden_states.squeeze(0)  # given three dimensions, ZeRO-3 adds each bias in a kernel of its own
        projections = attention.q_proj, attention.k_proj, attention.v_proj
        query, key, value = (each(row).unflatten(1, (-1, attention.head_dim)) for each in projections)
        if hasattr(attention, "q_norm"):
            query, key = attention.q_norm(query), attention.k_norm(key)
        heads = (mark_varying(each, 0) for each in (query, key, value))
        angles = (mark_varying(each, 1) for each in options["position_embeddings"])
        dropout = attention.attention_dropout if attention.training else 0.0
        output = _compiled(_rotate_and_attend)(options["attend"], attention.scaling, dropout, *heads, *angles)
        return attention.o_proj(output.flatten(2)), None

    def _mlp(self, mlp: Any, hidden: Any) -> Any:
        if not self._active:
            return type(mlp).forward(mlp, hidden)
        gate, up = (mark_varying(each(hidden), 1) for each in (mlp.gate_proj, mlp.up_proj))
        return mlp.down_proj(_compiled(_swiglu)(gate, up))
