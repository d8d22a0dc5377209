"""The kinds of task: their prompts, and the ways in which an answer is read."""

import re
import tempfile
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from textwrap import dedent, indent
from typing import Any

from hopperline.data.folders import matches_globs
from hopperline.data.project import pack_project
from hopperline.domains.answers import answer_blocks
from hopperline.domains.code.corpus import normal_lines
from hopperline.domains.code.judging import Check, establish, shortcut_in, with_lines
from hopperline.domains.code.language import Lines, language_of, text_of, tokenise
from hopperline.domains.code.mining import MinedFunction, mine_split, project_at
from hopperline.domains.interface import Split, TaskSet
from hopperline.domains.patches import apply_patch, splice, write_diff
from hopperline.domains.requests import NEAREST, nearest_answers, some_training_tasks
from hopperline.domains.teacher.kinds import ExplainKind, WriteKind
from hopperline.domains.teacher.round_trip import Subject
from hopperline.records import Origin, Score, Surveyed, Task

_LINES_ABOVE = 40
_NO_WORK = re.compile(r"(?i)pass|continue|null|return|\W+")


class CodeTask(Task):
    reference: str
    project: str
    """The SHA-256 of project.tar."""
    lines: Lines
    """Those of the file that the answer replaces."""
    check: Check
    faulty: str = ""
    """What stands there before the answer."""
    change: str = ""
    heading: str = ""


class ExplainTask(CodeTask):
    code: str
    rewritten: str


class CodeTaskSet(TaskSet[CodeTask]):
    row = CodeTask
    pool = "mined"
    shares_program = is_default_suite = trains_by_default = True

    @abstractmethod
    def from_function(self, function: MinedFunction, lines: list[str], language: str) -> Iterable[dict[str, Any]]:
        """Each task's `prompt`, and any fields in which it differs from the whole function's."""

    def language(self, task: CodeTask) -> str:
        return language_of(task.origin.path, self.recipe.code.language_for)

    def build(self, split: Split) -> Iterator[CodeTask]:
        project, files = mine_split(self.domain, split)
        for document, mined in files:
            lines = document.text.split("\n")
            for function in mined.functions if mined else ():
                assert mined
                shared = {
                    "domain": "code",
                    "kind": self.kind,
                    "origin": Origin(source=document.source, path=document.path, name=function.name),
                    "project": project.digest,
                    "check": mined.check,
                    "lines": function.lines,
                    "reference": text_of(lines, function.lines),
                }
                for number, own in enumerate(self.from_function(function, lines, document.format), 1):
                    id = f"{self.kind}:{document.id}:{function.lines.start + 1}:{number}"
                    if (
                        len((task := CodeTask(id=id, **shared | own)).prompt_text)
                        <= self.recipe.mining.max_prompt_chars
                    ):
                        yield task

    def survey(self, split: Split) -> Iterator[Surveyed]:
        for document, mined in mine_split(self.domain, split)[1]:
            yield Surveyed(
                source=document.source,
                path=document.path,
                lines=document.text.count("\n"),
                held_out=split.name == "val",
                testable=len(mined.functions) if mined else None,
                untestable=Counter(row.reason for row in mined.rejected) if mined else {},
            )

    def readings(self, task: CodeTask, completion: str) -> Iterator[str]:
        """Each text that the completion may mean."""
        if task.faulty and (patched := apply_patch(task.faulty, completion)) is not None:
            yield patched
            return
        yield (code := _code_of(completion))
        yield _in_margin_of(task.reference, code)
        if task.faulty and (spliced := splice(task.faulty, code)):
            yield spliced

    def score(self, task: CodeTask, completion: str) -> Score:
        """A project's tests give no measure of how near an answer came, so it earns all or nothing."""
        readings = iter(dict.fromkeys(self.readings(task, completion)))
        if (first := self._judge(task, next(readings))).passed:
            return first
        return next((it for each in readings if (it := self._judge(task, each)).passed), first)

    def _judge(self, task: CodeTask, code: str) -> Score:
        path, check, language = task.origin.path, task.check, self.language(task)
        lines = [_code_lines(each, language) for each in (code, task.reference, task.faulty)]
        given, right, faulty = (list(chain(*each)) for each in lines)
        # Tests that read what is then left undefined would pass an answer that only deletes, now and again.
        kept = iter(lines[-1])
        adds_nothing = all(all(map(_NO_WORK.fullmatch, line)) or line in kept for line in lines[0])
        if idle := (adds_nothing and given != right) or given == faulty:
            reason: str | None = "does nothing"
        elif not (reason := shortcut_in(code, task.reference, language, check.success)):
            project = project_at(self.domain, Path(self.recipe.code.project), task.project)
            fault = check.fault(project.run(check.command, path, with_lines(project.read(path), task.lines, code)))
            reason = fault and f"fails: the tests {fault}"
        passed = float(not reason)
        return Score(
            reward=passed,
            passed=not reason,
            reason=reason or "passes the tests",
            idle=idle,
            answer=code,
            parts={"tests": passed},
            metrics={"pass@1": passed},
        )

    def answer_views(self, task: CodeTask) -> Iterable[list[str]]:
        return [normal_lines(task.reference, self.language(task))]

    def training_views(self, task: CodeTask) -> Iterable[list[str]]:
        return [normal_lines(task.prompt_text, self.language(task)), *self.answer_views(task)]

    def scripts(self, tasks: Sequence[CodeTask], training: Iterable[Task]) -> dict[str, list[str]]:
        return {NEAREST: nearest_answers(self, tasks, some_training_tasks(self, training))}


