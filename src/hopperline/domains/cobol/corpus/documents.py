"""Tells programs, copybooks and JCL apart, by what a file holds more than by its name."""

import re
from functools import lru_cache
from pathlib import PurePosixPath

from hopperline.domains.cobol.corpus import bms, public_benchmarks
from hopperline.domains.cobol.syntax.cards import normalise
from hopperline.domains.cobol.syntax.copybooks import member
from hopperline.domains.cobol.syntax.source import RIGHT_MARGIN, Format, code, line_end, mask_literals, upper
from hopperline.domains.cobol.syntax.statements import SCOPE_ENDS, VERBS, has_statement
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.corpus import OTHER_KIND, UnusableFile
from hopperline.records import Document, RawFile

NOT_COBOL = "not COBOL or JCL"
_COPYBOOK_SUFFIXES = {".cpy", ".copy", ".cpb", ".cbk", ".dcl"}
_SUFFIXES = {".cbl", ".cob", ".cobol", ".ccp", ".pco", ".sqb", ".jcl", ".prc", ".proc", ".bms", *_COPYBOOK_SUFFIXES}
_JCL = re.compile(r"^//[A-Z0-9@#$.]* +(JOB|EXEC|PROC|DD)\b", re.IGNORECASE | re.MULTILINE)
_PROGRAM = re.compile(r"(?:^|\.) *+(?:PROGRAM|FUNCTION)-ID\b", re.MULTILINE)
_DATA_ENTRY = re.compile(r"^ *+\d\d? +[\w:()-]++[^.]{0,200}?\b(PIC|PICTURE|VALUE|USAGE)\b", re.MULTILINE)
_OPENING = re.compile(
    r"\s*+((ID|IDENTIFICATION) +DIVISION|PROGRAM-ID|CBL |PROCESS |\d\d? +[\w:()-]++\s*+(\.|PIC|REDEFINES|OCCURS|VALUE)"
    r"|[FS]D +[\w-]+|EXEC +SQL +(DECLARE|BEGIN)|REPLACE +==|EJECT\b|SKIP[123]\b|TITLE +['\"])"
)
_LISTING = re.compile(
    r"^(?:.?PP 5\d{3}-| *+LineID +PL +SL|(?:GnuCOBOL|OpenCOBOL|\* Micro Focus) .{0,200}Page +\d)", re.MULTILINE
)
# These can be recognised only by the statements that they hold, as can many files that are not COBOL.
_ONLY_COBOL = re.compile(r"^ *+(MOVE\s++\S++\s++TO|PERFORM|EXEC +(CICS|SQL))\s", re.MULTILINE)
# Enough where the extension says COBOL: a group's entry, a COPY, or the start of a statement.
_FRAGMENT = re.compile(
    r"^ *+(?:\d\d +\S+\.|COPY +\S+\.|(?:CALL|DISPLAY) +['\"].*|END-(?:IF|PERFORM|EVALUATE)\.?|COMPUTE .*=.*) *$", re.M
)
_HEAD_CHARS = 20_000
# IEBUPDTE's way to unload a library, and that of NIST's test suite.
_LIBRARY = re.compile(r"^(?:\./\S* +(?:ADD|REPL) +\S*?NAME=|\*HEADER,\w+,(?:[\w-]+,SUB\w+,)?)([\w@#$-]+).*\n", re.M)
_NOT_OF_A_MEMBER = re.compile(r"^(?:\./\S* +(?:NUMBER|ALIAS)\b.*\n|(?:\./\S* +ENDUP\b|\*END-OF,)(?s:.*))", re.M)
_KEYWORDS = frozenset(
    """ADVANCING AFTER ALL AND ARE AT BEFORE BINARY BY CICS COMP COMP-3 COMP-5 CONFIGURATION COPY CORRESPONDING DATA
    DELIMITED DEPENDING DIVISION ELSE END ENVIRONMENT EQUAL ERROR FD FILE FILE-CONTROL FILLER FROM FUNCTION GIVING
    GREATER HIGH-VALUES I-O IDENTIFICATION IN INDEXED INPUT INPUT-OUTPUT INTO INVALID IS KEY LENGTH LESS LINKAGE
    LOW-VALUES NOT NUMERIC OCCURS OF ON OR ORGANIZATION OTHER OUTPUT PIC PICTURE PROCEDURE PROGRAM PROGRAM-ID RECORD
    REDEFINES REPLACING ROUNDED RUN SECTION SELECT SIZE SPACE SPACES SQL STATUS THAN THEN THROUGH THRU TIMES TO TRUE
    UNTIL USAGE USING VALUE VARYING WHEN WITH WORKING-STORAGE ZERO ZEROES ZEROS""".split()  # noqa: SIM905
).union(VERBS, SCOPE_ENDS)
_NAME = re.compile(r"(?![SXVZ9]+$)(?=.*[A-Z])\w[\w-]*")


