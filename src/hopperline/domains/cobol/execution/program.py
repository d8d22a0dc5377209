"""A program as the miner sees it: its data, its paragraphs, and what each needs in order to run alone."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from hopperline.domains.cobol.execution.rewriting import SECTION_END, Rewritten, Surroundings, rewrite
from hopperline.domains.cobol.syntax.copybooks import Expander
from hopperline.domains.cobol.syntax.data import DataDivision
from hopperline.domains.cobol.syntax.outline import Divisions, Paragraph, programs
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.stand_ins import IMPLICIT, STAND_INS
from hopperline.domains.cobol.syntax.tokens import Token, Unminable, texts, tokenise, words


@dataclass(frozen=True)
class Reach:
    """What running one paragraph takes."""

    last: int
    """The end of the section or THRU range that it heads, or its own number."""
    included: list[int]
    left_for: list[int]
    """Paragraphs outside, to which a GO TO leads. The test ends there."""


class Program:
    def __init__(self, divisions: Divisions, missing: Sequence[str]) -> None:
        self.missing, self.name = missing, divisions.title[-1].text.strip("\"'")
        self.data = DataDivision(divisions.environment, [*divisions.data, *_implicit_blocks(divisions)])
        self.paragraphs = divisions.paragraphs()
        self.blocks = [name for name in ("EIBRESP", "SQLCODE", "DIBSTAT") if name in texts(divisions.procedure)]
        self._surroundings: dict[str | None, Surroundings] = {}

    @cached_property
    def rewritten(self) -> list[Rewritten]:
        return [rewrite(paragraph.body, self.surroundings(paragraph)) for paragraph in self.paragraphs]

    def surroundings(self, paragraph: Paragraph) -> Surroundings:
        """Sections are flattened, so a name that several of them hold is settled here."""
        if (section := paragraph.section) not in self._surroundings:
            ends = {each.section: each.number for each in self.paragraphs}
            labels: dict[str, tuple[int, int]] = {SECTION_END: (ends[section], ends[section])}
            for each in sorted(self.paragraphs, key=lambda each: each.section == section):
                heads_section = texts(each.header[1:2]) == ["SECTION"]
                labels[each.name] = each.number, ends[each.section] if heads_section else each.number
                labels[f"{each.name} OF {each.section}"] = labels[each.name]
            self._surroundings[section] = Surroundings(labels=labels, files=self.data.files, blocks=self.blocks)
        return self._surroundings[section]

    def reach(self, paragraph: Paragraph) -> Reach:
        first = head = paragraph.number
        while head and not self.paragraphs[head - 1].body and self.paragraphs[head - 1].section == paragraph.section:
            head -= 1
        ranges = (span for each in self.rewritten for span in each.performed.values())
        # A section that nothing performs is still run whole if the paragraph jumps within it.
        section = self.surroundings(paragraph).labels.get(paragraph.section or "", (-1, -1))
        jumps = any(first < start <= section[1] for start, _ in self.rewritten[first].left_for.values())
        alone = section[1] if jumps and head <= section[0] else first
        last = max((end for start, end in ranges if head <= start <= first <= end), default=alone)
        included: set[int] = set()
        waiting = [(first, last)]
        while waiting:
            start, end = waiting.pop()
            if end < start:
                raise Unminable("THRU range that runs backwards", self.paragraphs[start].name)
            for number in set(range(start, end + 1)) - included:
                included.add(number)
                waiting += self.rewritten[number].performed.values()
        left_for = {span[0] for number in included for span in self.rewritten[number].left_for.values()}
        return Reach(last, sorted(included), sorted(left_for - included))


def read_programs(text: str, format: Format, books: Mapping[str, str]) -> list[Program]:
    expander = Expander(text, format, {**STAND_INS, **books})
    names = texts(tokens := expander.expand())
    if "REPLACE" in names and names[names.index("REPLACE") + 1 :][:1] in (["=="], ["LEADING"], ["TRAILING"], ["ALSO"]):
        raise Unminable("REPLACE statement")
    return [Program(divisions, list(expander.missing)) for divisions in programs(tokens)]


def _implicit_blocks(divisions: Divisions) -> Iterator[Token]:
    """The interface blocks that a translator would declare."""
    declared = {name for level, name in pairwise(texts(divisions.data)) if level.isdigit()}
    names = texts([*divisions.data, *divisions.procedure])
    for block, use in IMPLICIT.items():
        used = {name for name in set(names) if re.match(use, name)}
        block_names = {token.text for token in tokenise(STAND_INS[block], "fixed")}
        if (used := used & block_names) and not used & declared:
            yield from words(". WORKING-STORAGE SECTION.")
            yield from tokenise(STAND_INS[block], "fixed")
