"""Finds the gaps and faults in each file that the project's own tests notice."""

import random
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from hopperline import __version__
from hopperline.console import log, progress
from hopperline.data import private
from hopperline.data.folders import matches_globs
from hopperline.data.parallel import cores
from hopperline.data.sources import name_sources
from hopperline.domains.code.corpus import SOURCE
from hopperline.domains.code.judging import Check, establish, steady_lines, symptom, with_lines
from hopperline.domains.code.language import Function, Lines, Token, find_functions, tokenise
from hopperline.domains.code.mutations import find_mutations
from hopperline.domains.code.project import Project, Run, TestsFail, open_project
from hopperline.domains.interface import Domain, Split
from hopperline.domains.requests import in_turn
from hopperline.recipe import Recipe
from hopperline.records import Document, Rejected, Row, digest, seeded_uniform
from hopperline.workdir.journal import Journal
from hopperline.workdir.layout import CACHE, DATA_PREP, PROJECT

_TRIES_A_TASK = 3
_UNNOTICED = 4  # after this many mutations that all pass, a function is taken to have no tests
_MOST_STATEMENTS = 5
FLAKY = "its tests are flaky"


class Fault(Row):
    type: str
    faulty: str
    request: str
    symptom: str


class MinedFunction(Row):
    name: str
    lines: Lines
    faults: list[Fault]
    gaps: list[Lines]


class MinedFile(Row):
    check: Check | None = None
    functions: list[MinedFunction] = []  # noqa: RUF012 (pydantic copies it)
    rejected: list[Rejected] = []  # noqa: RUF012


class _Unusable(Exception):
    pass


def command_for(recipe: Recipe, path: str) -> str:
    """The first of `code.test_for` whose glob matches, or else the whole command."""
    settings, file = recipe.code, PurePosixPath(path)
    command = next((it for glob, it in settings.test_for.items() if matches_globs(path, [glob])), None)
    for name, value in (("path", path), ("stem", file.stem), ("folder", str(file.parent))):
        command = command and command.replace(f"{{{name}}}", shlex.quote(value))
    return command or settings.test


@dataclass(frozen=True)
class FileMiner:
    recipe: Recipe
    project: Project
    document: Document
    held_out: bool

    def mine(self) -> MinedFile:
        try:
            return self._mine_file(self.document.path)
        except TestsFail as error:
            return self._refuse("its own tests do not always pass", str(error))

    def _mine_file(self, path: str) -> MinedFile:
        check = establish(self.project, command_for(self.recipe, path), self.recipe.code.success, path)
        tokens, functions, rejected = tokenise(self.document.text, path), [], []
        usual = steady_lines(self.project.run(check.command, path).output)
        for function in find_functions(self.document.text, path):
            try:
                functions.append(self._mine_function(function, tokens, check, usual))
                reference = text_of(self.document.text.split("\n"), function.lines)
                content = with_lines(self.project.read(path), function.lines, reference)
                if check.fault(run := self.project.run(check.command, path, content)):
                    return self._refuse(FLAKY, symptom(run, usual))
            except _Unusable as why:
                rejected.append(Rejected(id=f"{self.document.id}:{function.name}", reason=str(why)))
        return MinedFile(check=check, functions=functions, rejected=rejected)

    def _refuse(self, reason: str, detail: str) -> MinedFile:
        return MinedFile(rejected=[Rejected(id=self.document.id, reason=reason, detail=detail)])

    def _mine_function(self, function: Function, tokens: list[Token], check: Check, usual: list[str]) -> MinedFunction:
        lines, settings = function.lines, self.recipe.mining
        own = self.document.text.split("\n")
        text, start = text_of(own, lines), len(text_of(own, Lines(0, lines.start)))
        written = self.project.read(self.document.path).decode(errors="replace").removeprefix("\ufeff").split("\n")
        if text.split() != text_of(written, lines).split():
            raise _Unusable("it holds private data, or is not in UTF-8")
        if len(text) > min(settings.max_answer_chars, settings.max_prompt_chars):
            raise _Unusable("longer than mining.max_answer_chars")
        rng, most = random.Random(text), settings.tasks_per_paragraph
        inside = [it._replace(start=it.start - start) for it in tokens if start <= it.start < start + len(text)]
        faults: list[Fault] = []
        mutations = in_turn(find_mutations(text, inside, rng), lambda it: it.type, rng)
        for tried, mutation in enumerate(islice(mutations, _TRIES_A_TASK * most)):
            if len(faults) == most or (tried == _UNNOTICED and not faults):
                break
            if (run := self._failure(check, lines, faulty := mutation.apply(text), usual)) is not None:
                said = self._masked(symptom(run, usual)) or f"The tests {check.fault(run)}."
                request = mutation.request(rng, self.held_out)
                faults.append(Fault(type=mutation.type, faulty=faulty, request=request, symptom=said))
        if not faults:  # a gap could fail for its syntax alone, in a function that no test calls
            raise _Unusable("no test notices a fault in it")
        spans = islice(in_turn(_runs(function.statements), lambda it: it.end - it.start, rng), _TRIES_A_TASK * most)
        gaps = islice((it for it in spans if self._is_missed(check, it, own, usual)), most)
        return MinedFunction(name=function.name, lines=lines, faults=faults, gaps=list(gaps))

    def _is_missed(self, check: Check, gap: Lines, lines: list[str], usual: list[str]) -> bool:
        """Where a block may not be empty, the gap would always fail. So it must fail with `pass` too."""
        margin = lines[gap.start].removesuffix(lines[gap.start].lstrip())
        idle = f"{margin}pass\n" if self.document.format == "python" else ""
        return self._failure(check, gap, idle, usual) is not None

    def _failure(self, check: Check, lines: Lines, text: str, usual: list[str]) -> Run | None:
        """The run, if the tests fail twice in one way. Reaching a limit depends on the machine, so it is none."""
        path = self.document.path
        content = with_lines(self.project.read(path), lines, text)
        if not (fault := check.fault(first := self.project.run(check.command, path, content))) or first.outcome.stopped:
            return None
        again = self.project.run(check.command, path, content)
        is_same = steady_lines(symptom(again, usual)) == steady_lines(symptom(first, usual))
        return first if is_same and check.fault(again) == fault else None

    def _masked(self, text: str) -> str:
        return private.mask(text, private.anywhere(text, self.recipe.data.private_patterns), " " * len(text))[0]


