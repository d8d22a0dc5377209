"""The text kinds: each task is a program with one gap. An answer is put back and compiled, and nothing is run."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import cast

from hopperline.domains.cobol.answers import whole_lines
from hopperline.domains.cobol.corpus.library import Library
from hopperline.domains.cobol.syntax.outline import programs
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.statements import targets
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.cobol.tasks.base import CobolTaskSet, programs_of
from hopperline.domains.cobol.tasks.text.gaps import Gaps, GapTask, Place
from hopperline.domains.cobol.tasks.text.scoring import answer_in, compile_with, score_gap
from hopperline.domains.interface import Split
from hopperline.recipe.tasks import TaskLimits
from hopperline.records import Document, Origin, Score


class GapTaskSet(CobolTaskSet[GapTask]):
    row = GapTask
    default_with_requests = False

    @abstractmethod
    def places(self, gaps: Gaps) -> Iterable[Place]: ...

    def build(self, split: Split) -> Iterator[GapTask]:
        library = Library(list(split.documents("includes")))
        return (task for each in programs_of(split) for task in self.from_document(each, library, split.limits))

    def from_document(self, document: Document, library: Library, limits: TaskLimits) -> Iterator[GapTask]:
        text, format = document.text, cast(Format, document.format)
        books = library.used_by(document, format)
        for program in (each for each in programs(tokenise(text, format)) if each.procedure):
            for gap, name, start, end, prompt, fields in self.places(Gaps(text, format, program, books, limits)):
                if prompt is not None:
                    yield GapTask(
                        id=f"{self.kind}:{document.id}:{text.count(chr(10), 0, start) + 1}",
                        domain="cobol",
                        kind=self.kind,
                        prompt=prompt,
                        reference=text[start:end],
                        origin=Origin(source=document.source, path=document.path, name=name),
                        format=format,
                        gap=gap,
                        before=text[:start],
                        after=text[end:],
                        copybooks=books,
                        copybook_fields=list(fields),
                    )

    def score(self, task: GapTask, completion: str) -> Score:
        return score_gap(task, completion, self.domain.sandbox, self.weigh)

    def is_complete(self, task: GapTask, completion: str) -> bool:
        return answer_in(task, whole_lines(completion)).ended

    def validate_reference(self, task: GapTask) -> tuple[str, str] | None:
        errors = compile_with(task, task.reference, self.domain.sandbox).errors
        return ("reference does not compile", errors[0]) if errors else None


class ParagraphCompletion(GapTaskSet):
    kind = "paragraph_completion"
    is_default_suite = True

    def places(self, gaps: Gaps) -> Iterable[Place]:
        return gaps.paragraphs()


class ProgramCompletion(GapTaskSet):
    kind = "program_completion"
    is_default_suite = True

    def places(self, gaps: Gaps) -> Iterable[Place]:
        return gaps.endings()


class StructuralValidation(GapTaskSet):
    kind = "structural_validation"
    is_default_suite = True

    def places(self, gaps: Gaps) -> Iterable[Place]:
        return [*gaps.paragraphs(targets), *gaps.records()]


class CopybookUsage(GapTaskSet):
    kind = "copybook_usage"
    is_default_suite = True
    needs_includes = True

    def places(self, gaps: Gaps) -> Iterator[Place]:
        """Paragraphs that use a copybook's fields. The prompt shows that copybook's declarations first."""
        for place in gaps.paragraphs():
            answer = gaps.text[place.start : place.end]
            if copied := [declaration for declaration in gaps.prompter.used(answer) if declaration.book]:
                books = {declaration.book for declaration in copied}
                prompt = gaps.prompter.for_statements(place.start, answer, gaps.limits.max_prompt_chars, books)
                yield place._replace(prompt=prompt, copybook_fields=sorted({each.name for each in copied}))
