"""Loads one model, examines it, and lets it go."""

from hopperline.domain import Domain, Scorer
from hopperline.evaluate.measure import Exam, examine
from hopperline.recipe import Recipe
from hopperline.records import Result
from hopperline.rollout.groups import Player
from hopperline.rollout.local_sampler import LocalSampler
from hopperline.rollout.models import ModelSource, device
from hopperline.rollout.tokens import Codec


def sit(name: str, source: ModelSource, exam: Exam, recipe: Recipe, domain: Domain) -> list[Result]:
    settings = recipe.eval
    sampler = LocalSampler(source.weights(recipe.model.dtype).to(device()), settings.batch_size)
    with Scorer(domain) as scorer:
        player = Player(sampler, Codec(source.tokenizer()), scorer, settings.max_new_tokens)
        return list(examine(name, exam, player, settings.batch_size))
