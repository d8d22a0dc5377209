"""Any language, judged by the project's own test command."""

from hopperline.domains.code.corpus import CodeCorpus
from hopperline.domains.code.tasks import Edit, Explain, Infill, Repair, Write
from hopperline.domains.interface import Domain
from hopperline.errors import InputError
from hopperline.recipe import Recipe
from hopperline.sandbox.commands import programs_in, sandbox_for

_KEYS = {"files": '["src/**/*.f90"]', "test": '"make test"', "success": "'All \\d+ tests passed'"}


def code_domain(recipe: Recipe) -> Domain:
    settings = recipe.code
    for key, example in _KEYS.items():
        if not getattr(settings, key):
            raise InputError(f"The domain code needs code.{key}, such as {example}. See docs/code.md.")
    programs = programs_in(" ".join([settings.test, *settings.test_for.values()]))
    toolchain = sandbox_for(programs, **recipe.sandbox.model_dump()).toolchain
    return Domain("code", recipe, [Repair, Infill, Edit, Write, Explain], {"tests": 1.0}, CodeCorpus(recipe), toolchain)
