"""Finds a file's programs, paragraphs and data entries. Every function takes a `masked` view, and gives offsets."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from hopperline.domains.cobol.syntax.source import AREA_B, WORD, Format, line_end, line_start

_EFFECTIVE_VERBS = frozenset({
    "ACCEPT", "ADD", "ALLOCATE", "CALL", "CANCEL", "CLOSE", "COMPUTE", "DELETE", "DISPLAY", "DIVIDE", "EXEC", "FREE",
    "GENERATE", "GO", "INITIALIZE", "INITIATE", "INSPECT", "MERGE", "MOVE", "MULTIPLY", "OPEN", "READ", "RELEASE",
    "RETURN", "REWRITE", "SEARCH", "SET", "SORT", "START", "STRING", "SUBTRACT", "TERMINATE", "UNSTRING", "WRITE",
})  # fmt: skip
VERBS = _EFFECTIVE_VERBS | {"CONTINUE", "EVALUATE", "EXIT", "GOBACK", "IF", "PERFORM", "STOP"}
SCOPE_ENDS = frozenset(f"END-{verb}" for verb in VERBS)
_NOT_NAMES = VERBS | SCOPE_ENDS | {"ELSE", "EJECT", "SKIP1", "SKIP2", "SKIP3"}

PROCEDURE_DIVISION = re.compile(r"\bPROCEDURE\s+DIVISION\b[^.]*\.")
PROGRAM_END = re.compile(
    r"^ *(END +(PROGRAM|FUNCTION)\b|(ID|IDENTIFICATION) +DIVISION\b|(PROGRAM|FUNCTION)-ID\b)", re.MULTILINE
)
_PROGRAM_ID = re.compile(r"(?<![\w-])(PROGRAM|FUNCTION)-ID\b[\s.]*(\S+)")
_HEADER = re.compile(r"^( *)(\w[\w-]*)( +SECTION( +\d+)?)? *\.(?!\S)", re.MULTILINE)
_ENTRY = re.compile(r"^ *(?:(\d\d?)(?= |\n)\s*([\w:-]*)|([FS]D) +(\S+?)(?=[\s.])|([\w-]+) +SECTION\b)", re.MULTILINE)
_FULL_STOP = re.compile(r"\.(?!\S)")
_TARGET = re.compile(
    r"(?<![\w-])(?<!EXIT )(?:PERFORM|GO(?:\s+TO)?|(?:IN|OUT)PUT\s+PROCEDURE(?:\s+IS)?)\s+(\w[\w-]*)(?![\w-])"
    r"(?!\s*(?:\([^)]*\)\s*)?TIMES\b)(?:\s+(?:THRU|THROUGH)\s+(\w[\w-]*))?"
)
_INLINE_PERFORM = VERBS | {"UNTIL", "VARYING", "WITH", "TEST", "FOREVER", "FUNCTION", "LENGTH", "END-PERFORM"}

SECTION_LEVEL, FILE_LEVEL = -1, 0


@dataclass(frozen=True)
class Program:
    start: int
    title_end: int
    """The end of the line that names the program."""
    procedure: int
    """The start of the PROCEDURE DIVISION header's line."""
    body: int
    end: int


@dataclass(frozen=True)
class Paragraph:
    """A paragraph, or the statements that follow a section's header."""

    name: str
    start: int
    body: int | None
    """None where code follows the header on its own line."""
    end: int


@dataclass(frozen=True)
class Entry:
    level: int
    name: str
    start: int
    end: int


def programs(view: str) -> Iterator[Program]:
    for title in _PROGRAM_ID.finditer(view):
        title_end = line_end(view, title.end())
        end = following.start() if (following := PROGRAM_END.search(view, title_end)) else len(view)
        if header := PROCEDURE_DIVISION.search(view, title_end, end):
            yield Program(
                line_start(view, title.start()),
                title_end,
                line_start(view, header.start()),
                line_end(view, header.end()),
                end,
            )


def paragraphs(view: str, format: Format, start: int = 0, end: int | None = None) -> list[Paragraph]:
    end = len(view) if end is None else end
    headers = [match for match in _HEADER.finditer(view, start, end) if _is_header(view, format, match, start)]
    ends = [*(header.start() for header in headers[1:]), end]
    found = []
    for header, stop in zip(headers, ends, strict=False):
        body = line_end(view, header.end())
        found.append(Paragraph(header[2], header.start(), None if view[header.end() : body].strip() else body, stop))
    return found


def _is_header(view: str, format: Format, match: re.Match[str], start: int) -> bool:
    """A lone word and a full stop is a header, unless it is the last operand of a statement."""
    if match[2] in _NOT_NAMES:
        return False
    if len(match[1]) < (AREA_B if format == "fixed" else 1):
        return True
    previous = code_end(view, start, match.start())
    return previous == start or view[start:previous].rstrip().endswith(".")


def code_end(view: str, start: int, end: int) -> int:
    """The end of the last line of code in a range: the comments after it belong to what follows."""
    while end > start and view[end - 1].isspace():
        end -= 1
    return line_end(view, end) if end > start else start


def entries(view: str, start: int, end: int) -> Iterator[Entry]:
    """Section headers, file descriptions and data items."""
    while match := _ENTRY.search(view, start, end):
        stop = _FULL_STOP.search(view, match.end(), end)
        start = line_end(view, stop.start()) if stop else end
        level = int(match[1]) if match[1] else FILE_LEVEL if match[3] else SECTION_LEVEL
        name = match[2] or match[4] or match[5] or ""
        yield Entry(level, "FILLER" if name in ("", "PIC", "PICTURE") else name, match.start(), start)


def targets(view: str) -> set[str]:
    """The paragraphs that this code performs or goes to."""
    return {name for found in _TARGET.findall(view) for name in found if name and name not in _INLINE_PERFORM}


def has_statement(view: str) -> bool:
    """Whether the code does more than pass control on or stop."""
    return not _EFFECTIVE_VERBS.isdisjoint(WORD.findall(view)) or bool(targets(view))
