"""COPY and EXEC SQL INCLUDE: finding the statements, and reading the copybooks in."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from hopperline.domains.cobol.syntax.replacing import parse_rules, replace_words
from hopperline.domains.cobol.syntax.source import Format, code, detect_format, line_end, line_start, mask_literals
from hopperline.domains.cobol.syntax.tokens import Token, Unminable, texts, tokenise

MAX_DEPTH = 40
_MAX_TOKENS = 2_000_000

# cobc takes a bare INCLUDE for COPY.
_COPY = re.compile(
    r"""(?<![\w-])(EXEC\s+SQL\s+)?(?:COPY|INCLUDE)(?![\w-])\s*("~*"|'~*'|[^\s.]+(?:\.\w+)*)"""
    r"""(?:\s+(?:OF|IN)\s+(?:"~*"|'~*'|[\w-]+))?"""
)
_REST_OF_COPY = re.compile(r"(?:==.*?==|[^.]|\.(?=\S))*+\.?", re.DOTALL)
_REST_OF_INCLUDE = re.compile(r"(?:\s*END-EXEC(?:\s*\.)?)?")


@dataclass(frozen=True)
class Copy:
    name: str
    start: int
    """Where the copybook's name starts. The span takes in its library, if it has one."""
    end: int
    statement: tuple[int, int]


def copies(text: str, format: Format) -> Iterator[Copy]:
    plain = code(text, format)
    if "COPY" not in (view := plain.upper()) and "INCLUDE" not in view:
        return
    view = mask_literals(text, format)
    for match in _COPY.finditer(view):
        rest = (_REST_OF_INCLUDE if match[1] else _REST_OF_COPY).match(view, match.end())
        name = member(plain[match.start(2) : match.end(2)].strip("\"'"))
        yield Copy(name, match.start(2), match.end(), (match.start(), (rest or match).end()))


def member(path: str) -> str:
    """A copybook is known by its name alone, as in a mainframe library."""
    return PurePosixPath(path.replace("\\", "/")).stem.upper()


def book_format(text: str, program_format: Format) -> Format:
    return detect_format(text) if text.lstrip().startswith(">>SOURCE") else program_format


@dataclass(frozen=True)
class ReadText:
    """The program, or one use of a copybook."""

    name: str
    text: str
    format: Format
    replaced: dict[tuple[int, int], str] = field(default_factory=dict)


class Expander:
    """Reads copybooks in where they are copied. One that is missing is noted, and left out."""

    def __init__(self, text: str, format: Format, books: Mapping[str, str]) -> None:
        self._books, self._count = books, 0
        self.texts = [ReadText("", text, format)]
        self.missing: dict[str, None] = {}

    def expand(self, book: int = 0, within: tuple[str, ...] = ()) -> list[Token]:
        read = self.texts[book]
        tokens = [token._replace(book=book) if book else token for token in tokenise(read.text, read.format)]
        self._count += len(tokens) * bool(book)
        if self._count > _MAX_TOKENS:
            raise Unminable("copybooks expand to too much text", read.name)
        starts, out, done = [token.start for token in tokens], [], 0
        for copy in copies(read.text, read.format):
            first, clause, end = (bisect_left(starts, at) for at in (copy.statement[0], copy.end, copy.statement[1]))
            if first >= done:  # or else the word COPY stands in another's pseudo-text
                out += tokens[done:first] + self._replace(self._read_book(copy.name, within), tokens[clause:end])
                done = end
        return out + tokens[done:]

    def _read_book(self, name: str, within: tuple[str, ...]) -> list[Token]:
        if name in within:
            raise Unminable("COPY cycle", " copies ".join([*within, name]))
        if len(within) >= MAX_DEPTH:
            raise Unminable(f"COPY nested more than {MAX_DEPTH} deep", name)
        if name not in self._books:
            self.missing[name] = None
            return []
        self.texts.append(ReadText(name, self._books[name], book_format(self._books[name], self.texts[0].format)))
        return self.expand(len(self.texts) - 1, (*within, name))

    def _replace(self, tokens: list[Token], clause: Sequence[Token]) -> list[Token]:
        if "REPLACING" not in (names := texts(clause)):
            return tokens
        tokens, changes = replace_words(tokens, parse_rules(clause[names.index("REPLACING") + 1 :]))
        for old, new in changes:
            self.texts[old.book].replaced[old.start, old.end] = new
        return tokens

    def as_written(self, tokens: Sequence[Token]) -> str:
        """The whole lines that these tokens of one text stand on, with what REPLACING has changed."""
        read = self.texts[tokens[0].book]
        at, end = line_start(read.text, tokens[0].start), line_end(read.text, tokens[-1].end)
        parts = []
        for (start, stop), new in sorted(read.replaced.items()):
            if at <= start < end:
                parts += [read.text[at:start], new]
                at = stop
        return "".join(parts) + read.text[at:end]
