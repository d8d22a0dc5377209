"""CPT as the stock libraries do it best."""

from itertools import accumulate, pairwise

import torch
import transformers
from torch.nn.attention.varlen import varlen_attn
from trl import SFTConfig, SFTTrainer


def _documents(block: dict) -> list[list[int]]:
    return [block["input_ids"][start:end] for start, end in pairwise(accumulate(block["seq_lengths"], initial=0))]


def _varlen(layer, query, key, value, mask, *, cu_seq_lens_q, max_length_q, scaling, **_):
    """For the flash-attn package, which must be built for each torch. torch has the same FlashAttention-2 kernel."""
    heads = (each[0].transpose(0, 1).to(value.dtype) for each in (query, key, value))
    layout = cu_seq_lens_q, cu_seq_lens_q, max_length_q, max_length_q
    return varlen_attn(*heads, *layout, scale=scaling, window_size=(-1, 0), enable_gqa=True)[None], None


transformers.AttentionInterface.register("varlen", _varlen)


def _padded(blocks: list[dict]) -> dict:
    """With no attention mask, transformers keeps documents apart by their positions."""
    width, ids, positions, labels = max(len(each["input_ids"]) for each in blocks), [], [], []
    for block in blocks:
        padding = width - len(block["input_ids"])
        ids.append(block["input_ids"] + [0] * padding)
        positions.append([place for length in (*block["seq_lengths"], padding) for place in range(length)])
        labels.append([token for each in _documents(block) for token in (-100, *each[1:])] + [-100] * padding)
    rows = {"input_ids": ids, "position_ids": positions, "labels": labels}
    return {name: torch.tensor(values) for name, values in rows.items()} | {"use_cache": False}


def cpt_trainer(model, tokenizer, blocks, arguments: dict, flash: bool):
    """With `flash`, TRL's trainer with its fused head and no padding. Without, transformers', which suits a CPU."""
    if not flash:
        return transformers.Trainer(model, transformers.TrainingArguments(**arguments), _padded, blocks)
    model.set_attn_implementation("varlen")
    flatten = transformers.DataCollatorWithFlattening(return_flash_attn_kwargs=True)
    return SFTTrainer(
        model,
        SFTConfig(**arguments, dataset_kwargs={"skip_prepare_dataset": True}),
        lambda some: flatten([{"input_ids": each} for block in some for each in _documents(block)]),
        blocks,
        processing_class=tokenizer,
    )
