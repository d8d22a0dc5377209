"""COBOL as tokens, and tokens as free-format text. Comments, columns, case and continuation lines end here."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from hopperline.domains.cobol.syntax.copybooks import MAX_DEPTH, book_format, member
from hopperline.domains.cobol.syntax.source import INDICATOR, RIGHT_MARGIN, Format, code

_MAX_TOKENS = 2_000_000
_LINE_CHARS = 200  # cobc cuts a line at about 512
_QUOTED = r"""(?:"(?:[^"]|"")*"?|'(?:[^']|'')*'?)"""
_TOKEN = re.compile(
    rf"(?:[\s;]|,(?=\s|$))*(?:((?:[Nn]?[XxZzHhBbNn])?{_QUOTED})"
    r"|((?<![\w)])[+-]?\d*\.\d+(?![\w-])|(?<![\w)])[+-]\d+(?![\w-])|\w(?:[\w#@$-]*)|==|[<>]=|<>|\*\*|[^\s;]))"
)
_PICTURE = re.compile(r"\s*(?:IS\s+)?(\S+?)(?=[.,;]?(?:\s|$))", re.IGNORECASE)
_CLOSED = re.compile(r"""\w*(?:"(?:[^"]|"")*"|'(?:[^']|'')*')""")
_NUMBER = re.compile(r"[+-]?(?:\d+|\d*\.\d+)")
_LISTING_WORDS = {"EJECT", "SKIP1", "SKIP2", "SKIP3"}


class Token(NamedTuple):
    text: str
    """In upper case, unless it is a literal."""
    glued: bool = False
    """Whether it follows the one before with no space."""
    start: int = -1
    """Its place in the text that was read, or -1 if it came from elsewhere."""
    end: int = -1

    @property
    def is_text(self) -> bool:
        return self.text[-1] in "\"'"

    @property
    def is_number(self) -> bool:
        return _NUMBER.fullmatch(self.text) is not None