def skip_reason(path: str, text: str) -> str | None:
    if public_benchmarks.is_named_for_one(path):
        return public_benchmarks.REASON
    return None if _looks_like_source(path, text) else OTHER_KIND


def _looks_like_source(path: str, text: str) -> bool:
    """A file with another extension, or none, must open the way that COBOL or JCL does."""
    suffix = PurePosixPath(path).suffix.lower()
    if suffix in _SUFFIXES or _is_jcl(text) or _is_listing(text) or bms.is_map_set(text):
        return True
    head = text[:_HEAD_CHARS]
    if not any(hint in head.upper() for hint in ("-ID", "PIC", "VALUE", "USAGE", "MOVE", "PERFORM", "EXEC")):
        return False
    view = mask_literals(*normalise(head))
    if _OPENING.match(view):
        return bool(_PROGRAM.search(view) or _DATA_ENTRY.search(view))
    return suffix in ("", ".inc") and bool(_ONLY_COBOL.search(view))


def _is_jcl(text: str) -> bool:
    return text.startswith(("//", "/*")) and _JCL.search(text, 0, _HEAD_CHARS) is not None


def _is_listing(text: str) -> bool:
    head = text[:_HEAD_CHARS]
    return any(hint in head for hint in ("PP 5", "LineID", "Page ")) and _LISTING.search(head) is not None


def members(text: str) -> list[tuple[str, str]]:
    """A job that loads a library is one too. Its own cards are then a member, beside those that it loads."""
    head = text[:_HEAD_CHARS]
    if ("NAME=" not in head and "*HEADER," not in head) or not (first := _LIBRARY.search(head)):
        return []
    if first.start() and not (_is_jcl(text) or first.start() < 200):
        return []
    before, *parts = _LIBRARY.split(text)
    found = [(name, _NOT_OF_A_MEMBER.sub("", body)) for name, body in zip(parts[::2], parts[1::2], strict=True)]
    return [("JOB", before), *found] if _is_jcl(before) else found


def read(file: RawFile, text: str) -> Document:
    if not text.strip():
        raise UnusableFile("empty")
    format: Format = "fixed"
    stands_for: list[str] = []
    if _is_jcl(text):
        kind, text = "jcl", _without_tags(text)
    elif _is_listing(text):
        raise UnusableFile("compiler listing")
    elif bms.is_map_set(text):
        map_sets, text = bms.symbolic_map(text)
        kind, stands_for = "copybook", list(dict.fromkeys([member(file.path), *map_sets]))
    else:
        text, format = normalise(text)
        kind = _kind(text, format, PurePosixPath(file.path).suffix.lower())
        if task := public_benchmarks.task_in(text, format):
            raise UnusableFile(public_benchmarks.REASON, task)
    return Document.of(file, text=text, kind=kind, format=format, stands_for=stands_for)


def _without_tags(jcl: str) -> str:
    """In-stream data may fill all 80 columns, so it loses only a number, or the tag that the statements have."""
    cards = jcl.split("\n")
    tags = {card[RIGHT_MARGIN:] for card in cards if card.startswith("//") and len(card) == 80}
    return "\n".join(
        card[:RIGHT_MARGIN].rstrip()
        if len(card) == 80 and tags and (card[-8:] in tags or card[-8:].isdigit())
        else card
        for card in cards
    )


def _kind(text: str, format: Format, suffix: str) -> str:
    title = upper(code(text, format)).find("-ID")
    if title >= 0 and _PROGRAM.search(mask_literals(code(text, format)[: line_end(text, title)], "free")):
        return "program"  # the usual case, told without masking the whole text
    view = mask_literals(text, format)
    if _PROGRAM.search(view):
        return "program"
    if suffix in _COPYBOOK_SUFFIXES or _DATA_ENTRY.search(view):
        return "copybook"
    if _ONLY_COBOL.search(view) and has_statement(tokenise(text, format)):
        return "copybook"
    if suffix in _SUFFIXES and _FRAGMENT.search(view):
        return "copybook"
    raise UnusableFile(NOT_COBOL)


@lru_cache(maxsize=2**16)
def is_name(word: str) -> bool:
    """A rare keyword that is taken for a name does no harm: it is then ignored in both of two copies."""
    return word not in _KEYWORDS and _NAME.fullmatch(word) is not None
