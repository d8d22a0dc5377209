"""Whether a project's tests ran to their end and passed. docs/code.md says what a determined answer could still do."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hopperline.domains.code.language import Lines, tokenise
from hopperline.domains.code.project import Project, Run, TestsFail
from hopperline.records import Row

_ENDING_LINES = 20
_REPEATS = 2
_VARYING = re.compile(r"0x[0-9a-fA-F]+|\d*\.\d+(?:[eE][-+]?\d+)?|\d+ ?[mµun]?s\b|\d+:\d\d(?::\d\d)?|[=_*-]{3,}")
_ENDS_A_PROGRAM = re.compile(r"(?i)_*(?:\w*_)?(?:exit|quit|halt|abort|stop|kill|exec[lv]\w*|bye|systemexit|atexit)")
_EXIT_LEAVES_A_LOOP = ("fortran", "fortranfixed", "ada")
_SIGN_OF_FAILURE = re.compile(r"(?i)fail|error|expect|assert|not ok|wrong")
_SYMPTOM_LINES, _SYMPTOM_CHARS = 6, 120


class Check(Row):
    """How the tests of one file are run, and what they do when all is well."""

    command: str
    success: str
    ending: list[str]
    """The last lines that they print every time."""
    rewrites: list[str]
    """The project's files that they change themselves."""

    def fault(self, run: Run) -> str | None:
        """Words that follow "the tests". None if they passed."""
        if run.outcome.status != 0:
            return run.outcome.ending
        if altered := [path for path in run.altered if path not in self.rewrites]:
            return f"altered {altered[0]}"
        if not re.search(self.success, run.output, re.MULTILINE):
            return "did not print code.success"
        printed = iter(steady_lines(run.output))
        return None if all(line in printed for line in self.ending) else "did not run to their usual end"


def steady_lines(output: str) -> list[str]:
    """Without times, addresses and the spacing that depends on those."""
    return [line for each in output.splitlines() if (line := "".join(_VARYING.sub("#", each).split()))]


def establish(project: Project, command: str, success: str, path: str = "") -> Check:
    """Runs the tests as they are, and then with `path` written again. Each time they must pass."""
    check = Check(command=command, success=success, ending=[], rewrites=project.files)
    runs = [project.run(command, each) for each in ("", *[path] * _REPEATS)]
    for number, run in enumerate(runs):
        if fault := check.fault(run):
            raise TestsFail(command, f"passed, and then {fault}" if number or run.outcome.status else fault, run)
    lines = [steady_lines(run.output) for run in runs]
    ending = lines[0]
    for other in lines[1:]:
        ending = _in_order_in(ending, other)
    rewrites = sorted({each for run in runs for each in run.altered})
    return Check(command=command, success=success, ending=ending[-_ENDING_LINES:], rewrites=rewrites)


def _in_order_in(lines: Sequence[str], other: list[str]) -> list[str]:
    kept, at = [], 0
    for line in lines[-10 * _ENDING_LINES :]:
        if line in other[at:]:
            kept.append(line)
            at = other.index(line, at) + 1
    return kept


def with_lines(content: bytes, lines: Lines, text: str) -> bytes:
    old = content.split(b"\n")
    return b"\n".join([*old[: lines.start], *text.encode(errors="replace").splitlines(), *old[lines.end :]])


def shortcut_in(answer: str, known: str, language: str, success: str) -> str | None:
    """How the answer could pass without passing the tests, in a way that the `known` code does not."""

    def claims(text: str) -> bool:
        strings = (each.text.strip("'\"") for each in tokenise(text, language) if each.kind == "string")
        return any(re.search(success, each) for each in strings)

    if new := Counter(_endings(answer, language)) - Counter(_endings(known, language)):
        return f"could end the tests early, with `{min(new)[0]}`"
    return "prints the pattern of success" if claims(answer) and not claims(known) else None


def _endings(text: str, language: str) -> Iterator[tuple[str, str]]:
    """Each word that may end a program, with what guards it unless it is only a variable's name.

    A runner such as ctest hides an early end, so the real code's own `stop` must not be moved out of its `if`."""
    tokens = [each for each in tokenise(f"{text}\n", language) if each.kind != "comment"]
    words, lines = [each.text.lower() for each in tokens], [text.count("\n", 0, each.start) for each in tokens]
    for at, token in enumerate(tokens):
        if words[at] == "exit" and language in _EXIT_LEAVES_A_LOOP and words[at - 1] != "call":
            continue
        for word in filter(_ENDS_A_PROGRAM.fullmatch, re.findall(r"\w+", words[at])):
            line_above = max((line for line in lines[:at] if line < lines[at]), default=0)
            guard = " ".join(each for each, line in zip(words[:at], lines, strict=False) if line >= line_above)
            acts = token.kind == "keyword" or words[at + 1 : at + 2] == ["("] or lines[at] not in lines[:at]
            yield word, guard if acts else ""


def symptom(run: Run, usual: Iterable[str]) -> str:
    """The lines of the failure that say most. A backtrace's addresses differ from run to run, and are left out."""
    known = set(usual)
    lines = [
        each.strip()[:_SYMPTOM_CHARS]
        for each in run.output.splitlines()
        if re.search(r"\w", each) and "0x" not in each and not known.issuperset(steady_lines(each))
    ]
    telling = [at for at, line in enumerate(lines) if _SIGN_OF_FAILURE.search(line)]
    chosen = sorted([*telling, *(at for at in range(len(lines)) if at not in telling)][:_SYMPTOM_LINES])
    return re.sub(r" in \d+\.\d+s", "", "\n".join(lines[at] for at in chosen))
