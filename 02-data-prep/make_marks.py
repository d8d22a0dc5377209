"""Writes the checksums that tell COBOLEval's tasks: `python 02-data-prep/make_marks.py CobolEval.jsonl`."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from hopperline.domains.cobol.corpus.public_benchmarks import ENTRY_POINT, MARKS, description_marks, entry_mark

MARKS_PER_TASK = 12


def marks_of(rows: Iterable[dict[str, str]]) -> Iterator[str]:
    """A line for each task. A run of words marks it if few others have it. Those without numbers come first."""
    tasks = [(row, description_marks(row["prompt"], "fixed")) for row in rows]
    uses = Counter(mark for _, marks in tasks for mark in marks)
    for row, marks in tasks:
        prose = description_marks(re.sub(r"\d", "Q", row["prompt"]), "fixed")
        chosen = sorted((mark for mark in marks if uses[mark] <= 2), key=lambda mark: (mark not in prose, mark))
        entry = entry_mark(ENTRY_POINT.findall(row["prompt"].upper())[0])
        yield " ".join([row["task_id"], *(f"{mark:08x}" for mark in (entry, *chosen[:MARKS_PER_TASK]))]) + "\n"


if __name__ == "__main__":
    MARKS.write_text("".join(marks_of(map(json.loads, Path(sys.argv[1]).read_bytes().splitlines()))))
