"""Attention over a prefix tree: each token sees the tokens of its own sequence, and no others."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import accumulate, chain
from typing import Any

import torch
from torch.nn.attention.bias import causal_lower_right
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.attention.varlen import varlen_attn
from torch.nn.functional import scaled_dot_product_attention
from transformers.integrations.sdpa_attention import repeat_kv

from hopperline.models.attention import Attend, one_row_inputs
from hopperline.models.prefix_tree import Branch, PrefixTree, prefix_tree
from hopperline.models.tensors import mark_varying, to_device

# Short branches share a call up to this many tokens. Masked work grows with its square, and a GPU's calls are dear.
_SPAN_TOKENS = {"cpu": 192, "cuda": 1024}
_FLOAT32_DEVICES = {"cpu"}  # their kernel is up to three times slower in bfloat16
_GRADIENT_TOLERANCE = 0.05


def tree_inputs(tree: PrefixTree, device: Any, kernel: str = "sdpa") -> dict[str, Any]:
    attend = _KERNELS[kernel](tree, device)
    return one_row_inputs(tree.ids, tree.positions, attend, device)


class _Spans:
    """One SDPA call for each run of branches, on that run's keys alone.

    One mask over the whole row would cost the square of its length, and would rule out the flash kernel.
    """

    def __init__(self, tree: PrefixTree, device: Any) -> None:
        ends = to_device(tree.ends, device)
        self._queries: list[int] = []
        self._keys: list[int] = []
        self._masks: list[Any] = []
        seen: list[int] = []
        for span in _spans(tree.branches, _SPAN_TOKENS[device.type]):
            context, nodes = span[0].context, range(span[0].nodes.start, span[-1].nodes.stop)
            self._queries.append(len(nodes))
            self._keys.append(len(context) + len(nodes))
            seen += (*context, *nodes)
            if len(span) == 1 and not context:
                self._masks.append(None)
            elif len(span) == 1 and device.type == "cuda":
                self._masks.append(causal_lower_right(len(nodes), self._keys[-1]))
            else:
                keys = to_device([*context, *nodes], device)
                queries = keys[len(context) :, None]
                self._masks.append((keys <= queries) & (queries < ends[keys]))
        self._seen = to_device(seen, device) if len(seen) > len(tree.ids) else None

    def __call__(self, layer: Any, query: Any, key: Any, value: Any, scale: float | None, dropout: float) -> Any:
        if query.device.type not in _FLOAT32_DEVICES:
            return self._attend(query, key, value, scale, dropout)
        with torch.autocast(query.device.type, enabled=False):
            return self._attend(query.float(), key.float(), value.float(), scale, dropout).to(value.dtype)

    def _attend(self, query: Any, key: Any, value: Any, scale: float | None, dropout: float) -> Any:
        if self._seen is not None:
            key, value = key.index_select(2, self._seen), value.index_select(2, self._seen)
        key, value = (repeat_kv(each, query.shape[1] // each.shape[1]) for each in (key, value))
        spans = query.split(self._queries, 2), key.split(self._keys, 2), value.split(self._keys, 2), self._masks
        outputs = [
            scaled_dot_product_attention(q, k, v, mask, dropout, is_causal=mask is None, scale=scale).transpose(1, 2)
            for q, k, v, mask in zip(*spans, strict=True)
        ]
        return torch.cat(outputs, dim=1)


def _spans(branches: list[Branch], tokens: int) -> Iterator[list[Branch]]:
    span: list[Branch] = []
    for branch in branches:
        if span and branch.nodes.stop - span[0].nodes.start > tokens:
            yield span
            span = []
        span.append(branch)
    yield span


class _Flash:
    """One call of the flash kernel for the whole row. A branch is a sequence, whose keys are its context and itself.

    The kernel lines a sequence's last query up with its last key, which is just the mask that a branch needs.
    """

    compiles = True

    def __init__(self, tree: PrefixTree, device: Any) -> None:
        queries = [len(each.nodes) for each in tree.branches]
        keys = [len(each.context) + len(each.nodes) for each in tree.branches]
        starts = (to_device([0, *accumulate(each)], device, "int32") for each in (queries, keys))
        self._starts = [mark_varying(each, 0, typical=9) for each in starts]
        # The compiler would take a number for a constant, so the longest lengths are the sizes of empty tensors.
        self._longest = [mark_varying(torch.empty(max(2, *each), 0, device=device), 0) for each in (queries, keys)]
        seen = chain.from_iterable(chain(each.context, each.nodes) for each in tree.branches)
        self._seen = mark_varying(to_device(list(seen), device), 0, typical=32768)

    def __call__(self, layer: Any, query: Any, key: Any, value: Any, scale: float | None, dropout: float) -> Any:
        if dropout:
            raise NotImplementedError("it has no dropout")
        query, key, value = (each.squeeze(0).transpose(0, 1) for each in (query, key, value))
        key, value = key.index_select(0, self._seen), value.index_select(0, self._seen)
        layout = *self._starts, *(each.shape[0] for each in self._longest)
        return varlen_attn(query, key, value, *layout, scale=scale, window_size=(-1, 0), enable_gqa=True)[None]


class _Flex:
    """One block-sparse kernel for the whole row. It is compiled on first use, and trains only on a GPU."""

    def __init__(self, tree: PrefixTree, device: Any) -> None:
        if device.type != "cuda":
            raise NotImplementedError("FlexAttention has no backward pass on a CPU")
        length = len(tree.ends)
        ends = to_device(tree.ends + [0] * (-length % 128), device)  # the kernel reads whole blocks

        def sees(batch: Any, head: Any, query: Any, key: Any) -> Any:
            return (key <= query) & (query < ends[key])

        self._mask = create_block_mask(sees, None, None, length, length, device=device)

    def __call__(self, layer: Any, query: Any, key: Any, value: Any, scale: float | None, dropout: float) -> Any:
        if dropout:
            raise NotImplementedError("FlexAttention has no dropout")
        # The kernel that torch would choose for a short row cannot be compiled for every number of heads.
        options = {"FORCE_USE_FLEX_ATTENTION": True}
        output = _compiled_flex()(
            query, key, value, block_mask=self._mask, scale=scale, enable_gqa=True, kernel_options=options
        )
        return output.transpose(1, 2)


@cache
def _compiled_flex() -> Callable[..., Any]:
    return torch.compile(flex_attention, dynamic=True)


_KERNELS: dict[str, Callable[[PrefixTree, Any], Attend]] = {"sdpa": _Spans, "flash": _Flash, "flex": _Flex}


def find_gradient_fault(kernel: str, device: Any) -> str | None:
    """Tries a kernel alone against SDPA, backwards too. A sharded model's own gradients are not at hand to compare."""
    tree = prefix_tree([[*range(150), *[last] * 20 * last] for last in (1, 2, 3)] + [[7] * 40])
    draw, dtype = torch.Generator().manual_seed(0), torch.bfloat16 if device.type == "cuda" else torch.float32
    inputs = [torch.randn(1, heads, len(tree.ids), 64, generator=draw).to(device, dtype) for heads in (4, 2, 2)]

    @torch.enable_grad()
    def gradients(name: str) -> Any:
        query, key, value = (each.clone().requires_grad_() for each in inputs)
        _KERNELS[name](tree, device)(None, query, key, value, None, 0.0).float().square().sum().backward()
        return torch.cat([each.grad.flatten().float() for each in (query, key, value)])

    expected = gradients("sdpa")
    try:
        gap = float((gradients(kernel) - expected).norm() / expected.norm())
    except RuntimeError as error:
        return f"it failed with {type(error).__name__}: {str(error).strip().partition('. ')[0][:200]}"
    return None if gap < _GRADIENT_TOLERANCE else f"its gradients differ from SDPA's by {gap:.0%}"
