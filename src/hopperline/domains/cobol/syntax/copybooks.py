"""COPY and EXEC SQL INCLUDE: finding the statements, and reading the copybooks in."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from pydantic import BaseModel

from hopperline.domains.cobol.syntax.replacing import Rule, apply_replace_statements, parse_rules, replace_words
from hopperline.domains.cobol.syntax.source import (
    Format,
    code,
    detect_format,
    line_end,
    line_start,
    mask_literals,
    with_debugging_lines,
)
from hopperline.domains.cobol.syntax.tokens import Token, Unminable, join_decimal_commas, texts, tokenise

MAX_DEPTH = 40
MAX_COPIED_TOKENS = 1_000_000
_TOKENS_PER_COPY = 10  # so that copybooks which hold nothing but COPY reach the limit too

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

    def between(self, at: int, end: int) -> str:
        """With what REPLACING has changed."""
        parts = []
        for (start, stop), new in sorted(self.replaced.items()):
            if at <= start < end:
                parts += [self.text[at:start], new]
                at = stop
        return "".join(parts) + self.text[at:end]


class Expander:
    """Reads copybooks in where they are copied. Of one that is missing, the words COPY and its name remain."""

    def __init__(self, text: str, format: Format, books: Mapping[str, str], debugging: bool = False) -> None:
        self.books, self.debugging, self._count = books, debugging, 0
        self._tokenised: dict[str, tuple[list[Token], list[Copy]]] = {}
        self.texts = [ReadText("", text, format)]
        self.missing: dict[str, None] = {}

    def _read(self, read: ReadText) -> tuple[list[Token], list[Copy]]:
        if read.name not in self._tokenised:
            text = with_debugging_lines(read.text, read.format) if self.debugging else read.text
            self._tokenised[read.name] = tokenise(text, read.format), list(copies(text, read.format))
        return self._tokenised[read.name]

    def expand(self, book: int = 0, within: tuple[str, ...] = ()) -> list[Token]:
        tokens, found = self._read(self.texts[book])
        if book:
            self._count += len(tokens) + _TOKENS_PER_COPY
            if self._count > MAX_COPIED_TOKENS:
                raise Unminable(
                    "copybooks expand to too much text", f"over {MAX_COPIED_TOKENS:,} words, in {within[0]}"
                )
            tokens = [token._replace(book=book) for token in tokens]
        starts, out, done = [token.start for token in tokens] if found else [], [], 0
        for copy in found:
            first, clause, end = (bisect_left(starts, at) for at in (copy.statement[0], copy.end, copy.statement[1]))
            if first < done or first == len(tokens):  # the word COPY stands in another's pseudo-text
                continue
            out += tokens[done:first]
            if copy.name in self.books:
                copied = self._replace(self._read_book(copy.name, within), tokens[clause:end])
                out += [each._replace(conditional=True) for each in copied] if tokens[first].conditional else copied
            else:
                self.missing[copy.name] = None
                out += [
                    tokens[first]._replace(text="COPY"),
                    *(tokens[end - 1]._replace(text=each, glued=False) for each in (copy.name or "?", ".")),
                ]
            done = end
        return out + tokens[done:]

    def _read_book(self, name: str, within: tuple[str, ...]) -> list[Token]:
        if name in within:
            raise Unminable("COPY cycle", " copies ".join([*within, name]))
        if len(within) >= MAX_DEPTH:
            raise Unminable(f"COPY nested more than {MAX_DEPTH} deep", name)
        self.texts.append(ReadText(name, self.books[name], book_format(self.books[name], self.texts[0].format)))
        return self.expand(len(self.texts) - 1, (*within, name))

    def _replace(self, tokens: list[Token], clause: Sequence[Token]) -> list[Token]:
        if "REPLACING" not in (names := texts(clause)):
            return tokens
        tokens, changes = replace_words(tokens, parse_rules(clause[names.index("REPLACING") + 1 :]))
        self._count += sum(len(new) // 4 for _, new in changes)
        for old, new in changes:
            self.texts[old.book].replaced[old.start, old.end] = new
        return tokens

    def as_written(self, tokens: Sequence[Token]) -> str:
        """The whole lines that these tokens of one text stand on, with what REPLACING has changed."""
        read = self.texts[tokens[0].book]
        return read.between(line_start(read.text, tokens[0].start), line_end(read.text, tokens[-1].end))


class Reader(BaseModel):
    """Reads part of a program, such as an answer, as the compiler would read it in its place."""

    debugging: bool = False
    decimal_comma: bool = False
    books: dict[str, str] = {}
    replacing: list[Rule] = []

    def read(self, text: str, format: Format) -> list[Token]:
        expanded = Expander(text, format, self.books, self.debugging).expand()
        tokens = [token for stretch, _ in apply_replace_statements(expanded, self.replacing) for token in stretch]
        return join_decimal_commas(tokens) if self.decimal_comma else tokens
