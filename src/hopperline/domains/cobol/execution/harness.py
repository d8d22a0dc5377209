"""A program that runs one paragraph alone, with a hole where the paragraph's body goes, and the tests that it takes."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest

from pydantic import BaseModel

from hopperline.console import shorten, shorten_apart
from hopperline.domains.cobol.execution.host import Behaviour, Build, Detail, Host, Run, Storage, pack_patches, patch
from hopperline.domains.cobol.execution.stubs.stub import Surroundings, key_of
from hopperline.domains.cobol.execution.values import Slot
from hopperline.domains.cobol.syntax.copybooks import Reader
from hopperline.domains.cobol.syntax.data import NOW, OUTCOME, UNNAMED

ALIAS = " READ AS "
"""In the name of a field that is laid over the record from which it is moved."""
_PROCEDURE = "\nPROCEDURE DIVISION.\n"
_MOST_CHARS = 120
_brief = partial(shorten, most=_MOST_CHARS)
_SIGNS = {("display", "trailing"): 1, ("packed", "trailing"): 2}

Contents = dict[str, str]
"""Fields by name. Each character is one byte."""


class Input(BaseModel):
    given: Contents
    """Written over the program's initial storage, in this order."""
    supplied: dict[str, list[Contents]] = {}
    """For each field that a stub fills, what it gets each time."""


class Harness(Build):
    head: str
    tail: str
    number: int
    surroundings: Surroundings
    reader: Reader = Reader()
    records: list[int]
    """How many bytes of each count as the result."""
    slots: dict[str, Slot]
    receivers: dict[str, int]
    """Where each field that a stub fills starts in its record."""

    def source(self, bodies: Sequence[str], fields: str = "", start: str = "") -> str:
        """Each rewritten body is a variant, which the host chooses by its position. Any other number gets the first.

        `fields` are more data entries, and `start` is code to run before each test.
        """
        names = [f"HL-V{number}" for number in range(len(bodies))]
        choice = "".join(f" {name}\n" for name in names[1:])
        head = self.head.replace(_PROCEDURE, f"\n{fields}{_PROCEDURE}{start}", 1)
        parts = [head, f" GO TO\n{choice} DEPENDING ON HL-VARIANT.\n" if choice else " .\n"]
        for name, body in zip(names, bodies, strict=True):
            parts.append(f"{name}.\n{body}{name}-END. GO TO HL-E{self.number}.\n")
        return "".join([*parts, self.tail])

    def packer(self) -> Callable[[Input], bytes]:
        """What makes an input into the host's patches. A search packs the same contents many times."""

        @cache
        def patches(receiver: str, turn: int, name: str, content: str) -> bytes:
            slot, key = self.slots[name], key_of(receiver) if receiver else 0
            offsets = (slot.offset - self.receivers.get(receiver, 0) + n * slot.stride for n in range(slot.repeats))
            return b"".join(patch(key, turn, slot.record, offset, content.encode("latin-1")) for offset in offsets)

        def pack(case: Input) -> bytes:
            parts = [patches("", 0, name, content) for name, content in case.given.items()]
            for receiver, turns in case.supplied.items():
                for turn, contents in enumerate(turns):
                    for name, content in contents.items():
                        parts.append(patches(receiver, turn, name, content))
            return pack_patches(parts)

        return pack

    @property
    def storage(self) -> Storage:
        slots = self.slots.values()
        return Storage(
            self.records, [(it.record, it.offset, it.size, _SIGNS.get((it.usage, it.sign), 0)) for it in slots]
        )

    def run(
        self, host: Host, inputs: Sequence[bytes], variants: Sequence[int] = (0,), detail: Detail = Detail.DIGEST_ONLY
    ) -> Mapping[int, list[Run]]:
        return host.run(inputs, variants, self.storage, detail)

    def snapshots(self, run: Run) -> list[dict[str, bytes]]:
        found, at = [], 0
        while at < len(run.fields):
            found.append({name: run.fields[at : (at := at + slot.size)] for name, slot in self.slots.items()})
        return found or [{}]

    def ends(self, run: Run) -> list[dict[str, bytes]]:
        """The first and the last of its snapshots."""
        size = sum(slot.size for slot in self.slots.values())
        return self.snapshots(replace(run, fields=run.fields[:size] + run.fields[len(run.fields) - size :]))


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
    snapshots = harness.ends(run)
    return {name: content.decode("latin-1") for name, content in snapshots[-1].items() if content != snapshots[0][name]}


def difference(harness: Harness, test: Test, run: Run) -> str:
    """The first thing in which a run, made with its fields, fails the test."""
    if run.fault:
        return run.fault if run.fault.startswith("it ") else f"it fails at run time: {run.fault}"
    snapshots = harness.snapshots(run)
    for name, slot in sorted(harness.slots.items(), key=lambda pair: pair[1].usage == "group"):
        right = test.changed[name].encode("latin-1") if name in test.changed else snapshots[0][name]
        if (
            (got := snapshots[-1][name]) != right
            and ALIAS not in name
            and slot.repeats == 1
            and harness.records[slot.record]
        ):
            if (shown := slot.show(got)) == slot.show(right):
                return f"{name} holds {shown} in other bytes than it should"
            return "{} ends as {}, not {}".format(name, *shorten_apart(shown, slot.show(right), _MOST_CHARS))
    got_it = run.behaviour
    for verb, ours, theirs in (("does", got_it.calls, test.calls), ("displays", got_it.output, test.output)):
        ours, theirs = (each.encode("latin-1").decode(harness.encoding, "replace") for each in (ours, theirs))
        for line, wanted in zip_longest(ours.split("\n")[:-1] or [], theirs.split("\n")[:-1]):
            if line != wanted:
                line, wanted = (each if each is None or verb == "does" else repr(each) for each in (line, wanted))
                if line is None or wanted is None:
                    return f"it also {verb} {_brief(line)}" if line is not None else f"it never {verb} {_brief(wanted)}"
                return "it {} {}, not {}".format(verb, *shorten_apart(line, wanted, _MOST_CHARS))
    if got_it.ending != test.ending:
        return f"it stops at {got_it.ending}, not at {test.ending}"
    return "its output ends wrongly" if got_it.output != test.output else "another field ends with a wrong value"


def label(name: str) -> str:
    return re.sub(rf"{UNNAMED}\d+", "FILLER", name).replace(NOW, "CURRENT-DATE").replace(OUTCOME, "EXCEPTION")
