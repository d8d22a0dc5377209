"""Brings a program to one form, however it was stored: one format, with no sequence numbers and no tags."""

import re
import unicodedata
from collections.abc import Iterator

from hopperline.domains.cobol.syntax.source import (
    AREA_A,
    AREA_B,
    CONTROL_CARD,
    INDICATOR,
    LITERAL_OR_COMMENT,
    RIGHT_MARGIN,
    Format,
    code,
    detect_format,
    directives,
    without_comment,
)

_CARD_WIDTH = 80
_TAG_WIDTH = _CARD_WIDTH - RIGHT_MARGIN
_OPENING = 50  # lines
_NO_SEQUENCE = " " * INDICATOR
# Panvalet's and Librarian's ways to say COPY.
_INCLUDE = re.compile(r"^(?:(?:.{6} )? *+\+\+INCLUDE|(?:.{6} )?-INC) +([\w@#$-]+).*", re.IGNORECASE | re.MULTILINE)


def normalise(text: str) -> tuple[str, Format]:
    """Sequence numbers and tags differ between copies of one program, and teach a model nothing."""
    if "++" in text or "-INC " in text:
        text = _INCLUDE.sub(rf"{' ' * AREA_B}COPY \1.", text)
    lines = text.split("\n")
    switches = dict(directives(text))
    if set(switches.values()) - {"fixed"}:
        return _join_lines(list(_all_free(lines, switches))), "free"
    if not switches and detect_format(text) == "free":
        return text, "free"
    lines = _cards(lines)
    if max(map(len, lines)) > RIGHT_MARGIN:
        if not switches and _runs_past_margin(lines):
            return _join_lines(_as_free(lines)), "free"
        lines = [line[:RIGHT_MARGIN] for line in lines]
    if not text.isascii():
        lines = [card for line in lines for card in _within_margin(line)]
    return _join_lines(lines), "fixed"


def _join_lines(lines: list[str]) -> str:
    return "\n".join(map(str.rstrip, lines)).strip("\n") + "\n"


def _cards(lines: list[str]) -> list[str]:
    if not all(map(str.isascii, lines)) and sum(len(line) == _CARD_WIDTH for line in lines) > len(lines) / 4:
        lines = [line[:-_TAG_WIDTH] if _is_full_in_bytes(line) else line for line in lines]
    # Control cards come first, but for the CBL of each further program. The other lines can take the short way.
    head = "\n".join(lines[:_OPENING])
    opening = _OPENING if ">>" in head or CONTROL_CARD.search(head) else 0
    return [_without_sequence(line) for line in lines[:opening]] + [
        _NO_SEQUENCE + line[INDICATOR:] if "*>" not in line and "CBL " not in line else _without_sequence(line)
        for line in lines[opening:]
    ]


def _is_full_in_bytes(line: str) -> bool:
    """Columns are bytes, so a tag after wide characters stands further left once they are decoded."""
    if line.isascii() or len(line) >= _CARD_WIDTH:
        return False
    wide = sum(unicodedata.east_asian_width(character) in "WFA" for character in line)
    return _CARD_WIDTH in (len(line.encode()), len(line) + wide)


def _without_sequence(line: str) -> str:
    if card := CONTROL_CARD.match(line[:RIGHT_MARGIN]):
        return " " * AREA_A + card[1]
    if re.match(r" {0,5}\*>", line):
        return _NO_SEQUENCE + line.lstrip()
    if re.match(r" {0,6}>>", line):
        return " " * AREA_A + line.lstrip()
    return _NO_SEQUENCE + line[INDICATOR:]


def _runs_past_margin(lines: list[str]) -> bool:
    """Whether text beyond column 72 is code, as some compilers allow. Cutting it off would change the program."""
    statements = [line for line in lines if line[INDICATOR:AREA_A] == " " and not line.isspace()]
    if sum(len(line) == _CARD_WIDTH for line in statements) > 0.9 * len(statements):
        return False
    if any(line[INDICATOR:AREA_A] == "-" for line in lines):
        return False
    long = (without_comment(line).rstrip() for line in statements if len(line) > RIGHT_MARGIN)
    tags = [_is_tag(line) for line in long if len(line) > RIGHT_MARGIN]
    return sum(tags) <= len(statements) / 2 and not all(tags)


