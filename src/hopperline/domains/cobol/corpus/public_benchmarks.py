"""Tells the files of public benchmarks, so that none is trained on.

`coboleval.marks` holds checksums and none of the benchmark's text. To write it again:
`python -m hopperline.domains.cobol.corpus.public_benchmarks CobolEval.jsonl`.
"""

import json
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from hopperline.domains.cobol.syntax.source import Format, code, comments

REASON = "public benchmark"
MARKS = Path(__file__).with_name("coboleval.marks")

_NAMED = re.compile(
    r"(?<![a-z])(cobol[-_]?(eval|code[-_]?bench)|humaneval|mainframe[-_]?bench)(?![a-z])", re.IGNORECASE
)
_ENTRY_POINT = re.compile(r"""(?:PROGRAM-ID\s*\.?|CALL)\s*['"]?([\w-]+)""")
_RUN_WORDS = 7
_MARKS_PER_TASK = 12
_ENOUGH = 3
_ONLY_WORDS = bytes(byte if chr(byte).isalnum() and byte < 128 else 32 for byte in range(256)).upper()


def is_named_for_one(path: str) -> bool:
    return _NAMED.search(path) is not None


def task_in(text: str, format: Format) -> str | None:
    """The COBOLEval task whose description the text holds, or whose entry point it is or calls."""
    tasks, view = _tasks_by_mark(MARKS), code(text, format).upper()
    if "LINKED-ITEMS" in view:  # every task's record has this name
        for name in _ENTRY_POINT.findall(view):
            if found := tasks.get(_entry_mark(name)):
                return found[0]
    votes = Counter(task for mark in _description_marks(text, format) & tasks.keys() for task in tasks[mark])
    return next((task for task, count in sorted(votes.items()) if count >= _ENOUGH), None)


def _entry_mark(name: str) -> int:
    return zlib.crc32(name.replace("_", "-").encode())


def _description_marks(text: str, format: Format) -> set[int]:
    prose = " ".join(words for _, words in comments(text, format))
    words = prose.encode(errors="replace").translate(_ONLY_WORDS).split()
    return set(map(zlib.crc32, map(b" ".join, zip(*(words[start:] for start in range(_RUN_WORDS)), strict=False))))


@cache
def _tasks_by_mark(path: Path) -> dict[int, list[str]]:
    tasks: dict[int, list[str]] = {}
    for task, *marks in map(str.split, path.read_text().splitlines()):
        for mark in marks:
            tasks.setdefault(int(mark, 16), []).append(f"COBOLEval {task}")
    return tasks


def marks_of(rows: Iterable[dict[str, str]]) -> Iterator[str]:
    """A line for each task. A run of words marks it if few others have it. Those without numbers come first."""
    tasks = [(row, _description_marks(row["prompt"], "fixed")) for row in rows]
    uses = Counter(mark for _, marks in tasks for mark in marks)
    for row, marks in tasks:
        prose = _description_marks(re.sub(r"\d", "Q", row["prompt"]), "fixed")
        chosen = sorted((mark for mark in marks if uses[mark] <= 2), key=lambda mark: (mark not in prose, mark))
        entry = _entry_mark(_ENTRY_POINT.findall(row["prompt"].upper())[0])
        yield " ".join([row["task_id"], *(f"{mark:08x}" for mark in (entry, *chosen[:_MARKS_PER_TASK]))]) + "\n"


if __name__ == "__main__":
    MARKS.write_text("".join(marks_of(map(json.loads, Path(sys.argv[1]).read_bytes().splitlines()))))
