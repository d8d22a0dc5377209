"""A ZeRO-3 checkpoint is copied to the host's memory, and written to the volume while training goes on."""

import copy
import os
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from hopperline.console import log
from hopperline.data.parallel import free_memory

_SHARE_OF_FREE = 0.75


class Snapshot:
    """Stands in front of DeepSpeed's checkpoint engine."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine
        self._files: list[tuple[Any, str]] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def save(self, state_dict: Any, path: str) -> None:
        tensors = [each for each in tree_leaves(state_dict) if isinstance(each, torch.Tensor)]
        on_node = sum(each.nbytes for each in tensors) * int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        if on_node > _SHARE_OF_FREE * free_memory():
            log.info("The host has no room for a copy of the checkpoint, so training waits while it is written.")
            self._engine.save(state_dict, path)
            return
        copies = {id(each): each.detach().to("cpu", copy=True) for each in tensors}
        self._files.append((copy.deepcopy(state_dict, copies), path))

    def write(self) -> None:
        while self._files:
            state, path = self._files.pop()
            self._engine.save(state, path)
            with Path(path).open("rb") as file:  # or publishing the checkpoint would wait for this
                os.fsync(file.fileno())
