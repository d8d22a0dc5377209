"""The one place where text and messages become tokens, and tokens text."""

from collections.abc import Collection
from typing import Any

from hopperline.models.loading import ModelSource
from hopperline.renderers.chat import Renderer
from hopperline.renderers.gemma import GemmaRenderer
from hopperline.renderers.harmony import HarmonyRenderer

_FORMATS = (HarmonyRenderer, GemmaRenderer, Renderer)
"""The first whose special tokens a tokenizer has is used."""


def make_renderer(tokenizer: Any, thinking: bool = True, end_tokens: Collection[int] = ()) -> Renderer:
    vocabulary = tokenizer.get_vocab()
    format = next(each for each in _FORMATS if all(name in vocabulary for name in each.needs))
    return format(tokenizer, thinking, end_tokens)


def load_renderer(source: ModelSource, thinking: bool) -> Renderer:
    return make_renderer(source.tokenizer(), thinking, source.end_tokens())
