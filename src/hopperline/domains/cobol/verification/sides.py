"""One version of a paragraph, in a harness that also takes the other version's inputs."""

import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from functools import cache, cached_property

from hopperline.domains.cobol.execution.harness import ALIAS, Contents, Harness, Input
from hopperline.domains.cobol.execution.host import Detail, DoesNotCompile, Host, Run, Storage, build_host
from hopperline.domains.cobol.execution.values import Slot
from hopperline.domains.cobol.mining.framing import bound_records, frame
from hopperline.domains.cobol.mining.instrumenting import guards, probe
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.syntax.copybooks import Reader
from hopperline.domains.cobol.syntax.data import Field
from hopperline.domains.cobol.syntax.statements import VERBS
from hopperline.domains.cobol.syntax.tokens import Unminable
from hopperline.domains.cobol.verification.changes import Version
from hopperline.sandbox import Sandbox

Records = tuple[dict[int, bytes], dict[int, bytes]]
"""At the start of a run, and at its end."""


@contextmanager
def blaming(word: str) -> Iterator[None]:
    """Says which version it is that cannot be run."""
    try:
        yield
    except DoesNotCompile as error:
        raise Unminable(f"{word} version: does not compile", str(error)) from None
    except Unminable as error:
        if " version: " in error.reason:
            raise
        raise Unminable(f"{word} version: {error.reason}", error.detail) from None


class DoesNotFit(Exception):
    """An input holds a value that the other version's field cannot. Its argument is the field's name."""


