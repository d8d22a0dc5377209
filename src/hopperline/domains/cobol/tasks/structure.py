"""Checks of an answer's form that need no compiler, so that they also grade answers that do not compile."""

import re
from collections import Counter
from functools import lru_cache

from hopperline.domains.cobol.syntax.copybooks import book_format
from hopperline.domains.cobol.syntax.outline import paragraphs
from hopperline.domains.cobol.syntax.source import AREA_A, INDICATOR, RIGHT_MARGIN, WORD, Format, mask_literals
from hopperline.domains.cobol.syntax.statements import SCOPE_ENDS, VERBS, targets
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.cobol.tasks.text.gaps import CobolTask

_PICTURE = re.compile(r"(?<![\w-])PIC(?:TURE)?\s+(?:IS\s+)?(\S*?)[.,;]?(?!\S)")
_PICTURE_STRING = re.compile(r"S?(?:(?:[AX9ZPBN01*$+,./-]|CR|DB|V|E)(?:\(0*[1-9]\d*\))?)+")


def checks(task: CobolTask, answer: str) -> dict[str, bool]:
    """The checks that apply to this task, each with whether the answer passes."""
    view, results = mask_literals(answer, task.format), form(answer, task.format)
    if task.gap == "record":
        del results["scopes"]
        results["pictures"] = _pictures_are_valid(view)
    else:
        parts = [(task.before, task.format), (answer, task.format), (task.after, task.format)]
        parts += [(book, book_format(book, task.format)) for book in task.copybooks.values()]
        named = targets(tokenise(answer, task.format))
        missing = named.difference(*(_paragraph_names(*part) for part in parts)) if named else set()
        results["targets"] = not missing and bool(named or not targets(tokenise(task.reference, task.format)))
    return results


def form(answer: str, format: Format) -> dict[str, bool]:
    """The checks that need nothing but the answer."""
    view = mask_literals(answer, format)
    results = {
        "divisions": "DIVISION" not in WORD.findall(view),
        "terminated": view.rstrip().endswith("."),
        "scopes": _scopes_balance(view),
    }
    return results | ({"columns": all(map(_in_columns, answer.split("\n")))} if format == "fixed" else {})


@lru_cache(maxsize=256)
def _paragraph_names(text: str, format: Format) -> frozenset[str]:
    return frozenset(paragraph.name for paragraph in paragraphs(tokenise(text, format), by_area=True)[1:])


def _in_columns(line: str) -> bool:
    sequence = line[:INDICATOR].strip()
    indicator = line[INDICATOR:AREA_A]
    return len(line) <= RIGHT_MARGIN and indicator in " */-Dd" and (not sequence or sequence.isdigit())


def _pictures_are_valid(view: str) -> bool:
    pictures = _PICTURE.findall(view)
    return bool(pictures) and all(_PICTURE_STRING.fullmatch(text) and text.count("V") <= 1 for text in pictures)


def _scopes_balance(view: str) -> bool:
    """A full stop closes any scope but EXEC's, so only an END without its verb is a fault."""
    opened: Counter[str] = Counter()
    for word in WORD.findall(view):
        if word in SCOPE_ENDS:
            opened[word.removeprefix("END-")] -= 1
            if opened[word.removeprefix("END-")] < 0:
                return False
        elif word in VERBS:
            opened[word] += 1
    return opened["EXEC"] == 0 and view.count("(") == view.count(")")
