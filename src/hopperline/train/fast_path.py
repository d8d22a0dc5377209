"""Which ways of computing a pass give this model's own result, and which of them is in use.

The paths are the values of a recipe's `attention`. Every rank must make each call, and all decide alike.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from hopperline.console import log
from hopperline.models.attention import attention_window, find_disagreement, install_attention
from hopperline.models.loading import device
from hopperline.models.tree_attention import find_gradient_fault
from hopperline.train import ranks
from hopperline.train.head import TILED_HEAD_DEVICES, install_head

Probe = Callable[[str, bool], Any]
"""From a path, and whether its head is tiled, to the log-probabilities of a few fixed tokens."""

_WIDEST_FLASH_HEAD = 256
_NAMES = {"fused": "fused layers", "flash": "the flash kernel", "flex": "FlexAttention", "sdpa": "SDPA"}
_NEXT_BEST = {"fused": "flash", "flash": "sdpa", "flex": "sdpa", "sdpa": "plain"}


class FastPath:
    def __init__(self, wanted: str, slower: str) -> None:
        """`slower` says what happens on the plain path."""
        self.name, self._slower = wanted, slower
        self.tiled = False
        self.rivals: list[str] = []
        """With "auto", the paths that passed the check, until one has been chosen."""
        self._checked = self._warned = False

    def check(self, models: Sequence[Any], probe: Probe, bf16: bool) -> None:
        """Compares each path that may be used with the plain one, the first time that it is called."""
        if self._checked:
            return
        self._checked = True

        def find_fault(name: str, tiled: bool) -> str | None:
            if name in ("fused", "flash"):
                if device().type == "cuda" and not bf16:
                    return "the flash kernel needs bfloat16"
                if max(getattr(each, "head_dim", None) or 0 for each in models[0].modules()) > _WIDEST_FLASH_HEAD:
                    return f"the flash kernel takes no head wider than {_WIDEST_FLASH_HEAD}"
                # Alone first, since a failure within a sharded model's pass would leave its weights half gathered.
                if fault := _on_any_rank(find_gradient_fault("flash", device())):
                    return fault
            fast, plain = partial(probe, name, tiled), partial(probe, "plain", False)
            return _on_any_rank(find_disagreement(models[0], fast, plain, bf16))

        if device().type in TILED_HEAD_DEVICES:
            for model in models:
                install_head(model)
            self.tiled = not (fault := find_fault("plain", True))
            if fault:
                _warn(f"All of a pass's logits are held at once, since the tiled head was checked, and {fault}.")
        if self.name != "plain" and (fault := next(filter(None, map(install_attention, models)), None)):
            self._give_up(fault)
        if self.name == "auto":
            self._find_rivals(lambda name: find_fault(name, self.tiled))
        else:
            self._fall_back(lambda name: find_fault(name, self.tiled))

    def _find_rivals(self, find_fault: Callable[[str], str | None]) -> None:
        faults = {name: find_fault(name) for name in ("fused", "flash", "sdpa")}
        for name, fault in faults.items():
            if fault and ranks.rank() == 0:
                log.info('attention "%s" is left out: %s.', name, fault)
        self.rivals = [*(name for name, fault in faults.items() if not fault), "plain"]
        self.name = self.rivals[0]

    def _fall_back(self, find_fault: Callable[[str], str | None]) -> None:
        while self.name != "plain" and (fault := find_fault(self.name)):
            if (following := _NEXT_BEST[self.name]) == "plain":
                self._give_up(f"the fast path was checked, and {fault}")
            else:
                _warn(f"Using {_NAMES[following]} in place of {_NAMES[self.name]}: {fault}.")
                self.name = following

    def _give_up(self, cause: str) -> None:
        self.name = "plain"
        _warn(f"{self._slower}: {cause}.")

    def choose(self, name: str) -> None:
        self.name, self.rivals = name, []

    def fits(self, model: Any, longest: int) -> bool:
        """Whether a fast path may be used now. All ranks must pass the same `longest`."""
        window = attention_window(model)
        if self.name != "plain" and longest > window and not self._warned:
            self._warned = True
            _warn(f"{self._slower}, whenever a sequence is longer than the model's window of {window} tokens.")
        return longest <= window


def _on_any_rank(fault: str | None) -> str | None:
    return next(filter(None, ranks.gather(fault)), None)


def _warn(message: str) -> None:
    if ranks.rank() == 0:
        log.warning("%s", message)
