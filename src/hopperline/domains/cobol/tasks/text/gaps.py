"""Each task is a program with one gap, and what was in the gap is its reference."""

import re
from collections.abc import Iterator
from typing import Literal, cast

from hopperline.domains.cobol.syntax import outline
from hopperline.domains.cobol.syntax.copybooks import Library, copies
from hopperline.domains.cobol.syntax.source import Format, line_end, mask_literals
from hopperline.domains.cobol.tasks.text.prompts import GapPrompter
from hopperline.recipe.tasks import TaskLimits
from hopperline.records import Document, Origin, Task

PARAGRAPH = "paragraph_completion"
PROGRAM = "program_completion"
STRUCTURE = "structural_validation"
COPYBOOK = "copybook_usage"
KINDS = (PARAGRAPH, PROGRAM, STRUCTURE, COPYBOOK)

Gap = Literal["paragraph", "ending", "record"]
_RECORD_END = re.compile(r"^ *((0?1|77|78|[FS]D|COPY|EXEC)\s|[\w-]+ +SECTION\b|PROCEDURE +DIVISION\b)", re.MULTILINE)
_FIRST_WORD = re.compile(r"^ *([\w-]+)", re.MULTILINE)
_ENDINGS_PER_PROGRAM = 3


class CobolTask(Task):
    reference: str
    format: Format
    gap: Gap
    before: str
    after: str
    copybooks: dict[str, str]
    copybook_fields: list[str]


def gap_end(view: str, format: Format, gap: Gap) -> int | None:
    """Where text that fills a gap stops being part of it."""
    ends = [match.start() for match in (outline.PROGRAM_END.search(view),) if match]
    if gap == "paragraph":
        ends += [paragraph.start for paragraph in outline.paragraphs(view, format)[:1]]
        ends += [match.start() for match in re.finditer(r"(?m)^ *END +DECLARATIVES\b", view)]
    elif gap == "record":
        ends += [match.start() for match in _RECORD_END.finditer(view)]
    return min(ends, default=None)


def tasks_of(document: Document, library: Library, limits: TaskLimits) -> list[Task]:
    format = cast(Format, document.format)
    books = library.used_by(document, format)
    programs = outline.programs(mask_literals(document.text, format))
    return [task for program in programs for task in _Gaps(document, format, program, books, limits).tasks()]


class _Gaps:
    def __init__(
        self, document: Document, format: Format, program: outline.Program, books: dict[str, str], limits: TaskLimits
    ) -> None:
        self.document, self.format, self.program, self.books, self.limits = document, format, program, books, limits
        self.text, self.view = document.text, mask_literals(document.text, format)
        self.prompter = GapPrompter(document.text, format, program, books)
        self.paragraphs = outline.paragraphs(self.view, format, program.body, program.end)
        self.copies = [copy.start for copy in copies(document.text, format)]

    def tasks(self) -> Iterator[Task]:
        yield from self._paragraphs()
        yield from self._endings()
        yield from self._records()

    def _fits(self, start: int, end: int) -> bool:
        return 0 < end - start <= self.limits.max_answer_chars

    def _copies_in(self, start: int, end: int) -> bool:
        return any(start <= offset < end for offset in self.copies)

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

    def _span(self, start: int, limit: int, gap: Gap) -> int:
        """The end of the gap that starts here, by the rule that will cut answers."""
        length = gap_end(self.view[start:limit], self.format, gap)
        return outline.code_end(self.view, start, limit if length is None else start + length)

    def _paragraphs(self) -> Iterator[Task]:
        budget = self.limits.max_prompt_chars
        for paragraph in self.paragraphs:
            if (start := paragraph.body) is None:
                continue
            end = self._span(start, paragraph.end, "paragraph")
            if not self._fits(start, end) or self._copies_in(start, end):
                continue
            if not outline.has_statement(self.view[start:end]):
                continue
            answer = self.text[start:end]
            prompt = self.prompter.for_statements(start, answer, budget)
            yield from self._task(PARAGRAPH, "paragraph", paragraph.name, start, end, prompt)
            if outline.targets(self.view[start:end]):
                yield from self._task(STRUCTURE, "paragraph", paragraph.name, start, end, prompt)
            if copied := [declaration for declaration in self.prompter.used(answer) if declaration.book]:
                books = {declaration.book for declaration in copied}
                prompt = self.prompter.for_statements(start, answer, budget, lambda other: other.book in books)  # noqa: B023
                fields = sorted({declaration.name for declaration in copied})
                yield from self._task(COPYBOOK, "paragraph", paragraph.name, start, end, prompt, fields)

    def _endings(self) -> Iterator[Task]:
        """The longest endings that fit: the whole procedure division, then from a header, then from a statement."""
        end = outline.code_end(self.view, self.program.body, self.program.end)
        words = _FIRST_WORD.finditer(self.view, self.program.body, end)
        starts = [self.program.body, *(paragraph.body for paragraph in self.paragraphs if paragraph.body)]
        starts += [word.start() for word in words if word[1] in outline.VERBS]
        made: set[str] = set()
        for start in starts:
            name = next((p.name for p in reversed(self.paragraphs) if p.start < start), "PROCEDURE DIVISION")
            if name not in made and self._fits(start, end) and outline.has_statement(self.view[start:end]):
                prompt = self.prompter.for_statements(start, self.text[start:end], self.limits.max_prompt_chars)
                for task in self._task(PROGRAM, "ending", name, start, end, prompt):
                    made.add(name)
                    yield task
            if len(made) == _ENDINGS_PER_PROGRAM:
                return

    def _records(self) -> Iterator[Task]:
        for record in outline.entries(self.view, self.prompter.data_start, self.program.procedure):
            if record.level != 1 or record.name == "FILLER":
                continue
            start = line_end(self.text, record.end - 1)
            end = self._span(start, self.program.procedure, "record")
            fields = [entry.name for entry in outline.entries(self.view, start, end) if entry.name != "FILLER"]
            if self._fits(start, end) and len(fields) > 1 and "PIC" in self.view[start:end]:
                prompt = self.prompter.for_record(record, fields, self.limits.max_prompt_chars)
                yield from self._task(STRUCTURE, "record", record.name, start, end, prompt)
