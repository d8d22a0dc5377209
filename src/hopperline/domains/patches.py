"""Answers that are only a change: a unified diff, or SEARCH and REPLACE blocks."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from rapidfuzz import fuzz

from hopperline.domains.answers import answer_blocks

Hunk = tuple[list[str], list[str]]
"""Lines to find, and the lines to put in their place."""
_SEARCH_REPLACE = re.compile(r"(?ms)^<{5,9} SEARCH *\n(.*?)^={5,9} *\n(.*?)^>{5,9} REPLACE")
_FILE_HEADER = re.compile(r"--- |\+\+\+ |diff |index |\\ ")
_LEAST_ALIKE = 60


def _key(line: str) -> str:
    return "".join(line.split()).casefold()


def _places(lines: Sequence[str], wanted: Sequence[str]) -> list[int]:
    keys, sought = list(map(_key, lines)), list(map(_key, wanted))
    return [at for at in range(len(keys) - len(sought) + 1) if keys[at : at + len(sought)] == sought]


def write_diff(old: str, new: str) -> str:
    """With only as much context as tells each hunk's place from any other.

    Context is taken out and put back, so that every hunk has one form: the old lines, and then the new.
    """
    before, after, hunks = old.splitlines(), new.splitlines(), list[str]()
    changes = [each[1:] for each in SequenceMatcher(None, before, after, False).get_opcodes() if each[0] != "equal"]
    while changes:
        start, end, first, last = changes.pop(0)
        while changes and changes[0][0] - end < 2:
            _, end, _, last = changes.pop(0)
        lines = [*after[:first], *before[start:]]  # as the hunks before this one have left it
        top, bottom = first, first + end - start
        while top == bottom or _places(lines, lines[top:bottom]) != [top]:
            goes_up = top and (bottom == len(lines) or first - top <= bottom - first - (end - start))
            top, bottom = (top - 1, bottom) if goes_up else (top, bottom + 1)
        put = [*lines[top:first], *after[first:last], *lines[first + end - start : bottom]]
        marked = ("-", lines[top:bottom]), ("+", put)
        hunks.append("".join(f"{mark}{line}\n" for mark, some in marked for line in some))
    return "```diff\n" + "@@\n".join(hunks) + "```"


def _hunks(text: str) -> Iterator[Hunk]:
    for part in re.split(r"(?m)^@@.*\n?", text):
        lines = [line for line in part.splitlines() if line.strip() and not _FILE_HEADER.match(line)]
        if any(line[0] in "+-" for line in lines):
            old, new = ([line[line[0] in "+- " :] for line in lines if line[0] != other] for other in "+-")
            yield old, new


def apply_patch(code: str, reply: str) -> str | None:
    """The code as the reply's last patch leaves it. None if it has no patch, or none that fits.

    Line numbers, spacing and letter case are ignored. A hunk that fits in several places changes the first.
    """
    blocks = answer_blocks(reply)
    found = _SEARCH_REPLACE.findall("".join(block.text for block in blocks))
    patches = [[(old.splitlines(), new.splitlines()) for old, new in found]]
    patches += (list(_hunks(block.text)) for block in reversed(blocks) if block.fenced or len(blocks) == 1)
    for hunks in filter(None, patches):
        lines = code.splitlines()
        for old, new in hunks:
            old = [line for line in old if line.strip()]
            if not old or not (places := _places(lines, old)):
                break
            lines[places[0] : places[0] + len(old)] = new
        else:
            return "".join(f"{line}\n" for line in lines)
    return None


def splice(code: str, fragment: str) -> str | None:
    """For a reply that gives only the lines that it changed: the code with those in place of the most alike."""
    lines, new = code.splitlines(), [line for line in fragment.splitlines() if line.strip()]
    spans = [
        (at, at + size) for size in range(max(1, len(new) - 3), len(new) + 2) for at in range(len(lines) - size + 1)
    ]
    keys, wanted = list(map(_key, lines)), "".join(map(_key, new))
    alike, start, end = max(((fuzz.ratio("".join(keys[a:b]), wanted), -a, b) for a, b in spans), default=(0, 0, 0))
    if alike < _LEAST_ALIKE or end + start == len(lines):
        return None
    return "".join(f"{line}\n" for line in (*lines[:-start], *new, *lines[end:]))
