"""Finds the COBOL in a completion, and makes a whole program of it. Layout is forgiven; code is never mended."""

import re
from dataclasses import dataclass

from hopperline.domains.cobol.syntax.cards import normalise
from hopperline.domains.cobol.syntax.source import AREA_A, INDICATOR, RIGHT_MARGIN, mask_literals
from hopperline.records import Task

_FENCE = re.compile(r"(?m)^[ \t]*(?:```|~~~).*\n?|```[ \t]*$")
_MARGIN = r"(?im)^(?:\d{6})?[ \t]*"
_HAS_PROCEDURE = re.compile(_MARGIN + r"PROCEDURE\s+DIVISION *(?:\.|USING\b|$)")
_FIRST_CODE = re.compile(
    _MARGIN + r"(?:(?:0?1|77|78) +[\w-]+(?: *\.|\s+(?:PIC|COMP|USAGE|VALUE|OCCURS|BINARY|CONSTANT|REDEFINES|IS)\b)"
    r"|0\d +\w|7[78] +\w|\w+ +DIVISION *(?:\.|USING\b|$)|[\w-]+ +SECTION *\.|PROGRAM-ID|(?:COPY|REPLACE) +\S+.*\.$)"
)
_CLOSING_PROSE = re.compile(
    r"(?m)(?<=\.\n)\n*^(?:#|\*\*|[A-Z][a-z]+[:,]|(?:This|The|That|These|Here|Note|It|I|In|You|Let|Hope|How)[ '][a-z])"
)
_SEQUENCE_NUMBER = re.compile(r"(?m)^\d{6}")
_NOT_CODE = re.compile(r"(?i) {0,6}\*| {6}(?:/|D |\$)| *(?:>> *SOURCE|\$ *SET +SOURCEFORMAT)")

_BOUNDARY = re.compile(r"(?<![\w-])(?:PROGRAM-ID|(END\s+PROGRAM)(?![\w-])[ \t]*(?:[\w-]+|\"~*\"|'~*')?[ \t]*(\.|\n)?)")
_NAME = re.compile(r"(?i)(PROGRAM-ID\s*\.?\s*)(?:[\w-]+|\"[^\"]*\"|'[^']*')")
_PROCEDURE = re.compile(r"(?<![\w-])PROCEDURE\s+DIVISION[^.\n]*(?:\s*USING[^.\n]*)?\.?")
_HEADER = re.compile(
    r"(?<![\w-])(?:(ID|IDENTIFICATION|ENVIRONMENT|DATA)\s+DIVISION|(FILE|WORKING-STORAGE|LOCAL-STORAGE|LINKAGE)\s+SECTION)"
    r"\s*\.|(?=PROGRAM-ID)"
)
_ORDER = (
    *(f"{name} DIVISION" for name in ("IDENTIFICATION", "ENVIRONMENT", "DATA")),
    *(f"{name} SECTION" for name in ("FILE", "WORKING-STORAGE", "LOCAL-STORAGE", "LINKAGE")),
)


@dataclass(frozen=True)
class Answer:
    text: str
    """The part of the completion that is code, as it was written."""
    free: str
    """The same in free format, up to its END PROGRAM."""
    ended: bool


def finished(task: Task, completion: str) -> bool:
    """Whether no further text could change the answer."""
    return extract(completion).ended


def extract(completion: str) -> Answer:
    text = re.sub(r"\r\n?", "\n", completion).removeprefix("\ufeff").rpartition("</think>")[2]
    blocks = _FENCE.split(text)
    # A continuation may close a fence that it never opened, so text outside the fences is a candidate too.
    chosen = next((place for place, block in enumerate(blocks) if _HAS_PROCEDURE.search(block)), None)
    text = blocks[chosen or 0]
    if start := _FIRST_CODE.search(text):
        text = text[start.start() :]
    ended = chosen is not None and chosen < len(blocks) - 1
    if (procedure := _HAS_PROCEDURE.search(text)) and (prose := _CLOSING_PROSE.search(text, procedure.end())):
        text, ended = text[: prose.start()], True

    free = as_free(text)
    if end := _end_of_program(mask_literals(free, "free")):
        kept = free.count("\n", 0, end.end(1)) + 1
        text, free = "\n".join(text.split("\n")[:kept]), free[: end.start()]
        ended = ended or end[2] is not None
    return Answer(text.rstrip() + "\n" if text.strip() else "", free, ended and "<think>" not in blocks[0])


def as_free(text: str) -> str:
    """Either format, or a mixture, line for line. Code may run past column 72 unless its lines are numbered."""
    text = text.expandtabs(8)
    if len(_SEQUENCE_NUMBER.findall(text)) > text.count("\n") / 2:
        text = normalise(text)[0]
    lines: list[str] = []
    last_code = 0
    for line in _SEQUENCE_NUMBER.sub(" " * INDICATOR, text).split("\n"):
        if lines and line[:AREA_A] == " " * INDICATOR + "-":
            lines[last_code] = _continued(lines[last_code], line[AREA_A:].strip())
            line = ""
        elif _NOT_CODE.match(line):
            line = ""
        elif line.strip():
            last_code = len(lines)
        lines.append(line.rstrip())
    return "\n".join(lines)


def _continued(line: str, rest: str) -> str:
    if not rest.startswith(("'", '"')):
        return line + rest
    is_open = line.count(rest[0]) % 2
    return line.ljust(RIGHT_MARGIN) + rest[1:] if is_open else f"{line} & {rest}"


def _end_of_program(view: str) -> re.Match[str] | None:
    """The END PROGRAM of the answer itself, past those of any programs nested in it."""
    procedure = _PROCEDURE.search(view)
    depth = 1
    for boundary in _BOUNDARY.finditer(view, procedure.end() if procedure else 0):
        depth += -1 if boundary[1] else 1
        if depth == 0:
            return boundary
    return None


def program(prompt: str, name: str, answer: Answer) -> str | None:
    """The answer's own divisions and sections, with the prompt's for those that it lacks. None if it has no procedure.

    The prompt has its LINKAGE SECTION before WORKING-STORAGE, which no compiler accepts, so they are put in order.
    """
    procedure = _PROCEDURE.search(mask_literals(answer.free, "free"))
    if procedure is None:
        return None
    given, own = _parts(as_free(prompt)), _parts(answer.free[: procedure.start()])
    parts = given | own
    if "LINKED-ITEMS" not in parts["LINKAGE SECTION"].upper():
        parts["LINKAGE SECTION"] += given["LINKAGE SECTION"]
    head = "".join(f"{header}.\n{parts[header]}\n" for header in _ORDER if header in parts)
    body = answer.free[procedure.end() :]
    return f'{rename_program(head, name)}PROCEDURE DIVISION USING LINKED-ITEMS.{body}\nEND PROGRAM "{name}".\n'


def rename_program(source: str, name: str) -> str:
    return _NAME.sub(rf'\1"{name}"', source, count=1)


def _parts(text: str) -> dict[str, str]:
    """What stands under each header. What comes before any header continues the prompt's last."""
    parts: dict[str, str] = {}
    header, start = "WORKING-STORAGE SECTION", 0
    for found in _HEADER.finditer(mask_literals(text, "free")):
        parts[header] = parts.get(header, "") + text[start : found.start()]
        division = found[1] if found[1] in ("ENVIRONMENT", "DATA") else "IDENTIFICATION"
        header, start = f"{found[2]} SECTION" if found[2] else f"{division} DIVISION", found.end()
    parts[header] = parts.get(header, "") + text[start:]
    return parts
