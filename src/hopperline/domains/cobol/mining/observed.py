"""The fields that a paragraph's tests set and watch, each under the name that a prompt gives it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import product

from hopperline.domains.cobol.execution.layout import Layout
from hopperline.domains.cobol.execution.program import Program, Reach
from hopperline.domains.cobol.execution.stubs import InputKind
from hopperline.domains.cobol.execution.values import Slot
from hopperline.domains.cobol.mining.usage import Usage, Use, usage_of
from hopperline.domains.cobol.syntax.data import Field
from hopperline.domains.cobol.syntax.tokens import texts

ELEMENTS = 5
"""How many of a table's first elements are set and watched."""
_MAX_WATCHED_BYTES = 300
_MAX_FROM_OTHERS = 60
_LEAVES = 4


class ProgramAnalysis:
    """What is known of a whole program before any paragraph runs."""

    def __init__(self, program: Program, layout: Layout) -> None:
        self.program, self.layout = program, layout
        self.usages = [usage_of(each.steps, program.data) for each in program.rewritten]

    @cached_property
    def _written(self) -> dict[int, list[Slot]]:
        steps = [step for usage in self.usages for step in usage.steps]
        fields = {use.field for step in steps for use in step.set}
        fields |= {use.field for step in steps for use, role in step.received if role != "argument"}
        written = defaultdict(list)
        for each in fields:
            outermost = next((table.parent or table for table in each.tables), each)
            if slot := self.layout.places.get(outermost) or self.layout.places.get(each):
                written[each.record].append(slot)
        return written

    def is_constant(self, field: Field) -> bool:
        """Whether it starts with a value, and nothing in the program sets it."""
        if field.external or field not in self.layout.places:
            return False
        related = [*field.family(), *field.ancestors()]
        has_value = any(
            {"VALUE", "VALUES"} & {*texts(each.entry)}
            for each in related
            if each in related[:1] or each.children or each.parent
        )
        if not has_value and any("REDEFINES" in texts(each.entry) for each in related):
            has_value = any("VALUE" in texts(each.entry) for each in self.program.data.fields([field.record]))
        return has_value and not any(map(self.layout.places[field].overlaps, self._written[field.record]))


class ObservedFields:
    def __init__(self, analysis: ProgramAnalysis, number: int, reach: Reach) -> None:
        self.analysis = analysis
        self.own = analysis.usages[number]
        self.usages: list[Usage] = [self.own, *(analysis.usages[each] for each in reach.included if each != number)]
        self.slots: dict[str, Slot] = {}
        self.fields: dict[str, Field] = {}
        self.receivers: dict[str, int] = {}
        self.supplied: dict[str, tuple[InputKind, list[str]]] = {}
        steps = [step for usage in self.usages for step in usage.steps]
        self.read = {use.field for step in steps for use in step.read}
        self.set = {use.field for step in steps for use in step.set}

        for step in self.own.steps:
            self._add([*step.read, *step.set, *(use for use, _ in step.received)])
        self.own_names = list(self.slots)
        data = analysis.program.data
        tables = data.fields({each.record for each in self.read | self.set})
        self.counters = {counter for table in tables if (counter := data.counter_of(table))}
        self._add([Use(each) for each in sorted(self.counters, key=lambda each: each.name)])
        deciding = {each for usage in self.usages for each in usage.deciding | usage.positions}
        uses = [use for step in steps for use in (*step.read, *step.set)]
        for use in sorted(uses, key=lambda use: (use.field not in deciding, use.field not in self.read)):
            if len(self.slots) < len(self.own_names) + _MAX_FROM_OTHERS:
                self._add([use])
        for use, role in (each for step in steps for each in step.received):
            self._receive(use, role)

    def names(self, use: Use) -> list[str]:
        """Those by which this use is watched. A large group is seen through some of its fields."""
        whole = [name for name, _ in self._elements(use) if name in self.slots]
        leaves = (name for leaf in use.field.family() for name, _ in self._elements(Use(leaf)) if not leaf.children)
        return whole or [name for name in leaves if name in self.slots]

    def _elements(self, use: Use) -> Iterator[tuple[str, Slot]]:
        layout, field = self.analysis.layout, use.field
        if field not in layout.places or layout.places[field].usage == "opaque":
            return
        name, counts = self.analysis.program.data.name_of(field), [table.occurs for table in field.tables]
        most = ELEMENTS if len(counts) == 1 else 2
        chosen: Iterable[tuple[int, ...]] = product(*(range(1, min(count, most) + 1) for count in counts))
        if use.subscripts and len(use.subscripts) == len(counts):
            chosen = [use.subscripts] if all(0 < n <= c for n, c in zip(use.subscripts, counts, strict=True)) else []
        for subscripts in chosen:
            slot = layout.element(field, subscripts)
            if slot.offset + slot.size <= layout.sizes.get(slot.record, 0):
                yield f"{name}({' '.join(map(str, subscripts))})" if subscripts else str(name), slot

    def _add(self, uses: Sequence[Use]) -> list[str]:
        added = []
        for use in uses:
            for each in [use, *self._leaves(use)]:
                for name, slot in self._elements(each):
                    if slot.size > _MAX_WATCHED_BYTES and slot.usage != "group":
                        slot = Slot(slot.record, slot.offset, _MAX_WATCHED_BYTES, "text")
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
        start, end = whole.offset, whole.offset + whole.size
        moved_to = (target for usage in self.usages for source, target in usage.flows if source is use.field)
        inside = [
            name
            for name, slot in self.slots.items()
            if slot.record == whole.record and start <= slot.offset and slot.offset + slot.size <= end
            if not self.analysis.is_constant(self.fields[name]) or role != "argument"
            if role != "argument" or self.fields[name] not in self.set
        ]
        inside += [name for target in moved_to if target.children for name in self._add_aliases(target, whole, key)]
        self.receivers[key] = start
        self.supplied[key] = role, inside or ([] if role == "argument" else own)

    def _add_aliases(self, target: Field, whole: Slot, key: str) -> Iterator[str]:
        """READ ... INTO fills a record that is read under another's names, so its fields are laid over this one."""
        if not (into := self.analysis.layout.places.get(target)):
            return
        for name, slot in list(self.slots.items()):
            offset = slot.offset - into.offset
            if slot.record == into.record and slot.usage != "group" and 0 <= offset <= whole.size - slot.size:
                alias = f"{name} READ AS {key}"
                if " READ AS " not in name:
                    self.slots[alias] = Slot(
                        whole.record, whole.offset + offset, slot.size, slot.usage, slot.digits, slot.scale, slot.sign
                    )
                    self.fields[alias] = self.fields[name]
                    yield alias


def _redefines(leaf: Field, group: Field) -> bool:
    for each in (leaf, *leaf.ancestors()):
        if each is group:
            return False
        if "REDEFINES" in texts(each.entry):
            return True
    return False
