"""Finds the copybooks that a program uses, among those of every source."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import cast

from hopperline.domains.cobol.syntax.copybooks import MAX_DEPTH, book_format, copies, member
from hopperline.domains.cobol.syntax.source import AREA_A, Format
from hopperline.records import Document


class Library:
    def __init__(self, books: Sequence[Document]) -> None:
        self._books: dict[str, list[Document]] = defaultdict(list)
        for book in books:
            for name in book.stands_for or [member(book.path)]:
                self._books[name].append(book)

    def find(self, name: str, user: Document) -> Document | None:
        return max(self._books.get(name, ()), key=lambda book: _claim(book, name, user), default=None)

    def used_by(self, program: Document, format: Format) -> dict[str, str]:
        """The text of each copybook that the program reaches. Of several with one name, the nearest wins."""
        found: dict[str, str] = {}
        waiting = [copy.name for copy in copies(program.text, format)]
        while waiting:
            name = waiting.pop()
            if name not in found and (book := self.find(name, program)):
                # The directive lets a copybook keep its own format, and lets `book_format` tell it later.
                directive = f"{' ' * AREA_A}>>SOURCE FORMAT {book.format.upper()}\n" if book.format != format else ""
                found[name] = directive + book.text
                waiting += [copy.name for copy in copies(found[name], book_format(found[name], format))]
        return dict(sorted(found.items()))


def _claim(book: Document, name: str, program: Document) -> tuple[int, ...]:
    """Within a source, a real copybook comes before a generated one, and a file's own name before a map set's."""
    nearness = len(os.path.commonpath([book.id, program.id]))
    return book.source == program.source, not book.stands_for, member(book.path) == name, nearness, -book.id.count("/")


def find_unexpandable(includes: Iterable[Document]) -> dict[str, tuple[str, str]]:
    """The copybooks that lead into a COPY cycle, or more than MAX_DEPTH deep. Their texts are not held in memory."""
    names: dict[str, list[str]] = {}
    stubs: dict[str, Document] = {}
    for book in includes:
        stubs[book.id] = book.model_copy(update={"text": ""})
        names[book.id] = sorted({copy.name for copy in copies(book.text, cast(Format, book.format))})
    library = Library(list(stubs.values()))
    inner = {id: [used.id for name in names[id] if (used := library.find(name, stubs[id]))] for id in stubs}
    deep = set(inner)
    for _ in range(MAX_DEPTH):
        deep = {id for id in deep if not deep.isdisjoint(inner[id])}
    faults = {}
    for id in sorted(deep):
        chain = [id]
        while len(chain) <= MAX_DEPTH and chain.count(chain[-1]) == 1 and inner[chain[-1]]:
            chain.append(max(inner[chain[-1]], key=deep.__contains__))
        if chain.count(chain[-1]) > 1:
            faults[id] = "COPY cycle", " copies ".join(map(member, chain))
        else:
            faults[id] = "COPY nested too deep", f"more than {MAX_DEPTH} levels"
    return faults
