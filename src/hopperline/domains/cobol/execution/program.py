"""A program as the miner sees it: its data, its paragraphs, and what each needs in order to run alone."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from hopperline.domains.cobol.execution.rewriting import SECTION_END, Rewritten, Surroundings, rewrite
from hopperline.domains.cobol.syntax.data import DataDivision
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.stand_ins import IMPLICIT, STAND_INS
from hopperline.domains.cobol.syntax.statements import VERBS
from hopperline.domains.cobol.syntax.tokens import Expander, Token, Unminable, texts, tokenise, words

OPENING = "PROCEDURE DIVISION"
"""The name of the statements that come before any header."""
_NAME = re.compile(r"\w[\w-]*")


@dataclass(frozen=True)
class Paragraph:
    """A paragraph, or what stands between a section's header and its first paragraph."""

    number: int
    name: str
    section: str | None
    header: list[Token]
    body: list[Token]


@dataclass(frozen=True)
class Reach:
    """What running one paragraph takes."""

    last: int
    """The end of the section or THRU range that it heads, or its own number."""
    included: list[int]
    left_for: list[int]
    """Paragraphs outside, to which a GO TO leads. The test ends there."""


class Program:
    def __init__(self, tokens: Sequence[Token], missing: Sequence[str]) -> None:
        self.missing = missing
        names = texts(tokens)
        starts = {names[at - 1]: at - 1 for at in reversed(range(1, len(names))) if names[at] == "DIVISION"}
        procedure = starts.get("PROCEDURE", len(names))
        data = starts.get("DATA", procedure)
        body = names.index(".", procedure) + 1 if "." in names[procedure:] else len(names)
        self.name = next((name.strip("\"'") for name in names[1:3] if name != "."), "")
        division = [*tokens[data:procedure], *_implicit_blocks(names, procedure)]
        self.data = DataDivision(tokens[starts.get("ENVIRONMENT", data) : data], division)
        self.paragraphs = _paragraphs(tokens[procedure:body], tokens[body:])
        self.blocks = [name for name in ("EIBRESP", "SQLCODE", "DIBSTAT") if name in names[procedure:]]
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


def programs(text: str, format: Format, books: Mapping[str, str]) -> Iterator[Program]:
    expander = Expander({**STAND_INS, **books}, format)
    tokens = expander.expand(tokenise(text, format))
    names = texts(tokens)
    if "REPLACE" in names and names[names.index("REPLACE") + 1 :][:1] in (["=="], ["LEADING"], ["TRAILING"], ["ALSO"]):
        raise Unminable("REPLACE statement")
    starts = [at for at, name in enumerate(names) if name in ("PROGRAM-ID", "FUNCTION-ID")]
    closers = {("END", "PROGRAM"), ("END", "FUNCTION"), ("IDENTIFICATION", "DIVISION"), ("ID", "DIVISION")}
    for start, limit in zip(starts, [*starts[1:], len(names)], strict=False):
        end = next((at for at in range(start, limit - 1) if (names[at], names[at + 1]) in closers), limit)
        yield Program(tokens[start:end], list(expander.missing))


def _implicit_blocks(names: list[str], procedure: int) -> Iterator[Token]:
    """The interface blocks that a translator would declare."""
    declared = {name for level, name in pairwise(names[:procedure]) if level.isdigit()}
    for block, use in IMPLICIT.items():
        used = {name for name in set(names) if re.match(use, name)}
        block_names = {token.text for token in tokenise(STAND_INS[block], "fixed")}
        if (used := used & block_names) and not used & declared:
            yield from words(". WORKING-STORAGE SECTION.")
            yield from (Token(token.text, token.glued) for token in tokenise(STAND_INS[block], "fixed"))


def _paragraphs(opening: Sequence[Token], tokens: Sequence[Token]) -> list[Paragraph]:
    names = texts(tokens)
    found = [Paragraph(0, OPENING, None, list(opening), [])]
    at, in_exec, section = 0, False, None
    while at < len(names):
        name, length = names[at], 0
        if not in_exec and (at == 0 or names[at - 1] == ".") and name not in VERBS and _NAME.fullmatch(name):
            rest = names[at + 1 : at + 4]
            if rest[:1] == ["SECTION"] and "." in rest:
                length, section = rest.index(".") + 2, name
            elif rest[:1] == ["."] and not name.startswith("END-IF"):
                length = 2
            elif [name, *rest[:1]] == ["END", "DECLARATIVES"]:
                length, section = 3, None
        if length:
            found.append(Paragraph(len(found), name, section, list(tokens[at : at + length]), []))
        else:
            in_exec = name == "EXEC" or (in_exec and name != "END-EXEC")
            found[-1].body.append(tokens[at])
        at += length or 1
    return found
