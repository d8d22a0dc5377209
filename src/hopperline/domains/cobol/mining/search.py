"""Searches for inputs that reach each statement of a paragraph, sit on each boundary, and tell it from each mutant."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from hopperline.domains.cobol.execution.harness import Harness, Input
from hopperline.domains.cobol.execution.host import Host, Run
from hopperline.domains.cobol.mining.decisions import Decision, Goal, Seen, comparisons, read_note
from hopperline.domains.cobol.mining.inputs import Inputs, copy_of
from hopperline.domains.cobol.mining.instrumenting import TRACED, UNNOTED, Instrumented
from hopperline.domains.cobol.mining.mutants import Mutant
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.mining.steering import Steering
from hopperline.domains.cobol.syntax.data import Field
from hopperline.domains.cobol.syntax.statements import VERBS

_ROUND = 48
_MOST_STEERED = 96
_STEERING_ROUNDS, _IDLE_ROUNDS, _KILLING_ROUNDS = 24, 3, 4
_MAX_EXPLORED_BYTES = 8_000_000  # of inputs. It is what bounds the time for a paragraph that performs a whole program
_TRIES = 10  # for one goal


@dataclass(eq=False)
class Case:
    input: Input
    packed: bytes
    run: Run
    """Of the original. In a suite, with its trace."""
    path: frozenset[int]
    goals: frozenset[Goal] = frozenset()
    kills: dict[Mutant, Run] = field(default_factory=dict)
    empty_fails: bool = False


class Visit(NamedTuple):
    case: Case
    values: list[Seen]


class Search:
    def __init__(
        self, observed: ObservedFields, harness: Harness, built: Instrumented, inputs: Inputs, rng: random.Random
    ) -> None:
        self.observed, self._harness, self._built, self._inputs, self._rng = observed, harness, built, inputs, rng
        self._steering = Steering(observed, inputs, rng)
        self._steps = observed.analysis.program.rewritten[observed.number].steps
        self._own_decisions = set(built.decisions)
        self._pack = harness.packer()
        self._seen: set[bytes] = set()
        self._notes: dict[bytes, tuple[Decision, list[Seen], list[Goal]]] = {}
        self._visits: dict[Decision, list[Visit]] = defaultdict(list)
        self._met: Counter[Goal] = Counter()
        self._tries: Counter[Goal] = Counter()
        self._by_path: dict[frozenset[int], list[Case]] = defaultdict(list)
        self._focus = cache(self._find_focus)
        self.cases: list[Case] = []
        self.killers: dict[Mutant, Case] = {}
        self.unreached = {number for number, step in enumerate(self._steps) if step.piece.kind in VERBS}
        self.fault = ""
        self.failing: list[Input] = []

    def try_inputs(self, host: Host, inputs: Iterable[Input]) -> list[Case]:
        """Keeps those on which the original runs well. A mainframe would end the others abnormally, or never."""
        new = {
            packed: each
            for each in filter(self._inputs.is_fair, inputs)
            if (packed := self._pack(each)) not in self._seen
        }
        self._seen |= new.keys()
        runs = dict(zip(new, self._harness.run(host, list(new))[TRACED], strict=True))
        again = (
            [packed for packed, run in runs.items() if run.fault and not run.fault.startswith("it ")]
            if self._built.decisions
            else []
        )
        for packed, run in zip(again, self._harness.run(host, again, [UNNOTED])[UNNOTED], strict=True):
            runs[packed] = replace(run, notes=runs[packed].notes)
        before = len(self.cases)
        for packed, run in runs.items():
            if run.fault:
                self.fault = run.fault
                self.failing.append(new[packed])
            else:
                self._keep(Case(new[packed], packed, run, frozenset(run.probes)))
        return self.cases[before:]

    @property
    def is_spent(self) -> bool:
        return sum(map(len, self._seen)) > _MAX_EXPLORED_BYTES

    def _keep(self, case: Case) -> None:
        own: set[Goal] = set()
        for note in dict.fromkeys(case.run.notes.splitlines()):
            if note not in self._notes:
                number, values = read_note(note)
                decision = self._built.decisions[number]
                self._notes[note] = decision, values, list(decision.goals(values))
            decision, values, goals = self._notes[note]
            self._visits[decision].append(Visit(case, values))
            self._met.update(goals)
            own.update(goals if decision in self._own_decisions else ())
        case.goals = frozenset(own)
        self.cases.append(case)
        self._by_path[case.path].append(case)
        self.unreached -= case.path

    def explore(self, host: Host) -> None:
        """Until a few rounds in a row meet no new statement and no new goal."""
        self.try_inputs(host, [self._inputs.fresh() for _ in range(_ROUND)])
        idle = 0
        for _ in range(_STEERING_ROUNDS):
            before = len(self._met), len(self.unreached)
            children = list(islice(self._steered(), _MOST_STEERED))
            if self.unreached or len(self.cases) < _ROUND // 2:
                children += [
                    self._near_rare() if self.cases and turn % 4 else self._inputs.fresh() for turn in range(_ROUND)
                ]
            self.try_inputs(host, children)
            idle = idle + 1 if before == (len(self._met), len(self.unreached)) else 0
            if not children or idle == _IDLE_ROUNDS + (not self.cases) or self.is_spent:
                break

    def _steered(self) -> Iterator[Input]:
        """For each goal that is not yet met, the least tried first."""
        wanted = [
            (decision, (comparison, state))
            for decision, visits in self._visits.items()
            for comparison in chain(*map(comparisons, decision.alternatives))
            for state in (
                (*comparison.states(visits[0].values), *sorted(comparison.rivals, key=repr))
                if decision in self._own_decisions
                else ("true", "false")
            )
            if (comparison, state) not in self._met
            and self._tries[comparison, state]
            < (_TRIES * (1 + (state in ("true", "false"))) if isinstance(state, str) else 2)
            if self._steering.can_move(comparison)
        ]
        for decision, goal in sorted(wanted, key=lambda pair: self._tries[pair[1]]):
            for _ in range(1 + 2 * bool(self._tries[goal])):
                self._tries[goal] += 1
                yield self._towards(decision, goal)

    def _towards(self, decision: Decision, goal: Goal) -> Input:
        """From whichever of a few visits is nearest to it. The latest have most often been steered already."""
        visits, comparison = self._visits[decision], goal[0]
        some = [*self._rng.choices(visits, k=2), *self._rng.choices(visits[-12:], k=3)]
        plans = [(self._steering.needs(decision, comparison, each.values), each) for each in some]
        needs, visit = min(plans, key=lambda plan: (len(plan[0]), abs(comparison.gap(plan[1].values)[0])))
        child = copy_of(visit.case.input)
        for each in (*needs, goal):
            self._steering.steer(child, each, visit.values)
        return child

    def _near_rare(self) -> Input:
        """Where other paragraphs' decisions are noted, it turns several at once to the side that is seldom taken."""
        rng = self._rng
        rare = sorted(self._by_path.values(), key=len)[:8]
        if len(self._own_decisions) == len(self._built.decisions) or rng.random() < 0.3:
            return self._inputs.vary(rng.choice(rng.choice(rare)).input, self._focus(None))
        parent = max((*rng.choices(self.cases[-2 * _ROUND :], k=4), rng.choice(rng.choice(rare))), key=self._rarity)
        child = copy_of(parent.input)
        for note in parent.run.notes.splitlines():
            _, values, goals = self._notes[note]
            for comparison, state in goals:
                other: Goal = comparison, "false" if state == "true" else "true"
                if (
                    state in ("true", "false")
                    and self._met[other] < self._met[comparison, state]
                    and rng.random() < 0.4
                ):
                    self._steering.steer(child, other, values)
        return child

    def _rarity(self, case: Case) -> float:
        return sum(1 / self._met[goal] for note in case.run.notes.splitlines() for goal in self._notes[note][2])

    def _find_focus(self, step: int | None) -> set[Field]:
        """The fields that a step's effect depends on or, by default, the paragraph's conditions."""
        own = self.observed.own
        fields = own.deciding if step is None else {use.field for use in (*own.steps[step].read, *own.steps[step].set)}
        return self._steering.sources(fields)

    def ranked(self) -> list[Case]:
        """One of each path in turn."""
        return [case for case in chain(*zip_longest(*self._by_path.values())) if case]

    def covering(self) -> list[Case]:
        """A few that between them meet every statement and goal that any does."""
        left = {case: {*case.path, *case.goals} for case in self.ranked()}
        chosen = []
        while left:
            chosen.append(best := max(left, key=lambda case: len(left[case])))
            met = left[best]
            left = {case: rest for case, own in left.items() if (rest := own - met)}
        return chosen

    def kill(self, host: Host) -> None:
        """Finds a case for each mutant that it fails: among those already run, and then near those that reach it."""
        cases = list(dict.fromkeys([*self.covering(), *self.ranked()]))
        for attempt in range(_KILLING_ROUNDS + 1):
            alive = [each for each in self._built.variants if each not in self.killers]
            reaching = {step: [case for case in cases if step in case.path] for step in set(map(self._site, alive))}
            tests = {step: [(case.packed, case.run.digest) for case in some] for step, some in reaching.items()}
            jobs = {each: (self._built.variants[each], some) for each in alive if (some := tests[self._site(each)])}
            for mutant, at in zip(jobs, host.first_failures(list(jobs.values()), self._harness.storage), strict=True):
                if at is not None:
                    self.killers[mutant] = reaching[self._site(mutant)][at]
            reaching = {
                step: [case for case in self.cases if step in case.path]
                for step in set(map(self._site, set(alive) - self.killers.keys()))
            }
            parents = {
                each: near for each in alive if each not in self.killers and (near := reaching[self._site(each)])
            }
            if (
                not parents
                or attempt == (1 if self.is_spent else _KILLING_ROUNDS)
                or (attempt and not any(each.counts for each in parents))
            ):
                break
            aimed = self._rng.choices(
                list(parents), [1 + 2 * each.counts for each in parents], k=min(2 * _ROUND, 16 * len(parents))
            )
            cases = self.try_inputs(
                host,
                [self._inputs.vary(self._rng.choice(parents[each]).input, self._focus(each.step)) for each in aimed],
            )

    def _site(self, mutant: Mutant) -> int:
        """The statement that a case must reach, to tell the mutant from the original."""
        owner = self._steps[mutant.step].owner
        return mutant.step if owner is None else owner
