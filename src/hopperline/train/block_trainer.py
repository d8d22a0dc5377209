"""transformers' Trainer on packed blocks. The documents of a pass stand in one row, with no padding between them."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from transformers import Trainer

from hopperline.train import ranks
from hopperline.train.layouts import Layout, Pass, Scored
from hopperline.train.pass_trainer import PassTrainer


def collate(blocks: Sequence[dict[str, list[int]]]) -> dict[str, Any]:
    rows = [
        [
            Scored.whole(block["input_ids"][start:end])
            for start, end in pairwise(accumulate(block["seq_lengths"], initial=0))
        ]
        for block in blocks
    ]
    return {"work": Pass(rows, [1.0] * sum(map(len, rows)), share=False)}


class BlockTrainer(PassTrainer, Trainer):
    """A step's loss is the mean over its tokens, on all ranks."""

    loss_is_scaled_for_ga = True

    def __init__(self, block_tokens: int, attention: str = "sdpa", **options: Any) -> None:
        slower = "CPT pads its blocks and masks them whole, which is slower"
        super().__init__(slower, attention, data_collator=collate, **options)
        self.longest = block_tokens

    def _get_num_items_in_batch(self, batch_samples: list[dict[str, Any]], device: Any) -> None:
        """The Trainer calls this with all of a step's batches. Gradients are a mean over the ranks."""
        self._tokens_a_rank = (
            sum(ranks.gather(sum(each["work"].scored_tokens for each in batch_samples))) / ranks.count()
        )

    def pass_loss(self, model: Any, batch: dict[str, Any], layout: Layout) -> Any:
        return super().pass_loss(model, batch, layout) / self._tokens_a_rank

    @torch.no_grad()
    def prediction_step(self, model: Any, inputs: dict[str, Any], *_: Any, **__: Any) -> tuple[Any, None, None]:
        self._get_num_items_in_batch([inputs], None)
        return self.compute_loss(model, inputs), None, None
