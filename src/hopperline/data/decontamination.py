"""The matching behind decontamination: finds answers that also stand in other text."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

RUN_LINES = 8
_LEAST_QUOTED = 30  # characters. A shorter line could stand anywhere


class AnswerIndex:
    """Finds an answer in any text that shares RUN_LINES consecutive lines with it, or all of a shorter answer.

    Only hashes of the answers are held in memory, and nothing of the texts.
    """

    def __init__(self) -> None:
        self._owners: dict[int, list[str]] = defaultdict(list)
        self._lengths: dict[int, set[int]] = defaultdict(set)

    def add(self, name: str, lines: Sequence[str]) -> None:
        if length := min(RUN_LINES, len(lines)):
            for start in range(len(lines) - length + 1):
                self._owners[hash(tuple(lines[start : start + length]))].append(name)
                self._lengths[hash(lines[start])].add(length)

    def found_in(self, lines: Sequence[str]) -> set[str]:
        runs = {
            hash(tuple(lines[start : start + length]))
            for start, line in enumerate(lines)
            for length in self._lengths.get(hash(line), ())
        }
        return {name for run in runs for name in self._owners.get(run, ())}


def find_overlaps(answers: Iterable[tuple[str, Sequence[str]]], texts: Iterable[Sequence[str]]) -> set[str]:
    """The names of the answers that are found in any of the texts."""
    index = AnswerIndex()
    for name, lines in answers:
        index.add(name, lines)
    return {name for lines in texts for name in index.found_in(lines)}


def text_digest(text: str) -> bytes:
    """The same for two texts that differ only in case and spacing."""
    return hashlib.sha256(_squeezed(text).encode()).digest()


def contains_answer(prompt: str, answer: str) -> bool:
    """Whether the prompt contains the answer, in any case or spacing, even in a comment."""
    return _squeezed(answer).rstrip(".") in _squeezed(prompt)


def quotation_finder(texts: Mapping[str, str]) -> Callable[[str], str | None]:
    """Makes a function that names one of `texts` from which its argument quotes a line, in any case or spacing.

    A line that several of the texts have is an instruction, and gives nothing away.
    """
    owners: dict[str, set[str]] = defaultdict(set)
    for name, text in texts.items():
        for line in map(_squeezed, text.splitlines()):
            owners[line].add(name)
    telling = {line: min(names) for line, names in owners.items() if len(line) >= _LEAST_QUOTED and len(names) == 1}

    def find(document: str) -> str | None:
        whole = _squeezed(document)
        return next((name for line, name in telling.items() if line in whole), None)

    return find


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split())
