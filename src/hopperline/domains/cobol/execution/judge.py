"""The row of a task that is judged by running a paragraph, and running an answer on its tests."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from hopperline.domains.cobol.execution.harness import Harness, Test, difference, label
from hopperline.domains.cobol.execution.host import Detail, DoesNotCompile, build_host
from hopperline.domains.cobol.execution.submission import Submission
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.tokens import Token, texts
from hopperline.records import Task
from hopperline.sandbox import Sandbox

_MAX_TOKENS = 20_000
_SHOWN_FIELDS = 6


class CobolTask(Task):
    reference: str
    format: Format


class ParagraphTask(CobolTask):
    """The answer is a paragraph's body."""

    paragraph: str
    harness: Harness
    tests: list[Test]
    faulty: str | None = None
    """The code that the prompt asks to change. An answer that repeats it does nothing."""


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


def judge(task: ParagraphTask, answer: list[Token], sandbox: Sandbox, beside: Sequence[list[Token]] = ()) -> Verdict:
    """`beside` is the rest of the reply's code, which may hold paragraphs and fields that the answer uses."""
    harness = task.harness
    submission = Submission(harness, answer, beside)
    if objection := _objection(texts(submission.tokens)):
        return compile_failure(objection)
    try:
        with build_host(submission.source(), harness, sandbox) as host:
            runs = harness.run(host, list(map(harness.packer(), task.tests)), detail=Detail.WITH_FIELDS)[0]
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


def _given(task: ParagraphTask, test: Test) -> str:
    slots = task.harness.slots
    names = [name for name in slots if name in test.given and name.partition("(")[0] in task.prompt_text]
    shown = [f"{name} = {slots[name].show(test.given[name].encode('latin-1'))[:40]}" for name in names[:_SHOWN_FIELDS]]
    return f"with {', '.join(shown)}{', ...' * (len(names) > _SHOWN_FIELDS)}, " if shown else ""
