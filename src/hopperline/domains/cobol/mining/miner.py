"""Turns one file's paragraphs into tested harnesses, and says why each of the others is not one."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from hopperline.domains.cobol.execution.harness import Harness
from hopperline.domains.cobol.execution.host import Build, Dialect, DoesNotCompile
from hopperline.domains.cobol.execution.program import Program, Reach, read_programs
from hopperline.domains.cobol.mining.analysis import ProgramAnalysis
from hopperline.domains.cobol.mining.excerpts import Excerpt, excerpt
from hopperline.domains.cobol.mining.framing import frame
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.mining.obstacles import Obstacles
from hopperline.domains.cobol.mining.suite import TestSuite, find_tests
from hopperline.domains.cobol.syntax.outline import Paragraph, programs
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.statements import has_statement
from hopperline.domains.cobol.syntax.tokens import MISSING_COPYBOOK, Unminable, spell, tokenise
from hopperline.domains.cobol.toolchain.installation import cobc, own_reserved_words
from hopperline.sandbox import Sandbox

_MAX_STEPS = 2000
T = TypeVar("T")


@dataclass(frozen=True)
class SourceFile:
    text: str
    format: Format
    books: Mapping[str, str]


@dataclass(frozen=True)
class MinedParagraph:
    paragraph: Paragraph
    excerpt: Excerpt
    observed: ObservedFields
    harness: Harness
    suite: TestSuite

    @property
    def program(self) -> Program:
        return self.observed.analysis.program

    @property
    def reach(self) -> Reach:
        return self.observed.reach

    @property
    def body(self) -> str:
        return self.excerpt.body

    @property
    def digest(self) -> str:
        """The same for two paragraphs that differ only in comments, case and layout."""
        return hashlib.sha256(spell(self.paragraph.body).encode()).hexdigest()[:16]

    @property
    def has_io(self) -> bool:
        """Whether it has a statement of its own on a file or a terminal, a CALL or an EXEC."""
        steps = self.program.rewritten[self.paragraph.number].steps
        return any(step.stub and step.piece.kind not in ("STOP", "GOBACK", "EXIT", "SET") for step in steps)


@dataclass(frozen=True)
class Miner:
    dialects: tuple[Dialect, ...]
    """The first under which a program compiles is used."""
    sandbox: Sandbox

    def mine(self, source: SourceFile) -> Iterator[tuple[str, MinedParagraph | Unminable]]:
        """Each paragraph that does anything, by name."""
        try:
            found = read_programs(source.text, source.format, source.books)
        except Unminable as error:
            unexpanded = programs(tokenise(source.text, source.format))
            yield from ((each.name, error) for it in unexpanded for each in it.paragraphs() if has_statement(each.body))
            return
        for program in found:
            bench = Bench(program, self.dialects, self.sandbox)
            for paragraph in program.paragraphs:
                if has_statement(paragraph.body):
                    try:
                        yield paragraph.name, self._paragraph(bench, paragraph)
                    except Unminable as error:
                        yield paragraph.name, error

    def _paragraph(self, bench: "Bench", paragraph: Paragraph) -> MinedParagraph:
        def mined(observed: ObservedFields) -> MinedParagraph:
            harness = frame(observed, text.reader)
            return MinedParagraph(paragraph, text, observed, harness, find_tests(observed, harness, text, self.sandbox))

        reach, text = bench.reach(paragraph), excerpt(bench.program, paragraph)
        return bench.in_first_dialect(paragraph, reach, mined)


class Bench:
    """One program, with what its paragraphs' harnesses share."""

    def __init__(
        self, program: Program, dialects: Sequence[Dialect], sandbox: Sandbox, also: Iterable[int] = ()
    ) -> None:
        """`also` has records to lay out even if no paragraph names them."""
        self.program, self._dialects, self._sandbox, self._also = program, dialects, sandbox, set(also)
        self._obstacles, self._analysis = Obstacles(program), cache(self._analyse)

    def reach(self, paragraph: Paragraph, through: int = 0) -> Reach:
        if len(self.program.rewritten[paragraph.number].steps) > _MAX_STEPS:
            raise Unminable("too long", f"over {_MAX_STEPS:,} statements")
        self._obstacles.check(reach := self.program.reach(paragraph, through))
        return reach

    def _analyse(self, dialect: Dialect) -> ProgramAnalysis | Unminable:
        encoding, truncates = self.program.encoding, self.program.reading.options.truncates
        build = Build(dialect=dialect, encoding=encoding, truncates=truncates, osvs_arithmetic=False)
        build.not_reserved = sorted(own_reserved_words(cobc()).intersection(self.program.data.declared_names()))
        try:
            return ProgramAnalysis(self.program, build, self._sandbox, self._also)
        except Unminable as error:
            return error

    def in_first_dialect(self, paragraph: Paragraph, reach: Reach, work: Callable[[ObservedFields], T]) -> T:
        """Does the work under the first dialect in which it compiles."""
        failures = []
        for dialect in self._dialects:
            try:
                if isinstance(analysis := self._analysis(dialect), Unminable):
                    raise Unminable(analysis.reason, analysis.detail)
                return work(ObservedFields(analysis, paragraph.number, reach))
            except DoesNotCompile as error:
                failures.append(Unminable("does not compile", str(error)))
            except Unminable as error:
                if "compile" not in error.reason:
                    raise
                failures.append(error)
        missing = self.program.reading.expander.missing
        if missing and any(words in failures[-1].detail for words in ("not defined", "has no fields", "PICTURE")):
            raise Unminable(MISSING_COPYBOOK, " ".join(missing))
        raise failures[-1]
