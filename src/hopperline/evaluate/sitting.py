"""One model's sitting of the exam."""

from hopperline.domain import Scorer
from hopperline.domains import load_domain
from hopperline.evaluate.measure import Exam, examine
from hopperline.recipe import Recipe
from hopperline.records import Result
from hopperline.rollout.groups import Player
from hopperline.rollout.local_sampler import LocalSampler
from hopperline.rollout.models import ModelSource, device
from hopperline.rollout.sampler import Sampler
from hopperline.rollout.tokens import Codec


def sit(name: str, source: ModelSource, exam: Exam, recipe: Recipe, sampler: Sampler | None = None) -> list[Result]:
    """With no sampler given, the model is loaded in this process."""
    settings = recipe.eval
    sampler = sampler or LocalSampler(source.weights(recipe.model.dtype).to(device()), settings.batch_size)
    with Scorer(load_domain(recipe)) as scorer:
        player = Player(sampler.sample, Codec(source.tokenizer()), scorer, settings.max_new_tokens)
        return list(examine(name, exam, sampler, player, settings.batch_size))
