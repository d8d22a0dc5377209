"""Each task is a program with one gap, and what was in the gap is its reference."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import cast

from hopperline.domains.cobol.corpus.library import Library
from hopperline.domains.cobol.syntax.copybooks import copies
from hopperline.domains.cobol.syntax.outline import OPENING, Divisions, Gap, entries, gap_end, programs
from hopperline.domains.cobol.syntax.source import Format, line_end, line_start
from hopperline.domains.cobol.syntax.statements import VERBS, has_statement, targets
from hopperline.domains.cobol.syntax.tokens import Token, texts, tokenise
from hopperline.domains.cobol.tasks.text.prompts import GapPrompter
from hopperline.recipe.tasks import TaskLimits
from hopperline.records import Document, Origin, Task

PARAGRAPH = "paragraph_completion"
PROGRAM = "program_completion"
STRUCTURE = "structural_validation"
COPYBOOK = "copybook_usage"
KINDS = (PARAGRAPH, PROGRAM, STRUCTURE, COPYBOOK)

_ENDINGS_PER_PROGRAM = 3


class CobolTask(Task):
    reference: str
    format: Format
    gap: Gap
    before: str
    after: str
    copybooks: dict[str, str]
    copybook_fields: list[str]


def tasks_of(document: Document, library: Library, limits: TaskLimits) -> list[Task]:
    format = cast(Format, document.format)
    books = library.used_by(document, format)
    found = (each for each in programs(tokenise(document.text, format)) if each.procedure)
    return [task for program in found for task in _Gaps(document, format, program, books, limits).tasks()]


class _Gaps:
    def __init__(
        self, document: Document, format: Format, program: Divisions, books: dict[str, str], limits: TaskLimits
    ) -> None:
        self.document, self.format, self.program, self.books, self.limits = document, format, program, books, limits
        self.text, self.prompter = document.text, GapPrompter(document.text, format, program, books)

    def tasks(self) -> Iterator[Task]:
        yield from self._paragraphs()
        yield from self._endings()
        yield from self._records()

    def _fits(self, start: int, end: int) -> bool:
        return 0 < end - start <= self.limits.max_answer_chars

    def _task(
        self, kind: str, gap: Gap, name: str, start: int, end: int, prompt: str | None, fields: list[str] | None = None
    ) -> Iterator[Task]:
        if prompt is not None:
            line = self.text.count("\n", 0, start) + 1
            yield CobolTask(
                id=f"{kind}:{self.document.id}:{line}",
                domain="cobol",
                kind=kind,
                prompt=prompt,
                reference=self.text[start:end],
                origin=Origin(source=self.document.source, path=self.document.path, name=name),
                format=self.format,
                gap=gap,
                before=self.text[:start],
                after=self.text[end:],
                copybooks=self.books,
                copybook_fields=fields or [],
            )

    def _after(self, tokens: Sequence[Token]) -> int:
        return line_end(self.text, tokens[-1].end)

    def _paragraphs(self) -> Iterator[Task]:
        budget = self.limits.max_prompt_chars
        for paragraph in self.prompter.paragraphs:
            body = paragraph.body
            if not has_statement(body) or not body[0].opens_line:
                continue
            start, end = self._after(paragraph.header), self._after(body)
            answer = self.text[start:end]
            if not self._fits(start, end) or any(copies(answer, self.format)):
                continue
            prompt = self.prompter.for_statements(start, answer, budget)
            yield from self._task(PARAGRAPH, "paragraph", paragraph.name, start, end, prompt)
            if targets(body):
                yield from self._task(STRUCTURE, "paragraph", paragraph.name, start, end, prompt)
            if copied := [declaration for declaration in self.prompter.used(answer) if declaration.book]:
                books = {declaration.book for declaration in copied}
                prompt = self.prompter.for_statements(start, answer, budget, lambda other: other.book in books)  # noqa: B023
                fields = sorted({declaration.name for declaration in copied})
                yield from self._task(COPYBOOK, "paragraph", paragraph.name, start, end, prompt, fields)

    def _endings(self) -> Iterator[Task]:
        """The longest endings that fit: the whole procedure division, then from a header, then from a statement."""
        found, end = self.prompter.paragraphs, self._after(self.program.procedure)
        starts = [
            self.prompter.body,
            *(self._after(each.header) for each in found if not each.body or each.body[0].opens_line),
        ]
        verbs = (token for token in self.program.procedure if token.opens_line and token.text in VERBS)
        starts += [line_start(self.text, token.start) for token in verbs]
        made: set[str] = set()
        for start in (start for start in starts if self._fits(start, end)):
            name = next((each.name for each in reversed(found) if each.header[0].start < start), OPENING)
            if name not in made and has_statement(tokenise(self.text[start:end], self.format)):
                prompt = self.prompter.for_statements(start, self.text[start:end], self.limits.max_prompt_chars)
                for task in self._task(PROGRAM, "ending", name, start, end, prompt):
                    made.add(name)
                    yield task
            if len(made) == _ENDINGS_PER_PROGRAM:
                return

    def _records(self) -> Iterator[Task]:
        data, starts = self.program.data, [token.start for token in self.program.data]
        for record in entries(data):
            if record.level != 1 or record.name == "FILLER":
                continue
            start = self._after(record.tokens)
            following = data[bisect_right(starts, start - 1) :]
            inside = following[: gap_end(following, "record")]
            fields = [entry.name for entry in entries(inside) if entry.name != "FILLER"]
            if len(fields) > 1 and self._fits(start, self._after(inside)) and {"PIC", "PICTURE"} & {*texts(inside)}:
                prompt = self.prompter.for_record(record, fields, self.limits.max_prompt_chars)
                yield from self._task(STRUCTURE, "record", record.name, start, self._after(inside), prompt)
