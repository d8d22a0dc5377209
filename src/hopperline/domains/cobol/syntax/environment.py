"""What changes a program's behaviour from outside its data and procedure divisions."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from hopperline.domains.cobol.syntax.source import CONTROL_CARD, Format, code, upper
from hopperline.domains.cobol.syntax.tokens import MISSING_COPYBOOK, Token, Unminable, as_source, spell, texts, words

_PARAGRAPHS = {"SOURCE-COMPUTER", "OBJECT-COMPUTER", "SPECIAL-NAMES", "REPOSITORY", "FILE-CONTROL", "I-O-CONTROL"}
_SCREEN_CLAUSES = r"\b(?:CRT STATUS|CURSOR|SCREEN CONTROL|EVENT STATUS)(?: IS)? \S+"
_SET = re.compile(r"(?im)^(?:.{6})? *(?:\$ *|>> *)SET +(.*)")
_OPTION = re.compile(r"""([A-Z][\w-]*) *(?:\(([^)]*)\)|"([^"]*)"|'([^']*)')?""")
# These give other results than GnuCOBOL's, for the same code. Any other option concerns listings, linking or speed.
_UNSUPPORTED_OPTIONS = re.compile(
    r"INTDATE\(LILIAN\)|CURR(ENCY)?\(.*|NOZWB\(\)|DATEPROC.*|DP\(.*|ZONEDATA\((MIG|NOPFD)\)|(CHARSET|SIGN|NATIVE)\(EBCDIC\)"
    r"|(IBMCOMP|ODOSLIDE|DEFAULTBYTE|CURRENCY-SIGN|SPZERO|ARITHMETIC|PERFORM-TYPE)\(.*"
)


class File(BaseModel):
    records: list[str]
    status: str
    key: str | None = None
    """Of a file that is not read in sequence."""
    relative_key: str | None = None
    """The field that is given the number of a record that is read or written in sequence."""
    length: str | None = None
    """The field that RECORD VARYING depends on."""
    handler: tuple[int, int] | None = None
    """The first and last paragraphs of the declarative that handles its errors."""

    @property
    def has_own_status(self) -> bool:
        return not self.status.startswith("HL-")


@dataclass(frozen=True)
class Configuration:
    text: str = ""
    """For the harness."""
    decimal_comma: bool = False
    switches: frozenset[str] = frozenset()
    """The names of the external switches, and of their conditions."""


@dataclass(frozen=True)
class Options:
    """Those of CBL and PROCESS cards, and of $SET."""

    truncates: bool | None = None
    """Whether a binary field is cut to its picture, if an option says."""
    apostrophe: bool = False
    unsupported: str = ""


def environment_paragraphs(tokens: Sequence[Token]) -> dict[str, list[Token]]:
    found: dict[str, list[Token]] = defaultdict(list)
    name = ""
    for token in tokens:
        if token.text in _PARAGRAPHS or token.text in ("INPUT-OUTPUT", "CONFIGURATION"):
            name = token.text
        else:
            found["FILE-CONTROL" if token.text == "SELECT" and name == "INPUT-OUTPUT" else name].append(token)
    return found


def read_configuration(tokens: Sequence[Token]) -> Configuration:
    found = {name: [each for each in body if each.text != "."] for name, body in environment_paragraphs(tokens).items()}
    computer, special, repository = (found.get(name, []) for name in ("OBJECT-COMPUTER", "SPECIAL-NAMES", "REPOSITORY"))
    if missing := re.search(r"\bCOPY (\S+)", spell([*computer, *special])):
        raise Unminable(MISSING_COPYBOOK, missing[1])
    parts, names = [], texts(computer)
    if "SEQUENCE" in names:
        alphabet = next(name for name in [*names[names.index("SEQUENCE") + 1 :], "?"] if name != "IS")
        parts.append(f"OBJECT-COMPUTER. ANY-COMPUTER PROGRAM COLLATING SEQUENCE IS {alphabet}.\n")
        if alphabet in (declared := texts(special)) and "ALPHABET" not in declared:  # COBOL-74 has no such word
            special.insert(declared.index(alphabet), Token("ALPHABET"))
    if clauses := re.sub(_SCREEN_CLAUSES, "", spell(special)).strip():
        parts.append(f"SPECIAL-NAMES.\n{as_source(words(clauses))}.\n")
    if "INTRINSIC" in texts(repository):
        named = re.findall(r"FUNCTION ((?:(?!FUNCTION )\S+ )+)INTRINSIC", spell(repository))
        parts.append(f"REPOSITORY. {' '.join(f'FUNCTION {each}INTRINSIC' for each in named)}.\n")
    switches = re.findall(
        r"(?:\b(?:ON|OFF)(?: STATUS)?|(?:SWITCH[- ]|SW-|UPSI-)\w+)(?: IS)? (?!ON |OFF |IS )(\S+)", clauses
    )
    text = "".join(["ENVIRONMENT DIVISION. CONFIGURATION SECTION.\n", *parts]) if parts else ""
    return Configuration(text, "DECIMAL-POINT" in texts(special), frozenset(switches))


def read_options(text: str, format: Format) -> Options:
    head = text[: max(0, upper(text).find("PROGRAM-ID"))]
    written = [
        *CONTROL_CARD.findall(code(head, format)),
        *(_SET.findall(text) if "SET" in text or "set" in text else ()),
    ]
    options = [f"{name}({''.join(values)})" for line in written for name, *values in _OPTION.findall(line.upper())]
    truncations = [each for each in options if each.startswith(("TRUNC", "NOTRUNC"))]
    return Options(
        truncations[-1] in ("TRUNC(STD)", "TRUNC(ANSI)", "TRUNC()") if truncations else None,
        "APOST()" in options,
        next(filter(_UNSUPPORTED_OPTIONS.fullmatch, options), "").removesuffix("()"),
    )
