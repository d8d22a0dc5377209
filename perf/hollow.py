"""Runs an operation on large tensors for its shapes alone. Their memory is never touched, so the kernel never gives it.

Unlike torch's fake tensors these are ordinary ones, so DeepSpeed, FSDP2 and the trainers run on them unchanged.
"""

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

_SMALL, _SMALL_INDICES = 2**12, 2**18  # values. Such tensors are really computed, or else are zeros


def tensors_in(*values) -> list:
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


def _like(tensor, device: str):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)


def run_hollow(operation, arguments: tuple, options: dict):
    inputs = tensors_in(arguments, options)
    if operation.namespace == "c10d":
        operation_on_nothing = tree_map_only(torch.Tensor, lambda each: each.new_empty(0), arguments)
        return operation(*(operation_on_nothing if any(map(_is_large, inputs)) else arguments), **options)
    makes = not inputs or "device" in options or operation._opname.startswith("new_")
    only_shapes = operation.is_view or operation._opname.startswith(("empty", "set_", "resize_"))
    if only_shapes or operation.namespace == "profiler" or not (makes or any(map(_is_large, inputs))):
        return operation(*arguments, **options)
    if operation._schema.is_mutable and len(operation._schema.returns) <= 1:
        return options.get("out", arguments[0]) if operation._schema.returns else None
    if operation._opname == "_unsafe_view":
        return operation(*arguments)
    shapes, named = tree_map_only(torch.Tensor, lambda each: _like(each, "meta"), (arguments, options))
    result = operation(*shapes, **named | ({"device": "meta"} if "device" in named else {}))
    if not any(map(_is_large, tensors_in(inputs, result))):
        return operation(*arguments, **options)
    return tree_map_only(torch.Tensor, _make, result)


def _is_large(tensor) -> bool:
    return tensor.numel() > (_SMALL if tensor.is_floating_point() else _SMALL_INDICES)


def _make(shape):
    tensor = _like(shape, "cpu")
    if not _is_large(tensor):
        tensor.untyped_storage().fill_(0)
    return tensor
