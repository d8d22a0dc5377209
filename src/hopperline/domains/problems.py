"""What the domains without a corpus share: a row of a source is a problem, and a problem is a task."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from pydantic import ValidationError, field_validator

from hopperline.data.decontamination import text_digest
from hopperline.domains.corpus import UnusableFile
from hopperline.domains.interface import Domain, Split, TaskSet
from hopperline.recipe.corpus import SAMPLE_LICENSE
from hopperline.records import Document, Origin, Problem, PromptText, RawFile, Row, Task, digest, join_replies
from hopperline.workdir.files import describe

Fields = dict[str, Any]
_TASK_FIELDS = ("prompt", "reference", "marks")


class _Shape(Row):
    """The fields of a problem that the stages read. The rest are the domain's own."""

    prompt: PromptText
    reference: str | None = None
    group: str = ""
    marks: list[str] = []  # noqa: RUF012 (pydantic copies it)

    @field_validator("group", mode="before")
    @classmethod
    def _no_group(cls, value: object) -> object:
        return "" if value is None else value

    @field_validator("marks", mode="before")
    @classmethod
    def _as_list(cls, value: object) -> object:
        """In a cell, commas or semicolons part them."""
        if isinstance(value, str | None):
            return [each.strip() for each in re.split("[,;]", value or "") if each.strip()]
        return value

    @field_validator("reference", "group", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> object:
        """A number in a table is its digits, and a list is an episode's replies."""
        return (
            str(value) if isinstance(value, int | float) else join_replies(value) if isinstance(value, list) else value
        )

    @field_validator("prompt", mode="before")
    @classmethod
    def _is_text_or_messages(cls, value: object) -> object:
        if not value or not isinstance(value, str | list) or (isinstance(value, str) and value.isspace()):
            raise ValueError("it must be text, or a list of messages, and not be empty")
        for each in value if isinstance(value, list) else ():
            if not isinstance(each, dict) or not all(isinstance(each.get(key), str) for key in ("role", "content")):
                raise ValueError("each message must have a `role` and a `content`, both text")
        return value


class ProblemTask(Task):
    fields: Fields = {}  # noqa: RUF012
    """The problem's other fields, which only its domain reads."""


class ProblemTaskSet(TaskSet[ProblemTask]):
    row = ProblemTask
    sample_license = SAMPLE_LICENSE
    is_default_suite = trains_by_default = True  # it is its domain's only kind

    def sample_rows(self) -> Iterable[Mapping[str, Any]]:
        """The rows that serve where the recipe names no source."""
        return ()

    def problem(self, row: Fields, file: RawFile) -> Mapping[str, Any]:
        """A `prompt`, and optionally a `reference`, `group`, `marks` and fields of its own. May raise UnusableFile."""
        return row

    def read(self, file: RawFile, text: str) -> Problem:
        try:
            shape = _Shape.model_validate(self.problem(json.loads(text), file))
        except ValidationError as error:
            raise UnusableFile("not a problem", describe(error).replace("Value error, ", "")) from None
        if self.domain.has_episodes and isinstance(shape.prompt, str):
            shape = shape.model_copy(update={"prompt": [{"role": "user", "content": shape.prompt}]})
        fields = shape.model_dump(exclude={"group"})
        task = self._task("", "", fields)
        question = text_digest(self.question(task)).hex()[:16]
        text, group = "\n".join([task.prompt_text, task.reference or ""]), shape.group or question
        return Problem.of(file, text=text, kind="problem", format="", question=question, group=group, fields=fields)

    def question(self, task: ProblemTask) -> str:
        """Episodes often share their prompt, and differ in what is hidden."""
        return task.prompt_text + json.dumps(task.fields if self.domain.has_episodes else {}, sort_keys=True)

    def identity(self, task: ProblemTask) -> str:
        return digest(task.prompt, task.reference, task.marks, task.fields)

    def build(self, split: Split) -> Iterator[ProblemTask]:
        return self.tasks_from(split.documents(), split.documents("train"))

    def tasks_from(self, documents: Iterable[Document], training: Iterable[Document]) -> Iterator[ProblemTask]:
        """`training` has the training side's problems, which either side may know."""
        sources: dict[str, str] = {}
        for problem in map(as_problem, documents):
            # A group is one origin, even where its problems come from several sources.
            source = sources.setdefault(problem.group, problem.source)
            yield self._task(problem.id, problem.group, problem.fields, source)

    def _task(self, id: str, group: str, fields: Fields, source: str = "") -> ProblemTask:
        return ProblemTask(
            id=id,
            domain=self.domain.name,
            kind=self.kind,
            origin=Origin(source=source, path=group, name=""),
            fields={name: value for name, value in fields.items() if name not in _TASK_FIELDS},
            **{name: fields[name] for name in _TASK_FIELDS},
        )

    def trial_task(self) -> ProblemTask | None:
        if (row := next(iter(self.sample_rows()), None)) is None:
            return None
        problem = self.read(RawFile(source="trial", path="1", license=""), json.dumps(row, default=str))
        return next(self.tasks_from([problem], []))


def problems_of(domain: Domain) -> ProblemTaskSet:
    """The only task set of a domain that has no corpus."""
    return cast(ProblemTaskSet, next(iter(domain.task_sets.values())))


def as_problem(document: Document) -> Problem:
    return Problem.model_validate(dict(document))
