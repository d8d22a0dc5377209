"""Tells the files of public benchmarks, so that none is trained on.

`coboleval.marks` holds checksums and none of the benchmark's text. 02-data-prep/make_marks.py writes it.
"""

import re
import zlib
from collections import Counter
from functools import cache
from pathlib import Path

from hopperline.domains.cobol.syntax.source import Format, code, comments

REASON = "public benchmark"
MARKS = Path(__file__).with_name("coboleval.marks")

_NAMED = re.compile(
    r"(?<![a-z])(cobol[-_]?(eval|code[-_]?bench)|humaneval|mainframe[-_]?bench)(?![a-z])", re.IGNORECASE
)
ENTRY_POINT = re.compile(r"""(?:PROGRAM-ID\s*\.?|CALL)\s*['"]?([\w-]+)""")
_RUN_WORDS = 7
_ENOUGH = 3
_ONLY_WORDS = bytes(byte if chr(byte).isalnum() and byte < 128 else 32 for byte in range(256)).upper()


def is_named_for_one(path: str) -> bool:
    return _NAMED.search(path) is not None


def task_in(text: str, format: Format) -> str | None:
    """The COBOLEval task whose description the text holds, or whose entry point it is or calls."""
    tasks, view = _tasks_by_mark(MARKS), code(text, format).upper()
    if "LINKED-ITEMS" in view:  # every task's record has this name
        for name in ENTRY_POINT.findall(view):
            if found := tasks.get(entry_mark(name)):
                return found[0]
    votes = Counter(task for mark in description_marks(text, format) & tasks.keys() for task in tasks[mark])
    return next((task for task, count in sorted(votes.items()) if count >= _ENOUGH), None)


def entry_mark(name: str) -> int:
    return zlib.crc32(name.replace("_", "-").encode())


def description_marks(text: str, format: Format) -> set[int]:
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
