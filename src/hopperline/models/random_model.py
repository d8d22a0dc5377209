"""A tiny model with random weights, so that the whole pipeline can be rehearsed offline."""

from collections.abc import Iterable
from pathlib import Path

import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from hopperline.recipe.architecture import KNOWN, RANDOM_MODEL

_END = "<|endoftext|>"


def build_random_model(folder: Path, texts: Iterable[str], seed: int) -> None:
    """The tokenizer is learnt from `texts`, so that even random tokens look a little like them."""
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=KNOWN[RANDOM_MODEL].vocab_size,
        special_tokens=[_END, "<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    bpe.train_from_iterator(texts, trainer)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bpe, eos_token=_END, pad_token=_END)
    transformers.set_seed(seed)
    transformers.logging.disable_progress_bar()
    shape = {**KNOWN[RANDOM_MODEL].model_dump(exclude_none=True), "vocab_size": len(tokenizer)}
    config = LlamaConfig(**shape, bos_token_id=None, eos_token_id=tokenizer.eos_token_id)
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
