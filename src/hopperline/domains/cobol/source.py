"""COBOL's two source formats, and views of a text with its comments or literals hidden.

In fixed format, columns 1-6 are a sequence number, 7 is an indicator, 8-72 are code and 73-80 are a tag.
"""

import re
from typing import Literal

Format = Literal["fixed", "free"]

INDICATOR = 6
AREA_A = 7
AREA_B = 11
RIGHT_MARGIN = 72
_CARD_WIDTH = 80

WORD = re.compile(r"\w[\w-]*")
CONTROL_CARD = re.compile(r"^(?: *|\d{6} +)((?:CBL|PROCESS) +[A-Z].*)$", re.IGNORECASE | re.MULTILINE)
_LITERAL_OR_COMMENT = re.compile(r""""[^"]*"?|'[^']*'?|\*>.*""")
# These paragraphs hold prose: to the end of the line, and in fixed format until something starts in area A.
_PROSE = r"(?im)^ *(?:AUTHOR|INSTALLATION|DATE-WRITTEN|DATE-COMPILED|SECURITY|REMARKS) *\..*"
_COMMENT_ENTRY = {"free": re.compile(_PROSE), "fixed": re.compile(_PROSE + r"(?:\n(?: {11}.*| *$))*")}
_IDENTIFICATION = re.compile(r"(?is)PROGRAM-ID.*?(?=(?:ENVIRONMENT|DATA|PROCEDURE) +DIVISION)")
_DIRECTIVE = re.compile(
    r"""^(?:\d{6})? *(?:>> *SOURCE(?: +FORMAT)?(?: +IS)? +|\$ *SET +.*SOURCEFORMAT\W+)(FREE|FIXED)""",
    re.IGNORECASE | re.MULTILINE,
)
# What free-format code looks like when it starts left of column 8. A sequence area can hold any other text.
_CODE_AT_LEFT = re.compile(
    r" {0,5}(?:\d\d? +[A-Z][\w-]*[ .]|(?:ID|IDENTIFICATION|DATA|PROCEDURE|ENVIRONMENT) +DIVISION|PROGRAM-ID"
    r"|(?:MOVE|ADD|IF|COPY|CALL|STOP|SET|EXEC|FD) +\S)",
    re.IGNORECASE,
)


def detect_format(text: str) -> Format:
    if directive := _DIRECTIVE.search(text):
        return "free" if directive[1].upper() == "FREE" else "fixed"
    lines = [line for line in text.split("\n") if line.strip() and not CONTROL_CARD.match(line)]
    free = sum(map(_only_free, lines))
    fixed = sum(bool(re.match(r"\d{6}|.{6}(\*(?!>)|/|-)", line)) and not _only_free(line) for line in lines)
    return "free" if free > fixed else "fixed"


def _only_free(line: str) -> bool:
    if re.match(r" {0,5}\*>", line):
        return True
    if len(line) <= INDICATOR or line[INDICATOR] in "*/":
        return False
    if line[INDICATOR] not in " -Dd$":
        return True
    return _CODE_AT_LEFT.match(line) is not None and not re.match(r" *\d+ *$", line[:AREA_A])


def normalise(text: str) -> tuple[str, Format]:
    """Drops sequence numbers and tags, which differ between copies of one program and teach a model nothing."""
    if detect_format(text) == "free":
        return text, "free"
    lines = [_without_sequence(line) for line in text.split("\n")]
    if _runs_past_margin(lines) and not _DIRECTIVE.search(text):
        return _joined([_as_free(line) for line in lines]), "free"
    return _joined([line[:RIGHT_MARGIN] for line in lines]), "fixed"


def _joined(lines: list[str]) -> str:
    return "\n".join(line.rstrip() for line in lines).strip("\n") + "\n"


def _without_sequence(line: str) -> str:
    if card := CONTROL_CARD.match(line[:RIGHT_MARGIN]):
        return " " * AREA_A + card[1]
    if re.match(r" {0,5}\*>", line):
        return " " * INDICATOR + line.lstrip()
    return " " * INDICATOR + line[INDICATOR:]


def _runs_past_margin(lines: list[str]) -> bool:
    """Whether text beyond column 72 is code, as some compilers allow. Cutting it off would change the program."""
    if any(line[INDICATOR:AREA_A] == "-" for line in lines):
        return False
    code = [_without_comment(line).rstrip() for line in lines if line[INDICATOR:AREA_A] == " "]
    tags = [_is_tag(line) for line in code if len(line) > RIGHT_MARGIN]
    return sum(tags) <= len(code) / 2 and not all(tags)


def _is_tag(line: str) -> bool:
    tag = line[RIGHT_MARGIN:]
    if line[:RIGHT_MARGIN].endswith("   ") and not re.search(r"(?i)\b(PIC|VALUE|TO|COMP)\b", tag):
        return not tag.startswith(" ") or len(line) <= _CARD_WIDTH  # set apart from the code, and not a clause
    if len(line) > _CARD_WIDTH or tag.endswith((".", ")", "'", '"')):
        return False
    return len(line) == _CARD_WIDTH or " " in line[RIGHT_MARGIN - 1 : RIGHT_MARGIN + 1]


def _as_free(line: str) -> str:
    indicator = line[INDICATOR:AREA_A]
    return line if indicator in ("", " ", "$") else " " * INDICATOR + "*>" + line[AREA_A:].removeprefix(">")


def _without_comment(line: str) -> str:
    return _LITERAL_OR_COMMENT.sub(lambda found: " " * len(found[0]) if found[0][0] == "*" else found[0], line)


def code(text: str, format: Format) -> str:
    """The text with everything but code turned to spaces. Every offset is unchanged."""
    lines = text.split("\n")
    if format == "fixed":
        kept = (
            "" if line[INDICATOR:AREA_A] in ("*", "/", "D", "d", "$") else " " * AREA_A + line[AREA_A:RIGHT_MARGIN]
            for line in lines
        )
        lines = [area[: len(line)].ljust(len(line)) for area, line in zip(kept, lines, strict=True)]
    view = "\n".join(" " * len(line) if line.lstrip().startswith(">>") else _without_comment(line) for line in lines)
    if not (identification := _IDENTIFICATION.search(view)):
        return view
    start, end = identification.span()
    prose_hidden = _COMMENT_ENTRY[format].sub(lambda entry: re.sub(r"[^\n]", " ", entry[0]), identification[0])
    return view[:start] + prose_hidden + view[end:]


def masked(text: str, format: Format) -> str:
    """`code` in upper case, with the inside of each literal hidden too, so that a search finds only syntax."""

    def hide(literal: re.Match[str]) -> str:
        quote, rest = literal[0][0], literal[0][1:]
        return quote + re.sub(f"[^{quote}]", "~", rest)

    lines = (_LITERAL_OR_COMMENT.sub(hide, line) for line in code(text, format).split("\n"))
    # str.upper can change a string's length, and bytes.upper cannot.
    return "\n".join(lines).encode(errors="replace").upper().decode()


def normal_lines(text: str, format: Format) -> list[str]:
    lines = (" ".join(line.upper().split()).rstrip(". ") for line in code(text, format).split("\n"))
    return [line for line in lines if line]


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    """The start of the next line."""
    return text.find("\n", offset) + 1 or len(text)