def text_of(lines: list[str], span: Lines) -> str:
    return "".join(f"{line}\n" for line in lines[span.start : span.end])


def _runs(statements: Iterable[Lines]) -> Iterator[Lines]:
    """One to five statements, each starting where the last ends."""
    ends = {each.start: each.end for each in reversed(list(statements))}
    for start, end in sorted(ends.items()):
        for _ in range(_MOST_STATEMENTS):
            yield Lines(start, end)
            if end not in ends:
                break
            end = ends[end]


def project_at(domain: Domain, archive: Path, digest: str = "") -> Project:
    return open_project(archive, domain.sandbox, domain.recipe.code.seconds, digest)


def mine_split(domain: Domain, split: Split) -> tuple[Project, list[tuple[Document, MinedFile | None]]]:
    """Each file of the project on this side. Those beyond `mining.max_programs` are not mined."""
    if "mined" not in split.shared:
        project = project_at(domain, split.workdir / DATA_PREP / PROJECT)
        establish(project, domain.recipe.code.test, domain.recipe.code.success)
        split.shared["mined"] = project, _mine(domain.recipe, project, split)
    return split.shared["mined"]


def _mine(recipe: Recipe, project: Project, split: Split) -> list[tuple[Document, MinedFile | None]]:
    journal, first = (
        Journal(split.workdir / CACHE / "mined-code.jsonl"),
        next(iter(name_sources(recipe.collect.sources))),
    )
    documents = [each for each in split.documents() if each.kind == SOURCE and each.source == first]
    chosen = sorted(documents, key=lambda it: seeded_uniform(recipe.seed, "mine", it.path))
    chosen = chosen[: recipe.mining.max_programs or None]

    def mine(document: Document) -> MinedFile:
        key = digest(
            __version__, project.digest, document.id, document.text, split.name, recipe.settings("code", "mining")
        )
        if key not in journal.rows:
            journal.add({key: FileMiner(recipe, project, document, split.name == "val").mine().model_dump()})
        return MinedFile.model_validate(journal.rows[key])

    found: dict[str, MinedFile] = {}
    pool = ThreadPoolExecutor(cores())
    try:
        with progress("mining files", len(chosen)) as advance:
            for document, mined in zip(chosen, pool.map(mine, chosen), strict=True):
                found[document.id] = mined
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    rejected = [row for each in found.values() for row in each.rejected]
    if whole := [each.rejected[0] for each in found.values() if not each.check]:
        log.warning("%d files give no tasks. %s: %s. %s", len(whole), whole[0].id, whole[0].reason, whole[0].detail)
    split.unused.extend(rejected)
    functions = sum(len(each.functions) for each in found.values())
    split.counts["mined"] = {
        "files": len(found),
        "functions": functions,
        "unused": Counter(it.reason for it in rejected),
    }
    return [(document, found.get(document.id)) for document in documents]
