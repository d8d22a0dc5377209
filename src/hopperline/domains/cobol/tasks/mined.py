"""Three kinds of task from a mined paragraph. A kind is left out where it would not be fair, or would not fit."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from hopperline.domains.cobol.execution.harness import Harness, Test, changes, difference
from hopperline.domains.cobol.execution.host import TURNS
from hopperline.domains.cobol.mining.miner import MinedParagraph
from hopperline.domains.cobol.mining.mutants import Mutant
from hopperline.domains.cobol.mining.observed import ELEMENTS
from hopperline.domains.cobol.mining.search import Case
from hopperline.domains.cobol.mining.trace import Example, is_external, label
from hopperline.domains.cobol.syntax.source import Format
from hopperline.domains.cobol.syntax.statements import VERBS
from hopperline.domains.cobol.tasks.prompts import Prompter, comment_mark
from hopperline.records import Origin, Task

COMPLETE, REPAIR, PREDICT, EXERCISE = "complete", "repair", "predict", "exercise"
MINED = (COMPLETE, REPAIR, PREDICT)

_PER_KIND = 3
_FEWEST_EXAMPLES, _MOST_EXAMPLES = 3, 10
_MOST_ASKED = 4


class RunTask(Task):
    """The answer is a paragraph's body."""

    reference: str
    format: Format
    paragraph: str
    harness: Harness
    tests: list[Test]
    faulty: str | None = None
    """What is to be repaired."""


class PredictTask(Task):
    reference: str
    format: Format
    dialect: str
    code: str
    """The paragraph's body."""
    expected: dict[str, str]
    changed: list[str]
    """The fields whose value is not the one that they started with."""


def tests_of(mined: MinedParagraph, cases: Sequence[Case], counts: Callable[[Case], bool]) -> list[Test]:
    tests = []
    for case in cases:
        # An answer that asks a stub for more than the original did has already failed by its calls.
        turns = min(TURNS, case.run.behaviour.calls.count("\n"))
        supplied = {key: each[:turns] for key, each in case.input.supplied.items() if turns}
        changed = changes(mined.harness, case.run)
        behaviour = case.run.behaviour._asdict()
        tests.append(Test(given=case.input.given, supplied=supplied, changed=changed, counts=counts(case), **behaviour))
    return tests


