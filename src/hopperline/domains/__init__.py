"""The subjects that Hopperline can train on."""

from hopperline.domain import Domain
from hopperline.domains.cobol import Cobol
from hopperline.domains.language import Language
from hopperline.domains.openenv import AnyEnvironment
from hopperline.domains.own import load_own, own_file
from hopperline.domains.wordle import Wordle
from hopperline.domains.wordle import serve as serve_wordle
from hopperline.errors import InputError, unknown
from hopperline.recipe import Recipe

__all__ = ["ENVIRONMENT_PORT", "SERVED", "load_domain", "own_file"]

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
