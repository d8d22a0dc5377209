"""COBOL's two source formats, and views of a text with its comments or literals hidden.

In fixed format, columns 1-6 are a sequence number, 7 is an indicator, 8-72 are code and 73-80 are a tag.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, compress, count, repeat
from operator import ne
from typing import Literal

Format = Literal["fixed", "free"]

INDICATOR = 6
AREA_A = 7
AREA_B = 11
RIGHT_MARGIN = 72
_TELLING_LINES = 2000
_MARGIN = " " * AREA_A
_NOT_CODE = frozenset("*/Dd$")

IN_WORD = r"\w\uff0d\u2212-"
"""A word's characters, for a class. Japanese names are joined by a wide hyphen."""
WORD = re.compile(rf"\w[{IN_WORD}]*")
CONTROL_CARD = re.compile(r"^(?: *|\d{6} +)((?:CBL|PROCESS) +[A-Z].*)$", re.IGNORECASE | re.MULTILINE)
LITERAL_OR_COMMENT = re.compile(r""""[^"\n]*"?|'[^'\n]*'?|\*>.*""")
# These paragraphs hold prose: to the end of the line, and in fixed format until something starts in area A.
_PROSE = r"(?m)^ *+(?:AUTHOR|INSTALLATION|DATE-WRITTEN|DATE-COMPILED|SECURITY|REMARKS) *\..*"
_COMMENT_ENTRY = {"free": re.compile(_PROSE), "fixed": re.compile(_PROSE + r"(?:\n(?: {11}.*| *+$))*+")}
_SQL_TEXT = re.compile(r""""[^"\n]*"|'[^'\n]*'|(?<![\w-])--.*""")
_EXEC_SQL = re.compile(rf"(?i)\bEXEC\s+SQL\b(?:{_SQL_TEXT.pattern}|(?!END-EXEC)(?s:.))*+")
_NEXT_DIVISION = re.compile(r"(?:ENVIRONMENT|DATA|PROCEDURE) +DIVISION")
DIRECTIVE = re.compile(
    r"""(?:.{6})? *+(?:>> *SOURCE(?: +FORMAT)?(?: +IS)? +|\$ *SET .{0,200}?SOURCE-?FORMAT\W+)(FREE|FIXED|VARIABLE)""",
    re.IGNORECASE,
)
# What free-format code looks like when it starts left of column 8. A sequence area can hold any other text.
_CODE_AT_LEFT = re.compile(
    r" {0,5}(?:\d\d? +[A-Z][\w-]*[ .]|(?:ID|IDENTIFICATION|DATA|PROCEDURE|ENVIRONMENT) +DIVISION|PROGRAM-ID"
    r"|(?:MOVE|ADD|IF|COPY|CALL|STOP|SET|EXEC|FD) +\S)",
    re.IGNORECASE,
)


def directives(text: str) -> Iterator[tuple[int, str]]:
    """The number of each line that sets the format, from 0, and the format that it sets."""
    if ">>" in text or "$" in text:
        for number, line in enumerate(text.split("\n")):
            if (">>" in line or "$" in line) and (directive := DIRECTIVE.match(line)) and "*>" not in directive[0]:
                yield number, directive[1].lower()


def detect_format(text: str) -> Format:
    if directive := next(directives(text), None):
        return "free" if directive[1] == "free" else "fixed"
    free = fixed = 0
    lines = text.split("\n", _TELLING_LINES)[:_TELLING_LINES]
    for line in [line for line in lines if line and line[:AREA_A] != _MARGIN]:
        if (line[:INDICATOR].isdigit() and len(line) >= INDICATOR) or line.startswith("      **"):
            fixed += 1
        elif CONTROL_CARD.match(line):
            continue
        elif _only_free(line):
            free += 1
        elif line[INDICATOR:AREA_A] in ("*", "/", "-") and line[INDICATOR : AREA_A + 1] != "*>":
            fixed += 1
    return "free" if free > fixed else "fixed"


def _only_free(line: str) -> bool:
    if "*>" in line[:AREA_A] and line.lstrip().startswith("*>"):
        return True
    if len(line) <= INDICATOR or line[INDICATOR] in "*/":
        return False
    if line[INDICATOR] not in " -Dd$":
        return True
    return _CODE_AT_LEFT.match(line) is not None and not re.match(r" *\d+ *$", line[:AREA_A])


