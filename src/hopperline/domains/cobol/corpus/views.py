"""The forms in which decontamination looks for one piece of code in another."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby

from hopperline.domains.cobol.corpus.documents import is_name
from hopperline.domains.cobol.syntax.copybooks import Expander, copies
from hopperline.domains.cobol.syntax.outline import paragraphs, programs
from hopperline.domains.cobol.syntax.source import Format, mask_literals, normal_lines
from hopperline.domains.cobol.syntax.tokens import Token, Unminable, tokenise
from hopperline.domains.cobol.toolchain.translator import EXEC

_LEAST_LEFT = 3


def normalized_views(text: str, format: Format, books: Mapping[str, str] | None = None) -> Iterator[list[str]]:
    """Its lines as they stand, then without COPY and EXEC, and then with its copybooks of statements read in."""
    yield normal_lines(text, format)
    spans = [match.span() for match in EXEC.finditer(mask_literals(text, format))]
    if spans := sorted([*spans, *(copy.statement for copy in copies(text, format))]):
        parts, at = [], 0
        for start, end in spans:
            parts += [text[at:start], re.sub(r"[^\n]", " ", text[max(at, start) : end])]
            at = max(at, end)
        # What is left of a paragraph that is little but an EXEC would be found everywhere.
        if len(lines := normal_lines("".join([*parts, text[at:]]), format)) >= _LEAST_LEFT:
            yield lines
    if books and spans:
        with suppress(Unminable):
            yield from _with_copied_statements(Expander(text, format, books))


def _with_copied_statements(expander: Expander) -> Iterator[list[str]]:
    for program in programs(expander.expand()):
        runs = [(book, list(run)) for book, run in groupby(program.procedure, lambda token: token.book)]
        if len(runs) > 1:
            yield [
                line
                for book, run in runs
                for line in normal_lines(expander.as_written(run), expander.texts[book].format)
            ]


def skeleton(tokens: Iterable[Token]) -> int:
    """The same for two paragraphs that differ only in their names and literals."""
    kept = (token for token in tokens if token.text not in (".", ","))
    return hash(tuple("0" if t.is_text or t.is_number else "N" if is_name(t.text) else t.text for t in kept))


def skeletons(text: str, format: Format) -> set[int]:
    """Of each paragraph of a program, or of a copybook of statements."""
    tokens = tokenise(text, format)
    found = [each for program in programs(tokens) for each in program.paragraphs(True)[1:]] or paragraphs(tokens, True)[
        1:
    ]
    return {skeleton(each.body) for each in found}
