"""Replay: plain text among SFT's examples, so that the model keeps what it knew of the corpus and of all else."""

import inspect
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import count
from pydoc_data.topics import topics

from hopperline.records import seeded_uniform
from hopperline.renderers.chat import Renderer

WINDOW_TOKENS = 192
_CHARS_A_TOKEN = 12  # at most, even in indented code
_MODULES = ("argparse", "calendar", "configparser", "difflib", "heapq", "shutil", "statistics", "textwrap")


def windows(corpus: Sequence[str], renderer: Renderer, length: int, seed: int) -> Iterator[list[int]]:
    """Two in three are from the corpus. The rest are English and code from Python's own manual and library."""
    general = ["\n".join(topics.values()), "\n".join(inspect.getsource(import_module(name)) for name in _MODULES)]
    own = "\n".join(corpus)
    for number in count():
        text = own if own and number % 3 else general[number % 2]
        start = text.rfind("\n", 0, int(seeded_uniform(seed, "replay", number) * len(text))) + 1
        ids = [*renderer.start, *renderer.encode(text[start : start + length * _CHARS_A_TOKEN])][:length]
        if len(ids) > 1:
            yield ids
