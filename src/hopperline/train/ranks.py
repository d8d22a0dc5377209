"""Talk between training processes. Every rank must make each of these calls. In one process they do nothing."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch.distributed as dist

T = TypeVar("T")


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def tcp_group() -> Any:
    """All ranks, joined by gloo and not by NCCL. Every rank must call this."""
    return dist.new_group(backend="gloo") if count() > 1 else None


def gather(value: T, group: Any = None) -> list[T]:
    """Every rank's value, in order, on every rank."""
    if count() == 1:
        return [value]
    values: list[Any] = [None] * count()
    dist.all_gather_object(values, value, group)
    return values


def on_first(work: Callable[[], T]) -> T:
    """Rank 0 does the work, and the others wait for its result."""
    box: list[Any] = [work() if rank() == 0 else None]
    if count() > 1:
        dist.broadcast_object_list(box, src=0)
    return box[0]
