"""The memory that a pass's activations take. `perf/memory.py` holds these sums to a trace of the real operations."""

from dataclasses import dataclass

from hopperline.recipe.architecture import Architecture

_TILE = 4096 * 32768  # of logits, in the tiled head
_IN_BACKWARD = 1.75  # times what a layer keeps, with its gradients
_MEASURED = ("", "llama", "mistral", "qwen2", "qwen3")  # the first is a shipped recipe's model


@dataclass(frozen=True)
class Activations:
    model: Architecture
    value_bytes: int
    casts: bool
    """Whether the weights are float32 under autocast, so that a layer keeps a 16-bit copy of them."""
    head_bytes: int
    """For each of the output layer's weights, while it is in use: the sum of its tiles' gradients, and any copy."""
    layer_parameters: float
    gradient_bytes: int
    """For each of a layer's weights, until ZeRO-3 has reduced its gradients and the last layer's."""
    sharers: int
    """How many sequences may share a prompt. Each gets a copy of its keys and values."""
    longest: int

    @property
    def is_measured(self) -> bool:
        """Whether its layers are of a kind for which these sums were checked."""
        model = self.model
        return model.model_type in _MEASURED and not model.linear_layers and not model.has_experts

    def layer(self, path: str, tokens: int) -> float:
        """What a layer keeps for its backward pass."""
        model, size = self.model, self.value_bytes
        width, inner = model.hidden_size, model.intermediate_size * (4 if model.num_local_experts else 1)
        queries, keys = model.num_attention_heads * model.head_size, model.key_value_heads * model.head_size
        stream = 4 if self.casts else size
        seen = tokens if path == "plain" else max(tokens, self.sharers * min(tokens, self.longest))
        cached = seen * 2 * size * (keys if path in ("fused", "flash") else queries)  # SDPA repeats them for each head
        attention, rest = 2 * size * queries, 3 * size * inner + 2 * width * (stream + size)
        if path != "fused":
            rest += size * (inner + 3 * width) + 2 * 4 * width
            attention += (4 + size) * (queries + keys) if model.head_dim else 0  # Qwen3 norms each head
        mixing = max(tokens * attention + cached, tokens * 24 * size * model.linear_widths[1])  # one or the other
        return tokens * rest + mixing + (size * self.layer_parameters if self.casts else 0)

    def peak(self, path: str, tokens: int, checkpointed: int) -> float:
        model, layer = self.model, self.layer(path, tokens)
        stream = tokens * model.hidden_size * (4 if self.casts else self.value_bytes)
        kept = checkpointed * stream + (model.num_hidden_layers - checkpointed) * layer
        head = _TILE * self.value_bytes + self.head_bytes * model.vocab_size * model.hidden_size
        return kept + max(head + 4 * stream, _IN_BACKWARD * layer + self.gradient_bytes * self.layer_parameters)
