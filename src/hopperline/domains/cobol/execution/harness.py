"""A program that runs one paragraph alone, with a hole where the paragraph's body goes, and the tests that it takes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from pydantic import BaseModel

from hopperline.console import shorten
from hopperline.domains.cobol.execution.host import Behaviour, Detail, Dialect, Host, Run, pack_patches, patch
from hopperline.domains.cobol.execution.layout import TITLE, Layout, anchor
from hopperline.domains.cobol.execution.program import Program, Reach
from hopperline.domains.cobol.execution.rewriting import TICK, Surroundings
from hopperline.domains.cobol.execution.stubs import key_of
from hopperline.domains.cobol.execution.values import Slot
from hopperline.domains.cobol.syntax.outline import Paragraph
from hopperline.domains.cobol.syntax.tokens import Token, Unminable

_brief = partial(shorten, most=120)
_SIGNS = {("display", "trailing"): 1, ("packed", "trailing"): 2}

Contents = dict[str, str]
"""Fields by name. Each character is one byte."""


class Input(BaseModel):
    given: Contents
    """Written over the program's initial storage, in this order."""
    supplied: dict[str, list[Contents]] = {}
    """For each field that a stub fills, what it gets each time."""


class Harness(BaseModel):
    dialect: Dialect
    head: str
    tail: str
    number: int
    surroundings: Surroundings
    records: list[int]
    """Their sizes."""
    slots: dict[str, Slot]
    receivers: dict[str, int]
    """Where each field that a stub fills starts in its record."""

    def source(self, bodies: Sequence[str]) -> str:
        """Each rewritten body is a variant, which the host chooses by its position."""
        names = [f"HL-V{number}" for number in range(len(bodies))]
        choice = "".join(f" {name}\n" for name in names[1:])
        parts = [self.head, f" GO TO\n{choice} DEPENDING ON HL-VARIANT.\n" if choice else " .\n"]
        for name, body in zip(names, bodies, strict=True):
            parts.append(f"{name}.\n{body}{name}-END. GO TO HL-E{self.number}.\n")
        return "".join([*parts, self.tail])

    def pack(self, case: Input) -> bytes:
        patches = [
            patch(0, 0, (slot := self.slots[name]).record, slot.offset, content.encode("latin-1"))
            for name, content in case.given.items()
        ]
        for receiver, turns in case.supplied.items():
            key, start = key_of(receiver), self.receivers[receiver]
            patches += [
                patch(key, turn, 0, self.slots[name].offset - start, content.encode("latin-1"))
                for turn, contents in enumerate(turns)
                for name, content in contents.items()
            ]
        return pack_patches(patches)

    def run(
        self, host: Host, inputs: Sequence[bytes], variants: Sequence[int] = (0,), detail: Detail = Detail.DIGEST_ONLY
    ) -> Mapping[int, list[Run]]:
        watched = [
            (each.record, each.offset, each.size, _SIGNS.get((each.usage, each.sign), 0))
            for each in self.slots.values()
        ]
        return host.run(inputs, variants, self.records, watched, detail)

    def snapshots(self, run: Run) -> list[dict[str, bytes]]:
        found, at = [], 0
        while at < len(run.fields):
            found.append({name: run.fields[at : (at := at + slot.size)] for name, slot in self.slots.items()})
        return found or [{}]


class Test(Input):
    ending: str
    storage: str
    """A digest of every record afterwards."""
    output: str
    calls: str
    changed: Contents
    """The named fields that changed, to explain a failure by."""
    counts: bool
    """Whether it earns partial credit: doing nothing fails it, and the prompt does not show it."""

    @property
    def behaviour(self) -> Behaviour:
        return Behaviour(self.ending, self.storage, self.output, self.calls)


def changes(harness: Harness, run: Run) -> Contents:
    snapshots = harness.snapshots(run)
    return {name: content.decode("latin-1") for name, content in snapshots[-1].items() if content != snapshots[0][name]}


def code_of(program: Program, numbers: Sequence[int]) -> list[Token]:
    """What these paragraphs name, once their stubs are in place."""
    steps = (step for number in numbers for step in program.rewritten[number].steps)
    return [token for step in steps for token in (step.stub.code if step.stub else step.tokens)]


