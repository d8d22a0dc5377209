"""Compiles an answer once, and runs it under each of COBOLEval's callers. The expected values stay in this process."""

import math
import re
import tempfile
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from hopperline.console import shorten
from hopperline.domains.cobol.execution.judge import Verdict, compile_failure
from hopperline.domains.cobol.tasks.coboleval import answers
from hopperline.domains.cobol.tasks.coboleval.rows import CallerTest, CobolEvalTask, ValueType
from hopperline.domains.cobol.toolchain.compiler import shared_object
from hopperline.errors import HopperlineError
from hopperline.sandbox import Outcome, Sandbox

SECONDS = 5.0
"""For one test, as in COBOLEval's own harness."""
_CALLER = "HOPPERLINE-CALLER"
_RESULT_BYTES = 2**16
_RUNTIME_ERROR = re.compile(r"(?m)^libcob: (?:\S+:\d+: )?error: (.*)$")
_TOLERANCE = 0.001
_UNTOUCHED = {"Bool": "0", "Int": "0", "Float": "0", "String": ""}
_TABLE_SIZE = 100
_NEGATIVE_DIGITS = "pqrstuvwxy"
_SHOWN = 160


def judge_program(
    problem: CobolEvalTask, answer: answers.Submission, sandbox: Sandbox, seconds: float = SECONDS
) -> Verdict:
    """A test earns no partial credit if a zero or blank RESULT passes it, as a bare GOBACK leaves it."""
    source = answers.program(problem.prompt_text, problem.program, answer)
    with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
        folder = Path(name)
        error = "there is no PROCEDURE DIVISION" if source is None else build_module(source, "answer", folder, sandbox)
        if error:
            return compile_failure(error)
        faults = _run_tests(problem, folder, sandbox, seconds)
    reasons = (
        f"test {number} of {len(faults)} ({inputs(case)}): {fault}"
        for number, (case, fault) in enumerate(zip(problem.tests, faults, strict=True), 1)
        if fault
    )
    counts = (not passes_untouched(problem, case) for case in problem.tests)
    return Verdict(
        next(reasons, "passes every test"),
        results=[(not fault, each) for fault, each in zip(faults, counts, strict=True)],
    )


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
        return build_module(source, "caller", Path(name), sandbox) or (Path(name) / "caller.so").read_bytes()


def build_module(source: str, name: str, folder: Path, sandbox: Sandbox) -> str | None:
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
            lines = read_lines(Path(name) / f"{task.program}.TXT")
        faults.append(_failure(outcome, lines) or mismatch(task, case, lines))
        if outcome.stopped:  # an endless loop would cost the whole limit again in every test
            return faults + ["not run"] * (len(task.tests) - len(faults))
    return faults


def read_lines(file: Path) -> list[str]:
    if not file.is_file():
        return []
    with file.open("rb") as opened:
        return [line.decode(errors="replace") for line in opened.read(_RESULT_BYTES).splitlines()]


def describe_failure(outcome: Outcome) -> str:
    """Why a run did not end normally."""
    errors = [] if outcome.stopped else _RUNTIME_ERROR.findall(outcome.output[-2000:])
    return f"the program failed: {errors[-1][:200]}" if errors else f"the program {outcome.ending}"


def _failure(outcome: Outcome, lines: list[str]) -> str | None:
    if outcome.status != 0:
        return describe_failure(outcome)
    return None if lines else "the program ended the run, as STOP RUN does, and did not return to its caller"


def mismatch(task: CobolEvalTask, case: CallerTest, lines: list[str]) -> str | None:
    """How the lines differ from the expected result, if they do."""
    try:
        values = [_value(line.strip(), task.value_type) for line in (lines if task.is_list else lines[:1])]
    except ValueError:
        return f"expected {_brief(case.expected)}, and RESULT does not hold a number"
    # RESULT has no length, so only as many entries count as are expected.
    expected = case.expected if isinstance(case.expected, list) and task.is_list else [case.expected]
    got = values[: len(expected)]
    if len(got) == len(expected) and all(map(_equal, got, expected)):
        return None
    return f"expected {_brief(case.expected)}, got {_brief(got if task.is_list else got[0])}"


def passes_untouched(task: CobolEvalTask, case: CallerTest) -> bool:
    return mismatch(task, case, [_UNTOUCHED[task.value_type]] * _TABLE_SIZE) is None


def inputs(case: CallerTest) -> str:
    """The arguments of a test, as `L-A = 3, L-LIST = [1, 2]`."""
    arguments: dict[str, list[str]] = {}
    for line in case.setup.strip().splitlines():
        value, _, target = line.strip().removeprefix("MOVE ").rpartition(" TO ")
        name, subscripted, _ = target.partition("(")
        arguments.setdefault(name + subscripted, []).append(value.strip())
    shown = (
        f"{name[:-1]} = [{', '.join(values)}]" if name.endswith("(") else f"{name} = {values[-1]}"
        for name, values in arguments.items()
    )
    return shorten(", ".join(shown), _SHOWN)


def _value(text: str, value_type: ValueType) -> object:
    if value_type == "String":
        return text
    if value_type == "Bool":
        return text == "1"
    if text and text[0] in _NEGATIVE_DIGITS:  # SIGN LEADING folds the sign into the first digit
        text = f"-{_NEGATIVE_DIGITS.index(text[0])}{text[1:]}"
    return int(text) if value_type == "Int" else float(text)


def _equal(got: object, expected: object) -> bool:
    if isinstance(got, float) and isinstance(expected, int | float):
        return math.isclose(got, expected, abs_tol=_TOLERANCE)
    return got == expected


def _brief(value: object) -> str:
    return shorten(repr(value), _SHOWN)