class Setter:
    def __init__(self, mined: MinedParagraph, document: str, origin: Origin, budget: int) -> None:
        self._mined, self._origin, self._budget = mined, origin, budget
        self._prompter = Prompter(mined)
        self._place = f"{document}:{mined.source.text.count(chr(10), 0, mined.span[0]) + 1}"

    def tasks(self) -> Iterator[Task]:
        yield from self._complete()
        yield from islice(self._repairs(), _PER_KIND)
        yield from islice(self._predictions(), _PER_KIND)

    @cached_property
    def _examples(self) -> dict[Case, Example]:
        """Shortest first."""
        told = ((case, self._prompter.formatter.example(case)) for case in self._mined.suite.cases)
        found = {case: example for case, example in told if example}
        return dict(sorted(found.items(), key=lambda pair: len(self._prompter.example("", pair[1]))))

    def _is_new(self, case: Case, shown: Sequence[Case]) -> bool:
        example = self._examples.get(case)
        return example is None or all(example.inputs != self._examples[other].inputs for other in shown)

    def _run_task(self, kind: str, suffix: str, prompt: str, tests: list[Test], faulty: str | None = None) -> RunTask:
        mined = self._mined
        return RunTask(
            id=f"{kind}:{self._place}{suffix}",
            domain="cobol",
            kind=kind,
            prompt=prompt,
            reference=mined.body,
            origin=self._origin,
            format=mined.source.format,
            paragraph=mined.paragraph.name,
            harness=mined.harness,
            tests=tests,
            faulty=faulty,
        )

    def _complete(self) -> Iterator[Task]:
        """The examples show every statement that a hidden test runs, and tell it from each mutant that one catches."""
        suite = self._mined.suite
        if all(is_external(step) for step in self._prompter.formatter.steps if step.piece.kind in VERBS - {"EXIT"}):
            return  # the prompt would have to give the whole answer
        shown: list[Case] = []
        told: set[int | Mutant] = set()

        def news(case: Case) -> int:
            return len({*case.path, *case.kills} - told)

        while self._examples and news(best := max(self._examples, key=news)):
            shown.append(best)
            told |= {*best.path, *best.kills}
        for case in (case for case in self._examples if case.empty_fails):
            spare = sum(other.empty_fails and self._is_new(other, [*shown, case]) for other in self._examples)
            if len(shown) < _FEWEST_EXAMPLES and self._is_new(case, shown) and spare > 1:
                shown.append(case)
        fair = [case for case in suite.cases if case.path <= told]
        tests = tests_of(self._mined, fair, lambda case: case.empty_fails and self._is_new(case, shown))
        prompt = self._prompter.complete([self._examples[case] for case in shown], self._budget)
        whole = all(any(mutant in case.kills for case in fair) for mutant in suite.caught)
        if (
            whole
            and len(shown) <= _MOST_EXAMPLES
            and len(prompt) <= self._budget
            and any(test.counts for test in tests)
        ):
            yield self._run_task(COMPLETE, "", prompt, tests)

    def _repairs(self) -> Iterator[Task]:
        mined, used = self._mined, set()
        for number, mutant in enumerate(mined.suite.caught):
            # The example must pass through the fault, or the right behaviour there could not be known.
            at_fault = mined.program.rewritten[mined.paragraph.number].steps[mutant.step].piece.kind
            failing = [case for case in self._examples if mutant in case.kills]
            shown = [case for case in failing if mutant.step in case.path or at_fault not in VERBS][:1]
            if not shown or mutant.step in used:
                continue
            counted = {case for case in mined.suite.cases if mutant in case.kills and self._is_new(case, shown)}
            tests = tests_of(mined, mined.suite.cases, counted.__contains__)
            (test,) = tests_of(mined, shown, lambda _: False)
            why = difference(mined.harness, test, shown[0].kills[mutant])
            prompt = self._prompter.repair(mutant.text, self._examples[shown[0]], why)
            if len(prompt) <= self._budget and any(test.counts for test in tests):
                used.add(mutant.step)
                yield self._run_task(REPAIR, f":{number + 1}", prompt, tests, mutant.text)

    def _predictions(self) -> Iterator[Task]:
        mined, observed = self._mined, self._mined.observed
        code = self._prompter.text_of(mined.reach.included)
        if code is None or len(code) > self._budget or not self._all_can_be_shown():
            return
        answers: set[str] = set()
        for case in mined.suite.cases:
            first, *_, last = [*(snapshots := mined.harness.snapshots(case.run)), snapshots[-1]]
            final = {name: slot.show(last[name]) for name, slot in observed.slots.items() if slot.usage != "group"}
            settable = [name for name in final if observed.fields[name] in observed.set and not name.startswith("HL-")]
            settable = [name for name in settable if len(final[name]) <= 62 and not final[name].startswith("X'")]
            changed = [name for name in settable if final[name] != observed.slots[name].show(first[name])][:_MOST_ASKED]
            asked = [
                name for name in settable if name in changed or name in [n for n in settable if n not in changed][:1]
            ]
            reference = "".join(f"{comment_mark(mined.source.format)}{name} = {final[name]}\n" for name in asked)
            if not changed or reference in answers:
                continue
            starts = [name for name, field in observed.fields.items() if field in observed.read or name in asked]
            starts = [
                name
                for name in starts
                if name in case.input.given or not observed.analysis.is_constant(observed.fields[name])
            ]
            given = [f"{label(name)} = {observed.slots[name].show(first[name])}" for name in starts]
            prompt = self._prompter.predict(code, given, list(self._supplies(case)), asked)
            if len(prompt) <= self._budget:
                answers.add(reference)
                yield PredictTask(
                    id=f"{PREDICT}:{self._place}:{len(answers)}",
                    domain="cobol",
                    kind=PREDICT,
                    prompt=prompt,
                    reference=reference,
                    origin=self._origin,
                    format=mined.source.format,
                    dialect=mined.harness.dialect,
                    code=mined.body,
                    expected={name: final[name] for name in asked},
                    changed=changed,
                )

    def _all_can_be_shown(self) -> bool:
        """Whether a prompt can give the whole of every field that is read."""
        observed = self._mined.observed
        sizes = {field: observed.slots[name].size for name, field in observed.fields.items()}
        places = observed.analysis.layout.places
        return not any(" READ AS " in name or name.startswith("HL-STATUS") for name in observed.slots) and all(
            field in sizes and sizes[field] == places[field].size
            and len(field.tables) <= 1 and all(table.occurs <= ELEMENTS for table in field.tables)
            for field in observed.read
        )  # fmt: skip

    def _supplies(self, case: Case) -> Iterator[tuple[str, list[str]]]:
        slots, calls = self._mined.observed.slots, case.run.behaviour.calls.count("\n")
        for key, turns in case.input.supplied.items():
            for turn, contents in enumerate(turns[:calls]):
                when = f"Time {turn + 1}{' and after' * (turn == TURNS - 1)} that" if calls > 1 else "When"
                things = [f"{name} = {slots[name].show(text.encode('latin-1'))}" for name, text in contents.items()]
                yield f"{when} {key} is filled:", things
