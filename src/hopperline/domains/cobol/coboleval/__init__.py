"""COBOLEval: HumanEval's problems, as COBOL subprograms. docs/coboleval.md compares this harness with its own."""

from hopperline.domains.cobol.coboleval.answers import finished
from hopperline.domains.cobol.coboleval.judging import Verdict, judge
from hopperline.domains.cobol.coboleval.tasks import KIND, SOUND, read

__all__ = ["KIND", "SOUND", "Verdict", "finished", "judge", "read"]