class Side:
    other: "Side"
    """Set once both sides exist."""
    host: Host
    """Set while `built` is open."""

    def __init__(self, word: str, version: Version, observed: ObservedFields, twins: Mapping[Field, Field]) -> None:
        self.word, self.version, self.observed, self.twins = word, version, observed, twins
        self.data, self.layout = version.program.data, observed.analysis.layout
        self.to_reach: list[tuple[int, int]] = []
        """The paragraph and step of each probe."""
        self.same_layout = cache(self._same_layout)

    @cached_property
    def _borrowed(self) -> set[int]:
        """The records that the other version uses here."""
        theirs = self.other.data.fields(bound_records(self.other.observed))
        return {self.twins[each].record for each in theirs if each in self.twins} & self.layout.sizes.keys()

    @cached_property
    def bound(self) -> dict[int, int]:
        return bound_records(self.observed, self._borrowed)

    @contextmanager
    def built(self, changed: Collection[str], sandbox: Sandbox) -> Iterator[None]:
        """With a probe at each statement of the `changed` paragraphs that the other version lacks."""
        analysis, codes = self.observed.analysis, {}
        for number in self.observed.reach.included:
            is_changed = self.version.names[number] in changed
            if is_changed or number == self.observed.number:
                wanted = self.version.to_reach(number, self.other.version) if is_changed else set()
                own, parts = analysis.program.rewritten[number], []
                for at, step in enumerate(own.steps):
                    if at in wanted:
                        parts.append(probe(len(self.to_reach)))
                        self.to_reach.append((number, at))
                    if self.word == "old" and step.piece.kind in VERBS:
                        parts.append(guards(step, analysis.usages[number].steps[at], self.layout))
                    parts.append(own.parts[at])
                codes[number] = "".join(parts) + own.ending
        with blaming(self.word):
            self.harness = frame(self.observed, Reader(), codes, self._borrowed)
            with build_host(self.harness.source([codes[self.observed.number]]), self.harness, sandbox) as self.host:
                yield

    def _same_layout(self, record: int) -> int | None:
        """The other version's record, if it has the same fields in the same places."""
        ours, theirs = self.layout.places, self.other.layout.places
        twin = self.twins.get(self.data.records[record][0])
        if not twin or self.other.layout.sizes.get(twin.record) != self.layout.sizes[record]:
            return None
        is_same = all(
            each in self.twins and theirs.get(self.twins[each]) == replace(ours[each], record=twin.record)
            for each in self.data.fields([record])
            if each in ours
        )
        return twin.record if is_same else None

    def _slot_for(self, name: str) -> Slot | None:
        """Where the other version's watched field is, here."""
        slot, field = self.other.observed.slots[name], self.twins.get(self.other.observed.fields[name])
        if (record := self.other.same_layout(slot.record)) is not None:
            return replace(slot, record=record)
        if ALIAS in name or not field or field not in self.layout.places:
            return self.observed.slots.get(name)
        first = [int(each) for each in re.findall(r"(?<!TO )\b\d+", name.partition("(")[2])]
        if len(first) != len(field.tables) or any(n > it.occurs for n, it in zip(first, field.tables, strict=True)):
            return None
        own = self.layout.element(field, first)
        if slot.repeats == 1:
            return own
        repeats = min(slot.repeats, field.tables[0].occurs - first[0] + 1)
        return replace(own, repeats=repeats, stride=self.layout.places[field.tables[0]].size)

    @cached_property
    def _for_other(self) -> Harness:
        """This harness, with the other version's names for its fields."""
        slots = ((name, self._slot_for(name)) for name in self.other.observed.slots)
        kept = {name: replace(it, record=self.bound[it.record]) for name, it in slots if it and it.record in self.bound}
        return self.harness.model_copy(update={"slots": kept})

    def pack(self, case: Input, source: "Side") -> bytes:
        """`source` is the side whose names the input has. Raises DoesNotFit."""
        if source is self:
            return self._pack_own(case)
        supplied = {}
        for key, turns in case.supplied.items():
            twin = self.twins.get(field) if (field := source.data.find(key)) else None
            if twin and twin.name in self.harness.receivers:
                supplied[twin.name] = list(map(self._convert, turns))
        return self._pack_others(Input.model_construct(given=self._convert(case.given), supplied=supplied))

    @cached_property
    def _pack_own(self) -> Callable[[Input], bytes]:
        return self.harness.packer()

    @cached_property
    def _pack_others(self) -> Callable[[Input], bytes]:
        return self._for_other.packer()

    def _convert(self, contents: Contents) -> Contents:
        ours, theirs, converted = self._for_other.slots, self.other.observed.slots, {}
        for name in (each for each in contents if each in ours):
            converted[name] = contents[name]
            if self.other.same_layout(theirs[name].record) is None and _form(ours[name]) != _form(theirs[name]):
                value = theirs[name].decode(contents[name].encode("latin-1"))
                content = ours[name].encode(value)
                if content is None or not are_equal(ours[name].decode(content), value):
                    raise DoesNotFit(name)
                converted[name] = content.decode("latin-1")
        return converted

    @cached_property
    def _storage(self) -> Storage:
        return replace(self.harness.storage, watched=[*self.harness.storage.watched, *self._for_other.storage.watched])

    def run(self, inputs: Sequence[bytes]) -> list[Run]:
        return self.host.run(inputs, storage=self._storage)[0]

    def records(self, inputs: Sequence[bytes]) -> Iterator[Records]:
        sizes = {record: self.layout.sizes[record] for record in self.bound}
        watched = [(self.bound[record], 0, size, 0) for record, size in sizes.items()]
        for run in self.host.run(inputs, storage=Storage(self.harness.records, watched), detail=Detail.WITH_FIELDS)[0]:
            read = io.BytesIO(run.fields).read
            start, end = ({record: read(size) for record, size in sizes.items()} for _ in range(2))
            yield start, end


def _form(slot: Slot) -> tuple[object, ...]:
    return slot.size, slot.usage, slot.digits, slot.scale, slot.sign


def are_equal(first: Decimal | bytes, second: Decimal | bytes) -> bool:
    """As COBOL compares them."""
    if isinstance(first, bytes) and isinstance(second, bytes):
        return first.rstrip(b" ") == second.rstrip(b" ")
    numbers = [int(each) if isinstance(each, bytes) and each.isdigit() else each for each in (first, second)]
    return numbers[0] == numbers[1]
