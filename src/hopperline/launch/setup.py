"""From a command's options to a recipe and its domain."""

from collections.abc import Sequence

from hopperline import RELEASE
from hopperline.console import log
from hopperline.domain import PERPLEXITY, Domain
from hopperline.domains import load_domain, own_file
from hopperline.errors import unknown
from hopperline.recipe import Recipe
from hopperline.recipe_file import load_recipe


def resolve(
    name: str, overrides: Sequence[str] = (), sources: Sequence[str] = (), release: str = RELEASE
) -> tuple[Recipe, Domain]:
    """Also checks the keys that only the domain can judge, and fills in its reward weights."""
    if release != RELEASE:
        log.info(
            "Release %s began this work folder, so a shipped recipe's NAME means NAME@%s. For today's, write NAME@%s.",
            *(release, release, RELEASE),
        )
    recipe = load_recipe(name, overrides, sources, release)
    if own := own_file(recipe.domain):  # workers start in other folders
        recipe = recipe.model_copy(update={"domain": f"{own.path.expanduser().absolute()}{own.suffix}"})
    domain = load_domain(recipe)
    for suite in recipe.benchmarks.suites:
        if suite not in (known := (*[PERPLEXITY] * domain.has_corpus, *domain.suites)):
            raise unknown("suite", suite, known)
    for kind in recipe.rl_prompts.kinds:
        if kind not in (trainable := [kind for kind in domain.suites if kind not in domain.public_suites]):
            raise unknown("kind of training task", kind, trainable)
    return recipe.model_copy(update={"rewards": domain.weights}), domain
