"""A prompt is the program up to its gap, cut down to a budget: real programs are far longer than a context."""

import textwrap
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from hopperline.domains.cobol.syntax.copybooks import Expander
from hopperline.domains.cobol.syntax.outline import Divisions, Entry, entries, paragraphs, sentence_end
from hopperline.domains.cobol.syntax.source import (
    INDICATOR,
    RIGHT_MARGIN,
    WORD,
    Format,
    line_end,
    line_start,
    mask_literals,
)
from hopperline.domains.cobol.syntax.statements import targets
from hopperline.domains.cobol.syntax.tokens import Unminable, tokenise

_SPARE_NAMES = 2
_LEAST_LEAD_IN = 0.25


@dataclass(frozen=True, eq=False)
class Declaration:
    name: str
    text: str
    book: str | None
    parents: tuple["Declaration", ...]


class GapPrompter:
    def __init__(self, text: str, format: Format, program: Divisions, books: Mapping[str, str]) -> None:
        self._text, self._format = text, format
        opening, *rest = program.paragraphs(by_area=True)
        self.paragraphs = [each for each in rest if each.header[0].opens_line]
        self._procedure, self.body = line_start(text, opening.header[0].start), line_end(text, opening.header[-1].end)
        self._data_start = (
            line_end(text, program.data[sentence_end(program.data, 0) - 1].end) if program.data else self._procedure
        )
        self._title = text[line_start(text, program.title[0].start) : line_end(text, program.title[-1].end)]
        margin = " " * (len(self._title) - len(self._title.lstrip()))
        case = str.lower if "program-id" in self._title else str.upper
        self._title = f"{margin}{case('identification division.')}\n{self._title}"
        self._title += f"{margin}{case('data division.')}\n" if program.data else ""
        try:
            self.declarations = _declarations(Expander(text[self._data_start : self._procedure], format, books))
        except Unminable:
            self.declarations = _declarations(Expander(text[self._data_start : self._procedure], format, {}))

    def used(self, answer: str) -> list[Declaration]:
        names = set(WORD.findall(mask_literals(answer, self._format))) - {"FILLER"}
        return [declaration for declaration in self.declarations if declaration.name in names]

    def for_statements(self, gap: int, answer: str, budget: int, books: Collection[str | None] = ()) -> str | None:
        """Shows every field that the answer uses, then as many others as fit, those of `books` first."""
        tokens = tokenise(answer, self._format)
        written = {paragraph.name for paragraph in paragraphs(tokens, by_area=True)}
        # The paragraphs that the answer performs, among others, so that the list is not the answer.
        others = targets(tokens) - written
        elsewhere = [
            (abs(line_start(self._text, each.header[0].start) - gap), each.name)
            for each in self.paragraphs
            if each.name not in others | written and line_end(self._text, each.header[-1].end) != gap
        ]
        others |= {name for _, name in sorted(elsewhere, key=lambda pair: pair[0])[:_SPARE_NAMES]}
        header = self._text[self._procedure : self.body]
        header += self._comment(f"Other paragraphs include {', '.join(sorted(others))}.") if others else ""
        lead_in = min(gap - self.body, int(budget * _LEAST_LEAD_IN))
        room = budget - len(self._title) - len(header) - lead_in
        shown: set[Declaration] = set()
        needed = self.used(answer)
        for declaration in [*needed, *sorted(self.declarations, key=lambda other: other.book not in books)]:
            added = {declaration, *declaration.parents} - shown
            if (size := sum(len(part.text) for part in added)) > room:
                if declaration in needed:
                    return None
                break
            shown |= added
            room -= size
        head = self._title + self._listing(shown) + header
        tail = self._tail(self.body, gap, budget - len(head))
        return head + tail if tail or gap == self.body else None

    def for_record(self, record: Entry, fields: list[str], budget: int) -> str | None:
        start, end = line_start(self._text, record.tokens[0].start), line_end(self._text, record.tokens[-1].end)
        ask = self._comment(f"{record.name} holds {', '.join(fields)}.") + self._text[start:end]
        room = budget - len(self._title) - len(ask)
        return self._title + self._tail(self._data_start, start, room) + ask if room >= 0 else None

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


def _declarations(expander: Expander) -> list[Declaration]:
    declarations = []
    open_groups: list[tuple[int, Declaration]] = []
    for entry in entries(expander.expand()):
        if entry.tokens[0].opens_line:  # or else it is shown with the entry before it
            own = [token for token in entry.tokens if token.book == entry.tokens[0].book]
            level, book = 1 if entry.level in (77, 78) else entry.level, expander.texts[own[0].book].name
            open_groups = [group for group in open_groups if group[0] < level]
            parents = tuple(parent for _, parent in open_groups)
            declarations.append(Declaration(entry.name, expander.as_written(own), book or None, parents))
            open_groups.append((level, declarations[-1]))
    return declarations
