"""Finds tests for one paragraph, and measures them against its mutants."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from hopperline.domains.cobol.execution.harness import Harness, Input
from hopperline.domains.cobol.execution.host import Detail, DoesNotCompile, Host, Run, build_host
from hopperline.domains.cobol.execution.rewriting import rewrite
from hopperline.domains.cobol.mining.inputs import Inputs
from hopperline.domains.cobol.mining.mutants import Mutant
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.statements import VERBS
from hopperline.domains.cobol.syntax.tokens import Token, Unminable, tokenise
from hopperline.sandbox import Sandbox

MUTANTS = 10
_SPARE_MUTANTS = 3
_ROUND = 48
_COVERING_ROUNDS = 6
_KILLING_ROUNDS = 3
_TESTS = 20
_MAX_TICKS = 2000  # a tenth of what an answer is allowed
_TRACED, _PLAIN, _EMPTY, _FIRST_MUTANT = range(4)


@dataclass(eq=False)
class Case:
    input: Input
    packed: bytes
    run: Run
    """Of the original. In a finding, with its trace."""
    path: frozenset[int]
    kills: dict[Mutant, Run] = field(default_factory=dict)
    empty_fails: bool = False


@dataclass(frozen=True)
class TestSuite:
    cases: list[Case]
    mutants: list[Mutant]
    caught: list[Mutant]


@contextmanager
def _building(
    harness: Harness, body: Sequence[Token], mutants: list[Mutant], format: Format, sandbox: Sandbox
) -> Iterator[Host]:
    """One build holds every variant. A mutant that does not compile is taken out of `mutants`."""
    around = harness.surroundings
    fixed = [rewrite(body, around, probes=True).code, rewrite(body, around).code, rewrite([], around).code]
    codes = {mutant: rewrite(tokenise(mutant.text, format), around).code for mutant in mutants}
    spare = mutants[MUTANTS:]
    del mutants[MUTANTS:]
    with ExitStack() as stack:
        while True:
            try:
                source = harness.source([*fixed, *(codes[mutant] for mutant in mutants)])
                host = stack.enter_context(build_host(source, harness.dialect, sandbox))
                break
            except DoesNotCompile as error:
                blamed = {_variant_at(source, line) - _FIRST_MUTANT for line in error.diagnosis.lines}
                if not blamed or min(blamed) < 0:
                    raise
                mutants[:] = [mutant for number, mutant in enumerate(mutants) if number not in blamed]
                while spare and len(mutants) < MUTANTS:
                    mutants.append(spare.pop())
        yield host


def _variant_at(source: str, line: int) -> int:
    labels = re.findall(r"(?m)^HL-([A-Z])(\d+)", "\n".join(source.split("\n")[:line]))
    return int(labels[-1][1]) if labels and labels[-1][0] == "V" else -1


def find_tests(
    harness: Harness,
    observed: ObservedFields,
    body: Sequence[Token],
    candidates: Iterator[Mutant],
    format: Format,
    rng: random.Random,
    sandbox: Sandbox,
) -> TestSuite:
    mutants = [mutant for _, mutant in zip(range(MUTANTS + _SPARE_MUTANTS), candidates, strict=False)]
    steps = rewrite(body, harness.surroundings).steps
    statements = {number for number, step in enumerate(steps) if step.piece.kind in VERBS}
    with _building(harness, body, mutants, format, sandbox) as host:
        inputs = Inputs(observed, rng)
        try:
            return _Search(harness, host, inputs, mutants, rng).finish(statements)
        except Unminable as error:
            if error.reason != _CONSTANT or not inputs.has_constants:
                raise
        # Its fields start with values that nothing changes, as in a textbook. They can still be inputs.
        return _Search(harness, host, Inputs(observed, rng, vary_constants=True), mutants, rng).finish(statements)


_CONSTANT = "result does not depend on the input"


class _Search:
    def __init__(self, harness: Harness, host: Host, inputs: Inputs, mutants: list[Mutant], rng: random.Random) -> None:
        self._harness, self._host, self._inputs, self._mutants, self._rng = harness, host, inputs, mutants, rng
        self._by_path: dict[frozenset[int], list[Case]] = defaultdict(list)
        self._seen: set[bytes] = set()
        self._fault = ""

    def finish(self, statements: set[int]) -> TestSuite:
        self._cover(statements)
        ranked = [case for case in chain(*zip_longest(*self._by_path.values())) if case]
        chosen = self._covering(ranked)
        chosen += [case for case in ranked if case not in chosen][: max(_TESTS // 2, _TESTS - len(chosen))]
        self._trace(chosen)
        if not varies(self._harness, chosen):
            more = [case for case in ranked if case not in chosen][:_ROUND]
            self._trace(more)
            if not (witness := next((case for case in more if varies(self._harness, [*chosen, case])), None)):
                raise Unminable(_CONSTANT)
            chosen.append(witness)
        self._confront(chosen, self._mutants)
        chosen += self._killers(chosen, [case for case in ranked if case not in chosen])

        again = self._harness.run(self._host, [case.packed for case in reversed(chosen)], [_PLAIN, _EMPTY])
        for case, plain, empty in zip(reversed(chosen), again[_PLAIN], again[_EMPTY], strict=True):
            if plain.behaviour != case.run.behaviour:
                raise Unminable("result does not repeat")
            case.empty_fails = empty.behaviour != case.run.behaviour
        if not any(case.empty_fails for case in chosen):
            raise Unminable("an empty body does the same")
        return TestSuite(
            chosen, self._mutants, [each for each in self._mutants if any(each in case.kills for case in chosen)]
        )

    def _try(self, inputs: list[Input]) -> list[Case]:
        """Those on which the original runs well. A mainframe would end the others abnormally, or never."""
        new = {packed: each for each in inputs if (packed := self._harness.pack(each)) not in self._seen}
        self._seen |= new.keys()
        cases = []
        for (packed, each), run in zip(new.items(), self._harness.run(self._host, list(new))[_TRACED], strict=True):
            if run.fault or run.ticks > _MAX_TICKS:
                self._fault = run.fault or "it loops without end"
            else:
                cases.append(Case(each, packed, run, frozenset(run.probes)))
                self._by_path[cases[-1].path].append(cases[-1])
        return cases

    def _cover(self, statements: set[int]) -> None:
        self._try([self._inputs.fresh() for _ in range(_ROUND)])
        for _ in range(_COVERING_ROUNDS):
            if statements <= set(chain(*self._by_path)) and sum(map(len, self._by_path.values())) >= _TESTS // 2:
                return
            rare = [self._rng.choice(cases) for cases in self._by_path.values()]
            rare = sorted(rare, key=lambda case: len(self._by_path[case.path]))[:8]
            before = len(self._seen)
            self._try(
                [
                    self._inputs.vary(self._rng.choice(rare).input) if rare and n % 4 else self._inputs.fresh()
                    for n in range(_ROUND)
                ]
            )
            if len(self._seen) == before:
                break
        if not self._by_path:
            raise Unminable("fails on every input", self._fault)

    @staticmethod
    def _covering(ranked: list[Case]) -> list[Case]:
        chosen: list[Case] = []
        reached: set[int] = set()
        while (best := max(ranked, key=lambda case: len(case.path - reached))).path - reached:
            chosen.append(best)
            reached |= best.path
        return chosen

    def _trace(self, cases: list[Case]) -> None:
        runs = self._harness.run(self._host, [case.packed for case in cases], detail=Detail.WITH_TRACE)[_TRACED]
        for case, run in zip(cases, runs, strict=True):
            if run.behaviour != case.run.behaviour:
                raise Unminable("result does not repeat")
            case.run = run

    def _confront(self, cases: list[Case], mutants: list[Mutant], detail: Detail = Detail.WITH_FIELDS) -> None:
        variants = {_FIRST_MUTANT + self._mutants.index(mutant): mutant for mutant in mutants}
        runs = self._harness.run(self._host, [case.packed for case in cases], list(variants), detail)
        for variant, mutant in variants.items():
            for case, run in zip(cases, runs[variant], strict=True):
                if run.behaviour != case.run.behaviour:
                    case.kills[mutant] = run

    def _killers(self, chosen: list[Case], others: list[Case]) -> list[Case]:
        """More tests, for the mutants that survive: first among those already run, then near those that reach them."""
        found: list[Case] = []
        for attempt in range(_KILLING_ROUNDS + 1):
            alive = [each for each in self._mutants if not any(each in case.kills for case in (*chosen, *found))]
            if not alive:
                break
            if attempt:
                paths = list(self._by_path)
                near = [
                    [path for path in paths if {each.step, each.step + 1, each.step - 1} & path] or paths
                    for each in alive
                ]
                parents = (
                    self._rng.choice(self._by_path[self._rng.choice(self._rng.choice(near))]) for _ in range(2 * _ROUND)
                )
                others = self._try([self._inputs.vary(parent.input) for parent in parents])
            self._confront(others, alive, Detail.DIGEST_ONLY)
            for mutant in alive:
                found += [case for case in [case for case in others if mutant in case.kills][:2] if case not in found]
        self._trace(found)
        self._confront(found, self._mutants)
        return found


def varies(harness: Harness, cases: Sequence[Case]) -> bool:
    """Whether no fixed list of assignments, output and calls would do for them all."""
    if len({case.run.behaviour._replace(storage="") for case in cases}) > 1:
        return True
    ends = [(each[0], each[-1]) for each in (harness.snapshots(case.run) for case in cases)]
    return any(
        any(first[name] != last[name] for first, last in ends) and len({last[name] for _, last in ends}) > 1
        for name, slot in harness.slots.items()
        if slot.usage != "group"
        if not any(
            other.usage != "group" and other.size < slot.size and other.overlaps(slot)
            for other in harness.slots.values()
        )
    )
