"""Replay: plain text in SFT and GRPO, so that the model keeps what it knew of the corpus and of all else."""

import inspect
from collections.abc import Sequence
from importlib import import_module
from pydoc_data.topics import topics
from typing import Self

from hopperline.domains.registry import load_domain
from hopperline.records import seeded_uniform
from hopperline.renderers.chat import Renderer
from hopperline.train.job import Job
from hopperline.workdir.layout import read_documents

_WINDOW_TOKENS = 192
_CHARS_A_TOKEN = 12  # at most, even in indented code
_MODULES = ("argparse", "calendar", "configparser", "difflib", "heapq", "shutil", "statistics", "textwrap")


class Replay:
    """The corpus, English and code take turns. The last two are from Python's own manual and library."""

    def __init__(self, corpus: Sequence[str], renderer: Renderer, length: int, seed: int) -> None:
        library = "\n".join(inspect.getsource(import_module(name)) for name in _MODULES)
        self._texts = list(filter(None, ["\n".join(topics.values()), library, "\n".join(corpus)]))
        self._renderer, self._length, self._seed = renderer, length, seed

    @classmethod
    def of_run(cls, job: Job) -> Self:
        domain = load_domain(job.recipe)
        documents = read_documents(job.out.parent, domain.text_table("train")) if domain.pretrains else ()
        corpus = [each.text for each in documents]
        return cls(corpus, job.renderer(), min(_WINDOW_TOKENS, job.context_tokens), job.recipe.seed)

    def window(self, number: int, step_name: str = "sft") -> list[int]:
        """It depends on its arguments and the seed alone, so a run that resumes gets the same."""
        text, chars = self._texts[number % len(self._texts)], self._length * _CHARS_A_TOKEN
        place = int(seeded_uniform(self._seed, "replay", step_name, number) * max(len(text) - chars, 0))
        start = text.rfind("\n", 0, place) + 1
        return [*self._renderer.start, *self._renderer.encode(text[start : start + chars])][: self._length]
