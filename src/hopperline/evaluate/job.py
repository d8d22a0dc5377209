"""One model's sitting of the exam."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hopperline.console import log
from hopperline.domains.interface import Scorer
from hopperline.domains.registry import load_domain
from hopperline.evaluate.eval_set import EvalSet
from hopperline.evaluate.measure import Candidate
from hopperline.inference.endpoint import Characters
from hopperline.inference.generation_cache import GenerationCache
from hopperline.inference.local_sampler import LocalSampler
from hopperline.inference.sampler import Sampler
from hopperline.models.loading import ModelSource, device
from hopperline.recipe import Recipe
from hopperline.records import Result
from hopperline.renderers.chat import Renderer


@dataclass(frozen=True)
class EvalJob:
    name: str
    recipe: Recipe
    eval_set: EvalSet
    saved: Path
    source: ModelSource | None = None
    """None for an endpoint."""
    context_tokens: int = sys.maxsize

    def sit(self, open_sampler: Callable[[], Sampler]) -> list[Result]:
        settings = self.recipe.eval
        saved = GenerationCache(self.saved, open_sampler, settings.batch_size)
        log.info("eval: scoring %s%s", self.name, f", with {saved.found} answers saved earlier" if saved.found else "")
        renderer = Renderer(self.source.tokenizer() if self.source else Characters(), self.recipe.model.thinking)
        with Scorer(load_domain(self.recipe)) as scorer:
            candidate = Candidate(self.name, saved, renderer, scorer, settings, self.recipe.seed, self.context_tokens)
            return list(candidate.examine(self.eval_set))


def sit_here(sitting: EvalJob, source: ModelSource) -> list[Result]:
    """With the model loaded in this process."""
    recipe = sitting.recipe
    return sitting.sit(lambda: LocalSampler(source.weights(recipe.model.dtype).to(device()), recipe.eval.batch_size))
