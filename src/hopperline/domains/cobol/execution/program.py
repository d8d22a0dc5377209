"""A program as the miner sees it: its data, its paragraphs, and what each needs in order to run alone."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise

from hopperline.domains.cobol.execution.declaratives import assign_handlers
from hopperline.domains.cobol.execution.rewriting import SECTION_END, Rewritten, rewrite
from hopperline.domains.cobol.execution.stubs.embedded import with_whenever
from hopperline.domains.cobol.execution.stubs.stub import Surroundings
from hopperline.domains.cobol.execution.values import encoding_for
from hopperline.domains.cobol.syntax.copybooks import Expander
from hopperline.domains.cobol.syntax.data import DataDivision
from hopperline.domains.cobol.syntax.environment import Options, read_configuration, read_options
from hopperline.domains.cobol.syntax.outline import Divisions, Paragraph, programs
from hopperline.domains.cobol.syntax.replacing import Rule, apply_replace_statements
from hopperline.domains.cobol.syntax.source import WORD, Format
from hopperline.domains.cobol.syntax.stand_ins import IMPLICIT, STAND_INS
from hopperline.domains.cobol.syntax.statements import pieces, targets, written_span
from hopperline.domains.cobol.syntax.tokens import Token, Unminable, join_decimal_commas, spell, texts, tokenise, words

_MAX_REACHED_TOKENS = 60_000
_BLOCKS = ("EIBRESP", "EIBRESP2", "SQLCODE", "DIBSTAT")


@dataclass(frozen=True)
class Reach:
    """What running one paragraph takes."""

    last: int
    """The end of the section or THRU range that it heads, or its own number."""
    included: list[int]
    left_for: list[int]
    """Paragraphs outside, to which a GO TO leads. The test ends there."""


@dataclass(frozen=True)
class Reading:
    """How a file's tokens were come by."""

    expander: Expander
    options: Options
    rules: dict[tuple[int, int], list[Rule]]
    """The REPLACE rules in force at each token that opens a line, by its book and its start."""
    tokens: list[Token]


class Program:
    def __init__(self, divisions: Divisions, reading: Reading) -> None:
        self.reading, self.name = reading, divisions.title[-1].text.strip("\"'")
        self.configuration = read_configuration(divisions.outermost.environment)
        self.divisions = divisions = _with_decimal_commas(divisions) if self.configuration.decimal_comma else divisions
        self.data = DataDivision(divisions, list(_implicit_blocks(divisions)), self.configuration.text)
        self.paragraphs = replace(divisions, procedure=_with_sure_headers(divisions.procedure, self.data)).paragraphs(
            by_area=True
        )
        self.words = set(texts(divisions.procedure))
        self.encoding = encoding_for("".join(each.text for each in reading.tokens if each.is_text))
        self._section_ends = {each.section: each.number for each in self.paragraphs}
        self._labels: dict[str, tuple[int, int]] = {}
        for each in self.paragraphs:
            span = each.number, self._section_ends[each.section] if each.heads_section else each.number
            self._labels[each.name] = self._labels[f"{each.name} OF {each.section}"] = span
        self.unknown_handlers = assign_handlers(self.data.files, self.paragraphs, self._labels, divisions.outer)

    def has(self, *phrase: str) -> bool:
        """Whether these words follow each other in the procedure division."""
        return self.words.issuperset(phrase) and f" {' '.join(phrase)} " in self._spelt

    @cached_property
    def _spelt(self) -> str:
        return " ".join(texts(self.divisions.procedure))

    @cached_property
    def _surroundings(self) -> list[Surroundings]:
        found = [pieces(each.body) for each in self.paragraphs]
        tests_sql = "WHENEVER" in self.words or "WHENEVER" in texts(self.divisions.data)
        blocks = [name for name in _BLOCKS if name in self.words or (name == "SQLCODE" and tests_sql)]
        blocks += ["CURRENT-DATE"] * bool(self.data.find("CURRENT-DATE"))
        every = [piece for each in found for piece in each]
        blocks += ["RETURN-CODE"] * any(
            name == "RETURN-CODE" and at not in written_span(piece)
            for piece in every
            for at, name in enumerate(piece.names)
        )
        embedded = [piece for piece in pieces(self.divisions.data) if piece.kind == "EXEC"]
        cursors = {
            piece.names[3]: spell(piece.tokens[4:-1])
            for piece in (*embedded, *every)
            if piece.names[:3] == ["EXEC", "SQL", "DECLARE"] and "CURSOR" in piece.names
        }
        whenever: dict[str, str] = reduce(lambda state, piece: with_whenever(piece, state), embedded, {})
        common = Surroundings(
            labels={},
            files=self.data.files,
            blocks=blocks,
            exact=True,
            ignores_conditions=self.has("IGNORE", "CONDITION"),
            mnemonics=sorted(self.words.intersection(WORD.findall(self.configuration.text))),
        )
        surroundings = []
        for paragraph, own in zip(self.paragraphs, found, strict=True):
            names = texts(paragraph.body)
            records = self.data.records_for(paragraph.body) if "CALL" in names else set()
            update = {
                "labels": self.labels([*names, *whenever.values(), *_qualified_names(names)], paragraph.section),
                "whenever": whenever,
                "cursors": {name: cursors[name] for name in names if name in cursors},
                "shared": [self.data.records[each][0].name for each in sorted(records & self.data.shared)],
            }
            surroundings.append(common.model_copy(update=update))
            whenever = reduce(lambda state, piece: with_whenever(piece, state), own, whenever)
        return surroundings

    def surroundings(self, paragraph: Paragraph) -> Surroundings:
        return self._surroundings[paragraph.number]

    def labels(self, names: Iterable[str], section: str | None) -> dict[str, tuple[int, int]]:
        """Sections are flattened, so a name that several of them hold is settled here."""
        found = {
            name: self._labels.get(f"{name} OF {section}") or self._labels[name]
            for name in names
            if name in self._labels
        }
        return found | {SECTION_END: (self._section_ends[section], self._section_ends[section])}

    @cached_property
    def rewritten(self) -> list[Rewritten]:
        return [rewrite(paragraph.body, self.surroundings(paragraph)) for paragraph in self.paragraphs]

    @cached_property
    def _range_ends(self) -> dict[int, int]:
        """For each paragraph at which a PERFORM starts, the furthest at which one ends."""
        return dict(sorted(span for each in self.rewritten for span in each.performed.values()))

    def reach(self, paragraph: Paragraph, through: int = 0) -> Reach:
        """It runs at least as far as the paragraph `through`."""
        first = head = paragraph.number
        while head and not self.paragraphs[head - 1].body and self.paragraphs[head - 1].section == paragraph.section:
            head -= 1
        # A section that nothing performs is still run whole if the paragraph jumps within it.
        section = self._labels.get(paragraph.section or "", (-1, -1))
        jumps = any(first < start <= section[1] for start, _ in self.rewritten[first].left_for.values())
        ends = (self._range_ends.get(start, -1) for start in range(head, first + 1))
        last = max((end for end in ends if end >= first), default=section[1] if jumps and head <= section[0] else first)
        last = max(last, through)
        included: set[int] = set()
        waiting, size = [(first, last)], 0
        while waiting:
            start, end = waiting.pop()
            if end < start:
                raise Unminable("THRU range that runs backwards", self.paragraphs[start].name)
            for number in (number for number in range(start, end + 1) if number not in included):
                included.add(number)
                waiting += self.rewritten[number].performed.values()
                if (size := size + len(self.paragraphs[number].body)) > _MAX_REACHED_TOKENS:
                    raise Unminable("performs too much code", f"over {_MAX_REACHED_TOKENS:,} words")
        left_for = {span[0] for number in included for span in self.rewritten[number].left_for.values()}
        return Reach(last, sorted(included), sorted(left_for - included))


