"""Finds the COBOL in a completion, and makes a whole program of it. Layout is forgiven; code is never mended."""

import re
from collections import defaultdict
from dataclasses import dataclass

from hopperline.domains.answers import answer_blocks
from hopperline.domains.cobol.syntax.cards import join_continuation, normalise
from hopperline.domains.cobol.syntax.outline import division_starts
from hopperline.domains.cobol.syntax.source import AREA_A, INDICATOR
from hopperline.domains.cobol.syntax.tokens import Token, texts, tokenise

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

_NAME = re.compile(r"(?i)(PROGRAM-ID\s*\.?\s*)(?:[\w-]+|\"[^\"]*\"|'[^']*')")
_ORDER = (
    *(f"{name} DIVISION" for name in ("IDENTIFICATION", "ENVIRONMENT", "DATA")),
    *(f"{name} SECTION" for name in ("FILE", "WORKING-STORAGE", "LOCAL-STORAGE", "LINKAGE")),
)


@dataclass(frozen=True)
class Submission:
    text: str
    """The part of the completion that is code, as it was written."""
    free: str
    """The same in free format, up to its END PROGRAM."""
    ended: bool


def extract(completion: str) -> Submission:
    blocks = answer_blocks(completion)
    # A continuation may close a fence that it never opened, so text outside the fences is a candidate too.
    chosen = next((block for block in blocks if _HAS_PROCEDURE.search(block.text)), None)
    text, ended = (chosen.text, chosen.closed) if chosen else (blocks[0].text, False)
    if start := _FIRST_CODE.search(text):
        text = text[start.start() :]
    if (procedure := _HAS_PROCEDURE.search(text)) and (prose := _CLOSING_PROSE.search(text, procedure.end())):
        text, ended = text[: prose.start()], True

    free = as_free(text)
    if end := _end_of_program(tokenise(free)):
        kept = free.count("\n", 0, end[1].end) + 1
        ended = ended or texts(end[3:]) == ["."] or "\n" in free[end[1].end :]
        text, free = "\n".join(text.split("\n")[:kept]), free[: end[0].start]
    return Submission(text.rstrip() + "\n" if text.strip() else "", free, ended)


def _end_of_program(tokens: list[Token]) -> list[Token]:
    """The END PROGRAM of the answer itself, past those of any programs nested in it."""
    depth = 1
    for at in range(division_starts(tokens).get("PROCEDURE", 0), len(tokens)):
        depth += (tokens[at].text == "PROGRAM-ID") - (texts(tokens[at : at + 2]) == ["END", "PROGRAM"])
        if depth == 0:
            return tokens[at : at + 4]
    return []


def as_free(text: str) -> str:
    """Either format, or a mixture, line for line. Code may run past column 72 unless its lines are numbered."""
    text = text.expandtabs(8)
    if len(_SEQUENCE_NUMBER.findall(text)) > text.count("\n") / 2:
        text = normalise(text)[0]
    lines: list[str] = []
    last_code = 0
    for line in _SEQUENCE_NUMBER.sub(" " * INDICATOR, text).split("\n"):
        if lines and line[:AREA_A] == " " * INDICATOR + "-":
            lines[last_code] = " ".join(join_continuation(lines[last_code], line[AREA_A:].strip(), line)).rstrip()
            line = ""
        elif _NOT_CODE.match(line):
            line = ""
        elif line.strip():
            last_code = len(lines)
        lines.append(line.rstrip())
    return "\n".join(lines)


def program(prompt: str, name: str, answer: Submission) -> str | None:
    """The answer's own divisions and sections, with the prompt's for those that it lacks. None if it has no procedure.

    The prompt has its LINKAGE SECTION before WORKING-STORAGE, which no compiler accepts, so they are put in order.
    """
    tokens = tokenise(answer.free)
    if (at := division_starts(tokens).get("PROCEDURE")) is None:
        return None
    end = at + 2  # the header's full stop may be missing
    while (
        end < len(tokens)
        and tokens[end - 1].text != "."
        and (not tokens[end].opens_line or tokens[end].text == "USING")
    ):
        end += 1
    given, own = _parts(as_free(prompt)), _parts(answer.free[: tokens[at].start])
    parts = given | own
    if "LINKED-ITEMS" not in parts["LINKAGE SECTION"].upper():
        parts["LINKAGE SECTION"] += given["LINKAGE SECTION"]
    head = "".join(f"{header}.\n{parts[header]}\n" for header in _ORDER if header in parts)
    body = answer.free[tokens[end - 1].end :]
    return f'{rename_program(head, name)}PROCEDURE DIVISION USING LINKED-ITEMS.{body}\nEND PROGRAM "{name}".\n'


def rename_program(source: str, name: str) -> str:
    return _NAME.sub(rf'\1"{name}"', source, count=1)


def _parts(text: str) -> dict[str, str]:
    """What stands under each header. What comes before any header continues the prompt's last."""
    parts: dict[str, str] = defaultdict(str)
    tokens, header, start = tokenise(text), "WORKING-STORAGE SECTION", 0
    for at, token in enumerate(tokens):
        found = " ".join(texts(tokens[at : at + 2])).replace("ID DIVISION", _ORDER[0])
        is_header = found in _ORDER and texts(tokens[at + 2 : at + 3]) == ["."]
        if is_header or token.text == "PROGRAM-ID":
            parts[header] += text[start : token.start]
            header, start = (found, tokens[at + 2].end) if is_header else (_ORDER[0], token.start)
    parts[header] += text[start:]
    return parts
