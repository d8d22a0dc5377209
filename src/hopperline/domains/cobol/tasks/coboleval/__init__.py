"""COBOLEval: HumanEval's problems, as COBOL subprograms. docs/coboleval.md compares this harness with its own."""

from hopperline.domains.cobol.tasks.coboleval.answers import finished
from hopperline.domains.cobol.tasks.coboleval.judging import Verdict, judge
from hopperline.domains.cobol.tasks.coboleval.rows import KIND, SOUND, read

__all__ = ["KIND", "SOUND", "Verdict", "finished", "judge", "read"]
