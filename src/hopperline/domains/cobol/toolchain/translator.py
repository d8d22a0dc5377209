"""Rewrites what only a mainframe's translators understand, so that cobc can check the rest.

The inside of an EXEC block is not checked.
"""

import re

from hopperline.domains.cobol.syntax.source import CONTROL_CARD, Format, line_end, mask_literals
from hopperline.domains.cobol.syntax.stand_ins import IMPLICIT

EXEC = re.compile(r"(?<![\w-])EXEC\s+(CICS|SQL|DLI)\b((?:(?!END-EXEC).)*)(END-EXEC)( *\.)?", re.DOTALL)
_BUILT_IN = re.compile(r"\bDFH(?:RESP|VALUE)\s*\(\s*[\w-]+\s*\)")
_TITLE_WITHOUT_STOP = re.compile(
    r"""PROGRAM-ID\.\s+([\w-]+|['"]~*['"]) *\n(?!\s*(\.|IS\b|AS\b|INITIAL|COMMON|RECURSIVE))"""
)
_PROCEDURE_DIVISION = re.compile(r"\bPROCEDURE\s+DIVISION\b[^.]*\.")
_STORAGE = re.compile(r"\bWORKING-STORAGE\s+SECTION\s*\.")


def overwrite(text: str, start: int, end: int, word: str = "") -> str:
    """Blanks a span and writes `word` at its start, moving nothing on the lines after."""
    first, newline, rest = text[start:end].partition("\n")
    return text[:start] + word.ljust(len(first)) + newline + re.sub(r"[^\n]", " ", rest) + text[end:]


def translate(text: str, format: Format) -> str:
    view = mask_literals(text, format)
    procedure = _PROCEDURE_DIVISION.search(view)
    for block in EXEC.finditer(view):
        declares = block.start() < procedure.start() if procedure else "DECLARE" in block[2]
        if included := re.match(r"\s*INCLUDE\s+(\S+)", block[2]):
            text = overwrite(text, block.start(), block.end(), "COPY")
            text = overwrite(text, block.start(2) + included.start(1), block.start(2) + included.end(1), included[1])
            text = overwrite(text, *block.span(3), ".")
        elif declares:
            text = overwrite(text, block.start(), block.end())
        else:
            text = overwrite(overwrite(text, block.start(), block.end(3)), *block.span(3), "CONTINUE")
    for number, call in enumerate(_BUILT_IN.finditer(mask_literals(text, format))):
        text = overwrite(text, call.start(), call.end(), str(number))
    for card in CONTROL_CARD.finditer(view, 0, max(0, view.find("PROGRAM-ID"))):
        text = overwrite(text, card.start(), card.end())
    if title := _TITLE_WITHOUT_STOP.search(view):  # IBM's compiler lets it pass
        text = f"{text[: title.end(1)]}.{text[title.end(1) :]}"
    return text


def with_implicit_blocks(text: str, format: Format, all_code: str) -> str:
    """Declares the interface blocks that a translator would add, if the program or its copybooks use them."""
    if not (storage := _STORAGE.search(mask_literals(text, format))):
        return text
    copied = re.findall(r"(?:COPY|INCLUDE)\W+(\w+)", all_code.upper())
    added = [
        name
        for name, use in IMPLICIT.items()
        if name not in copied
        and re.search(rf"\b{use}", all_code, re.I)
        and not re.search(rf"\b\d\d? +{use}", all_code, re.I)
    ]
    at = line_end(text, storage.end())
    return text[:at] + "".join(f"       COPY {name}.\n" for name in added) + text[at:]
