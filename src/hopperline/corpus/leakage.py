"""Finds answers that also stand in other text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

RUN_LINES = 8


def overlapping(answers: Mapping[str, Sequence[str]], texts: Iterable[Sequence[str]]) -> set[str]:
    """The answers that share RUN_LINES consecutive lines with one of the texts. A shorter answer must match whole.

    Only the answers are held in memory.
    """
    owners: dict[tuple[str, ...], list[str]] = defaultdict(list)
    lengths: dict[str, set[int]] = defaultdict(set)
    for name, lines in answers.items():
        if length := min(RUN_LINES, len(lines)):
            for start in range(len(lines) - length + 1):
                owners[tuple(lines[start : start + length])].append(name)
                lengths[lines[start]].add(length)
    found: set[str] = set()
    for lines in texts:
        for start, line in enumerate(lines):
            for length in lengths.get(line, ()):
                found.update(owners.pop(tuple(lines[start : start + length]), ()))
    return found


def holds(prompt: str, answer: str) -> bool:
    """Whether the prompt contains the answer, in any case or spacing, even in a comment."""
    return "".join(answer.casefold().split()).rstrip(".") in "".join(prompt.casefold().split())