def without_comment(line: str) -> str:
    if "*>" not in line:
        return line
    return LITERAL_OR_COMMENT.sub(lambda found: " " * len(found[0]) if found[0][0] == "*" else found[0], line)


def upper(text: str) -> str:
    """Every offset is unchanged, so a letter such as ß, whose capital is two, stays as it is."""
    if len(capitals := text.upper()) == len(text):
        return capitals
    return "".join(letter if len(letter.upper()) > 1 else letter.upper() for letter in text)


def with_debugging_lines(text: str, format: Format) -> str:
    """Makes them code, as WITH DEBUGGING MODE does. Every offset is unchanged."""
    text = re.sub(r"(?im)^( *)>>D(?!\S)", r"\1   ", text)
    return re.sub(r"(?m)^(.{6})[Dd]", r"\1 ", text) if format == "fixed" else text


def _code_area(card: str) -> str:
    if len(card) <= AREA_A or card[INDICATOR] in _NOT_CODE:
        return " " * len(card)
    return (_MARGIN + card[AREA_A:RIGHT_MARGIN]).ljust(len(card))


@lru_cache(maxsize=4)  # each step of data preparation asks about the same text in turn
def code(text: str, format: Format) -> str:
    """The text with everything but code turned to spaces. Every offset is unchanged."""
    lines = text.split("\n")
    if format == "fixed":
        lines = [line if line[:AREA_A] == _MARGIN and len(line) <= RIGHT_MARGIN else _code_area(line) for line in lines]
    if ">>" in text:
        lines = [" " * len(line) if line.lstrip().startswith(">>") else line for line in lines]
    if "*>" in text:
        lines = [without_comment(line) for line in lines]
    view = "\n".join(lines)
    if "--" in view:
        view = _EXEC_SQL.sub(lambda block: _SQL_TEXT.sub(_blank_sql_comment, block[0]), view)
    pieces, done = [], 0
    for start, end in comment_entries(view, format):
        pieces += [view[done:start], "\n".join(" " * len(line) for line in view[start:end].split("\n"))]
        done = end
    return "".join([*pieces, view[done:]])


def _blank_sql_comment(found: re.Match[str]) -> str:
    return " " * len(found[0]) if found[0].startswith("--") else found[0]


def comment_entries(view: str, format: Format) -> Iterator[tuple[int, int]]:
    """The span of AUTHOR and its like, in each program of a text whose other comments are hidden."""
    view, end = upper(view), 0
    while (start := view.find("PROGRAM-ID", end)) >= 0 and (division := _NEXT_DIVISION.search(view, start)):
        end = division.start()
        spans = [entry.span() for entry in _COMMENT_ENTRY[format].finditer(view, start, end)]
        if spans and (last := _COMMENT_ENTRY[format].match(view, spans[-1][0])) and last.end() > end:
            # A header in area B is taken for code, unless the division then starts again in area A.
            following = _NEXT_DIVISION.search(view, last.end())
            if (
                following
                and following[0][0] in ("E", division[0][0])
                and "PROGRAM-ID" not in view[end : following.start()]
            ):
                spans[-1], end = last.span(), last.end()
        yield from spans


def _hide(literal: re.Match[str]) -> str:
    text = literal[0]
    closed = len(text) > 1 and text[-1] == text[0]
    return text[0] + ("~" * (len(text) - 2) + text[0] if closed else "~" * (len(text) - 1))


def mask_literals(text: str, format: Format) -> str:
    """`code` in upper case, with the inside of each literal hidden too, so that a search finds only syntax."""
    lines = code(text, format).split("\n")
    return upper("\n".join([LITERAL_OR_COMMENT.sub(_hide, x) if "'" in x or '"' in x else x for x in lines]))


def normal_lines(text: str, format: Format) -> list[str]:
    spaced = map(" ".join, map(str.split, code(text, format).upper().split("\n")))
    return list(filter(None, map(str.rstrip, spaced, repeat(". "))))


@lru_cache(maxsize=1)
def comments(text: str, format: Format) -> Sequence[tuple[int, str]]:
    """What `code` hides on each line, without the stars around it, and its offset."""
    lines, seen = text.split("\n"), code(text, format).split("\n")
    ends = list(accumulate(map(len, lines)))
    return [
        (ends[number] + number - len(words), words.rstrip(" *"))
        for number in compress(count(), map(ne, lines, seen))
        if (words := lines[number][len(seen[number].rstrip()) :].lstrip(" *>/-="))
    ]


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    """The start of the next line."""
    return text.find("\n", offset) + 1 or len(text)
