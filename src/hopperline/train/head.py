"""An output layer that gives log-probabilities, and holds only a tile of the logits at a time.

The tiles are TRL's. Its own wrapper picks tokens with a mask, for which the host must wait, and reads the layer's
weight without calling the layer, so that sharding's hooks miss it.
"""

from functools import partial
from types import MethodType
from typing import Any

from trl.kernels.chunked_logprob import ChunkedLogProbFunction

TILED_HEAD_DEVICES = {"cuda"}  # on a CPU, tiles are slower than whole logits
TILE_WIDTH = 32768


def install_head(model: Any) -> None:
    """`model(..., scoring=layout)` then gives log-probabilities and entropies. Its other calls are unchanged."""
    with_logits, head = model.forward, model.get_output_embeddings()

    def forward(self: Any, *arguments: Any, scoring: Any = None, **options: Any) -> Any:
        if scoring is None:
            return with_logits(*arguments, **options)
        options.pop("labels", None)
        hidden = self.base_model(*arguments, **options).last_hidden_state
        return self.get_output_embeddings()(hidden.flatten(0, 1).index_select(0, scoring.places), scoring=scoring)

    model.forward = MethodType(forward, model)
    head.forward = partial(_score, head, model.config.get_text_config())


def _score(head: Any, config: Any, hidden: Any, scoring: Any = None) -> Any:
    if scoring is None:
        return type(head).forward(head, hidden)
    # Cohere's, Granite's and Gemma's. A model that scales its logits another way fails the check on first use.
    scale = (getattr(config, "logit_scale", None) or 1.0) / (getattr(config, "logits_scaling", None) or 1.0)
    cap = getattr(config, "final_logit_softcapping", None)
    logprobs, entropies, *_ = ChunkedLogProbFunction.apply(
        hidden, head.weight, head.bias, scoring.targets, scoring.temperature, TILE_WIDTH, cap, scale,
        ("log_probs", "entropy"), None, None,
    )  # fmt: skip
    return logprobs, entropies.detach()
