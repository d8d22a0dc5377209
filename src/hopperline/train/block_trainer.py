"""transformers' Trainer on packed blocks. The documents of a pass stand in one row, with no padding between them."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from transformers import Trainer
from trl.trainer.utils import add_fused_lm_head

from hopperline.models.prefix_tree import PrefixTree, prefix_tree
from hopperline.models.tree_attention import tree_inputs
from hopperline.train import ranks
from hopperline.train.fast_path import FUSED_HEAD_DEVICES, FastPath, tree_logprobs
from hopperline.train.flops import FlopMeter
from hopperline.train.packing import collate
from hopperline.train.sharding import Sharded, plain_model

_PROBE_TOKENS = 24


def _tree(blocks: Sequence[dict[str, list[int]]]) -> PrefixTree:
    documents = [
        block["input_ids"][start:end]
        for block in blocks
        for start, end in pairwise(accumulate(block["seq_lengths"], initial=0))
    ]
    return prefix_tree(documents, share=False)


def _for_both_paths(blocks: Sequence[dict[str, list[int]]]) -> dict[str, Any]:
    return {**collate(blocks), "tree": _tree(blocks)}


class BlockTrainer(Sharded, Trainer):
    def __init__(self, block_tokens: int, attention: str = "sdpa", **options: Any) -> None:
        super().__init__(data_collator=_for_both_paths, **options)
        self.fast_path = FastPath(attention, "CPT pads its blocks and masks them whole, which is slower")
        self._block_tokens = block_tokens
        self._fused = self.accelerator.device.type in FUSED_HEAD_DEVICES and attention != "plain"
        if self._fused:
            add_fused_lm_head(plain_model(self.model))
        self.meter = FlopMeter(self.model, self.args.bf16)
        self._real = self._computed = 0
        start = self.train_dataset[0]["input_ids"][:_PROBE_TOKENS]
        self._probe = [{"input_ids": start + start[::-1], "seq_lengths": [len(start)] * 2}]

    def compute_loss(self, model: Any, inputs: dict[str, Any], *arguments: Any, **options: Any) -> Any:
        device, unwrapped = self.accelerator.device, self.accelerator.unwrap_model(self.model)
        with self.accelerator.autocast():
            self.fast_path.check([unwrapped], lambda: self._fast_probe(model), lambda: self._plain_probe(model))
        inputs = dict(inputs)
        tree = inputs.pop("tree")
        real, computed = len(tree.ids) + len(tree.paths), inputs["input_ids"].numel()
        if self.fast_path.takes(unwrapped, self._block_tokens):
            targets, computed = torch.tensor([tree.targets], device=device), real
            inputs = tree_inputs(tree, device, self.fast_path.kernel) | {"labels": targets, "shift_labels": targets}
            inputs |= {"fused_lm_head": True} if self._fused else {}
        if model.training:
            self._real, self._computed = self._real + real, self._computed + computed
            self.meter.count(tree.positions, len(tree.ids), backward=True)
        return super().compute_loss(model, inputs, *arguments, **options)

    def _fast_probe(self, model: Any) -> Any:
        tree = _tree(self._probe)
        nodes = [node for path in tree.paths for node in path]
        return tree_logprobs(model, tree, nodes, 1.0, self.accelerator.device, self.fast_path.kernel, False)[0]

    def _plain_probe(self, model: Any) -> Any:
        ids = torch.tensor(self._probe[0]["input_ids"], device=self.accelerator.device).view(2, -1)
        logprobs = model(input_ids=ids, use_cache=False).logits[:, :-1].float().log_softmax(-1)
        return logprobs.gather(2, ids[:, 1:, None]).flatten()

    def measure_speed(self, seconds: float) -> dict[str, float | None]:
        """Throughput and MFU over all ranks, since the last call. Every rank must call it."""
        real, computed = map(sum, zip(*ranks.gather((self._real, self._computed)), strict=True))
        self._real = self._computed = 0
        return {
            "tokens_per_second": real / seconds,
            "real_tokens": real / computed,
            "flop_utilisation": self.meter.mfu(seconds),
        }
