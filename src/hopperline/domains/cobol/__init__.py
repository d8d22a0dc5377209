"""COBOL, judged by GnuCOBOL."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeVar, cast

from pydantic import ValidationError

from hopperline.domains.cobol.answers import find_answer
from hopperline.domains.cobol.corpus import documents, private_data
from hopperline.domains.cobol.corpus.library import Library, find_unexpandable
from hopperline.domains.cobol.corpus.views import normalized_views, skeleton, skeletons
from hopperline.domains.cobol.execution.host import check_host
from hopperline.domains.cobol.syntax.source import Format, normal_lines
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.cobol.tasks import coboleval
from hopperline.domains.cobol.tasks.exercise import draws, exercise_task
from hopperline.domains.cobol.tasks.judge import predictions
from hopperline.domains.cobol.tasks.making import DOWNLOAD, coboleval_file, make_tasks
from hopperline.domains.cobol.tasks.mined import COMPLETE, EXERCISE, MINED, PREDICT, REPAIR, PredictTask, RunTask
from hopperline.domains.cobol.tasks.paragraph import score_paragraph, score_prediction, score_program
from hopperline.domains.cobol.tasks.text import gaps, scoring
from hopperline.domains.cobol.tasks.text.gaps import CobolTask
from hopperline.domains.cobol.toolchain.compiler import check_compiler, cobc
from hopperline.domains.interface import Candidates, DocumentRole, Domain, Split
from hopperline.errors import InputError
from hopperline.records import Document, RawFile, Row, Score, Task
from hopperline.sandbox import Sandbox
from hopperline.workdir.files import describe, read_rows, sha256

T = TypeVar("T", bound=Task)

_FROM_PARAGRAPHS = (COMPLETE, REPAIR, *gaps.KINDS)
_ROLES = {"program": DocumentRole.TASKS, "copybook": DocumentRole.INCLUDE, "jcl": DocumentRole.TEXT}


class Cobol(Domain):
    name = "cobol"
    suites = (*MINED, EXERCISE, coboleval.KIND, *gaps.KINDS)
    suites_needing_includes = (gaps.COPYBOOK,)
    whole_suites = (EXERCISE, coboleval.KIND)
    public_suites = (coboleval.KIND,)
    training_kinds = (*MINED, EXERCISE)
    pools = MappingProxyType({"mined": MINED})
    default_weights = MappingProxyType(
        {"tests": 0.9, "compile": 0.05, "structure": 0.02, "similarity": 0.03, "syntax": 0.0}
    )
    headline_metrics = ("compile_rate", "structure", "copybook_fields")
    sample = Path(__file__).parent / "sample"

    @property
    def _sandbox(self) -> Sandbox:
        return Sandbox(self.recipe.sandbox.allow_unconfined)

    def check_tools(self) -> dict[str, str]:
        cobc()  # first, since installing it brings the C compiler that the sandbox needs
        tools = {"sandbox": self._sandbox.check(), "cobc": check_compiler(self._sandbox)}
        check_host(self._sandbox)
        return tools

    def skips(self, path: str, text: str) -> str | None:
        return documents.skips(path, text)

    def read(self, file: RawFile, text: str) -> Document:
        return documents.read(file, text)

    def members(self, text: str) -> list[tuple[str, str]]:
        return documents.members(text)

    def without_private_data(self, document: Document) -> tuple[Document, Mapping[str, int]]:
        return private_data.without_private_data(document, self.recipe.data.private_patterns)

    def refused_includes(self, includes: Iterable[Document]) -> Mapping[str, tuple[str, str]]:
        return find_unexpandable(includes)

    def is_name(self, word: str) -> bool:
        return documents.is_name(word)

    def role(self, document: Document) -> DocumentRole:
        return _ROLES[document.kind]

    def lines(self, document: Document) -> list[str]:
        if document.kind == "jcl":
            cards = (" ".join(card.upper().split()) for card in document.text.split("\n"))
            return [card for card in cards if card and not card.startswith("//*")]
        return normal_lines(document.text, cast(Format, document.format))

    def normalized_views(self, documents: Iterable[Document], includes: Sequence[Document]) -> Iterator[list[str]]:
        library = Library(includes)
        for document in (each for each in documents if each.kind != "jcl"):
            format = cast(Format, document.format)
            yield from normalized_views(document.text, format, library.used_by(document, format))

    def answer_views(self, task: Task) -> Iterable[list[str]]:
        return normalized_views(task.reference or "", _format(task)) if task.kind in _FROM_PARAGRAPHS else ()

    def training_views(self, task: Task) -> Iterable[list[str]]:
        return [
            *normalized_views(task.prompt_text, _format(task)),
            *normalized_views(task.reference or "", _format(task)),
        ]

    def outline(self, task: Task) -> Hashable | None:
        if task.kind == PREDICT:
            return skeleton(tokenise(_typed(task, PredictTask).code, _format(task)))
        return skeleton(tokenise(task.reference or "", _format(task))) if task.kind in _FROM_PARAGRAPHS else None

    def outlines(self, document: Document) -> set[Hashable]:
        return set(skeletons(document.text, cast(Format, document.format)) if document.kind != "jcl" else ())

    def usual_suites(self) -> Collection[str]:
        settings = self.recipe.benchmarks
        wanted = {EXERCISE: settings.exercises, coboleval.KIND: settings.coboleval}
        return [suite for suite in self.suites if wanted.get(suite, True)]

    def outside_benchmarks(self) -> dict[str, Any]:
        location = self.recipe.benchmarks.coboleval
        return (
            {"benchmarks.coboleval": sha256(coboleval_file(location, Path()))} if location not in ("", DOWNLOAD) else {}
        )

    def benchmark_files(self, cache: Path) -> dict[str, Path]:
        location = self.recipe.benchmarks.coboleval
        return {"coboleval": coboleval_file(location, cache)} if location else {}

    def tasks(self, side: Split) -> Iterator[Candidates]:
        return make_tasks(side, self.recipe, self._sandbox)

    def trial_task(self) -> Task:
        return next(task for draw in islice(draws("train", 1, 0), 10) for task in exercise_task(draw, self._sandbox))

    def read_tasks(self, path: Path) -> Iterable[Task]:
        first = next(read_rows(path, Row), None)
        return (
            coboleval.read(path)
            if first and "task_id" in dict(first) and "id" not in dict(first)
            else read_rows(path, Task)
        )

    def flaw(self, task: Task) -> tuple[str, str] | None:
        """The miner has run every reference that it keeps."""
        if task.kind not in gaps.KINDS:
            return None
        task = _typed(task, CobolTask)
        errors = scoring.compile_with(task, task.reference, self._sandbox).errors
        return ("reference does not compile", errors[0]) if errors else None

    def finished(self, task: Task, completion: str) -> bool:
        if task.kind == coboleval.KIND:
            return coboleval.finished(task, completion)
        whole_lines = completion[: completion.rfind("\n") + 1]
        if task.kind == PREDICT:
            return predictions(_typed(task, PredictTask), whole_lines)[1]
        if task.kind in gaps.KINDS:
            return scoring.answer_in(_typed(task, CobolTask), whole_lines).ended
        return find_answer(whole_lines, _format(task), "paragraph", dict(task).get("paragraph")).ended

    def score(self, task: Task, completion: str) -> Score:
        if task.kind == coboleval.KIND:
            return score_program(task, completion, self._sandbox, self.weigh)
        if task.kind == PREDICT:
            return score_prediction(_typed(task, PredictTask), completion)
        if task.kind in gaps.KINDS:
            return scoring.score(_typed(task, CobolTask), completion, self._sandbox, self.weigh)
        return score_paragraph(_typed(task, RunTask), completion, self._sandbox, self.weigh)


def _format(task: Task) -> Format:
    return dict(task).get("format", "fixed")


def _typed(task: Task, kind: type[T]) -> T:
    try:
        return task if isinstance(task, kind) else kind.model_validate(dict(task))
    except ValidationError as error:
        raise InputError(f"{task.id} is not a whole COBOL task: {describe(error)}.") from None
