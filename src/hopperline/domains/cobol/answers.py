"""Finds the answer in a completion: bare, in a Markdown fence, under its header or in a whole program."""

import re
from dataclasses import dataclass

from hopperline.domains.cobol.syntax import outline
from hopperline.domains.cobol.syntax.source import Format, detect_format, line_end, mask_literals
from hopperline.domains.cobol.tasks.text.gaps import Gap, gap_end

_FENCE = re.compile(r"^[ \t]*```.*\n?", re.MULTILINE)
_FIXED_COMMENT = re.compile(r"^(\d{6}| {6}\*(?!>))", re.MULTILINE)
_AT_LEFT = re.compile(r"\n* {0,6}(?:\*>|>>|\d\d? |\d*-?[A-Za-z])")
_OPENS_CODE = re.compile(rf"\s*({'|'.join(outline.VERBS)}|\d\d?)(?![\w-])")


@dataclass(frozen=True)
class Answer:
    text: str
    """Whole lines, or nothing."""
    format: Format
    ended: bool
    """Whether something follows it, so that more text would not be part of it."""


def unfenced(completion: str) -> list[tuple[str, bool]]:
    """The parts that may hold the answer, likeliest first, each with whether a fence closes it."""
    parts = _FENCE.split(completion)
    marked = [(part, number < len(parts) - 1) for number, part in enumerate(parts)]
    # A base model continues the prompt, and may then close a fence that nobody opened.
    is_code = len(parts) == 1 or (re.match(r"\s*\n|\s{2}|[A-Z-]+ [A-Z0-9'\"]", parts[0]) and parts[0].strip())
    return marked[:1] if is_code else marked[1::2]


def find_answer(completion: str, format: Format, gap: Gap, name: str | None) -> Answer:
    """`name` is that of the paragraph or the record."""
    completion = "\n".join(line.expandtabs(8).rstrip() for line in completion.split("\n"))
    found = [_within(part, closed, format, gap, name) for part, closed in unfenced(completion)]
    # Of several fences, the last under the right header is the answer: the ones before quote the question.
    headed = [answer for answer, has_header in found if has_header and answer.text]
    return headed[-1] if headed else next((answer for answer, _ in found if answer.text), found[0][0])


def _within(text: str, closed: bool, format: Format, gap: Gap, name: str | None) -> tuple[Answer, bool]:
    # Only code that starts at the left edge is taken for free format. Elsewhere a stray column is a mistake.
    if (format == "fixed" and _AT_LEFT.match(text)) or (format == "free" and _FIXED_COMMENT.search(text)):
        format = detect_format(text)
    view, start = mask_literals(text, format), 0
    first = view[: gap_end(view, format, gap)]
    wraps = not _OPENS_CODE.match(first) or outline.PROCEDURE_DIVISION.search(first) or not first.strip()
    if header := wraps and name and re.search(_header(name, gap), view):
        start = line_end(view, header.end())
    end = gap_end(view[start:], format, gap)
    whole_program = start == 0 and outline.PROGRAM_END.match(view.lstrip("\n")) is not None
    answer = text[start : None if end is None else start + end].rstrip()
    return Answer(answer + "\n" * bool(answer), format, closed or (end is not None and not whole_program)), bool(header)


def _header(name: str, gap: Gap) -> str:
    if gap == "record":
        return rf"(?m)^ *0?1 +{re.escape(name)}(?![\w-])[^.]*\."
    return rf"(?m)^ *{re.escape(name)}(?![\w-])" + (r"[^.]*\." if " " in name else r"( +SECTION)? *\.")


def in_format(answer: Answer, format: Format) -> str:
    """Code that was written from the left edge is moved into the columns of a fixed-format program."""
    if answer.format == format or not answer.text:
        return answer.text
    if format == "free":
        return re.sub(r"(?m)^.{6}(\*?)", lambda match: " " * 6 + "*>" * bool(match[1]), answer.text)
    headers = {each.start for each in outline.paragraphs(mask_literals(answer.text, "free"), "free")}
    return re.sub(r"(?m)^(?=.)", lambda match: " " * (7 if match.start() in headers else 11), answer.text)
