"""The keys of stages 03 and 05, of scoring, and of environments."""

from functools import partial
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from hopperline.recipe.corpus import Globs, check_pattern
from hopperline.recipe.table import OPERATIONAL, Count, Positive, Rate, Table


class TaskLimits(Table):
    max_tasks: Positive = 200
    max_tasks_per_document: Positive = 20
    max_prompt_chars: Annotated[int, Field(ge=300)] = 6000
    max_answer_chars: Annotated[int, Field(ge=80)] = 1500
    exercises: Count = 300
    exercise_level: Annotated[int, Field(ge=0, le=4)] = 4
    programs: Count = 200


class Benchmarks(TaskLimits):
    suites: list[str] = []
    coboleval: str = ""
    keep_recurring: bool = True


class RlPrompts(TaskLimits):
    max_tasks: Positive = 20_000
    max_tasks_per_document: Positive = 200
    exercises: Count = 1000
    kinds: list[str] = []


class Mining(Table):
    dialect: Literal["auto", "ibm", "gnucobol", "mf"] = "auto"
    max_programs: Count = 0
    max_prompt_chars: Annotated[int, Field(ge=300)] = 9000
    max_answer_chars: Annotated[int, Field(ge=80)] = 4000
    tasks_per_paragraph: Positive = 3
    requests: bool = False


class Code(Table):
    files: Globs = []
    test: str = ""
    success: Annotated[str, AfterValidator(partial(check_pattern, "code.success"))] = ""
    test_for: dict[str, str] = {}
    language_for: dict[str, Annotated[str, Field(pattern=r"^[\w+#.-]+$")]] = {}
    seconds: Annotated[Rate, OPERATIONAL] = 300
    project: Annotated[str, OPERATIONAL] = ""


class SandboxSettings(Table):
    allow_unconfined: bool = False
    readable: Annotated[list[Annotated[str, Field(pattern="^/")]], OPERATIONAL] = []
    variables: Annotated[list[Annotated[str, Field(pattern=r"^\w+$")]], OPERATIONAL] = []


class Environment(Table):
    url: Annotated[str, Field(pattern=r"^((https?|wss?)://[^\s@?#/]+(/[^\s?#]*)?)?$"), OPERATIONAL] = ""
    max_sessions: Annotated[Positive, OPERATIONAL] = 256
    call_seconds: Annotated[Rate, OPERATIONAL] = 120
    instructions: str = ""
    require_reasoning: bool = False
    spell: bool = False
    max_turns: Positive = 20
    seeds: Annotated[int, Field(ge=2)] = 2000
    action: str = "message"
    observation: str = ""
