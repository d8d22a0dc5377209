"""The forms in which one piece of code is looked for in another."""

import re
from collections.abc import Iterator, Mapping

from hopperline.domains.cobol.corpus.documents import is_name
from hopperline.domains.cobol.syntax import outline
from hopperline.domains.cobol.syntax.copybooks import book_format, copies
from hopperline.domains.cobol.syntax.source import Format, line_end, line_start, mask_literals, normal_lines
from hopperline.domains.cobol.toolchain.translator import EXEC

_COPY = re.compile(r"(?<![\w-])COPY\s(?:==.*?==|[^.]|\.(?=\S))*\.", re.DOTALL)
_WORD = re.compile(r"""(\w*["']~*["']?|[+-]?\d*\.?\d+(?![\w-]))|(\w[\w-]*)|[^\s.,;]""")
_LEAST_LEFT = 3


def normalized_views(text: str, format: Format, books: Mapping[str, str] | None = None) -> Iterator[list[str]]:
    """Its lines as they stand, then without COPY and EXEC, and then with its copybooks of statements read in."""
    yield normal_lines(text, format)
    view = mask_literals(text, format)
    if spans := sorted(match.span() for pattern in (EXEC, _COPY) for match in pattern.finditer(view)):
        parts, at = [], 0
        for start, end in spans:
            parts += [text[at:start], re.sub(r"[^\n]", " ", text[max(at, start) : end])]
            at = max(at, end)
        # What is left of a paragraph that is little but an EXEC would be found everywhere.
        if len(lines := normal_lines("".join([*parts, text[at:]]), format)) >= _LEAST_LEFT:
            yield lines
    if books and (procedure := outline.PROCEDURE_DIVISION.search(view)):
        copied = [copy for copy in copies(text, format) if copy.start > procedure.end() and copy.name in books]
        lines, at = [], procedure.end()
        for copy in (copy for copy in copied if copy.start >= at):
            book = books[copy.name]
            for old, new in (pair for pair in copy.replacing if pair[0]):
                book = re.sub(re.escape(old), new.replace("\\", r"\\"), book, flags=re.IGNORECASE)
            statement = _COPY.match(view, view.rfind("COPY", 0, copy.start))
            lines += normal_lines(text[line_start(text, at) : line_start(text, copy.start)], format)
            lines += normal_lines(book, book_format(book, format))
            at = line_end(text, statement.end() - 1 if statement and statement.end() > copy.start else copy.end)
        if copied:
            yield lines + normal_lines(text[at:], format)


def skeleton(view: str) -> int:
    """The same for two paragraphs that differ only in their names and literals."""
    words = ("0" if match[1] else "N" if match[2] and is_name(match[2]) else match[0] for match in _WORD.finditer(view))
    return hash(tuple(words))


def skeletons(text: str, format: Format) -> set[int]:
    view = mask_literals(text, format)
    starts = [(program.body, program.end) for program in outline.programs(view)] or [(0, len(view))]
    found = (each for start, end in starts for each in outline.paragraphs(view, format, start, end))
    return {skeleton(view[each.body : each.end]) for each in found if each.body is not None}
