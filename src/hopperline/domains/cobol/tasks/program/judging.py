"""Finds a whole program in a completion, compiles it once, and runs it on each test's input."""

import os
import re
import tempfile
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path

from hopperline.console import shorten
from hopperline.domains.answers import answer_blocks
from hopperline.domains.cobol.execution.judge import CobolTask, Verdict, compile_failure
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.cobol.tasks.coboleval.answers import as_free, extract
from hopperline.domains.cobol.tasks.coboleval.judging import SECONDS, build_module, describe_failure, read_lines
from hopperline.records import Row
from hopperline.sandbox import Outcome, Sandbox

_MODULE = "HOPPERLINE-ANSWER"
_OUTPUT_BYTES = 2**16
_SHOWN = 80
_WHOLE_PROGRAM = re.compile(
    r"(?ims)^[\d \t]*(?:ID\w* DIVISION\. +)?PROGRAM-ID *\..*\bPROCEDURE\s+DIVISION *(?:\.|USING)"
)


class ProgramTest(Row):
    name: str
    input: str
    """A character for each byte."""
    expected: list[str]
    counts: bool
    """Towards partial credit."""


class ProgramTask(CobolTask):
    files: tuple[str, str] | None
    """Of the input and the report. None for standard input and output."""
    tests: list[ProgramTest]


def find_program(completion: str) -> str:
    """The last block that holds a whole program, with any subprograms after it. Earlier blocks are drafts."""
    rest = next((each.text for each in reversed(answer_blocks(completion)) if _WHOLE_PROGRAM.search(each.text)), "")
    programs = []
    while _WHOLE_PROGRAM.search(rest) and (text := extract(rest).text):
        programs.append(text)
        rest = rest.partition(text.rstrip())[2]
    return "".join(programs)


def judge_program(task: ProgramTask, program: str, sandbox: Sandbox, seconds: float = SECONDS) -> Verdict:
    if (source := _with_known_entry(as_free(program))) is None:
        return compile_failure("there is no program with a PROGRAM-ID and a PROCEDURE DIVISION")
    faults: list[str | None] = []
    with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
        if error := build_module(source, _MODULE, Path(name), sandbox):
            return compile_failure(error)
        for test in task.tests:
            outcome, lines = _run(task, test, Path(name), sandbox, seconds)
            faults.append(_difference(test.expected, lines) if outcome.status == 0 else describe_failure(outcome))
            if outcome.stopped:  # an endless loop would cost the whole limit again in every test
                break
    judged = list(zip(task.tests, faults + ["not run"] * (len(task.tests) - len(faults)), strict=True))
    failed = [f"with {test.name}, {fault}" for test, fault in judged if fault]
    reason = f"fails {len(failed)} of {len(judged)} tests: {failed[0]}" if failed else f"passes all {len(judged)} tests"
    return Verdict(reason, results=[(not fault, test.counts) for test, fault in judged])


def _with_known_entry(source: str) -> str | None:
    """An AS phrase gives the first program a name to be run by, and leaves its END PROGRAM valid."""
    tokens = [token for token in tokenise(source) if token.text != "."]
    at = next((at for at, token in enumerate(tokens[:-3]) if token.text == "PROGRAM-ID"), None)
    if at is None:
        return None
    last = tokens[at + 3 if tokens[at + 2].text == "AS" else at + 1]
    return f'{source[: tokens[at + 1].end]} AS "{_MODULE}"{source[last.end :]}'


def _run(
    task: ProgramTask, test: ProgramTest, modules: Path, sandbox: Sandbox, seconds: float
) -> tuple[Outcome, list[str]]:
    """Each test has an empty folder, so that none can leave anything for the next."""
    with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
        folder = Path(name)
        given = folder / (task.files[0] if task.files else "stdin")
        given.write_bytes(test.input.encode("latin-1"))
        outcome = sandbox.run(
            ["cobcrun", _MODULE],
            folder,
            seconds,
            readable=[modules],
            # The run time's warnings, such as of a file left open, would be mixed into standard output.
            environment={"COB_LIBRARY_PATH": str(modules), "COB_DISABLE_WARNINGS": "true"},
            output_bytes=_OUTPUT_BYTES,
            stdin=Path(os.devnull) if task.files else given,
        )
        return outcome, read_lines(folder / task.files[1]) if task.files else outcome.output.split("\n")


def _difference(expected: list[str], lines: Iterable[str]) -> str | None:
    """Blank lines and trailing spaces are forgiven."""
    for number, pair in enumerate(zip_longest(expected, filter(None, map(str.rstrip, lines))), 1):
        if pair[0] != pair[1]:
            wanted, got = ("nothing" if each is None else shorten(repr(each), _SHOWN) for each in pair)
            return f"line {number} should be {wanted}, and is {got}"
    return None
