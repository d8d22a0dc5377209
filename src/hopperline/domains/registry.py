"""From a recipe to its domain."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name

from hopperline import RELEASE
from hopperline.console import log
from hopperline.domains.interface import Domain
from hopperline.domains.own import load_own, own_file
from hopperline.errors import InputError, unknown
from hopperline.recipe import Recipe
from hopperline.recipe.evaluation import OtherModel
from hopperline.recipe.loading import load_recipe
from hopperline.workdir.layout import CACHE, DATA_PREP, PROJECT, TEACHER_CACHE
from hopperline.workdir.previous import read_previous

_DOMAINS = {
    "cobol": "hopperline.domains.cobol:cobol_domain",
    "code": "hopperline.domains.code:code_domain",
    "wordle": "hopperline.domains.wordle:wordle_domain",
    "language": "hopperline.domains.language:language_domain",
    "openenv": "hopperline.domains.openenv:openenv_domain",
}
"""They are named, so that a command imports only the one that it uses."""
SERVED = {"wordle": "hopperline.domains.wordle:serve"}
"""The domains whose environment `serve-env` runs."""
ENVIRONMENT_PORT = 7860


def load_domain(recipe: Recipe) -> Domain:
    if recipe.domain not in _DOMAINS and ":" not in recipe.domain and not own_file(recipe.domain):
        raise InputError(f"{unknown('domain', recipe.domain, _DOMAINS)} Your own is a .py file, or module:Class.")
    if recipe.own and recipe.domain in _DOMAINS:
        raise InputError(f"[own] holds the keys of your own domain, and {recipe.domain} is one of Hopperline's.")
    domain: Domain = (resolve_name(_DOMAINS[recipe.domain]) if recipe.domain in _DOMAINS else load_own)(recipe)
    for part in recipe.rewards.keys() - domain.default_weights.keys():
        raise unknown("reward", f"rewards.{part}", (f"rewards.{known}" for known in domain.default_weights))
    if not any(domain.weights.values()):
        raise InputError("Every weight in [rewards] is 0. Raise at least one.")
    return domain


def resolve(
    name: str, overrides: Sequence[str] = (), sources: Sequence[str] = (), release: str = RELEASE
) -> tuple[Recipe, Domain]:
    if release != RELEASE:
        log.info(
            "Release %s began this work folder, so a shipped recipe's NAME means NAME@%s. For today's, write NAME@%s.",
            *(release, release, RELEASE),
        )
    return with_domain(load_recipe(name, overrides, sources, release))


def with_project(recipe: Recipe, workdir: Path) -> Recipe:
    project = recipe.code.project or str(workdir.absolute() / DATA_PREP / PROJECT)
    return recipe.model_copy(update={"code": recipe.code.model_copy(update={"project": project})})


def in_work_folder(recipe: Recipe, workdir: Path) -> tuple[Recipe, Domain]:
    """The teacher's answers and the project are kept there. The model of the run that it follows is compared too."""
    recipe = with_project(recipe, workdir)
    if recipe.teacher.url and not recipe.teacher.cache:
        teacher = recipe.teacher.model_copy(update={"cache": str(workdir / CACHE / TEACHER_CACHE)})
        recipe = recipe.model_copy(update={"teacher": teacher})
    previous, others = read_previous(workdir), recipe.eval.models
    if previous and previous.model and all(each.name != "previous" for each in others):
        others = [*others, OtherModel(name="previous", model=str(previous.model))]
        recipe = recipe.model_copy(update={"eval": recipe.eval.model_copy(update={"models": others})})
    return recipe, load_domain(recipe)


def with_domain(recipe: Recipe) -> tuple[Recipe, Domain]:
    """Checks the keys that only the domain can judge, and fills in its reward weights."""
    if own := own_file(recipe.domain):  # workers start in other folders
        recipe = recipe.model_copy(update={"domain": f"{own.path.expanduser().absolute()}{own.suffix}"})
    domain = load_domain(recipe)
    for suite in recipe.benchmarks.suites:
        if suite not in (known := domain.suites):
            raise unknown("suite", suite, known)
    for kind in (*recipe.rl_prompts.kinds, *(recipe.grpo.warm.mix if recipe.domain in ("cobol", "code") else ())):
        if kind not in (trainable := [each.kind for each in domain.task_sets.values() if not each.is_public]):
            raise unknown("kind of training task", kind, trainable)
    return recipe.model_copy(update={"rewards": domain.weights}), domain
