"""The subjects that Hopperline can train on."""

from hopperline.domain import Domain
from hopperline.domains.cobol import Cobol
from hopperline.errors import unknown
from hopperline.recipe import Recipe

_DOMAINS = {Cobol.name: Cobol}


def load_domain(recipe: Recipe) -> Domain:
    if recipe.domain not in _DOMAINS:
        raise unknown("domain", recipe.domain, _DOMAINS)
    return _DOMAINS[recipe.domain](recipe)
