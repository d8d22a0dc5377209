"""Turns one file's paragraphs into tested harnesses, and says why each of the others is not one."""

import hashlib
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hopperline.domains.cobol.execution.harness import Harness, code_of, frame
from hopperline.domains.cobol.execution.host import Dialect, DoesNotCompile
from hopperline.domains.cobol.execution.layout import probe
from hopperline.domains.cobol.execution.program import Program, Reach, read_programs
from hopperline.domains.cobol.mining.mutants import mutants
from hopperline.domains.cobol.mining.observed import ObservedFields, ProgramAnalysis
from hopperline.domains.cobol.mining.search import TestSuite, find_tests
from hopperline.domains.cobol.syntax.outline import Paragraph, gap_end, programs
from hopperline.domains.cobol.syntax.source import Format, line_end
from hopperline.domains.cobol.syntax.statements import has_statement, pieces
from hopperline.domains.cobol.syntax.tokens import Unminable, spell, texts, tokenise
from hopperline.sandbox import Sandbox

MISSING_COPYBOOK = "missing copybook"
_LEAST_CAUGHT = 0.8


@dataclass(frozen=True)
class SourceFile:
    text: str
    format: Format
    books: Mapping[str, str]


@dataclass(frozen=True)
class MinedParagraph:
    source: SourceFile
    paragraph: Paragraph
    span: tuple[int, int]
    """Its body, in the source's text."""
    reach: Reach
    observed: ObservedFields
    harness: Harness
    suite: TestSuite

    @property
    def program(self) -> Program:
        return self.observed.analysis.program

    @property
    def body(self) -> str:
        return self.source.text[slice(*self.span)]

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
    max_chars: int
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
            analyses: dict[Dialect, ProgramAnalysis | Unminable] = {}
            for paragraph in program.paragraphs:
                if has_statement(paragraph.body):
                    try:
                        yield paragraph.name, self._paragraph(source, program, paragraph, analyses)
                    except Unminable as error:
                        yield paragraph.name, error

    def _paragraph(
        self,
        source: SourceFile,
        program: Program,
        paragraph: Paragraph,
        analyses: dict[Dialect, ProgramAnalysis | Unminable],
    ) -> MinedParagraph:
        span = _span(source, paragraph)
        if span[1] - span[0] > self.max_chars:
            raise Unminable("longer than max_answer_chars")
        reach = program.reach(paragraph)
        if any(step.piece.kind == "ALTER" for number in reach.included for step in program.rewritten[number].steps):
            raise Unminable("ALTER statement")
        for dialect in self.dialects:
            if dialect not in analyses:
                analyses[dialect] = self._analyse(program, dialect)
            try:
                if isinstance(analysis := analyses[dialect], Unminable):
                    raise analysis
                return self._find_tests(source, paragraph, span, reach, analysis)
            except DoesNotCompile as error:
                failure = Unminable("does not compile", str(error))
            except Unminable as error:
                if "compile" not in error.reason:
                    raise
                failure = error
        if program.missing and any(words in failure.detail for words in ("not defined", "has no fields", "PICTURE")):
            raise Unminable(MISSING_COPYBOOK, " ".join(program.missing))
        raise failure

    def _analyse(self, program: Program, dialect: Dialect) -> ProgramAnalysis | Unminable:
        records = program.data.records_for(code_of(program, range(len(program.paragraphs))))
        try:
            return ProgramAnalysis(program, probe(program.data, records, dialect, self.sandbox))
        except Unminable as error:
            return error

    def _find_tests(
        self, source: SourceFile, paragraph: Paragraph, span: tuple[int, int], reach: Reach, analysis: ProgramAnalysis
    ) -> MinedParagraph:
        observed = ObservedFields(analysis, paragraph.number, reach)
        harness = frame(analysis.program, paragraph, reach, analysis.layout, observed.slots, observed.receivers)
        rng = random.Random(spell(paragraph.body))
        candidates = mutants(source.text, span, source.format, pieces(paragraph.body), analysis, rng)
        suite = find_tests(harness, observed, paragraph.body, candidates, source.format, rng, self.sandbox)
        if not suite.mutants:
            raise Unminable("has no mutant")
        if len(suite.caught) < _LEAST_CAUGHT * len(suite.mutants):
            raise Unminable("tests catch too few mutants", f"{len(suite.caught)} of {len(suite.mutants)}")
        return MinedParagraph(source, paragraph, span, reach, observed, harness, suite)


def _span(source: SourceFile, paragraph: Paragraph) -> tuple[int, int]:
    """Where an answer goes. Cut by the rule that cuts answers, it must be the whole body and no more."""
    if any(token.book for token in paragraph.header):
        raise Unminable("stands in a copybook")
    if any(token.book for token in paragraph.body):
        raise Unminable("copies statements from a copybook")
    start, end = line_end(source.text, paragraph.header[-1].end), line_end(source.text, paragraph.body[-1].end)
    body = tokenise(source.text[start:end], source.format)
    if gap_end(body, "paragraph") < len(body) or texts(body) != texts(paragraph.body):
        raise Unminable("shares a line with a header, or has a missing copybook among its statements")
    return start, end
