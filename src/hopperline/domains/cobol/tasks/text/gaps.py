"""Finds the gaps that a program can be given. What was in a gap is its task's reference."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from hopperline.domains.cobol.execution.judge import CobolTask
from hopperline.domains.cobol.syntax.copybooks import copies
from hopperline.domains.cobol.syntax.outline import OPENING, Divisions, Gap, entries, gap_end
from hopperline.domains.cobol.syntax.source import Format, line_end, line_start
from hopperline.domains.cobol.syntax.statements import VERBS, has_statement
from hopperline.domains.cobol.syntax.tokens import Token, texts, tokenise
from hopperline.domains.cobol.tasks.text.prompts import GapPrompter
from hopperline.recipe.tasks import TaskLimits

_ENDINGS_PER_PROGRAM = 3


class GapTask(CobolTask):
    gap: Gap
    before: str
    after: str
    copybooks: dict[str, str]
    copybook_fields: list[str]


class Place(NamedTuple):
    """A gap in a program, and the prompt for it if one fits."""

    gap: Gap
    name: str
    start: int
    end: int
    prompt: str | None
    copybook_fields: Sequence[str] = ()


class Gaps:
    """The gaps of one program whose text is within the limit on answers."""

    def __init__(
        self, text: str, format: Format, program: Divisions, books: dict[str, str], limits: TaskLimits
    ) -> None:
        self.text, self.format, self.program, self.limits = text, format, program, limits
        self.prompter = GapPrompter(text, format, program, books)

    def _fits(self, start: int, end: int) -> bool:
        return 0 < end - start <= self.limits.max_answer_chars

    def _after(self, tokens: Sequence[Token]) -> int:
        return line_end(self.text, tokens[-1].end)

    def paragraphs(self, wanted: Callable[[list[Token]], object] = has_statement) -> Iterator[Place]:
        """Those whose body is `wanted`."""
        for paragraph in self.prompter.paragraphs:
            if wanted(body := paragraph.body) and body[0].opens_line:
                start, end = self._after(paragraph.header), self._after(body)
                if self._fits(start, end) and not any(copies(self.text[start:end], self.format)):
                    prompt = self.prompter.for_statements(start, self.text[start:end], self.limits.max_prompt_chars)
                    yield Place("paragraph", paragraph.name, start, end, prompt)

    def endings(self) -> Iterator[Place]:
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
                if prompt is not None:
                    made.add(name)
                    yield Place("ending", name, start, end, prompt)
            if len(made) == _ENDINGS_PER_PROGRAM:
                return

    def records(self) -> Iterator[Place]:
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
                yield Place("record", record.name, start, self._after(inside), prompt)
