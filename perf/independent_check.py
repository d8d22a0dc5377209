"""Checks harnesses against whole programs: `python perf/independent_check.py FOLDER...`.

Each program is compiled as it stands and run with a trace (whole_program.py). Then a paragraph's harness is given the
storage with which the program entered that paragraph, and what its files and subprograms answered. It must leave the
same bytes in every record, display and write the same, and go to the same place (trace_comparison.py). The status
is 1 if any does not.
"""

import argparse
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trace_comparison import Comparison, NotCompared, follow
from whole_program import OPENING, PROGRAM_SUFFIXES, DoesNotRun, Kind, TracedProgram, run_whole

from hopperline.data.decode import decode
from hopperline.domains.cobol.corpus import documents
from hopperline.domains.cobol.corpus.library import Library
from hopperline.domains.cobol.execution.host import (
    GNUCOBOL,
    Build,
    Detail,
    Dialect,
    build_host,
    pack_patches,
)
from hopperline.domains.cobol.execution.program import Program, read_programs
from hopperline.domains.cobol.mining.miner import Bench
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.syntax.statements import has_statement
from hopperline.domains.cobol.syntax.tokens import Unminable, spell, texts
from hopperline.domains.corpus import UnusableFile
from hopperline.records import Document, RawFile
from hopperline.sandbox import Sandbox

DIALECTS: tuple[Dialect, ...] = ("ibm", "gnucobol", "mf")
_OF_THE_HARNESS = ("-free", "-fstatic-call")  # flags that concern its own layout and its calls to the host


@dataclass
class Tally:
    files: Counter[str] = field(default_factory=Counter)
    entries: Counter[str] = field(default_factory=Counter)
    """Those that agree, by what they do."""
    agreeing: set[tuple[Path, str, int]] = field(default_factory=set)
    """Each paragraph with such an entry, by its file, its program and its number."""
    rejected: Counter[str] = field(default_factory=Counter)
    not_compared: Counter[str] = field(default_factory=Counter)
    disagreements: list[str] = field(default_factory=list)

    def report(self) -> str:
        def section(title: str, counts: Counter[str]) -> list[str]:
            return [f"{title}: {counts.total()}", *(f"{count:8} {name}" for name, count in counts.most_common())]

        return "\n".join(
            [
                *section("files", self.files),
                f"programs with an entry that agrees: {len({each[:2] for each in self.agreeing})}",
                f"paragraphs with an entry that agrees: {len(self.agreeing)}",
                f"entries compared: {self.entries.total() + len(self.disagreements)}",
                *section("entries that agree", self.entries),
                *section("paragraphs rejected", self.rejected),
                *section("entries not compared", self.not_compared),
                f"disagreements: {len(self.disagreements)}",
                *self.disagreements,
            ]
        )


def _read_document(path: Path) -> Document:
    return documents.read(RawFile(source="check", path=str(path), license=""), decode(path.read_bytes()))


