"""From a recipe to its domain."""

from collections.abc import Sequence

from hopperline import RELEASE
from hopperline.console import log
from hopperline.domains.cobol import Cobol
from hopperline.domains.interface import PERPLEXITY, Domain
from hopperline.domains.language import Language
from hopperline.domains.openenv import AnyEnvironment
from hopperline.domains.own import load_own, own_file
from hopperline.domains.wordle import Wordle
from hopperline.domains.wordle import serve as serve_wordle
from hopperline.errors import InputError, unknown
from hopperline.recipe import Recipe
from hopperline.recipe.loading import load_recipe

_DOMAINS: dict[str, type[Domain]] = {each.name: each for each in (Cobol, Wordle, Language, AnyEnvironment)}
SERVED = {Wordle.name: serve_wordle}
"""The domains whose environment `serve-env` runs."""
ENVIRONMENT_PORT = 7860


def load_domain(recipe: Recipe) -> Domain:
    if recipe.domain in _DOMAINS:
        return _DOMAINS[recipe.domain](recipe)
    if ":" in recipe.domain or own_file(recipe.domain):
        return load_own(recipe)
    raise InputError(f"{unknown('domain', recipe.domain, _DOMAINS)} Your own is a .py file, or module:Class.")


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
