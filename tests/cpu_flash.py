"""Gives torch's `varlen_attn` a kernel on a CPU, from what FlashAttention documents. On a GPU the real one is used."""

from contextlib import contextmanager

import torch


def _attend(query, key, value, query_starts, key_starts, max_q, max_k, causal, scale):
    """From FlashAttention 2.1 on, a causal mask is aligned with the bottom right corner."""
    assert causal and query_starts.dtype == key_starts.dtype == torch.int32
    queries, keys = query_starts.diff().tolist(), key_starts.diff().tolist()
    assert max(queries) <= max_q and max(keys) <= max_k
    mask = torch.block_diag(*(torch.ones(q, k).tril(k - q) for q, k in zip(queries, keys, strict=True))).bool()
    scale, shared = scale or query.shape[-1] ** -0.5, query.shape[1] // key.shape[1]
    key, value = (each.repeat_interleave(shared, 1) for each in (key, value))
    scores = (torch.einsum("qhd,khd->hqk", query, key) * scale).masked_fill(~mask, -torch.inf)
    return scores, key, value, scale, shared


def _forward(query, key, value, query_starts, key_starts, max_q, max_k, dropout, causal, debug, scale=None, **_):
    scores, _, value, _, _ = _attend(query, key, value, query_starts, key_starts, max_q, max_k, causal, scale)
    output = torch.empty_like(query).copy_(torch.einsum("hqk,khd->qhd", scores.softmax(-1), value))
    return output, scores.logsumexp(-1).float(), *torch.empty(3, 0)


def _backward(grad, query, key, value, output, logsumexp, *layout, scale=None, **_):
    scores, keys, values, scale, shared = _attend(query, key, value, *layout[:4], layout[5], scale)
    weights = scores.softmax(-1)
    of_scores = weights * (torch.einsum("qhd,khd->hqk", grad, values) - (grad * output).sum(-1).T[..., None]) * scale
    of_keys, of_values = (
        torch.einsum("hqk,qhd->khd", *pair).unflatten(1, (-1, shared)).sum(2)
        for pair in ((of_scores, query), (weights, grad))
    )
    gradients = torch.einsum("hqk,khd->qhd", of_scores, keys), of_keys, of_values
    return tuple(torch.empty_like(like).copy_(each) for like, each in zip((query, key, value), gradients, strict=True))


@contextmanager
def flash_on_cpus(backward=_backward):
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_flash_attention_forward", _forward, "CPU")
        library.impl("_flash_attention_backward", backward, "CPU")
        yield