class Check:
    def __init__(self, max_paragraphs: int, max_entries: int) -> None:
        self.max_paragraphs, self.max_entries = max_paragraphs, max_entries
        self.tally, self.sandbox = Tally(), Sandbox(toolchain=GNUCOBOL)
        self._programs: set[tuple[Path, str]] = set()
        self._bodies: set[str] = set()
        self._features: Counter[frozenset[str]] = Counter()

    def check_folder(self, folder: Path, pattern: str = "*") -> None:
        files = sorted(each for each in folder.resolve().rglob("*") if each.is_file())
        books = [each for each in files if each.suffix.lower() == ".cpy"]
        library = Library(list(_usable_documents(books)))
        for source in (each for each in files if each.suffix.lower() in PROGRAM_SUFFIXES and each.match(pattern)):
            folders = list(dict.fromkeys([source.parent, *(each.parent for each in books)]))
            self.tally.files[self._check_file(source, folders, library)] += 1

    def _check_file(self, source: Path, folders: Sequence[Path], library: Library) -> str:
        """Says what became of the file."""
        for dialect in DIALECTS:
            flags = [
                each for each in Build(dialect=dialect, osvs_arithmetic=False).flags if each not in _OF_THE_HARNESS
            ]
            try:
                programs = run_whole(source, flags, folders, self.sandbox)
            except DoesNotRun as error:
                failure = str(error)
                continue
            for traced in programs:
                if traced.events and (traced.source, traced.name) not in self._programs:
                    self._programs.add((traced.source, traced.name))
                    self._check_program(traced, dialect, library)
            return f"run as {dialect}"
        return failure

    def read(self, source: Path, library: Library) -> list[Program]:
        """As the miner is given it."""
        document = _read_document(source)
        return read_programs(document.text, document.format, library.used_by(document, document.format))

    def _check_program(self, traced: TracedProgram, dialect: Dialect, library: Library) -> None:
        starts = defaultdict(list)
        for at, event in enumerate(traced.events):
            if event.kind == Kind.ENTER:
                starts[event.number].append(at)
        try:
            program = next((it for it in self.read(traced.source, library) if it.name.upper() == traced.name), None)
        except (Unminable, UnusableFile) as error:
            self.tally.rejected[error.reason] += len(starts)
            return
        numbers = program and _match_paragraphs(program, traced)
        if not program or not numbers:
            self.tally.disagreements.append(f"{traced.source.name}: cobc finds other paragraphs in {traced.name}")
            return
        bench, checked = Bench(program, [dialect], self.sandbox), 0
        waiting = {each: frozenset(traced.features[each]) for each in starts}
        while waiting and checked < self.max_paragraphs:
            # The kind of paragraph that has been checked least comes first, and one that recurs is checked once.
            chosen = min(waiting, key=lambda each: (self._features[waiting[each]], -len(waiting[each])))
            features, paragraph = waiting.pop(chosen), program.paragraphs[numbers[chosen]]
            if has_statement(paragraph.body) and (body := spell(paragraph.body)) not in self._bodies:
                self._bodies.add(body)
                self._features[features] += 1
                checked += 1
                try:
                    self._check_paragraph(bench, traced, numbers, starts[chosen])
                except Unminable as error:
                    self.tally.rejected[error.reason] += 1

    def _check_paragraph(self, bench: Bench, traced: TracedProgram, numbers: list[int], starts: list[int]) -> None:
        program, tally = bench.program, self.tally
        paragraph = program.paragraphs[numbers[traced.events[starts[0]].number]]
        reach, where = bench.reach(paragraph), f"{traced.source.name} {paragraph.name}"
        distinct = list({traced.events[at].storage: at for at in reversed(starts)}.values())[::-1]
        count = min(self.max_entries, len(distinct))
        spread = [distinct[n * (len(distinct) - 1) // max(1, count - 1)] for n in range(count)]

        def compare(observed: ObservedFields) -> None:
            comparison = Comparison(observed, traced)
            source = comparison.harness.source([program.rewritten[paragraph.number].code])
            passages, inputs, skipped = [], [], []
            for start in spread:
                try:
                    if not source.isascii():
                        raise NotCompared(
                            "the harness holds text outside ASCII in a code page, and cobc as it is written"
                        )
                    passage = follow(traced, start, numbers, reach)
                    inputs.append(comparison.pack(passage))
                    passages.append(passage)
                except NotCompared as reason:
                    skipped.append(str(reason))
            with build_host(source, comparison.harness, self.sandbox) as host:
                *runs, bare = host.run([*inputs, pack_patches([])], (0,), comparison.storage, Detail.WITH_FIELDS)[0]
            tally.not_compared.update(skipped)
            for passage, run in zip(passages, runs, strict=True):
                try:
                    difference = comparison.difference(passage, run) or comparison.initial_difference(bare)
                except NotCompared as reason:
                    tally.not_compared[str(reason)] += 1
                    continue
                if difference:
                    tally.disagreements.append(f"{where}: {difference}")
                else:
                    tally.entries[passage.effect] += 1
                    tally.agreeing.add((traced.source, traced.name, paragraph.number))

        bench.in_first_dialect(paragraph, reach, compare)


def _usable_documents(paths: Sequence[Path]) -> Iterator[Document]:
    for path in paths:
        try:
            yield _read_document(path)
        except UnusableFile:
            continue


def _match_paragraphs(program: Program, traced: TracedProgram) -> list[int] | None:
    """Hopperline's number for each of cobc's paragraphs, if the two find the same ones."""
    # Outside debugging mode, cobc takes a section that is USE FOR DEBUGGING for a comment.
    dropped = {each.name for each in program.paragraphs if "DEBUGGING" in texts(each.body[:3])} - {*traced.paragraphs}
    ours = [(OPENING, 0), *((it.name, it.number) for it in program.paragraphs[1:] if it.section not in dropped)]
    if ours[1:2] == [("DECLARATIVES", 1)]:  # the program then starts at END DECLARATIVES
        ours = [(OPENING if name == "END" else name, number) for name, number in ours[2:]]
    return [number for _, number in ours] if [name for name, _ in ours] == traced.paragraphs else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--paragraphs", type=int, default=12, help="the most to check in one program")
    parser.add_argument("--entries", type=int, default=3, help="the most to check of one paragraph")
    parser.add_argument("--only", default="*", help="a pattern for the names of the files to run")
    arguments = parser.parse_args()
    check = Check(arguments.paragraphs, arguments.entries)
    for folder in arguments.folders:
        check.check_folder(folder, arguments.only)
    print(check.tally.report())
    if not check.tally.entries and not check.tally.disagreements:
        parser.error("no entry was compared. Name a folder with .cbl or .cob programs that run as they stand")
    return int(bool(check.tally.disagreements))


if __name__ == "__main__":
    sys.exit(main())
