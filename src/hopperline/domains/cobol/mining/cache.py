"""Keeps each program's mined tasks as it ends, so that a stopped run goes on from there."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel, Field

from hopperline.domains.cobol.corpus.library import Library
from hopperline.domains.cobol.mining.builder import MinedTaskBuilder
from hopperline.domains.cobol.mining.miner import Miner, SourceFile
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.tokens import MISSING_COPYBOOK, Unminable
from hopperline.recipe.tasks import Mining
from hopperline.records import Document, Origin, Rejected, Task
from hopperline.workdir.files import write_rows


class MinedProgram(BaseModel):
    rejected: list[Rejected] = []
    kept: list[tuple[str, bool, str]] = []
    """Each paragraph's digest, whether it has I/O, and its dialect."""
    file: Path = Field(Path(), exclude=True)

    def tasks_file(self, kind: str) -> Path:
        return self.file.with_suffix(f".{kind}.jsonl")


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
        program = MinedProgram(file=cache_file(self.folder, document.id, source, settings))
        if all(file.exists() for file in (program.file, *map(program.tasks_file, self.kinds))):
            return MinedProgram(file=program.file, **json.loads(program.file.read_bytes()))
        tasks: dict[str, list[Task]] = {kind: [] for kind in self.kinds}
        for name, mined in self.miner.mine(source):
            if isinstance(mined, Unminable):
                program.rejected.append(Rejected(id=f"{document.id}:{name}", reason=mined.reason, detail=mined.detail))
                continue
            origin = Origin(source=document.source, path=document.path, name=name)
            builder = MinedTaskBuilder(mined, document.id, origin, self.limits, self.held_out)
            for kind, make in self.kinds.items():
                tasks[kind] += islice(make(builder), self.limits.tasks_per_paragraph)
            program.kept.append((mined.digest, mined.has_io, mined.harness.dialect))
        for kind, rows in tasks.items():
            write_rows(program.tasks_file(kind), rows)
        write_rows(program.file, [program])
        return program


def tally(found: Sequence[MinedProgram]) -> dict[str, Any]:
    kept, rejected = [row for each in found for row in each.kept], [row for each in found for row in each.rejected]
    distinct = {digest: has_io for digest, has_io, _ in kept}
    missing = Counter(book for row in rejected if row.reason == MISSING_COPYBOOK for book in row.detail.split())
    return {
        "paragraphs": len(kept),
        "distinct": len(distinct),
        "distinct_with_io": sum(distinct.values()),
        "dialects": dict(Counter(dialect for *_, dialect in kept)),
        "rejected": dict(Counter(row.reason for row in rejected).most_common()),
        "missing_copybooks": dict(missing.most_common(20)),
    }
