"""Keeps each program's mined tasks as it ends, so that a stopped run goes on from there."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel, Field

from hopperline.console import log
from hopperline.domains.cobol.corpus.library import Library
from hopperline.domains.cobol.mining.builder import MinedTaskBuilder
from hopperline.domains.cobol.mining.miner import Miner, SourceFile
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.tokens import MISSING_COPYBOOK, Unminable
from hopperline.recipe.tasks import Mining
from hopperline.records import Document, Origin, Rejected, Task
from hopperline.workdir.files import read_rows, sha256, write_rows
from hopperline.workdir.journal import Journal


class MinedProgram(BaseModel):
    """What is kept of it does not say where the program is, so it serves after a move."""

    rejected: list[Rejected] = []
    """Each id is a paragraph's name."""
    kept: list[tuple[str, bool, str]] = []
    """Each paragraph's digest, whether it has I/O, and its dialect."""
    checksums: dict[str, str] = {}
    """Of each kind's file of tasks."""
    file: Path = Field(Path(), exclude=True)
    source: str = Field("", exclude=True)
    path: str = Field("", exclude=True)

    def tasks_file(self, kind: str) -> Path:
        return self.file.with_suffix(f".{kind}.jsonl")

    def is_whole(self) -> bool:
        files = {self.tasks_file(kind): checksum for kind, checksum in self.checksums.items()}
        return all(file.exists() and sha256(file) == checksum for file, checksum in files.items())

    def tasks(self, kind: str) -> Iterator[Task]:
        for task in read_rows(self.tasks_file(kind), Task):
            origin = task.origin.model_copy(update={"source": self.source, "path": self.path})
            id = task.id.replace("::", f":{self.source}/{self.path}:", 1)
            yield task.model_copy(update={"id": id, "origin": origin})

    def unused(self) -> Iterator[Rejected]:
        return (row.model_copy(update={"id": f"{self.source}/{self.path}:{row.id}"}) for row in self.rejected)


@cache
def _code_digest() -> str:
    """Of all the domain's code, so that no result outlives the code that made it."""
    files = sorted(path for path in Path(__file__).parents[1].rglob("*") if path.suffix in (".py", ".c"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def cache_file(folder: Path, *inputs: object) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{hashlib.sha256(repr((_code_digest(), *inputs)).encode()).hexdigest()[:32]}.json"


@dataclass(frozen=True)
class CachedMiner:
    miner: Miner
    library: Library
    kinds: Mapping[str, Callable[[MinedTaskBuilder], Iterable[Task]]]
    limits: Mining
    held_out: bool
    compiler: str
    folder: Path

    def __call__(self, document: Document) -> MinedProgram:
        format = cast(Format, document.format)
        source = SourceFile(document.text, format, self.library.used_by(document, format))
        settings = (
            self.miner.dialects,
            self.limits.model_dump(exclude={"max_programs"}),
            self.held_out,
            self.compiler,
            *self.kinds,
        )
        journal = Journal(file := cache_file(self.folder, source, settings))
        place = {"file": file, "source": document.source, "path": document.path}
        program = MinedProgram(**journal.rows.get("program", {}) | place)
        if journal.rows and program.is_whole():
            return program
        if journal.rows:
            log.warning("The saved tasks of %s are damaged, so it is mined again.", document.id)
        program = MinedProgram.model_validate(place)
        tasks: dict[str, list[Task]] = {kind: [] for kind in self.kinds}
        for name, mined in self.miner.mine(source):
            if isinstance(mined, Unminable):
                program.rejected.append(Rejected(id=name, reason=mined.reason, detail=mined.detail))
                continue
            builder = MinedTaskBuilder(mined, "", Origin(source="", path="", name=name), self.limits, self.held_out)
            for kind, make in self.kinds.items():
                tasks[kind] += islice(make(builder), self.limits.tasks_per_paragraph)
            program.kept.append((mined.digest, mined.has_io, mined.harness.dialect))
        for kind, rows in tasks.items():
            write_rows(program.tasks_file(kind), rows)
            program.checksums[kind] = sha256(program.tasks_file(kind))
        file.unlink(missing_ok=True)
        journal.add({"program": program.model_dump()})
        return program


def missing_copybooks(rejected: Iterable[Rejected]) -> Counter[str]:
    return Counter(book for row in rejected if row.reason == MISSING_COPYBOOK for book in row.detail.split())


def tally(found: Sequence[MinedProgram]) -> dict[str, Any]:
    kept, rejected = [row for each in found for row in each.kept], [row for each in found for row in each.rejected]
    distinct = {digest: has_io for digest, has_io, _ in kept}
    return {
        "paragraphs": len(kept),
        "distinct": len(distinct),
        "distinct_with_io": sum(distinct.values()),
        "dialects": dict(Counter(dialect for *_, dialect in kept)),
        "rejected": dict(Counter(row.reason for row in rejected).most_common()),
        "missing_copybooks": dict(missing_copybooks(rejected).most_common(20)),
    }
