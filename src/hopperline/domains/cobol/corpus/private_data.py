"""Where private data stands in COBOL and JCL. Only comments, literals and JCL's operands change, so code compiles."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import cast

from hopperline.data import private
from hopperline.data.private import CREDENTIAL, NAME, SECRET_HINTS, SECRET_NAME, PrivateSpan
from hopperline.domains.cobol.syntax.source import AREA_B, Format, code, comments, line_start, mask_literals, upper
from hopperline.records import Document

_LITERAL = r"""X?('(?:[^'\n]|\n *+'){3,}+|"(?:[^"\n]|\n *+"){3,}+)"""
_EQUALS = r"\s*+(?:IS\s+)?(?:NOT\s*)?(?:=|EQUALS?(?:\s+TO)?)\s*+"
_IN_STATEMENTS = [
    re.compile(pattern)
    for pattern in (
        rf"""{SECRET_NAME}[^.'"]{{0,200}}?\bVALUE\s+(?:IS\s+)?{_LITERAL}""",
        rf"""MOVE\s+{_LITERAL}['"]\s+TO\s+[\w-]{{0,60}}?{SECRET_NAME}""",
        rf"{SECRET_NAME}(?:\s+(?:OF|IN)\s+[\w-]+)?{_EQUALS}{_LITERAL}",
    )
]
_IN_SQL = re.compile(rf"(?:IDENTIFIED\s+BY|CONNECT\s[^.]{{0,200}}?\bUSER\s+\S+\s+USING)\s+{_LITERAL}")
# RACF's and IDCAMS's way, and a user id with its password.
_IN_JCL = re.compile(r"\b(?:PASSWORD|PHRASE|MASTERPW|UPDATEPW|READPW)\(([^)&\n]+)\)|\bUSER(?:ID)?=\w+/([^\s,@&]+)")
_AUTHOR = re.compile(r"AUTHOR *\. *+(.*)", re.IGNORECASE)
_KEYWORDS = re.compile(
    r"(?im)^ *+(?:>>.*|\$.*|(?:AUTHOR|INSTALLATION|DATE-WRITTEN|DATE-COMPILED|SECURITY|REMARKS)(?= *\.))|^ {6}D"
)
_HEXADECIMAL = re.compile(r"""(?<![\w-])N?X['"]~+""")


def mask_private_data(document: Document, patterns: Sequence[str]) -> tuple[Document, Mapping[str, int]]:
    text, format, is_jcl = document.text, cast(Format, document.format), document.kind == "jcl"
    capitals = upper(text)
    names_secrets = any(hint in capitals for hint in SECRET_HINTS) and re.search(SECRET_NAME, capitals) is not None
    remarks = [(m.start(1), m[1]) for m in re.finditer(r"(?m)^//\*[ *]*(.+)", text)] if is_jcl else []
    findings = [
        *_in_comments(text, format, remarks if is_jcl else comments(text, format), names_secrets),
        *private.credentials(text, names_secrets),
    ]
    if is_jcl:
        findings += private.matches(CREDENTIAL, _IN_JCL, capitals)
    elif names_secrets or "IDENTIFIED" in capitals or "CONNECT" in capitals:
        findings += _in_statements(mask_literals(text, format))
    for pattern in patterns:
        findings += private.matches(private.PATTERN, re.compile(pattern), text)
    if not findings:
        return document, {}
    allowed = " " * len(text) if is_jcl else _maskable(text, format, max(finding.end for finding in findings))
    text, counts = private.mask(text, findings, allowed)
    return document.model_copy(update={"text": text}), counts


def _in_statements(view: str) -> Iterator[PrivateSpan]:
    for pattern in (*_IN_STATEMENTS, _IN_SQL):
        yield from private.matches(CREDENTIAL, pattern, view)


def _in_comments(
    text: str, format: Format, remarks: Sequence[tuple[int, str]], names_secrets: bool
) -> Iterator[PrivateSpan]:
    """They are searched as one text of their own, which is far shorter than the program."""
    authors = list(_authors(text, format, remarks))
    prose = "\n".join(words for _, words in remarks)
    found = list(private.in_prose(prose, (text[start:end] for _, start, end in authors)))
    if names_secrets:  # code that was commented out
        found += _in_statements(upper(prose))
    yield from authors
    starts = list(accumulate((len(words) + 1 for _, words in remarks), initial=0)) if found else []
    for kind, start, end in found:
        line = bisect_right(starts, start) - 1
        offset, words = remarks[line]
        yield PrivateSpan(kind, offset + start - starts[line], offset + min(len(words), end - starts[line]))


def _authors(text: str, format: Format, remarks: Sequence[tuple[int, str]]) -> Iterator[PrivateSpan]:
    """In fixed format, the AUTHOR paragraph goes on in area B of the lines below."""
    inside = False
    for offset, words in remarks:
        if words[:1] in "Aa" and (author := _AUTHOR.match(words)):
            inside = format == "fixed" and text[line_start(text, offset) : offset].isspace()
            yield PrivateSpan(NAME, offset + author.start(1), offset + author.end(1))
        elif inside and (before := text[line_start(text, offset) : offset]).isspace():
            inside = len(before) >= AREA_B
            yield from [PrivateSpan(NAME, offset, offset + len(words))] if inside else []


def _maskable(text: str, format: Format, length: int) -> str:
    """The start of the text, in the form that `private.mask` takes."""
    view = mask_literals(code(text, format)[:length], "free").replace("#", "!")
    pieces, done = [], 0
    for keyword in _KEYWORDS.finditer(text, 0, length):
        pieces += [view[done : keyword.start()], "!" * len(keyword[0])]
        done = keyword.end()
    return _HEXADECIMAL.sub(lambda literal: literal[0].replace("~", "#"), "".join([*pieces, view[done:]]))
