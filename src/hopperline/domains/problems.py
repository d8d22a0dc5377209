"""What the domains without a corpus share: a row of a source is a problem, and a problem is a task."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import ValidationError, field_validator

from hopperline.data.decontamination import text_digest
from hopperline.domains.interface import Candidates, DocumentRole, Domain, EpisodeLost, Split, UnusableFile
from hopperline.errors import HopperlineError
from hopperline.records import (
    Document,
    Origin,
    Problem,
    PromptText,
    RawFile,
    Row,
    Score,
    Task,
    join_replies,
    split_replies,
)
from hopperline.workdir.files import describe

Fields = dict[str, Any]
_TASK_FIELDS = ("prompt", "reference", "marks")


class _Shape(Row):
    """The fields of a problem that the stages read. The rest are the domain's own."""

    prompt: PromptText
    reference: str | None = None
    group: str = ""
    marks: list[str] = []  # noqa: RUF012 (pydantic copies it)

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
    fields: Fields
    """The problem's own."""


class ProblemDomain(Domain):
    has_corpus = False
    sample = Path()

    def problem(self, row: Fields, file: RawFile) -> Mapping[str, Any]:
        """A `prompt`, and optionally a `reference`, `group`, `marks` and fields of its own. May raise UnusableFile."""
        return row

    def check_tools(self) -> dict[str, str]:
        return {}

    def skips(self, path: str, text: str) -> None:
        return None

    def read(self, file: RawFile, text: str) -> Problem:
        try:
            shape = _Shape.model_validate(self.problem(json.loads(text), file))
        except ValidationError as error:
            raise UnusableFile("not a problem", describe(error).replace("Value error, ", "")) from None
        if self.has_episodes and isinstance(shape.prompt, str):
            shape = shape.model_copy(update={"prompt": [{"role": "user", "content": shape.prompt}]})
        fields = shape.model_dump(exclude={"group"})
        task = self._task("", "", fields)
        question = text_digest(self.question(task)).hex()[:16]
        return Problem(
            id=f"{file.source}/{file.path}",
            source=file.source,
            path=file.path,
            license=file.license,
            text="\n".join([task.prompt_text, task.reference or ""]),
            kind="problem",
            format="",
            question=question,
            group=shape.group or question,
            fields=fields,
        )

    def role(self, document: Document) -> DocumentRole:
        return DocumentRole.TASKS

    def lines(self, document: Document) -> list[str]:
        return []

    def answer_views(self, task: Task) -> Iterable[list[str]]:
        return ()

    def question(self, task: Task) -> str:
        return task.prompt_text + json.dumps(self.setting(typed(task)), sort_keys=True)

    def setting(self, task: ProblemTask) -> Fields:
        """What tells two problems with one prompt apart. Episodes often share theirs, and differ in what is hidden."""
        return task.fields if self.has_episodes else {}

    def tasks(self, side: Split) -> Iterator[Candidates]:
        sources: dict[str, str] = {}
        for problem in map(as_problem, side.documents()):
            # A group is one origin, even where its problems come from several sources.
            source = sources.setdefault(problem.group, problem.source)
            yield Candidates([self._task(problem.id, problem.group, problem.fields, source)])

    def _task(self, id: str, group: str, fields: Fields, source: str = "") -> ProblemTask:
        return ProblemTask(
            id=id,
            domain=self.name,
            kind=self.suites[0],
            origin=Origin(source=source, path=group, name=""),
            fields={name: value for name, value in fields.items() if name not in _TASK_FIELDS},
            **{name: fields[name] for name in _TASK_FIELDS},
        )

    def trial_task(self) -> Task | None:
        if (row := next(iter(self.sample_rows()), None)) is None:
            return None
        problem = self.read(RawFile(source="trial", path="1", license=""), json.dumps(row, default=str))
        side = Split("train", lambda: iter([problem]), (), self.suites, self.recipe.rl_prompts, Path())
        return next(self.tasks(side)).tasks[0]

    def flaw(self, task: Task) -> None:
        return None

    def finished(self, task: Task, completion: str) -> bool:
        return False

    def score(self, task: Task, completion: str) -> Score:
        """Plays an episode's replies. A single-turn domain overrides it."""
        with closing(self.episode(task)) as episode:
            try:
                episode.begin()
                for reply in split_replies(completion):
                    if episode.step(reply) is None:
                        break
            except EpisodeLost as cause:
                raise HopperlineError(f"An episode of {task.id} was lost: {cause}.") from None
            return episode.score()


def as_problem(document: Document) -> Problem:
    return Problem.model_validate(dict(document))


def typed(task: Task) -> ProblemTask:
    """A task that was written by hand for `score` may have no fields."""
    return task if isinstance(task, ProblemTask) else ProblemTask.model_validate({"fields": {}, **dict(task)})
