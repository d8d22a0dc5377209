"""Tells programs, copybooks and JCL apart, by what a file holds more than by its name."""

import re
from pathlib import PurePosixPath

from hopperline.domain import UnusableFile
from hopperline.domains.cobol import bms
from hopperline.domains.cobol.copybooks import member
from hopperline.domains.cobol.outline import has_statement
from hopperline.domains.cobol.source import Format, masked, normalise
from hopperline.records import Document, RawFile

_COPYBOOK_SUFFIXES = {".cpy", ".copy", ".cpb", ".cbk", ".dcl"}
_SUFFIXES = {".cbl", ".cob", ".cobol", ".ccp", ".pco", ".sqb", ".jcl", ".prc", ".proc", ".bms", *_COPYBOOK_SUFFIXES}
_JCL = re.compile(r"//[A-Z0-9@#$.]* +(JOB|EXEC|PROC|DD)\b", re.IGNORECASE)
_PROGRAM = re.compile(r"(?:^|\.) *(?:PROGRAM|FUNCTION)-ID\b", re.MULTILINE)
_DATA_ENTRY = re.compile(r"^ *\d\d? +[\w:()-]+[^.]{0,200}?\b(PIC|PICTURE|VALUE|USAGE)\b", re.MULTILINE)
_OPENING = re.compile(r"\s*((ID|IDENTIFICATION) +DIVISION|PROGRAM-ID|CBL |PROCESS |\d\d? +[\w:()-]+\s*(\.|PIC))")
_LISTING = re.compile(r"^.?PP 5655-|^ *LineID +PL +SL|^GnuCOBOL .*Page \d+", re.MULTILINE)
# These can be recognised only by the statements that they hold, as can many files that are not COBOL.
_ONLY_COBOL = re.compile(r"^ *(MOVE\s+\S+\s+TO|PERFORM|EXEC +(CICS|SQL))\s", re.MULTILINE)
_BENCHMARK = re.compile(r"(?<![a-z])(cobol[-_]?(eval|codebench)|humaneval|mainframe[-_]?bench)(?![a-z])", re.IGNORECASE)
_HEAD_CHARS = 20_000


def skips(path: str, text: str) -> str | None:
    if _BENCHMARK.search(path):
        return "public benchmark"
    return None if _looks_like_source(path, text) else "another kind of file"


def _looks_like_source(path: str, text: str) -> bool:
    """A file with another extension, or none, must open the way that COBOL or JCL does."""
    suffix = PurePosixPath(path).suffix.lower()
    if suffix in _SUFFIXES or _is_jcl(text) or bms.is_map_set(text):
        return True
    view = masked(*normalise(text[:_HEAD_CHARS]))
    if _OPENING.match(view):
        return bool(_PROGRAM.search(view) or _DATA_ENTRY.search(view))
    return not suffix and bool(_ONLY_COBOL.search(view))


def _is_jcl(text: str) -> bool:
    return text.startswith(("//", "/*")) and any(_JCL.match(line) for line in text[:_HEAD_CHARS].split("\n"))


def read(file: RawFile, text: str) -> Document:
    if not text.strip():
        raise UnusableFile("empty")
    format: Format = "fixed"
    stands_for: list[str] = []
    if _is_jcl(text):
        kind = "jcl"
        text = re.sub(r"(?m)^(//.{70})\S{8}$", lambda card: card[1].rstrip(), text)
    elif _LISTING.search(text[:_HEAD_CHARS]):
        raise UnusableFile("compiler listing")
    elif bms.is_map_set(text):
        map_sets, text = bms.symbolic_map(text)
        kind, stands_for = "copybook", list(dict.fromkeys([member(file.path), *map_sets]))
    else:
        text, format = normalise(text)
        kind = _kind(masked(text, format), PurePosixPath(file.path).suffix.lower())
    return Document(
        id=f"{file.source}/{file.path}",
        source=file.source,
        path=file.path,
        license=file.license,
        text=text,
        kind=kind,
        format=format,
        stands_for=stands_for,
    )


def _kind(view: str, suffix: str) -> str:
    if _PROGRAM.search(view):
        return "program"
    if suffix in _COPYBOOK_SUFFIXES or _DATA_ENTRY.search(view) or (has_statement(view) and _ONLY_COBOL.search(view)):
        return "copybook"
    raise UnusableFile("not COBOL or JCL")