def read_programs(text: str, format: Format, books: Mapping[str, str]) -> list[Program]:
    """Debugging lines are code in the programs that say WITH DEBUGGING MODE, and in those that they contain."""

    def read(debugging: bool) -> list[tuple[Divisions, Reading]]:
        expander = Expander(text, format, {**STAND_INS, **books}, debugging)
        reading = Reading(expander, read_options(text, format), {}, [])
        for stretch, rules in apply_replace_statements(expander.expand()):
            reading.tokens.extend(stretch)
            reading.rules.update(
                {(each.book, each.start): rules for each in stretch if each.opens_line} if rules else {}
            )
        return [(divisions, reading) for divisions in programs(reading.tokens)]

    found = read(debugging=False)
    debugs = ["DEBUGGING" in texts(divisions.outermost.environment) for divisions, _ in found]
    if any(debugs):
        found = [pair[wanted] for *pair, wanted in zip(found, read(debugging=True), debugs, strict=False)]
    return [Program(*each) for each in found]


def _with_decimal_commas(divisions: Divisions) -> Divisions:
    data, procedure = map(join_decimal_commas, (divisions.data, divisions.procedure))
    return replace(
        divisions, data=data, procedure=procedure, outer=divisions.outer and _with_decimal_commas(divisions.outer)
    )


def _qualified_names(names: Sequence[str]) -> Iterator[str]:
    return (f"{a} OF {c}" for a, b, c in zip(names, names[1:], names[2:], strict=False) if b in ("OF", "IN"))


def _with_sure_headers(procedure: Sequence[Token], data: DataDivision) -> list[Token]:
    """IBM's compiler supplies a full stop that is missing before a header. Other words in area A are no headers."""
    tokens, labels = list(_isolate_missing(procedure)), targets(procedure)

    def is_header(at: int) -> bool:
        token, following = tokens[at], texts(tokens[at + 1 : at + 3])
        is_label = token.text in labels or following[:1] == ["SECTION"] or following[1:] == ["EXIT"]
        return (
            is_label
            and not data.find(token.text)
            and tokens[at - 1].text not in ("PERFORM", "THRU", "THROUGH", "GO", "TO", "OF", "IN")
        )

    return [token._replace(in_area_a=is_header(at)) if token.in_area_a else token for at, token in enumerate(tokens)]


def _isolate_missing(procedure: Sequence[Token]) -> Iterator[Token]:
    """A missing copybook that stands where a header would is taken to hold paragraphs. It becomes one of its own."""
    for previous, token in pairwise([Token("."), *procedure]):
        if token.text == "COPY" and token.in_area_a and previous.text == ".":
            yield from (token._replace(text="HL-MISSING"), token._replace(text=".", glued=True))
        yield token


def _implicit_blocks(divisions: Divisions) -> Iterator[Token]:
    """The interface blocks that a translator would declare."""
    declared = {name for level, name in pairwise(texts(divisions.data)) if level.isdigit()}
    names = {*texts([*divisions.data, *divisions.procedure])}
    names |= {"SQLCODE"} if "WHENEVER" in names else set()
    for block, use in IMPLICIT.items():
        used = {name for name in names if re.match(use, name)}
        block_names = {token.text for token in tokenise(STAND_INS[block], "fixed")}
        if (used := used & block_names) and not used & declared:
            yield from words(". WORKING-STORAGE SECTION.")
            yield from tokenise(STAND_INS[block], "fixed")
