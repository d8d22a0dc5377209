"""Chooses a paragraph's tests from what the search found, and holds them to a standard."""

import random
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean

from hopperline.domains.cobol.execution.harness import Harness
from hopperline.domains.cobol.execution.host import Detail, Host
from hopperline.domains.cobol.mining.edge_cases import at_edges, most_varied
from hopperline.domains.cobol.mining.excerpts import Excerpt
from hopperline.domains.cobol.mining.inputs import Inputs
from hopperline.domains.cobol.mining.instrumenting import EMPTY, PLAIN, UNNOTED, Instrumented
from hopperline.domains.cobol.mining.mutants import Mutant, as_text, mutants
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.mining.search import Case, Search
from hopperline.domains.cobol.syntax.tokens import Unminable, spell
from hopperline.sandbox import Sandbox

LEAST_CAUGHT = 0.8
CONSTANT = "result does not depend on the input"
_WEAK, _IDLE = "tests catch too few mutants", "an empty body does the same"
_FEWEST_TESTS, _SPARE_TESTS, _MOST_CANDIDATES = 32, 16, 300
_SHOWN_MUTANTS = 10
_MOST_FIELDS = 100


@dataclass(frozen=True)
class TestSuite:
    cases: list[Case]
    caught: list[Mutant]
    """A few of the mutants that it catches, each with its text. A case's `kills` has those that it fails."""
    mutation_score: tuple[int, int]
    """How many of all the mutants it catches, and how many there are."""


@contextmanager
def searching(
    observed: ObservedFields,
    harness: Harness,
    sandbox: Sandbox,
    vary_constants: bool = False,
    aim_at: Collection[int] = (),
    mutate: bool = True,
) -> Iterator[tuple[Search, Instrumented, Host]]:
    """A finished search.

    It looks into performed paragraphs only if it is to `aim_at` them, or if they keep part of this one out of reach.
    """
    rng = random.Random(spell(observed.analysis.program.paragraphs[observed.number].body))
    built = Instrumented(observed, harness, mutants(observed.analysis, observed.number, rng) if mutate else [])
    built.note(aim_at)
    search = Search(observed, harness, built, inputs := Inputs(observed, rng, vary_constants), rng)
    with ExitStack() as stack:
        search.explore(host := stack.enter_context(built.build(sandbox)))
        if search.unreached and not search.is_spent and built.note(observed.reach.included):
            search.explore(host := stack.enter_context(built.build(sandbox)))
        search.try_inputs(host, at_edges(observed, inputs, search.covering(), rng))
        search.kill(host)
        yield search, built, host


def find_tests(observed: ObservedFields, harness: Harness, text: Excerpt, sandbox: Sandbox) -> TestSuite:
    try:
        with searching(observed, harness, sandbox) as found:
            return _choose(*found, harness, text)
    except Unminable as error:
        is_textbook = len(observed.slots) <= _MOST_FIELDS and any(map(observed.analysis.is_constant, observed.read))
        if error.reason not in (CONSTANT, _WEAK, _IDLE) or not is_textbook:
            raise
    # Its fields start with values that nothing changes, as in a textbook. They can still be inputs.
    with searching(observed, harness, sandbox, vary_constants=True) as found:
        return _choose(*found, harness, text)


def _choose(search: Search, built: Instrumented, host: Host, harness: Harness, text: Excerpt) -> TestSuite:
    def trace(cases: list[Case]) -> list[Case]:
        runs = harness.run(host, [case.packed for case in cases], [UNNOTED], Detail.WITH_TRACE)[UNNOTED]
        for case, run in zip(cases, runs, strict=True):
            if run.behaviour != case.run.behaviour:
                raise Unminable("result does not repeat")
            case.run = run
        return cases

    if not search.cases:
        raise Unminable("fails on every input", search.fault)
    chosen = list(dict.fromkeys([*search.covering(), *search.killers.values()]))
    spare = [case for case in search.ranked() if case not in chosen]
    wanted = max(_SPARE_TESTS, _FEWEST_TESTS - len(chosen))
    chosen += most_varied(search.observed, chosen, spare[:_MOST_CANDIDATES], wanted)
    if not _varies(harness, trace(chosen)):
        more = trace([case for case in spare[: wanted + 2 * _FEWEST_TESTS] if case not in chosen])
        if not (witness := next((case for case in more if _varies(harness, [*chosen, case])), None)):
            raise Unminable(CONSTANT)
        chosen.append(witness)

    again = harness.run(host, [case.packed for case in reversed(chosen)], [PLAIN, EMPTY])
    for case, plain, empty in zip(reversed(chosen), again[PLAIN], again[EMPTY], strict=True):
        if plain.behaviour != case.run.behaviour:
            raise Unminable("result does not repeat")
        case.empty_fails = empty.behaviour != case.run.behaviour
    if not any(case.empty_fails for case in chosen):
        raise Unminable(_IDLE)
    counted = [each in search.killers for each in built.variants if each.counts]
    if not counted:
        raise Unminable("has no mutant")
    if fmean(counted) < LEAST_CAUGHT:
        raise Unminable(_WEAK, f"{sum(counted)} of {len(counted)}")

    caught = [each for each in built.variants if each in search.killers]
    random.Random(text.body).shuffle(caught)
    shown = list(
        islice((replace(each, text=faulty) for each in caught if (faulty := as_text(each, text))), _SHOWN_MUTANTS)
    )
    runs = harness.run(
        host, [case.packed for case in chosen], [built.variants[each] for each in shown], Detail.WITH_FIELDS
    )
    for mutant in shown:
        for case, run in zip(chosen, runs[built.variants[mutant]], strict=True):
            if run.behaviour != case.run.behaviour:
                case.kills[mutant] = run
    return TestSuite(chosen, shown, (sum(counted), len(counted)))


def _varies(harness: Harness, cases: Sequence[Case]) -> bool:
    """Whether no fixed list of assignments, output and calls would do for them all."""
    if len({case.run.behaviour._replace(storage="") for case in cases}) > 1:
        return True
    ends = [(each[0], each[-1]) for each in (harness.ends(case.run) for case in cases)]
    fields = {
        name: slot for name, slot in harness.slots.items() if slot.usage != "group" and harness.records[slot.record]
    }
    return any(
        any(first[name] != last[name] for first, last in ends)
        and len({last[name] for _, last in ends}) > 1
        and not any(other.size < slot.size and other.overlaps(slot) for other in fields.values())
        for name, slot in fields.items()
    )