def _code_of(completion: str) -> str:
    blocks = answer_blocks(completion)
    return next((each.text for each in reversed(blocks) if each.fenced and each.text.strip()), blocks[0].text)


def _code_lines(code: str, language: str) -> list[list[str]]:
    """Each line's tokens, without comments."""
    tokens = (each for each in tokenise(f"{code}\n", language) if each.kind != "comment")
    return [[it.text for it in line] for _, line in groupby(tokens, lambda it: code.count("\n", 0, it.start))]


def _in_margin_of(model: str, code: str) -> str:
    return indent(dedent(code), model.removesuffix(model.lstrip()))


class _Change(CodeTaskSet):
    """A function with a fault, and words about it."""

    def asking(self, language: str, faulty: str, request: str) -> list[dict[str, str]]:
        return [{"role": "user", "content": f"```{language}\n{faulty}```\n{request}\nShow the changed code."}]

    def demonstration(self, task: CodeTask) -> str:
        return write_diff(task.faulty, task.reference)

    def scripts(self, tasks: Sequence[CodeTask], training: Iterable[Task]) -> dict[str, list[str]]:
        known = some_training_tasks(self, training)
        swaps = Counter(pair for task in known for pair in _differences(task, self.language(task)))
        asked = [re.findall(r"\w+(?=`)|\b\d+(?:\.\d+)?", it.prompt_text.rpartition("```")[2])[-2:] for it in tasks]
        return {
            NEAREST: nearest_answers(self, tasks, known),
            "the commonest swap": [
                _swap(task.faulty, self.language(task), [pair for pair, _ in swaps.most_common()]) for task in tasks
            ],
            "one word of the request for another": [
                _swap(task.faulty, self.language(task), [(a, b) for a in words[::-1] for b in words if a != b])
                for task, words in zip(tasks, asked, strict=True)
            ],
        }


def _differences(task: CodeTask, language: str) -> list[tuple[str, str]]:
    old, new = (chain(*_code_lines(each, language)) for each in (task.faulty, task.reference))
    return [pair for pair in zip(old, new, strict=False) if pair[0] != pair[1]][:1]


def _swap(code: str, language: str, pairs: Iterable[tuple[str, str]]) -> str:
    """Makes the first of these swaps that the code allows, in its last place: the first is often a declaration."""
    tokens = {each.text: each for each in tokenise(code, language)}
    old, new = next(((tokens[a], b) for a, b in pairs if a in tokens), (None, ""))
    return code[: old.start] + new + code[old.start + len(old.text) :] if old else code


