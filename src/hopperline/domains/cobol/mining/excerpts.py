"""A paragraph's own text, as a prompt shows it and an answer replaces it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hopperline.domains.cobol.execution.program import Program
from hopperline.domains.cobol.syntax.copybooks import Reader, book_format, copies
from hopperline.domains.cobol.syntax.outline import Paragraph, gap_end
from hopperline.domains.cobol.syntax.source import AREA_A, Format, line_end, line_start
from hopperline.domains.cobol.syntax.tokens import Token, Unminable, spell, texts, tokenise

_ABOVE_CHARS = 800


@dataclass(frozen=True)
class Excerpt:
    above: str
    """What stands before the header, for the author's comment."""
    header: str
    body: str
    format: Format
    place: str
    """It tells the paragraph from the others of its file."""
    reader: Reader
    tokens: list[Token]
    """The body's, with their places in `body`."""


def excerpt(program: Program, paragraph: Paragraph) -> Excerpt:
    """Read in its place and cut by the rule that cuts answers, the body must give the paragraph and no more."""
    expander, first, last = program.reading.expander, paragraph.header[0], paragraph.header[-1]
    read = expander.texts[first.book]
    top, start = line_start(read.text, first.start), line_end(read.text, last.end)
    header, opening = read.between(top, start), ""
    if paragraph.body and paragraph.body[0].book == first.book and paragraph.body[0].start < start:
        kept = AREA_A * (read.format == "fixed")  # code on the header's line gets a line of its own
        header, opening = f"{read.between(top, last.end)}\n", " " * (last.end - top) + read.between(last.end, start)
        opening = header[:kept] + opening[kept:]
    rules = program.reading.rules.get((first.book, first.start), [])
    reader = Reader(debugging=expander.debugging, decimal_comma=program.configuration.decimal_comma, replacing=rules)
    for end in _ends(program, paragraph, start):
        body = opening + read.between(start, end)
        body += "\n" * (body[-1:] not in "\n")
        reader.books = _books(body, read.format, expander.books)
        tokens = reader.read(body, read.format)
        if texts(tokens) == texts(paragraph.body):
            own = tokenise(body, read.format)
            if gap_end(own, "paragraph") < len(own):
                raise Unminable(
                    "has a statement where a header would stand", spell(own[gap_end(own, "paragraph") :][:3])
                )
            line = read.text.count("\n", 0, start) + (not opening)
            place = (
                f"{read.name}:{paragraph.number}"
                if first.book
                else f"{line}.{paragraph.number}"
                if opening
                else str(line)
            )
            return Excerpt(
                read.text[max(0, top - _ABOVE_CHARS) : top], header, body, read.format, place, reader, tokens
            )
    raise Unminable("shares a line or a copybook with another paragraph")


def _ends(program: Program, paragraph: Paragraph, start: int) -> Iterator[int]:
    """After its last own word, or after one of the COPY statements that follow that."""
    book = paragraph.header[0].book
    read = program.reading.expander.texts[book]
    yield (end := max([start, *(line_end(read.text, each.end) for each in paragraph.body if each.book == book)]))
    following = (each.header[0] for each in program.paragraphs[paragraph.number + 1 :])
    limit = next((each.start for each in following if each.book == book), len(read.text))
    yield from (line_end(read.text, end + each.statement[1]) for each in copies(read.text[end:limit], read.format))


def _books(text: str, format: Format, library: Mapping[str, str]) -> dict[str, str]:
    found: dict[str, str] = {}
    waiting = [each.name for each in copies(text, format)]
    while waiting:
        if (name := waiting.pop()) in library and name not in found:
            found[name] = library[name]
            waiting += [each.name for each in copies(found[name], book_format(found[name], format))]
    return found
