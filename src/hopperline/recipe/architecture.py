"""A model's dimensions, read without torch, so that a recipe can be checked and planned on a laptop."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

RANDOM_MODEL = "random"


class Architecture(BaseModel, frozen=True):
    """The fields have the names that config.json gives them."""

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int | None = None
    head_dim: int | None = None
    max_position_embeddings: int
    tie_word_embeddings: bool = False
    num_local_experts: int | None = None
    num_experts: int | None = Field(None, exclude=True)
    n_routed_experts: int | None = Field(None, exclude=True)
    model_type: str = Field("", exclude=True)
    layer_types: list[str] | None = None
    linear_num_key_heads: int | None = None
    linear_num_value_heads: int | None = None
    linear_key_head_dim: int | None = None
    linear_value_head_dim: int | None = None

    @property
    def has_experts(self) -> bool:
        """Only those of `num_local_experts` are counted in its size."""
        return bool(self.num_local_experts or self.num_experts or self.n_routed_experts)

    @property
    def linear_layers(self) -> int:
        """How many layers have Qwen3.5's linear attention, which keeps a state in place of keys and values."""
        return (self.layer_types or []).count("linear_attention") if self.linear_num_key_heads else 0

    @property
    def linear_widths(self) -> tuple[int, int]:
        """Of such a layer's keys, and of its values."""
        keys = (self.linear_num_key_heads or 0) * (self.linear_key_head_dim or 0)
        return keys, (self.linear_num_value_heads or 0) * (self.linear_value_head_dim or 0)

    @property
    def key_value_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    def fits_tensor_parallel(self, size: int) -> bool:
        """vLLM splits the query heads evenly, and either splits or copies the key-value heads."""
        shared = self.key_value_heads
        return self.num_attention_heads % size == 0 and (shared % size == 0 or size % shared == 0)


def _known(*dimensions: int, tied: bool = False, **more: object) -> Architecture:
    named = zip([name for name in Architecture.model_fields if name != "head_dim"], dimensions, strict=False)
    return Architecture.model_validate({**dict(named), "tie_word_embeddings": tied, **more})


def _qwen3_5(width: int, inner: int, layers: int, heads: int, value_heads: int) -> Architecture:
    linear = {"num_key_heads": 16, "num_value_heads": value_heads, "key_head_dim": 128, "value_head_dim": 128}
    types = (["linear_attention"] * 3 + ["full_attention"]) * (layers // 4)
    more = {"head_dim": 256, "layer_types": types} | {f"linear_{name}": size for name, size in linear.items()}
    return _known(248320, width, inner, layers, heads, 4, 262144, tied=False, **more)


# The models of the shipped recipes. Vocabulary, width, MLP width, layers, heads, key-value heads, context.
KNOWN = {
    RANDOM_MODEL: _known(1024, 64, 192, 2, 2, 2, 2048),  # untied, like the large models that it stands in for
    "HuggingFaceTB/SmolLM2-135M": _known(49152, 576, 1536, 30, 9, 3, 8192, tied=True),
    "HuggingFaceTB/SmolLM2-135M-Instruct": _known(49152, 576, 1536, 30, 9, 3, 8192, tied=True),
    "ibm-granite/granite-4.0-350m": _known(100352, 1024, 2048, 28, 16, 4, 32768, tied=True),
    "Qwen/Qwen3.5-9B": _qwen3_5(4096, 12288, 32, 16, 32),
    "Qwen/Qwen3.8-27B": _qwen3_5(5120, 17408, 64, 24, 48),
    "Qwen/Qwen3-1.7B": _known(151936, 2048, 6144, 28, 16, 8, 40960, tied=True, head_dim=128),
    "Qwen/Qwen3-4B": _known(151936, 2560, 9728, 36, 32, 8, 40960, tied=True, head_dim=128),
    "openai/gpt-oss-20b": _known(
        201088, 2880, 2880, 24, 64, 8, 131072, head_dim=64, num_local_experts=32, model_type="gpt_oss"
    ),
    "Qwen/Qwen2.5-0.5B-Instruct": _known(151936, 896, 4864, 24, 14, 2, 32768, tied=True),
    "Qwen/Qwen2.5-Coder-7B": _known(152064, 3584, 18944, 28, 28, 4, 32768),
    "Qwen/Qwen2.5-Coder-14B": _known(152064, 5120, 13824, 48, 40, 8, 32768),
    "Qwen/Qwen2.5-Coder-32B": _known(152064, 5120, 27648, 64, 40, 8, 32768),
}
KNOWN |= {f"{name}-Instruct": shape for name, shape in KNOWN.items() if "Coder" in name}


def from_config(config: dict[str, Any]) -> Architecture | None:
    try:
        return Architecture.model_validate(config.get("text_config", config))
    except ValidationError:
        return None


def without_network(name: str) -> Architecture | None:
    """The dimensions of a shipped recipe's model, or of one in a folder. None for any other."""
    if name in KNOWN:
        return KNOWN[name]
    try:
        return from_config(json.loads((Path(name).expanduser() / "config.json").read_bytes()))
    except (OSError, ValueError):
        return None
