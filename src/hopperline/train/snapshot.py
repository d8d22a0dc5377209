"""A ZeRO-3 checkpoint is copied to the host's memory, and written to the volume while training goes on."""

import copy
import os
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves


class Snapshot:
    """Stands in front of DeepSpeed's checkpoint engine. The host needs room for a checkpoint, as it does to resume."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine
        self._files: list[tuple[Any, str]] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def save(self, state_dict: Any, path: str) -> None:
        tensors = (each for each in tree_leaves(state_dict) if isinstance(each, torch.Tensor))
        copies = {id(each): each.detach().to("cpu", copy=True) for each in tensors}
        self._files.append((copy.deepcopy(state_dict, copies), path))

    def write(self) -> None:
        while self._files:
            state, path = self._files.pop()
            self._engine.save(state, path)
            with Path(path).open("rb") as file:  # or publishing the checkpoint would wait for this
                os.fsync(file.fileno())
