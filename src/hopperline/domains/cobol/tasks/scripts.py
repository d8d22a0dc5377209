"""Scripts that answer without understanding. The best of them, for each kind of task, is the baseline `scripted`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

from hopperline.domains.cobol.execution.judge import CobolTask
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.interface import TaskSet
from hopperline.domains.requests import NEAREST, nearest_answers, some_training_tasks
from hopperline.records import Task

_CODE_WORD = re.compile(r"""(?<![\w-])(?:'[^'\n]*'|"[^"\n]*"|-?\d+(?:\.\d+)?(?![\w-])|[A-Z0-9][A-Z0-9-]+(?![\w-]))""")
_SPELT_OUT = {"spaces": "SPACES", "zero": "ZERO", "low values": "LOW-VALUES", "high values": "HIGH-VALUES"}


def paragraph_scripts(kind: TaskSet[Any], tasks: Sequence[CobolTask], training: Iterable[Task]) -> dict[str, list[str]]:
    known = some_training_tasks(kind, training)
    swaps = Counter(
        pair for it in known for pair in _only_swap(getattr(it, "faulty", None) or "", it.reference, it.format)
    )
    found = {NEAREST: nearest_answers(kind, tasks, known)}
    if all(codes := [getattr(task, "faulty", None) or "" for task in tasks]):
        found["the code unchanged"] = codes
        common = [pair for pair, _ in swaps.most_common()]
        found["the commonest swap"] = [_swap(code, it.format, common) for code, it in zip(codes, tasks, strict=True)]
    return found


def _only_swap(old: str, new: str, format: Format) -> list[tuple[str, str]]:
    first, second = tokenise(old, format), tokenise(new, format)
    pairs = [(a.text, b.text) for a, b in zip(first, second, strict=False) if a.text != b.text]
    return pairs if len(first) == len(second) and len(pairs) == 1 else []


def _swap(code: str, format: Format, pairs: Iterable[tuple[str, str]]) -> str:
    """Makes the first of these swaps that the code allows, once."""
    tokens = {token.text: token for token in reversed(tokenise(code, format))}
    old, new = next(((tokens[a], b) for a, b in pairs if a in tokens), (None, ""))
    return code[: old.start] + new + code[old.end :] if old else code


def code_words(request: str) -> list[str]:
    """The names and literals in a sentence."""
    spelt = re.sub("|".join(_SPELT_OUT), lambda found: _SPELT_OUT[found[0]], request)
    return list(dict.fromkeys(_CODE_WORD.findall(spelt)))


def is_value(word: str) -> bool:
    return word[0] in "'\"-" or word.replace(".", "").isdigit() or word in _SPELT_OUT.values()


def request_scripts(tasks: Sequence[Any]) -> dict[str, list[str]]:
    asked = [(task.faulty, code_words(task.prompt_text.rpartition("```")[2])) for task in tasks]
    return {
        "one word of the request for another": [_swap(code, "free", _pairs(code, words)) for code, words in asked],
        "a value from the request": [_with_value(code, words) for code, words in asked],
    }


def _pairs(code: str, words: list[str]) -> Iterator[tuple[str, str]]:
    """A word that the code lacks is the likeliest to be wanted, and a word near it the likeliest to go."""
    pairs = [(old, new) for old in words for new in words if old != new and is_value(old) == is_value(new)]
    return iter(
        sorted(pairs, key=lambda it: (it[1] in code, abs(words.index(it[0]) - words.index(it[1])), -words.index(it[1])))
    )


def _with_value(code: str, words: list[str]) -> str:
    """The value that stands nearest to a name from the request, on one line, becomes the request's last value."""
    values, names = [word for word in words if is_value(word)], {word for word in words if not is_value(word)}
    near = [
        (abs(first - second), line, own[second])
        for line in code.split("\n")
        for own in [code_words(line)]
        for first, second in product(range(len(own)), repeat=2)
        if own[first] in names and is_value(own[second]) and [own[second]] != values[-1:]
    ]
    if not near or not values:
        return code
    _, line, old = min(near, key=lambda each: each[0])
    return code.replace(line, _swap(line, "free", [(old, values[-1])]), 1)
