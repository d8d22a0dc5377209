"""COBOL as tokens, and tokens as free-format text. Comments, columns, case and continuation lines end here."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import NamedTuple

from hopperline.domains.cobol.syntax.source import AREA_B, IN_WORD, INDICATOR, RIGHT_MARGIN, Format, code

_LINE_CHARS = 200  # cobc cuts a line at about 512
QUOTED = r"""(?:"(?:[^"]|"")*"?|'(?:[^']|'')*'?)"""
_TOKEN = re.compile(
    rf"(?:[\s;]|,(?=\s|$))*(?:((?:[Nn]?[XxZzHhBbNnGg])?{QUOTED})"
    rf"|((?<![\w)])[+-]?\d*\.\d+(?![\w-])|(?<![\w)])[+-]\d+(?![\w-])|\w[#@${IN_WORD}]*|==|[<>]=|<>|\*\*|[^\s;]))"
)
_PICTURE = re.compile(r"\s*(?:IS\s+)?(?!==)(\S+?)(?=[.,;]?(?:\s|$|==))", re.IGNORECASE)
_CLOSED = re.compile(r"""\w*(?:"(?:[^"]|"")*"|'(?:[^']|'')*')""")
_NUMBER = re.compile(r"[+-]?(?:[0-9]+|[0-9]*[.,][0-9]+)")
_CONDITIONAL = re.compile(r"(?i)(?:.{6})? *(?:>> *|\$)(IF|END)\b")
MISSING_COPYBOOK = "missing copybook"
_LISTING_WORDS = {"EJECT", "SKIP1", "SKIP2", "SKIP3"}


class Token(NamedTuple):
    text: str
    """In upper case, unless it is a literal."""
    glued: bool = False
    """Whether it follows the one before with no space."""
    start: int = -1
    """Its place in the text that was read, or -1 if it is one of our own."""
    end: int = -1
    opens_line: bool = False
    in_area_a: bool = False
    """Whether it opens its line where only a header may. In free format, that is the first column."""
    book: int = 0
    """Which of an Expander's `texts` it was read from. 0 is the program's own."""
    conditional: bool = False
    """Whether it stands between >>IF and >>END-IF, so that it may not be compiled at all."""

    @property
    def is_text(self) -> bool:
        return self.text[-1] in "\"'"

    @property
    def is_number(self) -> bool:
        return _NUMBER.fullmatch(self.text) is not None

    @property
    def number(self) -> Decimal:
        return Decimal(self.text.replace(",", "."))


class Unminable(Exception):
    """Why a program or a paragraph gives no task: a reason to count, and its detail."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


def tokenise(text: str, format: Format = "free") -> list[Token]:
    tokens: list[Token] = []
    offset = padding = depth = 0
    for line, view in zip(text.split("\n"), code(text, format).split("\n"), strict=True):
        if view := view.rstrip():
            found = _line(view, offset)
            if found:
                in_area_a = found[0].start - offset < (AREA_B if format == "fixed" else 1)
                found[0] = found[0]._replace(opens_line=True, in_area_a=in_area_a)
            if format == "fixed" and line[INDICATOR : INDICATOR + 1] == "-" and tokens and found:
                tokens[-1:] = _join_continuation(tokens[-1], found.pop(0), padding)
            if found and found[0].text in _LISTING_WORDS:
                del found[: 2 if found[1:] and found[1].text == "." else 1]
            tokens += [token._replace(conditional=True) for token in found] if depth else found
            padding = RIGHT_MARGIN - len(view)
        elif (">>" in line or "$" in line) and (directive := _CONDITIONAL.match(line)):
            depth = max(0, depth + (1 if directive[1].upper() == "IF" else -1))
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
    if first.text.lstrip("XxNnZzGg")[:1] in ("'", '"') and second.text[0] in "'\"":
        if not _CLOSED.fullmatch(first.text):
            return [first._replace(text=first.text + " " * padding + second.text[1:], end=second.end)]
        if padding == 0 and second.text[:2] == first.text[-1] * 2:  # a doubled quote, cut in two
            return [first._replace(text=first.text + second.text[1:], end=second.end)]
    elif first.text[-1].isalnum() or first.text[-1] == "-":
        return [first._replace(text=first.text + second.text, end=second.end)]
    return [first, second]


def join_decimal_commas(tokens: list[Token]) -> list[Token]:
    """Under DECIMAL-POINT IS COMMA, 2,5 is one number."""
    out: list[Token] = []
    for token in tokens:
        if token.glued and token.text.isdigit() and out and out[-1].text == ",":
            first = -2 if out[-1].glued and len(out) > 1 and re.fullmatch(r"[+-]?\d+|[+-]", out[-2].text) else -1
            out[first:] = [out[first]._replace(text="".join(texts([*out[first:], token])), end=token.end)]
        else:
            out.append(token)
    return out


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
    parts, width = [""], 0
    for token in tokens:
        if width > _LINE_CHARS and not token.glued:
            parts.append("\n")
            width = 0
        # A picture that ends in a comma or a full stop would lose it before a space.
        stands_apart = token.text == "." and not (len(parts[-1]) > 2 and parts[-1][-1] in ",.")
        parts.append(token.text if token.glued and not stands_apart else f" {token.text}")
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
