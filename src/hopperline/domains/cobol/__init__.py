"""COBOL, judged by GnuCOBOL."""

from pkgutil import resolve_name

from hopperline.domains.cobol.corpus import CobolCorpus
from hopperline.domains.interface import Domain
from hopperline.recipe import Recipe
from hopperline.sandbox import Sandbox

KINDS = (
    "complete:Complete",
    "repair:Repair",
    "predict:Predict",
    "infill:Infill",
    "edit:Edit",
    "taught:Write",
    "taught:Explain",
    "exercise:Exercises",
    "program:Programs",
    "coboleval:CobolEval",
    "text:ParagraphCompletion",
    "text:ProgramCompletion",
    "text:StructuralValidation",
    "text:CopybookUsage",
)
"""Each kind of task, as `module:Class` within `tasks/`. Suites are built and reported in this order."""
_WEIGHTS = {"tests": 0.9, "compile": 0.05, "structure": 0.02, "similarity": 0.03, "syntax": 0.0}
_HEADLINE = ("compile_rate", "structure", "copybook_fields")


def cobol_domain(recipe: Recipe) -> Domain:
    # Each worker of stages 01 and 02 imports this package for its corpus alone.
    from hopperline.domains.cobol.execution.host import GNUCOBOL, dialects_for
    from hopperline.domains.cobol.verification import CobolVerifier

    kinds = [resolve_name(f"{__name__}.tasks.{name}") for name in KINDS]
    verifier = CobolVerifier(dialects_for(recipe.mining.dialect), Sandbox(recipe.sandbox.allow_unconfined, GNUCOBOL))
    return Domain("cobol", recipe, kinds, _WEIGHTS, CobolCorpus(recipe), GNUCOBOL, _HEADLINE, verifier=verifier)
