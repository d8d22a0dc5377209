"""Finds the gaps and faults in each file that the project's own tests notice."""

import random
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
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
from hopperline.domains.code.language import (
    Function,
    Lines,
    find_functions,
    grammar_of,
    text_of,
    tokenise,
    without_statements,
)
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
FLAKY, _FAILING = "its tests are flaky", "its own tests do not always pass"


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


class _Flaky(Exception):
    pass


def command_for(recipe: Recipe, path: str) -> str:
    """The first of `code.test_for` whose glob matches, or else the whole command."""
    settings, file = recipe.code, PurePosixPath(path)
    command = next((it for glob, it in settings.test_for.items() if matches_globs(path, [glob])), None)
    for name, value in (("path", path), ("stem", file.stem), ("folder", str(file.parent))):
        command = command and command.replace(f"{{{name}}}", shlex.quote(value))
    return command or settings.test


class FileMiner:
    def __init__(self, recipe: Recipe, project: Project, document: Document, held_out: bool) -> None:
        """Raises TestsFail."""
        self.recipe, self.project, self.document, self.held_out = recipe, project, document, held_out
        path = document.path
        self.check = establish(project, command_for(recipe, path), recipe.code.success, path)
        self.usual = steady_lines(project.run(self.check.command, path).output)
        self.lines, self.tokens = document.text.split("\n"), tokenise(document.text, document.format)
        self._first_run = cache(self._run)

    def mine(self, pool: ThreadPoolExecutor) -> MinedFile:
        try:
            found = list(pool.map(self._mine_or_reject, find_functions(self.document.text, self.document.format)))
        except _Flaky as why:
            return MinedFile(rejected=[Rejected(id=self.document.id, reason=FLAKY, detail=str(why))])
        functions = [each for each in found if isinstance(each, MinedFunction)]
        return MinedFile(
            check=self.check, functions=functions, rejected=[it for it in found if isinstance(it, Rejected)]
        )

    def _mine_or_reject(self, function: Function) -> MinedFunction | Rejected:
        try:
            mined = self._mine_function(function)
        except _Unusable as why:
            return Rejected(id=f"{self.document.id}:{function.name}", reason=str(why))
        if self.check.fault(run := self._run(function.lines, text_of(self.lines, function.lines))):
            raise _Flaky(symptom(run, self.usual))
        return mined

    def _mine_function(self, function: Function) -> MinedFunction:
        lines, settings = function.lines, self.recipe.mining
        text = text_of(self.lines, lines)
        written = self.project.read(self.document.path).decode(errors="replace").removeprefix("\ufeff").split("\n")
        if text.split() != text_of(written, lines).split():
            raise _Unusable("it holds private data, or is not in UTF-8")
        if len(text) > min(settings.max_answer_chars, settings.max_prompt_chars):
            raise _Unusable("longer than mining.max_answer_chars")
        if function.statements and not self._is_needed(lines, function.statements):
            raise _Unusable("the tests pass without its statements")
        rng, most = random.Random(text), settings.tasks_per_paragraph
        if not (faults := list(islice(self._faults(function, text, rng), most))):
            raise _Unusable("no test notices a fault in it")  # a gap could fail for its syntax alone
        spans = islice(in_turn(_runs(function.statements), lambda it: it.end - it.start, rng), _TRIES_A_TASK * most)
        gaps = islice((it for it in spans if self._failure(it, self._without(it, [it]))), most)
        return MinedFunction(name=function.name, lines=lines, faults=faults, gaps=list(gaps))

    def _faults(self, function: Function, text: str, rng: random.Random) -> Iterator[Fault]:
        """Only in statements that the tests need. Elsewhere, deleting the faulty one would earn the reward."""
        start = len(text_of(self.lines, Lines(0, function.lines.start)))
        inside = [it._replace(start=it.start - start) for it in self.tokens if start <= it.start < start + len(text)]
        mutations, any_found = in_turn(find_mutations(text, inside, rng), lambda it: it.type, rng), False
        for tried, mutation in enumerate(islice(mutations, _TRIES_A_TASK * self.recipe.mining.tasks_per_paragraph)):
            if tried == _UNNOTICED and not any_found:
                return
            statement = function.statement_at(function.lines.start + text.count("\n", 0, mutation.token.start))
            if statement and not self._is_needed(statement, [statement]):
                continue
            if run := self._failure(function.lines, faulty := mutation.apply(text)):
                said = self._masked(symptom(run, self.usual)) or f"The tests {self.check.fault(run)}."
                any_found = True
                yield Fault(
                    type=mutation.type, faulty=faulty, request=mutation.request(rng, self.held_out), symptom=said
                )

    def _without(self, lines: Lines, statements: Iterable[Lines]) -> str:
        return without_statements(self.lines, lines, statements, self.document.format)

    def _is_needed(self, lines: Lines, statements: Iterable[Lines]) -> bool:
        return bool(self.check.fault(self._first_run(lines, self._without(lines, statements))))

    def _run(self, lines: Lines, text: str) -> Run:
        path = self.document.path
        return self.project.run(self.check.command, path, with_lines(self.project.read(path), lines, text))

    def _failure(self, lines: Lines, text: str) -> Run | None:
        """The run, if the tests fail twice in one way. Reaching a limit depends on the machine, so it is none."""
        if not (fault := self.check.fault(first := self._first_run(lines, text))) or first.outcome.stopped:
            return None
        again = self._run(lines, text)
        is_same = steady_lines(symptom(again, self.usual)) == steady_lines(symptom(first, self.usual))
        return first if is_same and self.check.fault(again) == fault else None

    def _masked(self, text: str) -> str:
        return private.mask(text, private.anywhere(text, self.recipe.data.private_patterns), " " * len(text))[0]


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
    settings = recipe.settings("code", "mining") | {"mining.max_programs": 0}  # which changes nothing within a file

    def mine(document: Document) -> MinedFile:
        key = digest(__version__, project.digest, document.id, document.text, split.name, settings)
        if key not in journal.rows:
            try:
                mined = FileMiner(recipe, project, document, split.name == "val").mine(by_function)
            except TestsFail as error:
                mined = MinedFile(rejected=[Rejected(id=document.id, reason=_FAILING, detail=str(error))])
            journal.add({key: mined.model_dump()})
        return MinedFile.model_validate(journal.rows[key])

    found: dict[str, MinedFile] = {}
    by_file, by_function = ThreadPoolExecutor(cores()), ThreadPoolExecutor(cores())
    try:
        with progress("mining files", len(chosen)) as advance:
            for document, mined in zip(chosen, by_file.map(mine, chosen), strict=True):
                found[document.id] = mined
                advance(1)
    finally:
        for pool in (by_function, by_file):
            pool.shutdown(cancel_futures=True)
    rejected = [row for each in found.values() for row in each.rejected]
    if whole := [each.rejected[0] for each in found.values() if not each.check]:
        log.warning("%d files give no tasks. %s: %s. %s", len(whole), whole[0].id, whole[0].reason, whole[0].detail)
    split.unused.extend(rejected)
    functions = sum(len(each.functions) for each in found.values())
    split.counts["mined"] = {
        "files": len(found),
        "functions": functions,
        "languages": Counter(it.format if grammar_of(it.format) else f"{it.format} by lines" for it in chosen),
        "unused": Counter(it.reason for it in rejected),
    }
    return [(document, found.get(document.id)) for document in documents]
