"""What is known of a whole program before any paragraph runs."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache, cached_property

from hopperline.domains.cobol.execution.host import Build
from hopperline.domains.cobol.execution.layout import probe
from hopperline.domains.cobol.execution.program import Program
from hopperline.domains.cobol.execution.values import Slot, Value
from hopperline.domains.cobol.mining.near_misses import near_misses
from hopperline.domains.cobol.mining.usage import usage_of
from hopperline.domains.cobol.syntax.data import OUTCOME, Field
from hopperline.domains.cobol.syntax.tokens import texts, words
from hopperline.sandbox import Sandbox


class ProgramAnalysis:
    def __init__(self, program: Program, build: Build, sandbox: Sandbox, also: set[int]) -> None:
        self.program, data = program, program.data
        self.usages = [usage_of(each.steps, data) for each in program.rewritten]
        self._records = [
            data.records_for([token for step in each.steps for token in (step.stub.code if step.stub else step.tokens)])
            | {use.field.record for uses in usage.steps for use in uses.set}
            for each, usage in zip(program.rewritten, self.usages, strict=True)
        ]
        self.layout = probe(data, self.records_for(range(len(self._records)), also), build, sandbox)
        self.deciding = {each for usage in self.usages for each in usage.deciding}
        self.is_constant = cache(self._is_constant)

    def records_for(self, numbers: Iterable[int], also: Collection[int] = ()) -> set[int]:
        """Those that these paragraphs name, once their stubs are in place, and those that any stub may need."""
        data = self.program.data
        needed = data.records_for(words(f"{OUTCOME} RETURN-CODE")).union(*(self._records[each] for each in numbers))
        needed.update(also)
        needed |= {counter.record for each in data.fields(also) if (counter := data.counter_of(each))}
        return needed | {index.record for table in data.fields(needed) for index in table.indexes}

    @cached_property
    def near_misses(self) -> dict[Field, list[Value]]:
        return near_misses(self.usages, self.layout)

    @cached_property
    def _written(self) -> dict[int, set[Slot]]:
        steps = [step for usage in self.usages for step in usage.steps]
        fields = {use.field for step in steps for use in step.set}
        for use, role in (each for step in steps for each in step.received):
            # What is passed to another program is taken to come back changed only if it is tested.
            fields |= self.deciding.intersection(use.field.family()) if role == "argument" else {use.field}
        written = defaultdict(set)
        for each in fields:
            outermost = next((table.parent or table for table in each.tables), each)
            if slot := self.layout.places.get(outermost) or self.layout.places.get(each):
                written[each.record].add(slot)
        return written

    @cached_property
    def live_indexes(self) -> dict[Field, set[int]]:
        """For each index, the paragraphs that read it before they set it."""
        live = defaultdict(set)
        for number, usage in enumerate(self.usages):
            known: set[Field] = set()
            for uses, step in zip(usage.steps, self.program.rewritten[number].steps, strict=True):
                known |= {
                    use.field for use in uses.set if "VARYING" in step.piece.names and step.piece.kind == "PERFORM"
                }
                for use in uses.read:
                    if use.field in self.program.data.indexes and use.field not in known:
                        live[use.field].add(number)
                known |= {use.field for use in uses.set}
        return live

    def _is_constant(self, field: Field) -> bool:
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
