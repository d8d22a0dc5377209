"""Turns COBOLEval's own file into tasks."""

import ast
import re
from collections import Counter
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from hopperline.errors import InputError
from hopperline.records import Origin, Row, Task
from hopperline.workdir.files import read_rows

KIND = "coboleval"
SOUND = "sound"
_CANNOT_BE_PASSED = (51, 68, 74, 103, 139, 160, 162)
_TRUNCATE_THEIR_INPUTS = (7, 12, 29, 113, 119, 149, 153, 158)
_UNSOUND = {f"HumanEval/{number}" for number in (*_CANNOT_BE_PASSED, *_TRUNCATE_THEIR_INPUTS)}

_PROGRAM = re.compile(r"PROGRAM-ID\. +([A-Z0-9-]+)\.")
_CALLER = re.compile(r"(?s)(?P<head>.*?PROCEDURE DIVISION\.)(?P<setup>.*?)(?P<tail>\n *CALL \".*)")

ValueType = Literal["Bool", "Int", "Float", "String"]


class CallerTest(Row):
    setup: str
    """The statements that fill the arguments."""
    expected: JsonValue


class CobolEvalTask(Task):
    program: str
    value_type: ValueType
    is_list: bool
    caller_head: str
    caller_tail: str
    """A test's caller is the head, its setup and the tail, which makes the call and writes the result to a file."""
    tests: list[CallerTest] = Field(min_length=1)


class _Result(Row):
    value: JsonValue
    type_: ValueType | dict[Literal["List"], ValueType]

    @field_validator("value", mode="before")
    @classmethod
    def _from_python(cls, text: object) -> object:
        try:
            value = ast.literal_eval(text) if isinstance(text, str) else text
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            raise ValueError(f"{str(text)[:60]!r} is not a Python literal") from None
        return list(value) if isinstance(value, tuple) else value


class _Test(Row):
    test: str
    result: _Result

    def part(self, name: str) -> str:
        if (found := _CALLER.fullmatch(self.test)) is None:
            raise ValueError("a test is not a COBOL program with a PROCEDURE DIVISION and a CALL")
        return found[name]


class _Problem(Row):
    task_id: str
    prompt: str
    entry_point: str
    tests: list[_Test] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_one_subprogram_with_one_caller(self) -> Self:
        if not _PROGRAM.search(self.prompt) or "LINKED-ITEMS" not in self.prompt:
            raise ValueError("the prompt is not a COBOL program that declares LINKED-ITEMS")
        if len({(test.part("head"), test.part("tail"), str(test.result.type_)) for test in self.tests}) > 1:
            raise ValueError("the tests differ in more than their inputs and expected values")
        if not self.tests[0].result.type_:
            raise ValueError("the result has no type")
        return self


def read(path: Path) -> list[CobolEvalTask]:
    tasks = [_task(problem) for problem in read_rows(path, _Problem)]
    if not tasks:
        raise InputError(f"{path} has no tasks. It should be COBOLEval's data/CobolEval.jsonl.")
    [(commonest, count)] = Counter(task.id for task in tasks).most_common(1)
    if count > 1:
        raise InputError(f"{path} has the task {commonest} {count} times. Keep one.")
    return tasks


def _task(problem: _Problem) -> CobolEvalTask:
    first = problem.tests[0]
    result_type = first.result.type_
    return CobolEvalTask(
        id=problem.task_id,
        domain="cobol",
        kind=KIND,
        prompt=problem.prompt,
        reference=None,
        origin=Origin(source="COBOLEval", path=problem.task_id, name=problem.entry_point),
        marks=[] if problem.task_id in _UNSOUND else [SOUND],
        program=_PROGRAM.findall(problem.prompt)[0],
        value_type=result_type["List"] if isinstance(result_type, dict) else result_type,
        is_list=isinstance(result_type, dict),
        caller_head=first.part("head"),
        caller_tail=first.part("tail"),
        tests=[CallerTest(setup=test.part("setup"), expected=test.result.value) for test in problem.tests],
    )
