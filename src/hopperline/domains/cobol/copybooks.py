"""Finds the copybooks that a program uses."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from hopperline.domains.cobol.source import AREA_A, Format, code, detect_format, masked
from hopperline.records import Document

# cobc takes a bare INCLUDE for COPY.
_COPY = re.compile(
    r"""(?<![\w-])(?:COPY|INCLUDE)(?![\w-])\s*("~*"|'~*'|[^\s.]+(?:\.\w+)*)"""
    r"""(?:\s+(?:OF|IN)\s+(?:"~*"|'~*'|[\w-]+))?"""
)
_REPLACEMENTS = re.compile(
    r"\s+REPLACING((?:\s+(?:LEADING\s+|TRAILING\s+)?(?:==.*?==|\S+)\s+BY\s+(?:==.*?==|[\w-]+))+)"
)
_PAIR = re.compile(r"(?:==\s*(.*?)\s*==|(\S+))\s+BY\s+(?:==\s*(.*?)\s*==|([\w-]+))")


@dataclass(frozen=True)
class Copy:
    name: str
    start: int
    """Where the copybook's name starts. The span takes in its library, if it has one."""
    end: int
    replacing: tuple[tuple[str, str], ...]


def copies(text: str, format: Format) -> Iterator[Copy]:
    """Each COPY and EXEC SQL INCLUDE."""
    view = masked(text, format)
    for match in _COPY.finditer(view):
        written = code(text, format)[match.start(1) : match.end(1)].strip("\"'")
        clause = _REPLACEMENTS.match(view, match.end())
        pairs = tuple((a or b, c or d) for a, b, c, d in _PAIR.findall(clause[1])) if clause else ()
        yield Copy(member(written), match.start(1), match.end(), pairs)


def member(path: str) -> str:
    """A copybook is known by its name alone, as in a mainframe library."""
    return PurePosixPath(path.replace("\\", "/")).stem.upper()


class Library:
    def __init__(self, books: Sequence[Document]) -> None:
        self._books: dict[str, list[Document]] = defaultdict(list)
        for book in books:
            for name in book.stands_for or [member(book.path)]:
                self._books[name].append(book)

    def used_by(self, program: Document, format: Format) -> dict[str, str]:
        """The text of each copybook that the program reaches. Of several with one name, the nearest wins."""
        found: dict[str, str] = {}
        waiting = [copy.name for copy in copies(program.text, format)]
        while waiting:
            name = waiting.pop()
            if name not in found and name in self._books:
                book = max(self._books[name], key=lambda book: _claim(book, name, program))
                # The directive lets a copybook keep its own format, and lets `book_format` tell it later.
                directive = f"{' ' * AREA_A}>>SOURCE FORMAT {book.format.upper()}\n" if book.format != format else ""
                found[name] = directive + book.text
                waiting += [copy.name for copy in copies(found[name], book_format(found[name], format))]
        return dict(sorted(found.items()))


def _claim(book: Document, name: str, program: Document) -> tuple[int, ...]:
    """Within a source, a real copybook comes before a generated one, and a file's own name before a map set's."""
    nearness = len(os.path.commonpath([book.id, program.id]))
    return book.source == program.source, not book.stands_for, member(book.path) == name, nearness, -book.id.count("/")


def book_format(text: str, program_format: Format) -> Format:
    return detect_format(text) if text.lstrip().startswith(">>SOURCE") else program_format
