"""Runs an answer on a task's tests."""

import re
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from statistics import fmean

from hopperline.domains.cobol.answers import code_blocks
from hopperline.domains.cobol.execution.harness import Test, difference
from hopperline.domains.cobol.execution.host import Detail, DoesNotCompile, build_host
from hopperline.domains.cobol.execution.rewriting import rewrite
from hopperline.domains.cobol.mining.trace import label
from hopperline.domains.cobol.syntax.tokens import Token, texts
from hopperline.domains.cobol.tasks.mined import PredictTask, RunTask
from hopperline.sandbox import Sandbox

_MAX_TOKENS = 20_000
_SHOWN_FIELDS = 6
_SPARE_LINES = 2


@dataclass(frozen=True)
class Verdict:
    reason: str
    errors: tuple[str, ...] = ()
    results: list[tuple[bool, bool]] = field(default_factory=list)
    """For each test, whether it passed, and whether it counts towards partial credit."""

    @property
    def passed(self) -> bool:
        return bool(self.results) and all(ok for ok, _ in self.results)

    @property
    def credit(self) -> float:
        """Half marks at most for a near miss. Breaking a test that doing nothing passes costs its share too."""
        if self.passed or not any(counts for _, counts in self.results):
            return float(self.passed)
        kept = [ok for ok, counts in self.results if not counts]
        return 0.5 * fmean(ok for ok, counts in self.results if counts) * (1 + sum(kept)) / (1 + len(kept))


def compile_failure(*errors: str) -> Verdict:
    return Verdict(f"does not compile: {errors[0]}", errors)


def judge(task: RunTask, answer: list[Token], sandbox: Sandbox) -> Verdict:
    if objection := _objection(texts(answer)):
        return compile_failure(objection)
    harness = task.harness
    try:
        with build_host(harness.source([rewrite(answer, harness.surroundings).code]), harness.dialect, sandbox) as host:
            runs = harness.run(host, [harness.pack(test) for test in task.tests], detail=Detail.WITH_FIELDS)[0]
    except DoesNotCompile as error:
        return compile_failure(*error.diagnosis.errors)
    results = [(run.behaviour == test.behaviour, test.counts) for run, test in zip(runs, task.tests, strict=True)]
    failed = [number for number, (ok, _) in enumerate(results) if not ok]
    if not failed:
        return Verdict(f"passes all {len(results)} tests", results=results)
    test, run = task.tests[failed[0]], runs[failed[0]]
    reason = f"fails {len(failed)} of {len(results)} tests: {_given(task, test)}{label(difference(harness, test, run))}"
    return Verdict(reason, results=results)


def _objection(names: list[str]) -> str | None:
    """The sandbox would contain all of these. Refusing them here gives a better reason."""
    if len(names) > _MAX_TOKENS:
        return "the answer is too long"
    for previous, name in zip(["", *names], names, strict=False):
        if name in ("COPY", "REPLACE", "INCLUDE", "DIVISION", "$") or previous + name in (">>", "*>"):
            return f"an answer may not use {name if name[0].isalpha() else 'a directive'}"
        if name.startswith("HL-") and name[-1] not in "\"'":
            return f"'{name}' is not defined"
    return None


def _given(task: RunTask, test: Test) -> str:
    slots = task.harness.slots
    names = [name for name in slots if name in test.given and name.partition("(")[0] in task.prompt_text]
    shown = [f"{name} = {slots[name].show(test.given[name].encode('latin-1'))[:40]}" for name in names[:_SHOWN_FIELDS]]
    return f"with {', '.join(shown)}{', ...' * (len(names) > _SHOWN_FIELDS)}, " if shown else ""


def predictions(task: PredictTask, completion: str) -> tuple[dict[str, str], bool]:
    """The first value given for each field, and whether more text could no longer add one."""
    block = code_blocks(completion)[-1]
    text, closed = block.text, block.closed
    found = {}
    for name in task.expected:
        spelling = r"\s*".join(map(re.escape, re.findall(r"[\w-]+|\S", name)))
        if match := re.search(rf"(?im)(?<![\w-]){spelling}[`*]*[ \t]*[=:][ \t]*(\S.*)$", text):
            found[name] = match[1].strip()
    in_comments = re.match(r"\s*\*", text) is not None
    rambles = in_comments and text.count("\n") >= len(task.expected) + _SPARE_LINES
    return found, closed or rambles or len(found) == len(task.expected)


def judge_prediction(task: PredictTask, found: dict[str, str]) -> Verdict:
    right = {name: name in found and _same(found[name], value) for name, value in task.expected.items()}
    results = [(ok, name in task.changed) for name, ok in right.items()]
    if (wrong := next((name for name, ok in right.items() if not ok), None)) is None:
        return Verdict(f"gives all {len(right)} values", results=results)
    said = f"not {found[wrong][:80]}" if wrong in found else "and the answer gives no value for it"
    return Verdict(f"{wrong} ends as {task.expected[wrong]}, {said}", results=results)


def _same(said: str, expected: str) -> bool:
    """Numbers by value, and texts without their quotes and padding."""
    if quoted := re.match(r"""`?(['"])((?:(?!\1).|\1\1)*)\1""", said):
        said = quoted[2].replace(quoted[1] * 2, quoted[1]).rstrip(" ")
    else:
        said = said.strip("`* ").removesuffix(".").removesuffix(",")
    if expected.startswith("'"):
        return said == expected[1:-1].replace("''", "'")
    try:
        return Decimal(said).is_finite() and Decimal(said) == Decimal(expected)
    except InvalidOperation:
        return said.upper().removesuffix("S") == expected.removesuffix("S") or (expected == "SPACES" and not said)
