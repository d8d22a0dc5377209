"""A prompt is the program up to its gap, cut down to a budget: real programs are far longer than a context."""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from hopperline.domains.cobol.syntax import outline
from hopperline.domains.cobol.syntax.copybooks import book_format, copies
from hopperline.domains.cobol.syntax.source import INDICATOR, RIGHT_MARGIN, WORD, Format, line_end, mask_literals

_DATA_DIVISION = re.compile(r"\bDATA\s+DIVISION\s*\.")
_SPARE_NAMES = 2
_LEAST_LEAD_IN = 0.25


@dataclass(frozen=True, eq=False)
class Declaration:
    name: str
    text: str
    book: str | None
    parents: tuple["Declaration", ...]


class GapPrompter:
    def __init__(self, text: str, format: Format, program: outline.Program, books: Mapping[str, str]) -> None:
        self._text, self._format, self._program, self._books = text, format, program, books
        view = mask_literals(text, format)
        self._paragraphs = outline.paragraphs(view, format, program.body, program.end)
        data = _DATA_DIVISION.search(view, program.start, program.procedure)
        self.data_start = line_end(view, data.end()) if data else program.procedure
        self._title = text[program.start : program.title_end]
        margin = " " * (len(self._title) - len(self._title.lstrip()))
        case = str.lower if "program-id" in self._title else str.upper
        self._title = f"{margin}{case('identification division.')}\n{self._title}"
        self._title += f"{margin}{case('data division.')}\n" if data else ""
        self.declarations = self._nest(self._entries(text[self.data_start : program.procedure], format, ()))

    def _entries(self, text: str, format: Format, books: tuple[str, ...]) -> Iterator[tuple[int, str, str, str | None]]:
        """Level, name, text and copybook of each entry, with copybooks read in where they are copied."""
        view = mask_literals(text, format)
        start = 0
        for copy in [*copies(text, format), None]:
            end = copy.start if copy else len(text)
            for entry in outline.entries(view, start, end):
                yield entry.level, entry.name, text[entry.start : entry.end], books[-1] if books else None
            start = end
            if copy and copy.name in self._books and copy.name not in books:
                book = self._books[copy.name]
                for old, new in copy.replacing:
                    book = re.sub(re.escape(old), new.replace("\\", r"\\"), book, flags=re.IGNORECASE) if old else book
                yield from self._entries(book, book_format(book, format), (*books, copy.name))

    @staticmethod
    def _nest(entries: Iterator[tuple[int, str, str, str | None]]) -> list[Declaration]:
        declarations = []
        open_groups: list[tuple[int, Declaration]] = []
        for level, name, text, book in entries:
            level = 1 if level in (77, 78) else level
            open_groups = [group for group in open_groups if group[0] < level]
            declarations.append(Declaration(name, text, book, tuple(parent for _, parent in open_groups)))
            open_groups.append((level, declarations[-1]))
        return declarations

    def used(self, answer: str) -> list[Declaration]:
        words = set(WORD.findall(mask_literals(answer, self._format))) - {"FILLER"}
        return [declaration for declaration in self.declarations if declaration.name in words]

    def for_statements(
        self, gap: int, answer: str, budget: int, prefer: Callable[[Declaration], bool] = lambda _: False
    ) -> str | None:
        """Shows every field that the answer uses, then as many others as fit, the preferred ones first."""
        view = mask_literals(answer, self._format)
        written = {paragraph.name for paragraph in outline.paragraphs(view, self._format)}
        # The paragraphs that the answer performs, among others, so that the list is not the answer.
        others = outline.targets(view) - written
        elsewhere = [each for each in self._paragraphs if each.name not in others | written and each.body != gap]
        others |= {each.name for each in sorted(elsewhere, key=lambda each: abs(each.start - gap))[:_SPARE_NAMES]}
        header = self._text[self._program.procedure : self._program.body]
        header += self._comment(f"Other paragraphs include {', '.join(sorted(others))}.") if others else ""
        lead_in = min(gap - self._program.body, int(budget * _LEAST_LEAD_IN))
        room = budget - len(self._title) - len(header) - lead_in
        shown: set[Declaration] = set()
        needed = self.used(answer)
        for declaration in [*needed, *sorted(self.declarations, key=lambda other: not prefer(other))]:
            added = {declaration, *declaration.parents} - shown
            if (size := sum(len(part.text) for part in added)) > room:
                if declaration in needed:
                    return None
                break
            shown |= added
            room -= size
        head = self._title + self._listing(shown) + header
        tail = self._tail(self._program.body, gap, budget - len(head))
        return head + tail if tail or gap == self._program.body else None

    def for_record(self, record: outline.Entry, fields: list[str], budget: int) -> str | None:
        ask = self._comment(f"{record.name} holds {', '.join(fields)}.") + self._text[record.start : record.end]
        room = budget - len(self._title) - len(ask)
        return self._title + self._tail(self.data_start, record.start, room) + ask if room >= 0 else None

    def _listing(self, shown: set[Declaration]) -> str:
        parts, book = [], None
        for declaration in self.declarations:
            if declaration in shown:
                if declaration.book and declaration.book != book:
                    parts.append(self._comment(f"From copybook {declaration.book}:"))
                book = declaration.book
                parts.append(declaration.text)
        return "".join(parts)

    def _tail(self, start: int, end: int, budget: int) -> str:
        """The most whole lines before `end` that fit."""
        if end - start > budget:
            start = line_end(self._text, end - max(budget, 0) - 1)
        return self._text[start:end]

    def _comment(self, words: str) -> str:
        mark = " " * INDICATOR + "* " if self._format == "fixed" else "*> "
        lines = textwrap.wrap(words, RIGHT_MARGIN - len(mark), break_on_hyphens=False)
        return "".join(f"{mark}{line}\n" for line in lines)
