"""transformers' Trainer on SFT's examples. What the examples of a pass start with in common is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from transformers import Trainer

from hopperline.train.layouts import Pass, Scored
from hopperline.train.pass_trainer import PassTrainer


@dataclass(frozen=True)
class SftExample:
    ids: Sequence[int]
    loss_mask: Sequence[int]
    """1 for each token of the reference, and 0 for the rest."""
    weight: float = 1.0
    """Of each of those tokens, in the loss of its pass."""

    @property
    def scored(self) -> list[int]:
        """The positions whose next token is in the loss."""
        return [position for position, counts in enumerate(self.loss_mask[1:]) if counts]


def _collate(examples: Sequence[SftExample]) -> dict[str, Any]:
    return {"work": Pass([[Scored(each.ids, each.scored)] for each in examples], [each.weight for each in examples])}


class ExampleTrainer(PassTrainer, Trainer):
    """A step's loss is the mean of its passes', over all ranks."""

    def __init__(self, context_tokens: int, attention: str = "sdpa", **options: Any) -> None:
        slower = "SFT pads its examples and computes each one whole, which is slower"
        super().__init__(slower, attention, data_collator=_collate, **options)
        self.longest = context_tokens
