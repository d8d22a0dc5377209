"""Finds the programs, divisions, paragraphs and data entries among a file's tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from hopperline.domains.cobol.syntax.source import WORD
from hopperline.domains.cobol.syntax.statements import SCOPE_ENDS, VERBS
from hopperline.domains.cobol.syntax.tokens import Token, texts

_NOT_NAMES = VERBS | SCOPE_ENDS | {"ELSE"}
_TITLES = ("PROGRAM-ID", "FUNCTION-ID")
_BOUNDARIES = {("END", "PROGRAM"), ("END", "FUNCTION"), ("IDENTIFICATION", "DIVISION"), ("ID", "DIVISION")}
_BOUNDARY_WORDS = {first for first, _ in _BOUNDARIES}
CLAUSE_WORDS = {
    "PIC", "PICTURE", "VALUE", "VALUES", "USAGE", "OCCURS", "REDEFINES", "COMP", "COMP-3", "BINARY", "SIGN", "POINTER",
    "INDEXED", "ASCENDING", "DESCENDING", "DEPENDING", "SYNC", "JUST", "JUSTIFIED", "BLANK", ".", "COMPUTATIONAL",
    "COMPUTATIONAL-3", "COMP-4", "COMP-5", "PACKED-DECIMAL",
}  # fmt: skip
SECTION_LEVEL, FILE_LEVEL = -1, 0
OPENING = "PROCEDURE DIVISION"
"""The name of the statements that come before any header."""

Gap = Literal["paragraph", "ending", "record"]
"""What an answer fills: a paragraph's body, the rest of a program, or a record's fields."""


@dataclass(frozen=True)
class Paragraph:
    """A paragraph, or what stands between a section's header and its first paragraph."""

    number: int
    name: str
    section: str | None
    header: list[Token]
    body: list[Token]

    @property
    def heads_section(self) -> bool:
        return texts(self.header[1:2]) == ["SECTION"]


@dataclass(frozen=True)
class Divisions:
    """Of one program, from its PROGRAM-ID on. Each starts with its header, or is empty."""

    identification: list[Token]
    environment: list[Token]
    data: list[Token]
    procedure: list[Token]
    outer: "Divisions | None"
    """The program that contains this one."""

    @property
    def outermost(self) -> "Divisions":
        """The one whose CONFIGURATION SECTION holds here."""
        return self.outer.outermost if self.outer else self

    @property
    def title(self) -> list[Token]:
        """PROGRAM-ID, up to the program's name."""
        return self.identification[: 3 if texts(self.identification[1:2]) == ["."] else 2]

    def paragraphs(self, by_area: bool = False) -> list[Paragraph]:
        """The first is what comes before any header."""
        body = sentence_end(self.procedure, 0)
        return paragraphs(self.procedure[body:], by_area, self.procedure[:body])


@dataclass(frozen=True)
class Entry:
    """A section's header, a file's description or a data item."""

    level: int
    name: str
    tokens: list[Token]


def sentence_end(tokens: Sequence[Token], at: int) -> int:
    """The position after the next full stop."""
    return next((end + 1 for end in range(at, len(tokens)) if tokens[end].text == "."), len(tokens))


def is_boundary(tokens: Sequence[Token], at: int) -> bool:
    """Whether a program starts or ends here."""
    word = tokens[at].text
    return word in _TITLES or (word in _BOUNDARY_WORDS and tuple(texts(tokens[at : at + 2])) in _BOUNDARIES)


def division_starts(tokens: Sequence[Token]) -> dict[str, int]:
    """Where each division's first header is, by the word before DIVISION."""
    return {tokens[at - 1].text: at - 1 for at in reversed(range(1, len(tokens))) if tokens[at].text == "DIVISION"}