class Repair(_Change):
    kind = "repair"

    def from_function(self, function: MinedFunction, lines: list[str], language: str) -> Iterator[dict[str, Any]]:
        for fault in function.faults:
            request = f"This code has a fault. The tests say:\n{indent(fault.symptom, '    ')}"
            yield {"prompt": self.asking(language, fault.faulty, request), "faulty": fault.faulty, "change": fault.type}

    def trial_task(self) -> CodeTask:
        """To give the project's first file back as it is. That runs its build and all its tests."""
        settings, corpus = self.recipe.code, self.domain.corpus
        assert corpus
        with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
            pack_project(self.recipe, corpus.samples, Path(name), archive := Path(name) / "project.tar")
            project = project_at(self.domain, archive)
        path = next((each for each in project.files if matches_globs(each, settings.files)), settings.files[0])
        text = project.read(path).decode(errors="replace")
        return CodeTask(
            id="trial",
            domain="code",
            kind=self.kind,
            prompt="",
            reference=text,
            origin=Origin(source="trial", path=path, name=""),
            project=project.digest,
            lines=Lines(0, text.count("\n") + 1),
            check=establish(project, settings.test, settings.success, path),
        )


class Edit(_Change):
    kind = "edit"

    def from_function(self, function: MinedFunction, lines: list[str], language: str) -> Iterator[dict[str, Any]]:
        for fault in function.faults:
            prompt = self.asking(language, fault.faulty, fault.request)
            yield {"prompt": prompt, "faulty": fault.faulty, "change": fault.type}


class Infill(CodeTaskSet):
    kind = "infill"

    def from_function(self, function: MinedFunction, lines: list[str], language: str) -> Iterator[dict[str, Any]]:
        room = self.recipe.mining.max_prompt_chars - len(text_of(lines, function.lines))
        above = _lines_above(lines, function.lines.start, room // 2)
        for gap in function.gaps:
            before = above + text_of(lines, Lines(function.lines.start, gap.start))
            after = text_of(lines, Lines(gap.end, function.lines.end))
            yield {"prompt": before, "suffix": after, "reference": text_of(lines, gap), "lines": gap}

    def readings(self, task: CodeTask, completion: str) -> Iterator[str]:
        """A model may start at another margin, or run on past the gap."""
        yield (code := _code_of(completion))
        lines = code.strip("\n").split("\n")
        following = getattr(task, "suffix", "").strip().partition("\n")[0].split()
        end = next((at for at, line in enumerate(lines) if at and line.split() == following), len(lines))
        for kept in (end, task.reference.count("\n")):
            yield _in_margin_of(task.reference, "\n".join(lines[:kept]))

    def is_complete(self, task: CodeTask, completion: str) -> bool:
        return "```" not in completion and completion.count("\n") > 2 * task.reference.count("\n") + 4

    def scripts(self, tasks: Sequence[CodeTask], training: Iterable[Task]) -> dict[str, list[str]]:
        above = [str(task.prompt).rstrip().rpartition("\n")[2] for task in tasks]
        return super().scripts(tasks, training) | {"the line above": above}


def _lines_above(lines: list[str], end: int, most_chars: int) -> str:
    spans = (text_of(lines, Lines(start, end)) for start in range(max(0, end - _LINES_ABOVE), end))
    return next((text for text in spans if len(text) <= most_chars), "")


class Write(WriteKind[CodeTask], CodeTaskSet):
    def from_function(self, function: MinedFunction, lines: list[str], language: str) -> Iterator[dict[str, Any]]:
        yield {
            "prompt": "",
            "heading": _lines_above(lines, function.lines.start, self.recipe.mining.max_prompt_chars // 4),
        }

    def undescribed(self, split: Split) -> Iterable[CodeTask]:
        return CodeTaskSet.build(self, split)

    def subject(self, task: CodeTask) -> Subject:
        name = f"the code that starts with `{task.reference.strip().splitlines()[0]}`"
        return Subject(self.language(task), name, task.heading, task.reference, self.judge_of(task))

    def demonstration(self, task: CodeTask) -> str:
        return f"```{self.language(task)}\n{task.reference}```"


class Explain(ExplainKind[ExplainTask]):
    row = ExplainTask
    writing = Write