def frame(
    program: Program,
    paragraph: Paragraph,
    reach: Reach,
    layout: Layout,
    slots: Mapping[str, Slot],
    receivers: dict[str, int],
) -> Harness:
    data = program.data
    records = sorted(data.records_for(code_of(program, reach.included)))
    if faults := [layout.faults[record] for record in records if record in layout.faults]:
        raise Unminable("data does not compile", faults[0])
    bound = {record: number for number, record in enumerate(each for each in records if each in layout.sizes)}
    parts = [
        TITLE,
        data.declarations(records),
        '01 HL-VARIANT PIC 9(4).\n01 HL-WELL PIC X VALUE "0".\nPROCEDURE DIVISION.\n',
        *(
            f'CALL "hl_bind" USING "{n}" BY VALUE ADDRESS OF {anchor(data, record)} RETURNING OMITTED\n'
            for record, n in bound.items()
        ),
        'CALL "hl_begin" USING HL-VARIANT RETURNING OMITTED\n',
        f"PERFORM HL-P{paragraph.number} THRU HL-E{reach.last}\n{_ending('the end')}",
    ]
    hole = 0
    for number in reach.included:
        parts.append(f"HL-P{number}.\n{TICK}")
        if number == paragraph.number:
            hole = len(parts)
        else:
            parts.append(program.rewritten[number].code)
        parts.append(f"HL-E{number}. CONTINUE.\n")
        if number + 1 not in reach.included:
            following = program.paragraphs[number + 1 : number + 2]
            parts.append(f"HL-F{number}.\n{_ending(f'GO TO {following[0].name}' if following else 'GOBACK')}")
    parts += [f"HL-P{n}.\nHL-E{n}.\n{_ending(f'GO TO {program.paragraphs[n].name}')}" for n in reach.left_for]

    around, known = program.surroundings(paragraph), {*reach.included, *reach.left_for}
    labels = {name: span for name, span in around.labels.items() if span[0] in known and " OF None" not in name}
    declared = {each.name for each in data.fields(records)}
    return Harness(
        dialect=layout.dialect,
        head="".join(parts[:hole]),
        tail="".join(parts[hole:]),
        number=paragraph.number,
        surroundings=Surroundings(
            labels=labels,
            files={name: file for name, file in around.files.items() if file.status in declared},
            blocks=[name for name in around.blocks if name in declared],
        ),
        records=[layout.sizes[record] for record in bound],
        slots={name: replace(slot, record=bound[slot.record]) for name, slot in slots.items()},
        receivers=receivers,
    )


def _ending(how: str) -> str:
    return f'CALL "hl_end" USING "{how}" RETURN-CODE RETURNING OMITTED.\n'


def difference(harness: Harness, test: Test, run: Run) -> str:
    """The first thing in which a run, made with its fields, fails the test."""
    if run.fault:
        return run.fault if run.fault.startswith("it ") else f"it fails at run time: {run.fault}"
    snapshots = harness.snapshots(run)
    for name, slot in sorted(harness.slots.items(), key=lambda pair: pair[1].usage == "group"):
        right = test.changed[name].encode("latin-1") if name in test.changed else snapshots[0][name]
        if (got := snapshots[-1][name]) != right and " READ AS " not in name:
            if (shown := slot.show(got)) == slot.show(right):
                return f"{name} holds {shown} in other bytes than it should"
            return f"{name} ends as {_brief(shown)}, not {_brief(slot.show(right))}"
    got_it = run.behaviour
    for verb, ours, theirs in (("does", got_it.calls, test.calls), ("displays", got_it.output, test.output)):
        for line, wanted in zip_longest(ours.split("\n")[:-1] or [], theirs.split("\n")[:-1]):
            if line != wanted:
                line, wanted = (each if each is None or verb == "does" else repr(each) for each in (line, wanted))
                if line is None or wanted is None:
                    return f"it also {verb} {_brief(line)}" if line is not None else f"it never {verb} {_brief(wanted)}"
                return f"it {verb} {_brief(line)}, not {_brief(wanted)}"
    if got_it.ending != test.ending:
        return f"it stops at {got_it.ending}, not at {test.ending}"
    return "its output ends wrongly" if got_it.output != test.output else "another field ends with a wrong value"


def label(name: str) -> str:
    return name.replace("HL-NOW", "CURRENT-DATE")
