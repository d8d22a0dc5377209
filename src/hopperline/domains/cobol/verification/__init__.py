"""Finds the programs that a change touches, and checks each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import cast

from hopperline.data.parallel import cores, ordered_map
from hopperline.domains.cobol.corpus.library import Library
from hopperline.domains.cobol.execution.host import Dialect
from hopperline.domains.cobol.execution.program import read_programs
from hopperline.domains.cobol.mining.miner import SourceFile
from hopperline.domains.cobol.syntax.copybooks import member
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.tokens import Unminable
from hopperline.domains.cobol.verification.verdicts import ProgramCheck, describe, unchecked
from hopperline.domains.verification import Change, Equivalence
from hopperline.records import Document
from hopperline.sandbox import Sandbox


@dataclass(frozen=True)
class CobolVerifier:
    dialects: tuple[Dialect, ...]
    sandbox: Sandbox

    def __call__(self, change: Change) -> Iterator[Equivalence]:
        old, new = (_with_books(each, change.includes) for each in (change.old, change.new))
        for path in old.keys() - new.keys():  # a file that has only moved
            moved = [each for each in new.keys() - old.keys() if member(each) == member(path)]
            old |= {moved[0]: old.pop(path)} if len(moved) == 1 else {}
        for path in sorted(old.keys() ^ new.keys()):
            yield unchecked(path, "", f"only the {'old' if path in old else 'new'} version has this program")
        copied = {name for source in (*old.values(), *new.values()) for name in source.books}
        books = [
            {(each.path, each.text) for each in side if each.kind == "copybook"} for side in (change.old, change.new)
        ]
        for path in sorted({path for path, _ in books[0] ^ books[1] if member(path) not in copied}):
            yield unchecked(path, "", "no program here copies it")
        changed = [(path, old[path], source) for path, source in new.items() if old.get(path, source) != source]
        yield from chain.from_iterable(ordered_map(self._check_file, changed, cores()))

    def _check_file(self, versions: tuple[str, SourceFile, SourceFile]) -> list[Equivalence]:
        path, *sources = versions
        try:
            old, new = (read_programs(each.text, each.format, each.books) for each in sources)
        except Unminable as error:
            return [unchecked(path, "", describe(error))]
        if len(old) != 1 or len(new) != 1:
            old, new = (sorted(side, key=lambda program: program.name) for side in (old, new))
            if not old or [each.name for each in old] != [each.name for each in new]:
                return [unchecked(path, "", "the two versions of the file do not hold the same programs")]
        checks = (ProgramCheck(path, *pair, self.dialects, self.sandbox) for pair in zip(old, new, strict=True))
        return [row for check in checks for row in check.rows()]


def _with_books(documents: Sequence[Document], includes: Sequence[Document]) -> dict[str, SourceFile]:
    library = Library([each for each in (*documents, *includes) if each.kind == "copybook"])
    programs = ((each, cast(Format, each.format)) for each in documents if each.kind == "program")
    return {each.path: SourceFile(each.text, format, library.used_by(each, format)) for each, format in programs}
