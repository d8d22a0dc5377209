"""Models of real shape, for which no weights need be downloaded."""

import transformers

from hopperline.recipe.architecture import KNOWN, Architecture

_7B = KNOWN["Qwen/Qwen2.5-Coder-7B"]


def _smaller(width: int, inner: int, layers: int, heads: int, vocabulary: int = 151936) -> Architecture:
    shape = {"hidden_size": width, "intermediate_size": inner, "num_hidden_layers": layers, "vocab_size": vocabulary}
    shape |= {"num_attention_heads": heads, "num_key_value_heads": 2, "tie_word_embeddings": True}
    return _7B.model_copy(update=shape)


# Qwen2.5-Coder's, with the rank of LoRA. The first is for trying a script out.
SHAPES = {
    "tiny": (_smaller(64, 128, 2, 2, 1024), 0),
    "1.5B": (_smaller(1536, 8960, 28, 12), 0),
    "7B-lora": (_7B, 32),
    "32B": (KNOWN["Qwen/Qwen2.5-Coder-32B"], 0),
}


def config_of(shape: Architecture):
    kind = "qwen3_5_text" if shape.linear_layers else shape.model_type or ("qwen3" if shape.head_dim else "qwen2")
    return transformers.AutoConfig.for_model(kind, **shape.model_dump(exclude_none=True), eos_token_id=0)
