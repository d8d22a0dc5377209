"""What kubernetes/fetch.yaml runs: the recipe's models go into the Hub's cache, before any GPU is asked for."""

from pathlib import Path

from hopperline.console import log
from hopperline.models.files import download_model
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import RANDOM_MODEL


def fetch_models(recipe: Recipe) -> None:
    others = [(each.model, each.revision) for each in recipe.eval.models if not each.url]
    for name, revision in dict.fromkeys([(recipe.model.name, recipe.model.revision), *others]):
        if name == RANDOM_MODEL or Path(name).expanduser().is_dir():
            log.info("%s needs no download", name)
        else:
            log.info("%s is in %s", name, download_model(name, revision))
