"""The one place where text and messages become tokens, and tokens text."""

from typing import Any

from hopperline.renderers.chat import Renderer
from hopperline.renderers.harmony import HarmonyRenderer

_FORMATS = (HarmonyRenderer, Renderer)
"""The first whose special tokens a tokenizer has is used."""


def make_renderer(tokenizer: Any, thinking: bool = True) -> Renderer:
    vocabulary = tokenizer.get_vocab()
    return next(each for each in _FORMATS if all(name in vocabulary for name in each.needs))(tokenizer, thinking)
