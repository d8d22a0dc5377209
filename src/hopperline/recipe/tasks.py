"""The keys of stages 03 and 05, and of scoring."""

from typing import Annotated

from pydantic import Field

from hopperline.recipe.table import Positive, Table


class TaskLimits(Table):
    max_tasks: Positive = 200
    max_tasks_per_document: Positive = 20
    max_prompt_chars: Annotated[int, Field(ge=300)] = 6000
    max_answer_chars: Annotated[int, Field(ge=80)] = 1500


class Benchmarks(TaskLimits):
    suites: list[str] = []


class RlPrompts(TaskLimits):
    max_tasks: Positive = 20_000


class Sandbox(Table):
    allow_unconfined: bool = False
