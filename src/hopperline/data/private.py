"""Finds credentials and personal details in text of any subject, and masks them without moving a column."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

CREDENTIAL, NAME, PATTERN = "credential", "name", "data.private_patterns"

SECRET_HINTS = ("PASSW", "PASSPH", "PWD", "PSWD", "SECRET", "API", "ACCESS-", "ACCESS_", "-TOKEN", "_TOKEN")
"""In upper case. Text that has none of these need not be searched for SECRET_NAME."""
SECRET_NAME = (
    r"(?:PASSW(?:OR|R)?D|PASSPHRASE|PS?WD|SECRET|(?:API|ACCESS)[-_]?KEY|(?:AUTH|ACCESS|API|BEARER)[-_]TOKEN)"
    r"(?:[-_]?(?:\d+|VALUE|TEXT|KEY))?[IO]?(?![\w-])"
)
_ASSIGNED = re.compile(SECRET_NAME + r"""(?: ?= ?\(?|"? ?: ?")([^\s,;'")&<{$%?*][^\s,;'")]{2,})""", re.IGNORECASE)
_TOLD = re.compile(
    SECRET_NAME + r""" *+(?:[:=]|IS\b) *+(?:['"]([^'"\n]+)['"]|((?=\S*\d)\S{4,})|(?<=[:=] )(\S{4,})$)""", re.I | re.M
)
_DECLARED = re.compile(  # by PL/I, assembler and SQL
    rf"""(?:{SECRET_NAME}[^'"\n]{{0,60}}?\b(?:INIT(?:IAL)? *\(|DC +C\w*|DEFAULT +)|IDENTIFIED +BY +)"""
    r"""['"]([^'"\n]{3,})""",
    re.IGNORECASE,
)
# Each is searched for only where its first characters are found.
_TOKENS = {
    "://": re.compile(r"://[^\s/:@'\"]{1,99}:([^\s/@'\"]{1,200})@"),
    "AKIA": re.compile(r"(AKIA[A-Z0-9]{16})"),
    "gh": re.compile(r"(gh[pousr]_[A-Za-z0-9]{30,})"),
    "github_pat_": re.compile(r"(github_pat_\w{20,})"),
    "hf_": re.compile(r"(hf_[A-Za-z0-9]{30,})"),
    "k_live_": re.compile(r"k_live_(\w{20,})"),
    "xox": re.compile(r"(xox[abps]-[\w-]{10,})"),
    "eyJ": re.compile(r"\b(eyJ[\w-]{10,}+\.[\w.-]{10,})"),
    "Bearer ": re.compile(r"Bearer ([\w.~+/=-]{16,})"),
}
_PRIVATE_KEY = re.compile(r"BEGIN [A-Z ]{0,20}PRIVATE KEY(.{0,20000}?)(?:-----END|\Z)", re.DOTALL)
_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{16,}")

_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]+(?:\.[\w-]+)+")
_DIGITS = re.compile(r"[\d+(][\d ().-]{7,40}\d")
_NUMBERS = {
    "national id": re.compile(r"(?<![\d-])\d{3}-\d\d-\d{4}(?![\d-])"),
    "card number": re.compile(r"(?<![\d.])[3-6]\d{3}([ -]?)\d{4}\1\d{4}\1\d{3,4}(?!\d)"),
    "telephone": re.compile(r"(?<![\d.-])(?:\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}(?![\d-])"),
}
_INTERNATIONAL = re.compile(r"\+[1-9]\d{0,2}(?:[ -]\(?\d{1,8}\)?){2,5}")
_AFTER_TELEPHONE = re.compile(r"\b(?:TEL|PHONE|TELEPHONE|MOBILE|FAX)\b[ .:]{1,9}\Z", re.IGNORECASE)
_LABEL = re.compile(
    r"\b(?:(?:AUTHOR|AUTEUR|AUTOR|PROGRAMMER|PROGRAMADOR|DEVELOPER|MAINTAINER|CONTACT|ANALYST)(?:S|\(S\)| NAME)?"
    r"(?:[ .]*+[:=]|\.{2,}| +- )|(?:WRITTEN|CREATED|CODED|MODIFIED|CHANGED|UPDATED|REVISED|REVIEWED) BY[ .]*+:)"
    r" *+(\S+(?: \S+)*)|(?<=^@)AUTHOR +(.+)",
    re.IGNORECASE | re.MULTILINE,
)
_WRITTEN_BY = re.compile(
    r"^(?:WRITTEN|CREATED|CODED|MODIFIED|CHANGED|REVISED|DEVELOPED) BY +(?!(?:THE|AN?|THIS|EACH|PROGRAM|JOB) )"
    r"((?-i:[A-Z])[^\W\d]*\.?(?: (?!ON |IN |FOR )(?-i:[A-Z])[^\W\d]*\.?){1,2})(?![\w-])",
    re.IGNORECASE | re.MULTILINE,
)
_LABEL_HINTS = ("AUT", "PROGRAMMER", "PROGRAMADOR", "DEVELOPER", "MAINTAINER", "CONTACT", "ANALYST", " BY")


class PrivateSpan(NamedTuple):
    kind: str
    start: int
    end: int


def matches(kind: str, pattern: re.Pattern[str], text: str, *span: int) -> Iterator[PrivateSpan]:
    """Each match's last group, or all of it if it has none."""
    return (PrivateSpan(kind, *match.span(match.lastindex or 0)) for match in pattern.finditer(text, *span))


def credentials(text: str, names_secrets: bool) -> Iterator[PrivateSpan]:
    """Those that can be told anywhere: tokens of known shapes, private keys, and `password=...`."""
    for hint, pattern in _TOKENS.items():
        if hint in text:
            yield from matches(CREDENTIAL, pattern, text)
    if "PRIVATE KEY" in text:
        for key in _PRIVATE_KEY.finditer(text):
            yield from (PrivateSpan(CREDENTIAL, *line.span()) for line in _KEY_LINE.finditer(text, *key.span(1)))
    if names_secrets:
        yield from matches(CREDENTIAL, _ASSIGNED, text)


def in_prose(prose: str, known_names: Iterable[str] = ()) -> Iterator[PrivateSpan]:
    """Personal details, and passwords that are told in words."""
    capitals = prose.upper()
    if "@" in prose:
        yield from matches("email", _EMAIL, prose)
    for run in _DIGITS.finditer(prose):
        yield from _numbers(prose, run)
    if any(hint in capitals for hint in SECRET_HINTS):
        yield from matches(CREDENTIAL, _TOLD, prose)
    names = list(known_names)
    for line in _lines_with(_LABEL_HINTS, prose.encode("ascii", "replace").upper().decode()):
        for finding in (*matches(NAME, _LABEL, prose, *line), *matches(NAME, _WRITTEN_BY, prose, *line)):
            names.append(prose[finding.start : finding.end])
            yield finding
    # A change log names the author again. A copyright notice must stay as it is.
    for name in list(dict.fromkeys(name.strip(". ") for name in names))[:50]:
        if 2 <= len(name.split()) <= 4 and name.upper() in capitals:
            for found in matches(NAME, re.compile(rf"\b{re.escape(name)}\b", re.IGNORECASE), prose):
                if "COPYRIGHT" not in prose[max(0, found.start - 80) : found.start].rpartition("\n")[2].upper():
                    yield found


def anywhere(text: str, patterns: Iterable[str]) -> Iterator[PrivateSpan]:
    """In text of any language, which is searched as prose and as declarations too."""
    yield from credentials(text, names_secrets=True)
    yield from in_prose(text)
    yield from matches(CREDENTIAL, _DECLARED, text)
    for pattern in patterns:
        yield from matches(PATTERN, re.compile(pattern), text)


def _lines_with(hints: Iterable[str], text: str) -> list[tuple[int, int]]:
    """Finding a word is many times faster than trying a pattern at every offset."""
    lines = set()
    for hint in hints:
        end = 0
        while (at := text.find(hint, end)) >= 0:
            end = text.find("\n", at) % (len(text) + 1)
            lines.add((text.rfind("\n", 0, at) + 1, end))
    return sorted(lines)


def _numbers(prose: str, run: re.Match[str]) -> Iterator[PrivateSpan]:
    for kind, pattern in _NUMBERS.items():
        for number in pattern.finditer(prose, *run.span()):
            if kind != "card number" or _passes_luhn(number[0]):
                yield PrivateSpan(kind, *number.span())
    is_long = sum(map(str.isdecimal, run[0])) >= 8
    is_labelled = _AFTER_TELEPHONE.search(prose, max(0, run.start() - 20), run.start())
    if is_long and (is_labelled or _INTERNATIONAL.fullmatch(run[0])):
        yield PrivateSpan("telephone", *run.span())


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdecimal()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def mask(text: str, findings: Iterable[PrivateSpan], allowed: str) -> tuple[str, Counter[str]]:
    """`allowed` says of each character: `~` anything may be masked, a space only a letter or digit, `#` it must stay
    a hexadecimal digit, and anything else that it must stay as it is. Of findings that overlap, the first counts.
    """
    masks: dict[int, str] = {}
    counts: Counter[str] = Counter()
    for kind, start, end in findings:
        before = len(masks)
        for at in range(start, end):
            old, may = text[at], allowed[at]
            if may in " ~#" and (old.isalnum() or (may == "~" and kind == CREDENTIAL and old not in " \n")):
                masks[at] = "9" if old.isdigit() or may == "#" else "X"
        if len(masks) > before:
            counts[kind] += 1
    pieces, done = [], 0
    for at in sorted(masks):
        pieces += [text[done:at], masks[at]]
        done = at + 1
    return "".join([*pieces, text[done:]]), counts
