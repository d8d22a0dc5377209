"""Compiles an answer once, and runs it under each of COBOLEval's callers. The expected values stay in this process."""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from hopperline.domains.cobol.tasks.coboleval import answers, results
from hopperline.domains.cobol.tasks.coboleval.rows import CobolEvalTask
from hopperline.domains.cobol.toolchain.build import shared_object
from hopperline.errors import HopperlineError, InputError
from hopperline.records import Task
from hopperline.sandbox import Outcome, Sandbox
from hopperline.workdir.files import describe

SECONDS = 5.0
"""For one test, as in COBOLEval's own harness."""
_CALLER = "HOPPERLINE-CALLER"
_RESULT_BYTES = 2**16
_RUNTIME_ERROR = re.compile(r"(?m)^libcob: (?:\S+:\d+: )?error: (.*)$")


@dataclass(frozen=True)
class Verdict:
    answer: str
    """The part of the completion that was judged."""
    error: str | None
    """Why it does not compile, or None if it does."""
    tests: tuple[bool, ...]
    free: tuple[bool, ...]
    """The tests that a zero or blank RESULT passes, as a bare GOBACK leaves it."""
    reason: str

    @property
    def passed(self) -> bool:
        return all(self.tests)

    @property
    def credit(self) -> float:
        """The share passed of the tests that doing nothing fails."""
        earned = [passed for passed, free in zip(self.tests, self.free, strict=True) if not free]
        return sum(earned) / len(earned) if earned else float(self.passed)


def judge(task: Task, completion: str, sandbox: Sandbox, seconds: float = SECONDS) -> Verdict:
    problem = _checked(task)
    answer = answers.extract(completion)
    free = tuple(results.passes_untouched(problem, case) for case in problem.tests)
    source = answers.program(problem.prompt_text, problem.program, answer)
    with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
        folder = Path(name)
        error = "there is no PROCEDURE DIVISION" if source is None else _build(source, "answer", folder, sandbox)
        if error:
            return Verdict(answer.text, error, (False,) * len(free), free, f"does not compile: {error}")
        faults = _run_tests(problem, folder, sandbox, seconds)
    reasons = (
        f"test {number} of {len(faults)} ({results.inputs(case)}): {fault}"
        for number, (case, fault) in enumerate(zip(problem.tests, faults, strict=True), 1)
        if fault
    )
    return Verdict(answer.text, None, tuple(not fault for fault in faults), free, next(reasons, "passes every test"))


def _checked(task: Task) -> CobolEvalTask:
    try:
        return task if isinstance(task, CobolEvalTask) else CobolEvalTask.model_validate(task.model_dump())
    except ValidationError as error:
        raise InputError(f"The task {task.id} is damaged ({describe(error)}). Build its suite again.") from None


def _place_caller(task: CobolEvalTask, folder: Path, sandbox: Sandbox) -> dict[int, str]:
    """Returns the error of each test that had to be left out: a few fill more entries than their table has."""
    numbers = range(len(task.tests))
    broken: dict[int, str] = {}
    built = _built_caller(_caller(task, numbers), sandbox)
    if isinstance(built, str):
        alone = {number: _built_caller(_caller(task, [number]), sandbox) for number in numbers}
        broken = {number: error for number, error in alone.items() if isinstance(error, str)}
        built = _built_caller(_caller(task, [number for number in numbers if number not in broken]), sandbox)
    if isinstance(built, str):
        raise HopperlineError(f"The caller of {task.id} does not compile: {built}. `hopperline doctor` checks cobc.")
    (folder / f"{_CALLER}.so").write_bytes(built)
    return broken


def _caller(task: CobolEvalTask, numbers: Iterable[int]) -> str:
    """COBOLEval's callers for a task, which differ only in their inputs, as one. Its argument picks the test."""
    head = answers.rename_program(task.caller_head, _CALLER).replace(
        "PROCEDURE DIVISION.", "01 TEST-NUMBER PIC 9(4).\nPROCEDURE DIVISION.\nACCEPT TEST-NUMBER FROM COMMAND-LINE"
    )
    setups = (f"\nIF TEST-NUMBER = {number}\nCONTINUE{task.tests[number].setup}\nEND-IF" for number in numbers)
    return answers.as_free("".join([head, *setups, task.caller_tail]))


@lru_cache(maxsize=256)
def _built_caller(source: str, sandbox: Sandbox) -> bytes | str:
    """The shared object, or the first error."""
    with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
        return _build(source, "caller", Path(name), sandbox) or (Path(name) / "caller.so").read_bytes()


def _build(source: str, name: str, folder: Path, sandbox: Sandbox) -> str | None:
    """Writes `name`.so, or returns the first error."""
    file = folder / f"{name}.cob"
    file.write_bytes(source.encode(errors="replace"))
    return next(iter(shared_object(file, ("-free", "-w"), sandbox).errors), None)


def _run_tests(task: CobolEvalTask, modules: Path, sandbox: Sandbox, seconds: float) -> list[str | None]:
    """What went wrong in each test. Each has an empty folder, so that none can leave anything for the next."""
    broken = _place_caller(task, modules, sandbox)
    faults: list[str | None] = []
    for number, case in enumerate(task.tests):
        if number in broken:
            faults.append(f"no answer can pass, since the test itself does not compile: {broken[number]}")
            continue
        with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
            outcome = sandbox.run(
                ["cobcrun", _CALLER, str(number)],
                Path(name),
                seconds,
                readable=[modules],
                environment={"COB_LIBRARY_PATH": str(modules), "COB_PRE_LOAD": "answer"},
            )
            lines = _result(Path(name) / f"{task.program}.TXT")
        faults.append(_failure(outcome, lines) or results.mismatch(task, case, lines))
        if outcome.stopped:  # an endless loop would cost the whole limit again in every test
            return faults + ["not run"] * (len(task.tests) - len(faults))
    return faults


def _result(file: Path) -> list[str]:
    if not file.is_file():
        return []
    with file.open("rb") as opened:
        return [line.decode(errors="replace") for line in opened.read(_RESULT_BYTES).splitlines()]


def _failure(outcome: Outcome, lines: list[str]) -> str | None:
    if outcome.status != 0:
        errors = [] if outcome.stopped else _RUNTIME_ERROR.findall(outcome.output[-2000:])
        return f"the program failed: {errors[-1][:200]}" if errors else f"the program {outcome.ending}"
    return None if lines else "the program ended the run, as STOP RUN does, and did not return to its caller"
