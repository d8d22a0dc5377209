"""What differs between the results of two versions of a paragraph, field by field."""

import re
from collections.abc import Iterator
from functools import cache, cached_property, partial
from itertools import chain, islice, product, zip_longest

from hopperline.console import shorten_apart
from hopperline.domains.cobol.execution.harness import label
from hopperline.domains.cobol.execution.host import Run
from hopperline.domains.cobol.execution.values import Slot, quote
from hopperline.domains.cobol.syntax.data import Field
from hopperline.domains.cobol.verification.sides import Records, Side, are_equal

Pair = tuple[str, str]
Differences = dict[str, Pair]
_MOST_SHOWN = 12
_brief = partial(shorten_apart, most=200)


class Results:
    def __init__(self, old: Side, new: Side) -> None:
        self._old, self._new = old, new
        self._elements, self._gaps = cache(self._find_elements), cache(self._find_gaps)

    @cached_property
    def digests_compare(self) -> bool:
        """Whether the same bytes mean the same in both."""
        old, new = self._old, self._new
        return list(map(old.same_layout, old.bound)) == list(new.bound) and old.harness.records == new.harness.records

    def in_effects(self, old: Run, new: Run) -> Differences:
        """In anything but storage."""
        if new.fault:
            return {"ending": (old.behaviour.ending, f"fails: {label(new.fault)}")}
        found: Differences = {}
        for title, part in (("calls", "calls"), ("displays", "output")):
            lines = (re.findall(r"[^\n]*\n|[^\n]+", getattr(run.behaviour, part)) for run in (old, new))
            for pair in islice((pair for pair in zip_longest(*lines) if pair[0] != pair[1]), 1):
                found[title] = _brief(_line(self._old, pair[0], title), _line(self._new, pair[1], title))
        endings = old.behaviour.ending, new.behaviour.ending
        if endings[0] != endings[1] and _onward(self._old, endings[0]) != _onward(self._new, endings[1]):
            found["ending"] = endings
        return found

    def in_storage(self, old: Records, new: Records) -> Differences:
        """A field that neither version has touched does not count, though its VALUE may differ."""
        touched = [{record for record, content in start.items() if end[record] != content} for start, end in (old, new)]
        alike = {record: twin for record in old[1] if (twin := self._old.same_layout(record)) is not None}
        for record, twin in alike.items():
            if old[1][record] == new[1].get(twin):
                touched[0].discard(record)
                touched[1].discard(twin)
        unequal = {record: twin for record, twin in alike.items() if record in touched[0] or twin in touched[1]}
        found = chain(self._in_fields(old, new, *touched), self._in_fillers(old, new, unequal))
        return dict(islice(found, _MOST_SHOWN)) if any(touched) else {}

    def _in_fields(self, old: Records, new: Records, in_old: set[int], in_new: set[int]) -> Iterator[tuple[str, Pair]]:
        for field, twin in self._compared.items():
            if field.record in in_old or twin.record in in_new:
                first, second = self._old.layout.places[field], self._new.layout.places[twin]
                for subscripts, at, twin_at in self._elements(field):
                    before, after = _contents(old, first, at), _contents(new, second, twin_at)
                    if _is_touched(before, after) and not are_equal(first.decode(before[1]), second.decode(after[1])):
                        name = label(self._new.data.label(twin) or twin.name)
                        name += f"({' '.join(map(str, subscripts))})" * bool(subscripts)
                        yield name, _brief(first.show(before[1]), second.show(after[1]))

    def _in_fillers(self, old: Records, new: Records, records: dict[int, int]) -> Iterator[tuple[str, Pair]]:
        for record, twin in records.items():
            for start, end in self._gaps(record) if self._old.observed.counts(record) and twin in new[1] else ():
                before, after = [each[record][start:end] for each in old], [each[twin][start:end] for each in new]
                if _is_touched(before, after) and before[1] != after[1]:
                    name = f"{label(self._old.data.records[record][0].name)}({start + 1}:{end - start})"
                    yield name, _brief(quote(before[1]), quote(after[1]))

    @cached_property
    def _compared(self) -> dict[Field, Field]:
        """The elementary fields that both versions have, and that count as a result."""
        old, new = self._old, self._new
        return {
            each: twin
            for each in old.data.fields(old.bound)
            if each in old.layout.places and (twin := old.twins.get(each)) and twin in new.layout.places
            if twin.record in new.bound and len(each.tables) == len(twin.tables)
            if not (each.children and twin.children)
            if old.observed.counts(each.record) or new.observed.counts(twin.record)
        }

    def _find_elements(self, field: Field) -> list[tuple[tuple[int, ...], int, int]]:
        """Each one's subscripts, and its offset in each version."""
        twin = self._compared[field]
        counts = (min(a.occurs, b.occurs) for a, b in zip(field.tables, twin.tables, strict=True))
        return [
            (each, self._old.layout.element(field, each).offset, self._new.layout.element(twin, each).offset)
            for each in product(*(range(1, count + 1) for count in counts))
        ]

    def _find_gaps(self, record: int) -> list[tuple[int, int]]:
        """The spans that only a FILLER holds."""
        covered = bytearray(self._old.layout.sizes[record])
        for field in (each for each in self._compared if each.record == record):
            size = self._old.layout.places[field].size
            for _, offset, _ in self._elements(field):
                covered[offset : offset + size] = b"\1" * size
        return [each.span() for each in re.finditer(b"\0+", covered)]


def _line(side: Side, line: str | None, title: str) -> str:
    if line is None:
        return "nothing more"
    text = line.removesuffix("\n").encode("latin-1").decode(side.harness.encoding, "replace")
    return repr(text) + " with no advancing" * (line[-1] != "\n") if title == "displays" else text


def _onward(side: Side, ending: str) -> str:
    """Reaching the end is a GO TO the next paragraph, unless a PERFORM may be waiting there."""
    program, last = side.version.program, side.observed.reach.last
    if any(end == last for each in program.rewritten for _, end in each.performed.values()):
        return ending
    following = program.paragraphs[last + 1 : last + 2]
    return ending.replace("the end", f"GO TO {following[0].name}" if following else "GOBACK")


def _contents(records: Records, slot: Slot, offset: int) -> list[bytes]:
    return [each[slot.record][offset : offset + slot.size] for each in records]


def _is_touched(*sides: list[bytes]) -> bool:
    return any(start != end for start, end in sides)
