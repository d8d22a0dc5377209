"""Finds the answer in a completion: bare, in a Markdown fence, under its header or in a whole program."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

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
from hopperline.domains.cobol.syntax.source import LITERAL_OR_COMMENT, Format, detect_format, line_end, line_start
from hopperline.domains.cobol.syntax.statements import VERBS
from hopperline.domains.cobol.syntax.tokens import Token, texts, tokenise

_FIXED_COMMENT = re.compile(r"^(\d{6}| {6}\*(?!>))", re.MULTILINE)
_OPENS_CODE = re.compile(r"\s*\n|\s{2}|[A-Z-]+ [A-Z0-9'\"]")
_PROSE = re.compile(
    r" {0,3}(?:#+ |\*\*\w|[-*] (?:\*\*|`|[A-Z][a-z])|\d\. |`\w"
    r"|(?:[A-Z][a-z]+|[AI] )(?:.*:$|.*(?i:(?<![\w-])(?:the|this|that|these|it|we|you|here|which|your|let)(?![\w-])))"
    r"|(?:Sure|Certainly|Okay|Here|Note|Hope|This|The|It|I)[ ,!'\u2019].* [a-z]{2})"
)
_AT_LEFT = re.compile(r"\n* {0,6}(?:\*>|>>|\d\d? |\d*-?[A-Za-z])")


@dataclass(frozen=True)
class Answer:
    text: str
    """Whole lines, or nothing."""
    format: Format
    ended: bool
    """Whether something follows it, so that more text would not be part of it."""
    has_header: bool = False
    beside: tuple[tuple[str, Format], ...] = ()
    """The reply's other code, which may hold a paragraph or a field that the answer uses."""


def code_blocks(completion: str) -> list[Block]:
    """Those that may hold the answer."""
    first, *rest = answer_blocks(completion)
    # A base model continues the prompt, and may then close a fence that nobody opened.
    opening = next((line for line in first.text.split("\n") if line.strip()), "")
    is_code = not rest or (_OPENS_CODE.match(first.text) and opening and not is_prose(opening))
    return [first] if is_code else [block for block in rest if block.fenced]


def is_prose(line: str) -> bool:
    """A sentence or Markdown. Code may be in any letter case, but has no articles."""
    return bool(_PROSE.match(LITERAL_OR_COMMENT.sub("''", line).rstrip()))


def _without_prose(block: Block) -> list[Block]:
    """The stretches of code in a block that no fence marks off."""
    if block.fenced:
        return [block]
    runs = [(prose, "".join(lines)) for prose, lines in groupby(block.text.splitlines(keepends=True), is_prose)]
    found = [
        Block(text, False, block.closed or at < len(runs) - 1)
        for at, (prose, text) in enumerate(runs)
        if not prose and text.strip()
    ]
    return found if found and len(runs) > 1 else [block]


def find_answer(completion: str, format: Format, gap: Gap, name: str | None, quoted: str | None = None) -> Answer:
    """`name` is that of the paragraph or the record. `quoted` is code from the prompt, which a reply may repeat.

    Of several blocks, the last that could be the answer is. Those before it are drafts.
    """
    blocks = [each for block in code_blocks(completion) for each in _without_prose(block)]
    found = [_within(block, format, gap, name) for block in blocks]
    question = _bare(tokenise(quoted, format)) if quoted else ""
    candidates: dict[str, Answer] = {}
    for answer in found:
        own = _bare(tokens := tokenise(answer.text, answer.format))
        # Part of an earlier block is quoted to explain it, and a lone PERFORM shows how to use it.
        is_part = not answer.has_header and any(own in each and own != each for each in candidates)
        if _opens(tokens, gap) and not is_part and own not in (question, f" PERFORM {name} "):
            candidates.pop(own, None)
            candidates[own] = answer
    fallback = next((answer for answer in found if answer.text), found[0])
    best = max(reversed(candidates.values()), key=lambda answer: answer.has_header, default=fallback)
    # A reply that sets its code off may go on to correct it, so only its own end ends it.
    continues_prompt = (
        best is found[0] and answer_blocks(completion)[0].text.startswith(blocks[0].text) and not blocks[0].fenced
    )
    return replace(
        best, ended=best.ended and continues_prompt, beside=tuple(each for answer in found for each in answer.beside)
    )


def _bare(tokens: Iterable[Token]) -> str:
    return f" {' '.join(name for name in texts(tokens) if name != '.')} "


def _opens(tokens: Sequence[Token], gap: Gap) -> bool:
    """Whether the code starts as that which fills this gap must."""
    first = tokens[0].text if tokens else ""
    return (
        first.isdigit() if gap == "record" else first in VERBS or first == "COPY" or (gap == "ending" and bool(first))
    )


def _within(block: Block, format: Format, gap: Gap, name: str | None) -> Answer:
    text = "\n".join(line.expandtabs(8).rstrip() for line in block.text.split("\n"))
    # Only code that starts at the left edge is taken for free format. Elsewhere a stray column is a mistake.
    if (format == "fixed" and _AT_LEFT.match(text)) or (format == "free" and _FIXED_COMMENT.search(text)):
        format = detect_format(text)
    tokens, start = tokenise(text, format), 0
    first = tokens[: gap_end(tokens, gap)]
    opens_with_code = first and (first[0].text in VERBS or (gap != "paragraph" and first[0].text.isdigit()))
    header = (
        _header(tokens, gap, name) if name and (not opens_with_code or "PROCEDURE" in division_starts(first)) else []
    )
    if header:
        start = header[-1].end
    elif gap == "paragraph" and first and first[0].text.isdigit():  # working fields, and then the statements
        start = next((a.end for a, b in pairwise(tokens) if a.text == "." and b.text in VERBS), 0)
    tokens = [token for token in tokens if token.start >= start]
    if start and not (tokens and tokens[0].start < line_end(text, start)):
        start = line_end(text, start)
    rest = tokens[gap_end(tokens, gap) :]
    whole_program = start == 0 and rest == tokens != [] and is_boundary(tokens, 0)
    end = line_start(text, rest[0].start) if rest else len(text)
    answer = (" " * (start - line_start(text, start)) + text[start:end]).rstrip()
    ended = block.closed or (bool(rest) and not whole_program)
    beside = (text[:start], text[end:]) if _opens(tokens, gap) else (text,)
    return Answer(
        answer + "\n" * bool(answer),
        format,
        ended,
        bool(header),
        tuple((each, format) for each in beside if each.strip()),
    )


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
