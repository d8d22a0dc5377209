"""Searches both versions of a paragraph for inputs, and decides what a difference on one of them proves."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from hopperline.domains.cobol.execution.harness import ALIAS, Input, label
from hopperline.domains.cobol.mining.framing import frame
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.mining.suite import LEAST_CAUGHT, searching
from hopperline.domains.cobol.syntax.copybooks import Reader
from hopperline.domains.cobol.syntax.data import Field
from hopperline.domains.cobol.verification.changes import Version
from hopperline.domains.cobol.verification.declarations import initial_value
from hopperline.domains.cobol.verification.results import Differences
from hopperline.domains.cobol.verification.sides import Side, blaming
from hopperline.domains.cobol.verification.trials import Trials, Witness, without
from hopperline.sandbox import Sandbox

_MOST_FAILING = _MOST_SEEDED = 48


@dataclass
class Outcome:
    tests: int = 0
    witness: Witness | None = None
    doubts: list[str] = field(default_factory=list)
    """Why the tests would not be enough, even if they all agree."""


class Comparison:
    def __init__(
        self,
        versions: Sequence[Version],
        observed: Sequence[ObservedFields],
        twins: Mapping[Field, Field],
        changed: Collection[str],
        sandbox: Sandbox,
    ) -> None:
        """`changed` has the paragraphs whose new statements must all be reached."""
        old, new = Side("old", versions[0], observed[0], twins), Side("new", versions[1], observed[1], twins)
        old.other, new.other = new, old
        self._old, self._new, self._twins, self._changed, self._sandbox = old, new, twins, changed, sandbox
        self._trials, self._doubts, self._fault = Trials(old, new), list[str](), ""

    def run(self, earlier: Sequence[Witness]) -> Outcome:
        """`earlier` are those of the paragraphs that this one performs."""
        old, new, trials, doubts = self._old, self._new, self._trials, self._doubts
        is_changed = old.version.names[old.observed.number] in self._changed
        with old.built(self._changed, self._sandbox), new.built(self._changed, self._sandbox):
            for vary_constants in (False, True):
                needs_constants = False
                for side in (old, new) if is_changed else (old,):
                    inputs, score = self._search(side, earlier, is_changed, vary_constants)
                    if witness := self._try(side, inputs):
                        return Outcome(trials.count, witness)
                    constants = set(filter(side.observed.analysis.is_constant, side.observed.read))
                    needs_constants |= bool(constants) and (score < LEAST_CAUGHT or constants == side.observed.read)
                if not is_changed or not (needs_constants or any(trials.unreached())):
                    break
        doubts += [] if trials.count else [f"the old version fails on every input: {label(self._fault)}"]
        doubts += [f"{name} can no longer hold every value that it could" for name in sorted(trials.narrowed)]
        doubts += trials.unreached()
        only = [sorted(each.name for each in side.observed.set if each not in self._twins) for side in (old, new)]
        if all(only):
            doubts.append(f"the old version sets {only[0][0]} and the new {only[1][0]}, and neither has the other")
        return Outcome(trials.count, None, doubts)

    def _search(self, side: Side, earlier: Sequence[Witness], mutate: bool, vary: bool) -> tuple[list[Input], float]:
        """Its inputs, and the share of its mutants that they catch."""
        observed, slots = side.observed, side.observed.slots
        aims = [each for each in observed.reach.included if side.version.names[each] in self._changed]
        with (
            blaming(side.word),
            searching(observed, frame(observed, Reader()), self._sandbox, vary, aims, mutate) as (search, built, host),
        ):
            for witness in earlier:
                given = {k: v for k, v in witness.input.given.items() if k in slots and slots[k].size == len(v)}
                parents = (each.input for each in search.ranked()[:_MOST_SEEDED])
                search.try_inputs(host, [each.model_copy(update={"given": each.given | given}) for each in parents])
        self._fault = self._fault or search.fault
        cases = dict.fromkeys([*search.covering(), *search.killers.values(), *search.ranked()])
        failing = search.failing[:_MOST_FAILING] if side is self._new else []
        caught = [each in search.killers for each in built.variants if each.counts]
        return [*(each.input for each in cases), *failing], fmean(caught or [1])

    def _try(self, side: Side, inputs: Sequence[Input]) -> Witness | None:
        """A field that only one version has, or whose VALUE changed, is also left as it is declared."""
        observed, unmatched, redeclared, never = side.observed, set[str](), set[str](), set[str]()
        for name, each in observed.fields.items():
            twin = self._twins.get(each)
            is_redeclared = twin is not None and initial_value(each) != initial_value(twin)
            if observed.analysis.is_constant(each) and ALIAS not in name:
                never |= {name} if is_redeclared or twin not in side.other.observed.read else set()
            elif twin is None or is_redeclared:
                (unmatched if twin is None else redeclared).add(name)
        foreign = self._foreign_input()
        forms = [(never | unmatched, foreign), *[(never | unmatched | redeclared, foreign)] * bool(redeclared)]
        if unmatched:
            forms.append((never, f"it depends on what {min(unmatched)} holds, which only the {side.word} version has"))
        for left_out, doubt in forms:
            for case, found in self._trials.differing(side, [without(each, left_out) for each in inputs]):
                if not (why := doubt or self._leaves_for_unmatched(found)):
                    return self._trials.witness(side, case, found)
                self._doubts.append(why)
        return None

    def _foreign_input(self) -> str:
        """Why a difference would prove nothing: a version takes a value from a field that the other lacks."""
        for side in (self._old, self._new):
            observed, included = side.observed, set(side.observed.reach.included)
            others = (each for n, each in enumerate(observed.analysis.usages) if n not in included)
            from_outside = {use.field for usage in others for step in usage.steps for use in step.set}
            from_outside |= {each for each in observed.read if each.external and each.entry}
            for usage in observed.usages:
                read: set[Field] = set()
                for step in usage.steps:
                    read |= {use.field for use in step.read}
                    from_outside -= {use.field for use in step.set} - read
            from_outside |= {use.field for usage in observed.usages for it in usage.steps for use, _ in it.received}
            if names := [each.name for each in from_outside & observed.read if each not in self._twins]:
                return f"it reads {min(names)}, which only the {side.word} version has"
        return ""

    def _leaves_for_unmatched(self, found: Differences) -> str:
        for side, ending in zip((self._old, self._new), found.get("ending", ()), strict=False):
            target = ending.split()[2] if ending.startswith("GO TO ") else ""
            if target and all(each.name != target for each in side.other.version.program.paragraphs):
                return f"it goes to {target}, which only the {side.word} version has"
        return ""
