"""What a kind of task is made with, from one mined paragraph: the parts of a prompt, tests, and the row."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

from hopperline.domains.cobol.execution.harness import Test, changes, label
from hopperline.domains.cobol.execution.host import TURNS
from hopperline.domains.cobol.execution.judge import ParagraphTask
from hopperline.domains.cobol.mining.excerpts import excerpt
from hopperline.domains.cobol.mining.miner import MinedParagraph
from hopperline.domains.cobol.mining.search import Case
from hopperline.domains.cobol.mining.trace import Example, TraceFormatter
from hopperline.domains.cobol.syntax.data import Field
from hopperline.domains.cobol.syntax.source import RIGHT_MARGIN, Format
from hopperline.domains.cobol.syntax.tokens import Token, Unminable, spell, texts
from hopperline.recipe.tasks import Mining
from hopperline.records import Origin, PromptText

_MOST_REDEFINED = 12


def comment_mark(format: Format) -> str:
    return "      * " if format == "fixed" else "*> "


class MinedTaskBuilder:
    def __init__(self, mined: MinedParagraph, document: str, origin: Origin, limits: Mining, held_out: bool) -> None:
        """`document` is an id."""
        self.budget, self.answer_budget, self.most = (
            limits.max_prompt_chars,
            limits.max_answer_chars,
            limits.tasks_per_paragraph,
        )
        self.mined, self.format, self._origin, self.held_out = mined, mined.excerpt.format, origin, held_out
        self.formatter, self.header = TraceFormatter(mined), mined.excerpt.header
        self._place = f"{document}:{mined.excerpt.place}"

    def row(self, kind: str, suffix: str, prompt: PromptText, reference: str) -> dict[str, Any]:
        """The fields of every CobolTask. `suffix` tells apart the ids of one kind's tasks from this paragraph."""
        names = {"id": f"{kind}:{self._place}{suffix}", "domain": "cobol", "kind": kind, "origin": self._origin}
        return {**names, "prompt": prompt, "reference": reference, "format": self.format}

    @property
    def body_fits(self) -> bool:
        """Whether the whole paragraph may be an answer."""
        return len(self.mined.body) <= self.answer_budget

    def paragraph_task(
        self, kind: str, suffix: str, prompt: str, tests: list[Test], faulty: str | None = None
    ) -> ParagraphTask:
        """A task whose answer is the paragraph's body."""
        row, mined = self.row(kind, suffix, prompt, self.mined.body), self.mined
        return ParagraphTask(**row, paragraph=mined.paragraph.name, harness=mined.harness, tests=tests, faulty=faulty)

    def tests(self, cases: Sequence[Case], counts: Callable[[Case], bool]) -> list[Test]:
        """`counts` says which earn partial credit. `mined.suite.cases` has all that the miner found."""
        return tests_of(self.mined, cases, counts)

    @cached_property
    def examples(self) -> dict[Case, Example]:
        """Each test that can be told in words, shortest first."""
        told = ((case, self.formatter.example(case)) for case in self.mined.suite.cases)
        found = {case: example for case, example in told if example}
        return dict(sorted(found.items(), key=lambda pair: len(self.example("", pair[1]))))

    def is_new(self, case: Case, shown: Sequence[Case]) -> bool:
        """Whether its input differs from that of each example that a prompt shows."""
        example = self.examples.get(case)
        return example is None or all(example.inputs != self.examples[other].inputs for other in shown)

    def comment(self, lead: str, things: Sequence[str] = (), indent: int = 0, gap: str = ", ") -> str:
        """A COBOL comment. It breaks a line only between things, so that no literal is cut."""
        mark = comment_mark(self.format) + " " * indent
        lines, separator = [mark + lead], " "
        for thing in things:
            if len(lines[-1] + separator + thing) > RIGHT_MARGIN and lines[-1] != mark + lead:
                lines[-1] += separator.rstrip()
                lines.append(f"{mark}  {thing}")
            else:
                lines[-1] += separator + thing
            separator = gap
        return "".join(f"{line}\n" for line in lines)

    def listing(self, lead: str, things: Iterable[str], gap: str = ", ") -> str:
        return self.comment(lead, distinct, gap=gap) if (distinct := list(dict.fromkeys(things))) else ""

    def declarations(self, code: Sequence[Token], also: Iterable[Field] = (), in_free_format: bool = False) -> str:
        """The fields that the code names, with the groups that hold them. Each entry is on one line."""
        data, observed = self.mined.program.data, self.mined.observed
        references = list(data.references(code))
        named = {each.field for each in references} | set(also)
        named |= {data.indexes.get(field, field) for field in named}
        watched = set(observed.fields.values())
        named |= {each for field in named for each in field.family() if each in watched}
        named |= {it for field in named for each in (field, *field.ancestors()) for it in _redefined(each, self.mined)}
        named |= {counter for field in named for table in field.tables if (counter := data.counter_of(table))}
        shown = named | {each for field in named for each in field.ancestors()}
        words = set(texts(code))
        entries = [(0, entry) for entry in data.constants if entry[1].text in words]
        for field in data.fields(sorted({each.record for each in shown})):
            if field in shown and field.entry and not field.name.startswith("HL-"):
                depth = sum(1 for _ in field.ancestors())
                entries.append((depth, field.entry))
                entries += [(depth + 1, entry) for name, entry in field.conditions.items() if name in words]
        margin = " " * 7 * (self.format == "fixed" and not in_free_format)
        special = self.mined.program.configuration.text.partition("\n")[2].replace(".\n ", ". ").replace("\n.", ".")
        lines = [*special.splitlines(), *(f"{'  ' * depth}{label(spell(entry))}" for depth, entry in entries)]
        return "".join(f"{margin}{line}\n" for line in lines)

    def text_of(self, numbers: Iterable[int]) -> str | None:
        """None if one of the paragraphs cannot be shown whole, in this one's format."""
        program = self.mined.program
        try:
            found = [excerpt(program, program.paragraphs[number]) for number in numbers]
        except Unminable:
            return None
        whole = all(
            each.format == self.format and not each.reader.books and not each.reader.replacing for each in found
        )
        return "".join(each.header + each.body for each in found) if whole else None

    def externals(self) -> str:
        numbered = enumerate(self.formatter.externals, 1)
        pieces = r"""(?:[^\s'"(]|'[^']*'|"[^"]*"|\((?:[^()]|\([^()]*\))*\)|\()+"""
        return "".join(self.comment(f"[{n}] is", re.findall(pieces, text), gap=" ") for n, text in numbered)

    def example(self, title: str, example: Example) -> str:
        parts = [self.comment(f"{title} given" if example.given else title, example.given)]
        parts += [self.comment(verb, things, indent=2) for verb, things in example.events]
        return "".join(parts) + ("" if example.events else self.comment("does nothing", indent=2))


def _redefined(field: Field, mined: MinedParagraph) -> list[Field]:
    """The entries of what it is another view of, if they are few enough to show."""
    target = field.after("REDEFINES")[:1]
    base = mined.program.data.find(target[0].text) if target else None
    return family if len(family := list(base.family() if base else ())) <= _MOST_REDEFINED else []


def tests_of(mined: MinedParagraph, cases: Sequence[Case], counts: Callable[[Case], bool]) -> list[Test]:
    tests = []
    for case in cases:
        # An answer that asks a stub for more than the original did has already failed by its calls.
        turns = min(TURNS, case.run.behaviour.calls.count("\n"))
        supplied = {key: each[:turns] for key, each in case.input.supplied.items() if turns}
        changed = changes(mined.harness, case.run)
        behaviour = case.run.behaviour._asdict()
        tests.append(Test(given=case.input.given, supplied=supplied, changed=changed, counts=counts(case), **behaviour))
    return tests