def _is_tag(line: str) -> bool:
    tag = line[RIGHT_MARGIN:]
    if line[:RIGHT_MARGIN].endswith("   ") and not re.search(r"(?i)\b(PIC|VALUE|TO|COMP)\b", tag):
        return not tag.startswith(" ") or len(line) <= _CARD_WIDTH  # set apart from the code, and not a clause
    if len(line) > _CARD_WIDTH or tag.endswith((".", ")", "'", '"')):
        return False
    return len(line) == _CARD_WIDTH or " " in line[RIGHT_MARGIN - 1 : RIGHT_MARGIN + 1]


def _all_free(lines: list[str], switches: dict[int, str]) -> Iterator[str]:
    """A document has one format, so the fixed parts of a file that switches are converted."""
    first = min(switches)
    formats = {-1: detect_format("\n".join(lines[:first])), **switches}
    for (start, format), end in zip(formats.items(), [*switches, len(lines)], strict=True):
        if start == first:
            stays = format == "free" and lines[start].lstrip().startswith((">>", "$"))
            yield lines[start] if stays else " " * AREA_A + ">>SOURCE FORMAT FREE"
        part = lines[start + 1 : end]
        if format == "free":
            yield from part
        elif part:
            yield from _as_free([card[:RIGHT_MARGIN] if format == "fixed" else card for card in _cards(part)])


def _as_free(cards: list[str]) -> list[str]:
    # What the margin would hide is code here, so the view is used only to find whole lines of prose.
    seen = code("\n".join([*cards, "       PROCEDURE DIVISION"]), "fixed").split("\n")
    lines: list[str] = []
    last_code = None
    for card, view in zip(cards, seen, strict=False):
        indicator, rest = card[INDICATOR:AREA_A], card[AREA_A:]
        is_prose = view.isspace() and without_comment(card[:RIGHT_MARGIN]).strip() and ">>" not in card
        if indicator == "-" and last_code is not None:
            lines[last_code], more = join_continuation(lines[last_code], rest.lstrip(), card)
            if more:
                last_code = len(lines)
                lines.append(more)
        elif indicator in ("D", "d"):
            lines.append(f"{_NO_SEQUENCE} >>D {rest}")
        elif indicator not in ("", " ", "$") or (indicator == " " and is_prose):
            lines.append(f"{_NO_SEQUENCE}*>{rest.removeprefix('>')}")
        else:
            last_code = len(lines) if view.strip() else last_code
            lines.append(card)
    return lines


def _open_quote(line: str) -> str:
    """The quote of a literal that the line leaves open."""
    last = (LITERAL_OR_COMMENT.findall(line) or ["*"])[-1]
    return last[0] if last[0] != "*" and last.count(last[0]) == 1 else ""


def join_continuation(line: str, rest: str, card: str) -> tuple[str, str]:
    """A line and its continuation in free format: as one line, or as two literals that are joined."""
    if quote := _open_quote(line):
        return f"{line.ljust(RIGHT_MARGIN)}{quote} &", " " * AREA_A + card[AREA_A:]
    return without_comment(line).rstrip() + (rest[1:] if rest.startswith(("''", '""')) else rest), ""


def _within_margin(card: str) -> list[str]:
    """The compiler counts bytes, and a letter that was one byte is two or three in UTF-8. So a line may wrap."""
    if card.isascii() or card[INDICATOR:AREA_A] not in (" ", "-"):
        return [card]
    card, is_open = card.rstrip(), _open_quote(card)
    if len(without_comment(card).rstrip().encode()) <= RIGHT_MARGIN:
        return [card]
    head = card.encode()[:RIGHT_MARGIN].decode(errors="ignore")
    hidden = LITERAL_OR_COMMENT.sub(lambda literal: "~" * len(literal[0]), head)
    gap, quote = hidden.rfind(" "), _open_quote(head)
    if not is_open and hidden[AREA_A:gap].strip():
        return [card[:gap], *_within_margin(" " * AREA_B + card[gap + 1 :])]
    if not quote:
        indent = len(card) - len(card[AREA_A:].lstrip())
        return _within_margin(card[:AREA_B] + card[indent:]) if indent > AREA_B and not is_open else [card]
    # A literal that is continued runs to the margin, so each part but the last is pushed up against it.
    first = head[: gap + 1] + " " * (RIGHT_MARGIN - len(head.encode())) + head[gap + 1 :]
    rest = quote + (card.ljust(RIGHT_MARGIN) if is_open else card)[len(head) :]
    indent = max(AREA_B, RIGHT_MARGIN - len(rest.encode())) if is_open else AREA_B
    return [first, *_within_margin(f"{_NO_SEQUENCE}-".ljust(indent) + rest)]
