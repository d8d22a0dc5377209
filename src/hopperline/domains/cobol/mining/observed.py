"""The fields that a paragraph's tests set and watch, each under the name that a prompt gives it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from hopperline.domains.cobol.execution.harness import ALIAS
from hopperline.domains.cobol.execution.program import Reach
from hopperline.domains.cobol.execution.stubs.stub import InputKind
from hopperline.domains.cobol.execution.values import Slot
from hopperline.domains.cobol.mining.analysis import ProgramAnalysis
from hopperline.domains.cobol.mining.usage import Usage, Use
from hopperline.domains.cobol.syntax.data import NOW, Field
from hopperline.domains.cobol.syntax.tokens import texts

ELEMENTS = 5
"""How many of a table's first elements are set and watched, beside its last. Those between are all set alike."""
_MAX_FILLED = 1000
_MAX_WATCHED_BYTES = 300
_MAX_FROM_OTHERS = 60
_LEAVES = 4


class ObservedFields:
    def __init__(self, analysis: ProgramAnalysis, number: int, reach: Reach) -> None:
        self.analysis, self.number, self.reach = analysis, number, reach
        self.own = analysis.usages[number]
        self.usages: list[Usage] = [self.own, *(analysis.usages[each] for each in reach.included if each != number)]
        self.slots: dict[str, Slot] = {}
        self.fields: dict[str, Field] = {}
        self.receivers: dict[str, int] = {}
        self.supplied: dict[str, tuple[InputKind, list[str]]] = {}
        steps = [step for usage in self.usages for step in usage.steps]
        self.read = {use.field for step in steps for use in step.read}
        self.set = {use.field for step in steps for use in step.set}
        self.deciding = {each for usage in self.usages for each in usage.deciding}

        for step in self.own.steps:
            self._add([*step.read, *step.set, *(use for use, _ in step.received)])
        self.own_names = list(self.slots)
        data = analysis.program.data
        tables = data.fields(sorted({each.record for each in self.read | self.set}))
        self.counters = {counter: table for table in tables if (counter := data.counter_of(table))}
        """Each field that gives a table's length, and that table."""
        self._add([Use(each) for each in self.counters])
        self._add([Use(each) for each in self.read if each.name == NOW])
        first = self.deciding.union(*(usage.positions for usage in self.usages))
        first |= {source for usage in self.usages for source, target in usage.flows if target in first}
        uses = dict.fromkeys(use for step in steps for use in (*step.read, *step.set))
        for use in sorted(uses, key=lambda use: (use.field not in first, use.field not in self.read)):
            if len(self.slots) < len(self.own_names) + _MAX_FROM_OTHERS * (1 + (use.field in first)):
                self._add([use])
        moves = list(dict.fromkeys(move for usage in self.usages for move in usage.moves))
        for move in (*reversed(moves), *reversed(moves)):
            self._add_aliases(*move)
        for use, role in (each for step in steps for each in step.received):
            self._receive(use, role)

    def counts(self, record: int) -> bool:
        """Whether the record is part of the result. An index is only if other code goes on from where it was left."""
        root = self.analysis.program.data.records[record][0]
        if root not in self.analysis.program.data.indexes:
            return not root.name.startswith("HL-")
        is_live = bool(self.analysis.live_indexes.get(root))
        return is_live and not any(root in usage.halved for usage in self.usages)

    def names(self, use: Use) -> list[str]:
        """Those by which this use is watched. A large group is seen through some of its fields."""
        whole = [name for name, _ in self._elements(use) if name in self.slots]
        leaves = (name for leaf in use.field.family() for name, _ in self._elements(Use(leaf)) if not leaf.children)
        return whole or [name for name in leaves if name in self.slots]

    def _elements(self, use: Use) -> Iterator[tuple[str, Slot]]:
        layout, field = self.analysis.layout, use.field
        name, counts = self.analysis.program.data.label(field), [table.occurs for table in field.tables]
        if not name or field not in layout.places or layout.places[field].usage == "opaque":
            return
        most = ELEMENTS if len(counts) == 1 else 2
        chosen: Iterable[tuple[int, ...]] = product(*(sorted({*range(1, min(n, most) + 1), n}) for n in counts))
        is_fixed = use.subscripts and len(use.subscripts) == len(counts)
        if use.subscripts and is_fixed:
            chosen = [use.subscripts] if all(0 < n <= c for n, c in zip(use.subscripts, counts, strict=True)) else []
        for subscripts in chosen:
            slot = layout.element(field, subscripts)
            if slot.offset + slot.size > layout.sizes.get(slot.record, 0):
                continue
            if not is_fixed and len(counts) == 1 and ELEMENTS + 1 < subscripts[0] <= _MAX_FILLED:
                between, last = layout.element(field, [ELEMENTS + 1]), subscripts[0] - 1
                stride = between.offset - layout.element(field, [ELEMENTS]).offset
                span = f"{ELEMENTS + 1} TO {last}" if last > ELEMENTS + 1 else last
                yield f"{name}({span})", replace(between, repeats=last - ELEMENTS, stride=stride)
            yield f"{name}({' '.join(map(str, subscripts))})" if subscripts else name, slot

    def _add(self, uses: Sequence[Use]) -> list[str]:
        added = []
        for use in uses:
            for each in [use, *self._leaves(use)]:
                for name, slot in self._elements(each):
                    if slot.size > _MAX_WATCHED_BYTES and slot.usage != "group":
                        slot = replace(slot, size=_MAX_WATCHED_BYTES, usage="text")
                    if slot.size <= _MAX_WATCHED_BYTES:
                        self.slots[name], self.fields[name] = slot, each.field
                        added.append(name)
        return added

    def _leaves(self, use: Use) -> list[Use]:
        """A few of a group's fields, from its start to its end."""
        leaves = [each for each in use.field.family() if not each.children and each is not use.field]
        leaves = [each for each in leaves if each in self.analysis.layout.places and not _redefines(each, use.field)]
        spread = (
            leaves
            if len(leaves) <= _LEAVES
            else [leaves[n * (len(leaves) - 1) // (_LEAVES - 1)] for n in range(_LEAVES)]
        )
        return [Use(each, use.subscripts) for each in spread]

    def _receive(self, use: Use, role: InputKind) -> None:
        """A stub fills the watched fields that lie in its operand, under whatever name they are read."""
        places, key = self.analysis.layout.places, use.field.name
        if key in self.supplied or use.field not in places:
            return
        whole, own = places[use.field], self._add([Use(use.field, (1,) * len(use.field.tables))])
        is_area = any(key in file.records[:1] for file in self.analysis.program.data.files.values())
        start = whole.offset
        end = self.analysis.layout.sizes.get(whole.record, 0) if is_area else start + whole.size
        inside = [
            name
            for name, slot in self.slots.items()
            if slot.record == whole.record and start <= slot.offset and slot.offset + slot.size <= end
            if not self.analysis.is_constant(self.fields[name]) or role != "argument"
            if role != "argument" or self.fields[name] not in self.set or self.fields[name] in self.deciding
        ]
        self.receivers[key] = start
        self.supplied[key] = role, inside or ([] if role == "argument" else own)

    def _add_aliases(self, source: Field, target: Field, start: str) -> None:
        """A record that is moved whole is then read under other names, so their fields are laid over it."""
        places = self.analysis.layout.places
        if source not in places or target not in places or source.tables or target.tables or places[source].numeric:
            return
        if not (found := re.fullmatch(r"(?:LENGTH OF (\S+) \+ ?)?(\d+)", start)):
            return
        before = self.analysis.program.data.find(found[1]) if found[1] else None
        skipped = int(found[2]) - 1 + (places[before].size if before in places and before else 0)
        whole, into = (
            replace(places[source], offset=places[source].offset + skipped, size=places[source].size - skipped),
            places[target],
        )
        is_input = source.name != NOW and not self.analysis.is_constant(source)
        for name, slot in list(self.slots.items()):
            offset, field = slot.offset - into.offset, self.fields[name]
            fits = slot.record == into.record and 0 <= offset <= min(
                whole.size, into.size
            ) - slot.size - slot.stride * (slot.repeats - 1)
            is_wanted = field in self.deciding or (field in self.read and slot.usage != "group")
            if is_input and fits and is_wanted and field is not target:
                alias = f"{name.partition(ALIAS)[0]}{ALIAS}{source.name}"
                self.slots[alias] = replace(slot, record=whole.record, offset=whole.offset + offset)
                self.fields[alias] = field


def _redefines(leaf: Field, group: Field) -> bool:
    for each in (leaf, *leaf.ancestors()):
        if each is group:
            return False
        if "REDEFINES" in texts(each.entry):
            return True
    return False
