"""Runs both versions of a paragraph on the same inputs, and makes one on which they differ fit to show."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from hopperline.domains.cobol.execution.harness import ALIAS, Input, label
from hopperline.domains.cobol.execution.host import Run
from hopperline.domains.cobol.syntax.tokens import spell
from hopperline.domains.cobol.verification.results import Differences, Results
from hopperline.domains.cobol.verification.sides import DoesNotFit, Side

_BATCH, _BATCH_BYTES = 128, 4_000_000
_MOST_SUPPLIED = 24
Packed = tuple[bytes, bytes]
"""One input, for the old harness and for the new."""


@dataclass(frozen=True)
class Witness:
    """An input on which the two versions differ."""

    input: Input
    shown: dict[str, str]
    old: dict[str, str]
    new: dict[str, str]


class Trials:
    def __init__(self, old: Side, new: Side) -> None:
        self._old, self._new, self._results = old, new, Results(old, new)
        self._seen: set[Packed] = set()
        self._reached: dict[Side, set[int]] = {old: set(), new: set()}
        self.count = 0
        self.narrowed: set[str] = set()
        """The fields that cannot hold, in the new version, a value that an input gave them in the old."""

    def differing(
        self, side: Side, inputs: Sequence[Input], counts: bool = True
    ) -> Iterator[tuple[Input, Differences]]:
        """Leaves out those on which the old version fails, since COBOL then defines no result to keep."""
        old, new, packed = self._old, self._new, {}
        for case in inputs:
            try:
                packed[old.pack(case, side), new.pack(case, side)] = case
            except DoesNotFit as error:
                self.narrowed.update(error.args if side is old else ())
        waiting = [each for each in packed if each not in self._seen or not counts]
        self._seen.update(waiting if counts else ())
        size = max(1, min(_BATCH, _BATCH_BYTES // sum(old.layout.sizes[each] for each in old.bound)))
        for start in range(0, len(waiting), size):
            batch = waiting[start : start + size]
            runs = zip(batch, old.run([each[0] for each in batch]), new.run([each[1] for each in batch]), strict=True)
            tried = [each for each in runs if not each[1].fault]
            for _, before, after in tried if counts else ():
                self.count += 1
                self._reached[old].update(before.probes)
                self._reached[new].update(after.probes)
            yield from ((packed[pair], found) for pair, found in self._explain(tried))

    def _explain(self, tried: list[tuple[Packed, Run, Run]]) -> Iterator[tuple[Packed, Differences]]:
        results = self._results
        suspects = [each for each in tried if each[1].behaviour != each[2].behaviour or not results.digests_compare]
        records = (side.records([pair[at] for pair, *_ in suspects]) for at, side in enumerate((self._old, self._new)))
        for (pair, before, after), old, new in zip(suspects, *records, strict=True):
            if found := ({} if after.fault else results.in_storage(old, new)) | results.in_effects(before, after):
                yield pair, found

    def unreached(self) -> Iterator[str]:
        """In words, each changed statement that no input has run."""
        for side in (self._new, self._old):
            for number, (paragraph, step) in enumerate(side.to_reach):
                if number not in self._reached[side]:
                    code = spell(side.version.program.rewritten[paragraph].steps[step].piece.tokens[:12])
                    place = f"in the {side.word} {side.version.names[paragraph]}"
                    yield f"no input on which the old version has a result reached `{code}`, {place}"

    def witness(self, side: Side, case: Input, found: Differences) -> Witness:
        """Without the fields that play no part."""
        observed = side.observed
        steps = (observed.analysis.usages[paragraph].steps[step] for paragraph, step in side.to_reach)
        needed = {use.field for step in steps for use in step.read} | observed.counters.keys()
        needed -= {observed.fields[name] for _, names in observed.supplied.values() for name in names}
        trials = {
            name: without(case, {name})
            for name in case.given
            if (each := observed.fields[name]) not in needed and not any(table.keys for table in each.tables)
        }
        needless = {id(each) for each, _ in self.differing(side, list(trials.values()), counts=False)}
        left_out = {name for name, trial in trials.items() if id(trial) in needless}
        shorter = [left_out, {name for name in left_out if observed.fields[name] not in observed.deciding}]
        case, found = next(self.differing(side, [without(case, each) for each in shorter], counts=False), (case, found))
        shown = {}
        for name, content in case.given.items():
            is_constant = observed.analysis.is_constant(observed.fields[name]) and ALIAS not in name
            shown[label(name) + ", in place of its VALUE" * is_constant] = observed.slots[name].show(
                content.encode("latin-1")
            )
        shown |= _supplied(side, case)
        return Witness(case, shown, *({name: pair[at] for name, pair in found.items()} for at in range(2)))


def without(case: Input, names: Collection[str]) -> Input:
    return case.model_copy(update={"given": {name: each for name, each in case.given.items() if name not in names}})


def _supplied(side: Side, case: Input) -> dict[str, str]:
    """What the stubs give to the fields that are read, turn by turn."""
    observed, (run,) = side.observed, side.run([side.pack(case, side)])
    values: dict[str, list[str]] = {}
    for turns in case.supplied.values():
        for contents in turns[: run.behaviour.calls.count("\n")]:
            for name, content in contents.items():
                if observed.fields[name] in observed.read or name.startswith("HL-"):
                    values.setdefault(name, []).append(observed.slots[name].show(content.encode("latin-1")))
    files = {file.status: f"the status of {key}" for key, file in side.data.files.items() if not file.has_own_status}
    first = sorted(values, key=lambda name: observed.fields[name] not in observed.deciding)[:_MOST_SUPPLIED]
    return {f"{files.get(name, label(name))}, as it comes in": ", then ".join(values[name]) for name in first}
