"""COBOL, judged by GnuCOBOL."""

from hopperline.domains.cobol.corpus import CobolCorpus
from hopperline.domains.cobol.execution.host import GNUCOBOL
from hopperline.domains.cobol.tasks import coboleval, complete, exercise, predict, repair, text
from hopperline.domains.interface import Domain
from hopperline.recipe import Recipe

KINDS = (
    complete.Complete,
    repair.Repair,
    predict.Predict,
    exercise.Exercises,
    coboleval.CobolEval,
    text.ParagraphCompletion,
    text.ProgramCompletion,
    text.StructuralValidation,
    text.CopybookUsage,
)
_WEIGHTS = {"tests": 0.9, "compile": 0.05, "structure": 0.02, "similarity": 0.03, "syntax": 0.0}
_HEADLINE = ("compile_rate", "structure", "copybook_fields")


def cobol_domain(recipe: Recipe) -> Domain:
    return Domain("cobol", recipe, KINDS, _WEIGHTS, CobolCorpus(recipe), GNUCOBOL, _HEADLINE)
