"""Finds the answer in a completion: bare, in a Markdown fence, under its header or in a whole program."""

import re
from dataclasses import dataclass

from hopperline.domains.answers import Block, answer_blocks
from hopperline.domains.cobol.syntax.outline import (
    OPENING,
    Gap,
    division_starts,
    entries,
    gap_end,
    header_length,
    is_boundary,
    paragraphs,
    sentence_end,
)
from hopperline.domains.cobol.syntax.source import Format, detect_format, line_end, line_start
from hopperline.domains.cobol.syntax.statements import VERBS
from hopperline.domains.cobol.syntax.tokens import Token, tokenise

_FIXED_COMMENT = re.compile(r"^(\d{6}| {6}\*(?!>))", re.MULTILINE)
_AT_LEFT = re.compile(r"\n* {0,6}(?:\*>|>>|\d\d? |\d*-?[A-Za-z])")


@dataclass(frozen=True)
class Answer:
    text: str
    """Whole lines, or nothing."""
    format: Format
    ended: bool
    """Whether something follows it, so that more text would not be part of it."""


def code_blocks(completion: str) -> list[Block]:
    """Those that may hold the answer."""
    first, *rest = answer_blocks(completion)
    # A base model continues the prompt, and may then close a fence that nobody opened.
    is_code = not rest or (re.match(r"\s*\n|\s{2}|[A-Z-]+ [A-Z0-9'\"]", first.text) and first.text.strip())
    return [first] if is_code else [block for block in rest if block.fenced]


def find_answer(completion: str, format: Format, gap: Gap, name: str | None) -> Answer:
    """`name` is that of the paragraph or the record."""
    found = [_within(block, format, gap, name) for block in code_blocks(completion)]
    # Of several fences, the last under the right header is the answer: the ones before quote the question.
    headed = [answer for answer, has_header in found if has_header and answer.text]
    return headed[-1] if headed else next((answer for answer, _ in found if answer.text), found[0][0])


def _within(block: Block, format: Format, gap: Gap, name: str | None) -> tuple[Answer, bool]:
    """The block's answer, and whether it stands under its header."""
    text = "\n".join(line.expandtabs(8).rstrip() for line in block.text.split("\n"))
    # Only code that starts at the left edge is taken for free format. Elsewhere a stray column is a mistake.
    if (format == "fixed" and _AT_LEFT.match(text)) or (format == "free" and _FIXED_COMMENT.search(text)):
        format = detect_format(text)
    tokens, start = tokenise(text, format), 0
    first = tokens[: gap_end(tokens, gap)]
    opens_with_code = first and (first[0].text in VERBS or re.fullmatch(r"\d\d?", first[0].text))
    if (
        name
        and (not opens_with_code or "PROCEDURE" in division_starts(first))
        and (header := _header(tokens, gap, name))
    ):
        start = line_end(text, header[-1].end)
        tokens = [token for token in tokens if token.start >= start]
    rest = tokens[gap_end(tokens, gap) :]
    whole_program = start == 0 and rest == tokens != [] and is_boundary(tokens, 0)
    answer = text[start : line_start(text, rest[0].start) if rest else None].rstrip()
    return Answer(answer + "\n" * bool(answer), format, block.closed or (bool(rest) and not whole_program)), start > 0


def _header(tokens: list[Token], gap: Gap, name: str) -> list[Token]:
    if gap == "record":
        return next((entry.tokens for entry in entries(tokens) if (entry.level, entry.name) == (1, name)), [])
    if name == OPENING:
        at = division_starts(tokens).get("PROCEDURE", len(tokens))
        return tokens[at : sentence_end(tokens, at)]
    # A header may follow prose, and so need not follow a full stop.
    starts = (at for at, token in enumerate(tokens) if token.text == name and token.opens_line)
    return next((tokens[at : at + length] for at in starts if (length := header_length(tokens[at : at + 5]))), [])


def in_format(answer: Answer, format: Format) -> str:
    """Code that was written from the left edge is moved into the columns of a fixed-format program."""
    if answer.format == format or not answer.text:
        return answer.text
    if format == "free":
        return re.sub(r"(?m)^.{6}(\*?)", lambda match: " " * 6 + "*>" * bool(match[1]), answer.text)
    found = paragraphs(tokenise(answer.text), by_area=True)[1:]
    headers = {line_start(answer.text, each.header[0].start) for each in found if each.header[0].opens_line}
    return re.sub(r"(?m)^(?=.)", lambda match: " " * (7 if match.start() in headers else 11), answer.text)


def whole_lines(completion: str) -> str:
    """Without a last line that the model is still writing."""
    return completion[: completion.rfind("\n") + 1]