def programs(tokens: list[Token]) -> Iterator[Divisions]:
    boundaries = [at for at in range(len(tokens)) if is_boundary(tokens, at)]
    nests, containing = any(tokens[at].text == "END" for at in boundaries), list[Divisions]()
    for start, end in pairwise([*boundaries, len(tokens)]):
        if tokens[start].text == "END":
            del containing[-1:]
        elif tokens[start].text in _TITLES:
            own = tokens[start:end]
            starts = division_starts(own)
            procedure = starts.get("PROCEDURE", len(own))
            data = starts.get("DATA", procedure)
            environment = starts.get("ENVIRONMENT", data)
            outer = containing[-1] if containing and nests else None
            containing.append(
                Divisions(own[:environment], own[environment:data], own[data:procedure], own[procedure:], outer)
            )
            yield containing[-1]


def paragraphs(tokens: Sequence[Token], by_area: bool = False, opening: Sequence[Token] = ()) -> list[Paragraph]:
    """A header follows a full stop. With `by_area`, standing in area A is enough, as IBM's compiler allows."""
    found = [Paragraph(0, OPENING, None, list(opening), [])]
    at, in_exec, section = 0, False, None
    while at < len(tokens):
        token = tokens[at]
        may_be_header = (not in_exec and (at == 0 or tokens[at - 1].text == ".")) or (by_area and token.in_area_a)
        if length := may_be_header and header_length(tokens[at : at + 5]):
            if length > 2:
                section = token.text if tokens[at + 1].text == "SECTION" else None
            found.append(Paragraph(len(found), token.text, section, list(tokens[at : at + length]), []))
        else:
            in_exec = token.text == "EXEC" or (in_exec and token.text != "END-EXEC")
            found[-1].body.append(token)
        at += length or 1
    return found


def header_length(tokens: Sequence[Token]) -> int:
    """Of the paragraph's header, section's header or END DECLARATIVES that these tokens start with, or 0."""
    match texts(tokens):
        case [name, *_] if name in _NOT_NAMES or not WORD.fullmatch(name):
            return 0
        case [_, ".", *_]:
            return 0 if tokens[2:] and tokens[2].glued else 2
        case [_, "SECTION", ".", *_] | ["END", "DECLARATIVES", ".", *_]:
            return 3
        case [_, "SECTION", _, ".", *_]:
            return 4
    return 0


def entries(tokens: Sequence[Token]) -> Iterator[Entry]:
    """What is no entry, such as an EXEC block, is passed over."""
    at, in_exec = 0, False
    while at < len(tokens):
        word, following = [*texts(tokens[at : at + 2]), "."][:2]
        in_exec = word == "EXEC" or (in_exec and word != "END-EXEC")
        opens = not in_exec and (at == 0 or tokens[at].opens_line or tokens[at - 1].text in (".", "END-EXEC"))
        if opens and word.isdecimal() and len(word) <= 2:
            level, name = int(word), "FILLER" if following in CLAUSE_WORDS else following
        elif opens and word in ("FD", "SD"):
            level, name = FILE_LEVEL, following
        elif opens and following == "SECTION":
            level, name = SECTION_LEVEL, word
        else:
            at += 1
            continue
        yield Entry(level, name, list(tokens[at : (at := sentence_end(tokens, at))]))


def gap_end(tokens: Sequence[Token], gap: Gap) -> int:
    """How many of these tokens fill the gap. The rest start on a line of their own, and belong to what follows it."""
    headers = {each.header[0] for each in paragraphs(tokens, by_area=True)[1:]} if gap == "paragraph" else set()
    for at, token in enumerate(tokens):
        if token.opens_line and (
            is_boundary(tokens, at)
            or token in headers
            or (gap == "record" and _ends_record(texts(tokens[at : at + 2])))
        ):
            return at
    return len(tokens)


def _ends_record(names: list[str]) -> bool:
    return names[0] in ("1", "01", "77", "78", "FD", "SD", "COPY", "EXEC") or names[1:] in (["SECTION"], ["DIVISION"])
