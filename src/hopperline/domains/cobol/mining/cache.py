"""Mines many programs on every core. Each one's result is kept as it ends, so that a stopped run goes on from there."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

from pydantic import BaseModel, SerializeAsAny

from hopperline.domains.cobol.corpus.library import Library
from hopperline.domains.cobol.mining.miner import MISSING_COPYBOOK, Miner, SourceFile
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.tokens import Unminable
from hopperline.domains.cobol.tasks.mined import Setter
from hopperline.domains.interface import Candidates
from hopperline.records import Document, Origin, Rejected, Task
from hopperline.workdir.files import write_rows


class MinedProgram(BaseModel):
    """Of one program."""

    tasks: list[SerializeAsAny[Task]] = []
    rejected: list[Rejected] = []
    kept: list[tuple[str, bool, str]] = []
    """Each paragraph's digest, whether it has I/O, and its dialect."""


@cache
def _method() -> str:
    """So that no result outlives the code that made it."""
    files = sorted(path for path in Path(__file__).parent.parent.rglob("*") if path.suffix in (".py", ".c"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def cache_file(folder: Path, *inputs: object) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{hashlib.sha256(repr((_method(), *inputs)).encode()).hexdigest()[:32]}.json"


@dataclass(frozen=True)
class CachedMiner:
    miner: Miner
    library: Library
    max_prompt_chars: int
    compiler: str
    folder: Path

    def __call__(self, document: Document) -> MinedProgram:
        format = cast(Format, document.format)
        source = SourceFile(document.text, format, self.library.used_by(document, format))
        settings = (self.miner.dialects, self.miner.max_chars, self.max_prompt_chars, self.compiler)
        file = cache_file(self.folder, document.id, source, settings)
        if file.exists():
            return MinedProgram.model_validate_json(file.read_bytes())
        crop = MinedProgram()
        for name, mined in self.miner.mine(source):
            if isinstance(mined, Unminable):
                crop.rejected.append(Rejected(id=f"{document.id}:{name}", reason=mined.reason, detail=mined.detail))
            else:
                origin = Origin(source=document.source, path=document.path, name=name)
                crop.tasks += Setter(mined, document.id, origin, self.max_prompt_chars).tasks()
                crop.kept.append((mined.digest, mined.has_io, mined.harness.dialect))
        write_rows(file, [crop])
        return crop


def tally(crops: Iterable[MinedProgram]) -> Iterator[Candidates]:
    """Each program's tasks, and last the count of it all."""
    distinct: dict[str, bool] = {}
    dialects: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    missing: Counter[str] = Counter()
    for crop in crops:
        distinct |= {digest: has_io for digest, has_io, _ in crop.kept}
        dialects.update(dialect for *_, dialect in crop.kept)
        reasons.update(row.reason for row in crop.rejected)
        missing.update(book for row in crop.rejected if row.reason == MISSING_COPYBOOK for book in row.detail.split())
        yield Candidates(crop.tasks, crop.rejected)
    counts: dict[str, Any] = {
        "paragraphs": dialects.total(),
        "distinct": len(distinct),
        "distinct_with_io": sum(distinct.values()),
        "dialects": dict(dialects),
        "rejected": dict(reasons.most_common()),
        "missing_copybooks": dict(missing.most_common(20)),
    }
    yield Candidates([], counts={"mined": counts})
