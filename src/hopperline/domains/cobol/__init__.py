"""COBOL, judged by GnuCOBOL."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import cast

from pydantic import ValidationError

from hopperline.artifacts.files import describe
from hopperline.domain import Domain, Role
from hopperline.domains.cobol import copybooks, documents, private_data, scoring, tasks
from hopperline.domains.cobol.compiler import check_compiler
from hopperline.domains.cobol.copybooks import Library
from hopperline.domains.cobol.source import Format, masked, normal_lines
from hopperline.domains.cobol.tasks import CobolTask, gap_end, tasks_of
from hopperline.errors import InputError
from hopperline.recipe.tasks import TaskLimits
from hopperline.records import Document, RawFile, Score, Task
from hopperline.sandbox import Sandbox

_ROLES = {"program": Role.TASKS, "copybook": Role.INCLUDE, "jcl": Role.TEXT}


class Cobol(Domain):
    name = "cobol"
    suites = (tasks.PARAGRAPH, tasks.PROGRAM, tasks.STRUCTURE, tasks.COPYBOOK)
    suites_needing_includes = (tasks.COPYBOOK,)
    default_weights = MappingProxyType({"compile": 0.5, "structure": 0.2, "similarity": 0.3})
    headline_metrics = ("compile_rate", "structure", "copybook_fields")
    sample = Path(__file__).parent / "sample"

    def check_tools(self) -> dict[str, str]:
        return {"cobc": check_compiler(Sandbox())}

    def skips(self, path: str, text: str) -> str | None:
        return documents.skips(path, text)

    def read(self, file: RawFile, text: str) -> Document:
        return documents.read(file, text)

    def members(self, text: str) -> list[tuple[str, str]]:
        return documents.members(text)

    def without_private_data(self, document: Document) -> tuple[Document, Mapping[str, int]]:
        return private_data.without_private_data(document, self.recipe.data.private_patterns)

    def refused_includes(self, includes: Iterable[Document]) -> Mapping[str, tuple[str, str]]:
        return copybooks.refused(includes)

    def is_name(self, word: str) -> bool:
        return documents.is_name(word)

    def role(self, document: Document) -> Role:
        return _ROLES[document.kind]

    def lines(self, document: Document) -> list[str]:
        if document.kind == "jcl":
            cards = (" ".join(card.upper().split()) for card in document.text.split("\n"))
            return [card for card in cards if card and not card.startswith("//*")]
        return normal_lines(document.text, cast(Format, document.format))

    def answer_lines(self, task: Task) -> list[str]:
        task = _typed(task)
        return normal_lines(task.reference, task.format)

    def tasks(
        self, documents: Iterable[Document], includes: Sequence[Document], limits: TaskLimits
    ) -> Iterator[list[Task]]:
        library = Library(includes)
        return (tasks_of(document, library, limits) for document in documents if document.kind == "program")

    def flaw(self, task: Task) -> tuple[str, str] | None:
        task = _typed(task)
        errors = scoring.compile_with(task, task.reference).errors
        return ("reference does not compile", errors[0]) if errors else None

    def finished(self, task: Task, completion: str) -> bool:
        task = _typed(task)
        whole_lines = completion[: completion.rfind("\n") + 1].expandtabs(8)
        return gap_end(masked(whole_lines, task.format), task.format, task.gap) is not None

    def score(self, task: Task, completion: str) -> Score:
        return scoring.score(_typed(task), completion, self.weigh)


def _typed(task: Task) -> CobolTask:
    try:
        return task if isinstance(task, CobolTask) else CobolTask.model_validate(dict(task))
    except ValidationError as error:
        raise InputError(f"{task.id} is not a whole COBOL task: {describe(error)}.") from None
