"""What differs between the texts of two versions of a program, once layout, case and comments are set aside."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from difflib import SequenceMatcher
from itertools import dropwhile, takewhile

from hopperline.domains.cobol.execution.program import Program
from hopperline.domains.cobol.execution.rewriting import Step
from hopperline.domains.cobol.syntax.copybooks import copies
from hopperline.domains.cobol.syntax.outline import FILE_LEVEL, OPENING, SECTION_LEVEL, entries, is_boundary
from hopperline.domains.cobol.syntax.source import DIRECTIVE
from hopperline.domains.cobol.syntax.statements import PHRASE, VERBS, pieces
from hopperline.domains.cobol.syntax.tokens import Token, texts, tokenise
from hopperline.domains.cobol.verification.declarations import Declarations
from hopperline.domains.cobol.verification.flow import falling_through

_DIRECTIVE_LINE = re.compile(r"(?im)^(?:.{6})? *(?:>>|\$(?:SET|IF|ELSE|END)\b).*")
_NUMBERED = re.compile(r"HL-[PE]\d+")
_CATCH_ALLS = ("ELSE", "OTHER")
_OWN_STORAGE = ("WORKING-STORAGE", "LOCAL-STORAGE")


class Version:
    """A program, with each paragraph under a name that it also has in the other version."""

    def __init__(self, program: Program) -> None:
        self.program, self._declarations = program, Declarations(program.data)
        counts, seen = Counter(each.name for each in program.paragraphs), Counter[str]()
        self.names: list[str] = []
        for each in program.paragraphs:
            name = f"{each.name} OF {each.section}" if counts[each.name] > 1 and each.section else each.name
            seen[name] += 1
            self.names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self.falls_through = falling_through(program)

    def following(self, number: int) -> str:
        return self.names[number + 1] if self.names[number + 1 :] else "the end of the program"

    def statements(self, number: int) -> list[Hashable]:
        """For each step, all that decides what it does."""
        program, own = self.program, self.program.rewritten[number]
        settings = program.configuration.text, program.reading.options, program.encoding
        spans = {name: tuple(self.names[first : last + 1]) for name, (first, last) in own.performed.items()}

        def describe(step: Step) -> Hashable:
            code = [each for each in step.stub.code if not _NUMBERED.fullmatch(each.text)] if step.stub else []
            performed = [span for name, span in spans.items() if name.split()[0] in step.piece.names]
            performed += [
                tuple(self.names[first : last + 1]) for first, last in (step.stub.performed if step.stub else ())
            ]
            jumps, conditional = step.stub.jumps if step.stub else [], [each.conditional for each in step.piece.tokens]
            declared = self._declarations.behind([*step.piece.tokens, *code])
            return settings, declared, *performed, *jumps, any(conditional)

        return list(map(describe, own.steps))

    def to_reach(self, number: int, other: "Version") -> set[int]:
        """The statements that tests must reach to try what is new in this paragraph."""
        steps, twin = self.program.rewritten[number].steps, other.numbers.get(self.names[number])
        matcher = SequenceMatcher(None, self.statements(number), [] if twin is None else other.statements(twin), False)
        changed = (at for tag, start, end, *_ in matcher.get_opcodes() if tag != "equal" for at in range(start, end))
        verbs, wanted = {at for at, step in enumerate(steps) if step.piece.kind in VERBS}, set()
        for at in changed:
            if steps[at].has_scope or steps[at].piece.kind in ("WHEN", "ELSE", PHRASE):
                wanted.add(min((each for each in verbs if each > at), default=at))
            wanted.add(at)
        # A catch-all that does nothing needs no test.
        idle = {
            at for at in verbs if steps[at].piece.kind == "CONTINUE" and steps[at - 1].piece.names[-1] in _CATCH_ALLS
        }
        return wanted & verbs - idle


def outside_paragraphs(old: Program, new: Program) -> Iterator[tuple[str, str]]:
    """The changes that running paragraphs cannot judge: where each is, and what."""
    for (place, what, before), (*_, after) in zip(_untestable(old), _untestable(new), strict=True):
        if before != after:
            yield place, f"{what} changed, and no paragraph's test can show what that does"
    first, second = (dict(_sections(each.divisions.data)) for each in (old, new))
    for name in (name for name, section in first.items() if {section, second.get(name)} == {*_OWN_STORAGE}):
        yield "DATA DIVISION", f"{name} moved to {second[name]}, which changes how long it keeps its value"


def _untestable(program: Program) -> Iterator[tuple[str, str, object]]:
    divisions, expander = program.divisions, program.reading.expander
    lines = (
        line for each in expander.texts for line in _DIRECTIVE_LINE.findall(each.text) if not DIRECTIVE.match(line)
    )
    tokens = program.reading.tokens
    cards = [tokens[at].text for at in takewhile(lambda at: not is_boundary(tokens, at), range(len(tokens)))]
    yield (
        "IDENTIFICATION DIVISION",
        "a compiler directive",
        (cards, [line.lstrip(" 0123456789").upper().split() for line in lines]),
    )
    yield "IDENTIFICATION DIVISION", "PROGRAM-ID", (texts(divisions.identification), divisions.outer is None)
    files = dropwhile(lambda name: name not in ("INPUT-OUTPUT", "FILE-CONTROL"), texts(divisions.environment))
    yield "ENVIRONMENT DIVISION", "a file's SELECT", list(files)
    yield "DATA DIVISION", "data that files, screens or other programs share", list(_shared_data(divisions.data))
    yield "DATA DIVISION", "an EXEC block", [each.names for each in pieces(divisions.data) if each.kind == "EXEC"]
    statements = ((read, each) for read in expander.texts for each in copies(read.text, read.format))
    missing = [
        texts(each for each in tokenise(read.text, read.format) if copy.statement[0] <= each.start < copy.statement[1])
        for read, copy in statements
        if copy.name in expander.missing
    ]
    yield "DATA DIVISION", "the COPY of a missing copybook", missing
    yield OPENING, "its USING or RETURNING", texts(program.paragraphs[0].header)


def _sections(division: list[Token]) -> Iterator[tuple[str, str]]:
    section = ""
    for entry in entries(division):
        section = entry.name if entry.level == SECTION_LEVEL else section
        if entry.level in (1, 77) and entry.name != "FILLER":
            yield entry.name, section


def _shared_data(division: list[Token]) -> Iterator[Hashable]:
    section, is_shared = "", False
    for entry in entries(division):
        if entry.level == SECTION_LEVEL:
            section = entry.name
        if entry.level in (FILE_LEVEL, 1, 77):
            is_shared = section not in _OWN_STORAGE or not {"EXTERNAL", "GLOBAL"}.isdisjoint(texts(entry.tokens))
        if is_shared and entry.level not in (SECTION_LEVEL, 88, 78):
            yield tuple(texts(entry.tokens))