class Unminable(Exception):
    """Why a program or a paragraph gives no task: a reason to count, and its detail."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


def tokenise(text: str, format: Format = "free") -> list[Token]:
    tokens: list[Token] = []
    offset = padding = 0
    for line, view in zip(text.split("\n"), code(text, format).split("\n"), strict=True):
        if view := view.rstrip():
            found = _line(view, offset)
            if format == "fixed" and line[INDICATOR : INDICATOR + 1] == "-" and tokens and found:
                tokens[-1:] = _join_continuation(tokens[-1], found.pop(0), padding)
            if found and found[0].text in _LISTING_WORDS:
                del found[: 2 if found[1:] and found[1].text == "." else 1]
            tokens += found
            padding = RIGHT_MARGIN - len(view)
        offset += len(line) + 1
    return tokens


def _line(view: str, offset: int) -> list[Token]:
    tokens: list[Token] = []
    at = 0
    while match := (tokens and tokens[-1].text in ("PIC", "PICTURE") and _PICTURE.match(view, at)) or _TOKEN.match(
        view, at
    ):
        group = match.lastindex or 0
        start, text = match.start(group), match[group]
        if match.re is _PICTURE or group == 2:
            text = text.upper()
        if text != "," or (match.end() < len(view.rstrip()) and not view[match.end()].isspace()):
            tokens.append(Token(text, bool(tokens) and start == at, offset + start, offset + match.end()))
        at = match.end()
    return tokens


def _join_continuation(first: Token, second: Token, padding: int) -> list[Token]:
    if first.text.lstrip("XxNnZz")[:1] in ("'", '"') and second.text[0] in "'\"":
        if not _CLOSED.fullmatch(first.text):
            return [first._replace(text=first.text + " " * padding + second.text[1:], end=second.end)]
        if padding == 0 and second.text[:2] == first.text[-1] * 2:  # a doubled quote, cut in two
            return [first._replace(text=first.text + second.text[1:], end=second.end)]
    elif first.text[-1].isalnum() or first.text[-1] == "-":
        return [first._replace(text=first.text + second.text, end=second.end)]
    return [first, second]


def words(text: str) -> list[Token]:
    """Tokens of our own."""
    return [Token(token.text, token.glued) for token in _line(text, 0)]


def unglue(tokens: Sequence[Token]) -> list[Token]:
    """Ready to follow any other token."""
    return [tokens[0]._replace(glued=False), *tokens[1:]] if tokens else []


def spell(tokens: Iterable[Token]) -> str:
    return "".join(token.text if token.glued else f" {token.text}" for token in tokens).lstrip()


def as_source(tokens: Iterable[Token]) -> str:
    """For the compiler."""
    parts, width = [], 0
    for token in tokens:
        if width > _LINE_CHARS and not token.glued:
            parts.append("\n")
            width = 0
        parts.append(token.text if token.glued and token.text != "." else f" {token.text}")
        width += len(parts[-1])
    return "".join(parts) + "\n"


def texts(tokens: Iterable[Token]) -> list[str]:
    return [token.text for token in tokens]


def after_parenthesis(tokens: Sequence[Token], at: int) -> int:
    """The position after the parenthesis that closes the one at `at`."""
    depth = 0
    for position in range(at, len(tokens)):
        depth += (tokens[position].text == "(") - (tokens[position].text == ")")
        if depth == 0:
            return position + 1
    return len(tokens)


class Expander:
    """Reads copybooks in where they are copied. One that is missing is noted, and left out."""

    def __init__(self, books: Mapping[str, str], format: Format) -> None:
        self._books, self._format = books, format
        self._count = 0
        self.missing: dict[str, None] = {}
        self.copied: set[str] = set()

    def expand(self, tokens: Sequence[Token], within: tuple[str, ...] = ()) -> list[Token]:
        names, out, at = texts(tokens), [], 0
        while at < len(tokens):
            if names[at : at + 3] == ["EXEC", "SQL", "INCLUDE"] and "END-EXEC" in names[at:]:
                end = names.index("END-EXEC", at) + 1
                out += self._book(tokens[at + 3 : end - 1], within)
                at = end + (names[end : end + 1] == ["."])
            elif names[at] == "COPY" or names[at : at + 3] == ["+", "+", "INCLUDE"]:
                first, end = (at + 1, _copy_end(tokens, at)) if names[at] == "COPY" else (at + 3, at + 4)
                out += self._book(tokens[first:end], within)
                at = end + (names[end : end + 1] == ["."])
            else:
                out.append(tokens[at])
                at += 1
        return out

    def _book(self, statement: Sequence[Token], within: tuple[str, ...]) -> list[Token]:
        name = member(spell(statement).partition(" ")[0].strip("\"'") or "?")
        if name in within:
            raise Unminable("COPY cycle", " copies ".join([*within, name]))
        if len(within) >= MAX_DEPTH:
            raise Unminable(f"COPY nested more than {MAX_DEPTH} deep", name)
        if name not in self._books:
            self.missing[name] = None
            return []
        self.copied.add(name)
        book = self._books[name]
        tokens = [Token(token.text, token.glued) for token in tokenise(book, book_format(book, self._format))]
        self._count += len(tokens)
        if self._count > _MAX_TOKENS:
            raise Unminable("copybooks expand to too much text", name)
        tokens = self.expand(tokens, (*within, name))
        if "REPLACING" in (names := texts(statement)):
            tokens = words(_replaced(spell(tokens), statement[names.index("REPLACING") + 1 :]))
        return tokens


def _copy_end(tokens: Sequence[Token], at: int) -> int:
    """The statement's full stop. One inside pseudo-text or a file name is not it."""
    quoting = False
    for position in range(at, len(tokens)):
        quoting ^= tokens[position].text == "=="
        in_name = position + 1 < len(tokens) and tokens[position + 1].glued
        if tokens[position].text == "." and not quoting and not in_name:
            return position
    return len(tokens)


def _replaced(text: str, clause: Sequence[Token]) -> str:
    operand = rf"(?:==\s*(.*?)\s*==|({_QUOTED}|\S+))"
    patterns, replacements = [], []
    for part, *found in re.findall(rf"(?:(LEADING|TRAILING) )?{operand} ?BY ?{operand}", spell(clause)):
        if old := found[0] or found[1]:
            left = r"(?<![\w-])" if old[0].isalnum() and part != "TRAILING" else ""
            right = r"(?![\w-])" if old[-1].isalnum() and part != "LEADING" else ""
            patterns.append(f"({left}{re.escape(old)}{right})")
            replacements.append(found[2] or found[3])
    # The last choice steps over each literal that is not itself to be replaced.
    pattern = re.compile("|".join([*patterns, _QUOTED]))
    return pattern.sub(lambda match: replacements[match.lastindex - 1] if match.lastindex else match[0], text)
