"""Gives each paragraph that was changed, or that reaches a change, its verdict."""

from collections.abc import Iterator, Sequence

from hopperline.domains.cobol.execution.host import Dialect
from hopperline.domains.cobol.execution.program import Program
from hopperline.domains.cobol.mining.miner import Bench
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.syntax.statements import has_statement
from hopperline.domains.cobol.syntax.tokens import Unminable
from hopperline.domains.cobol.verification.changes import Version, outside_paragraphs
from hopperline.domains.cobol.verification.comparison import Comparison, Outcome
from hopperline.domains.cobol.verification.declarations import match_fields
from hopperline.domains.cobol.verification.sides import blaming
from hopperline.domains.cobol.verification.trials import Witness
from hopperline.domains.verification import Equivalence
from hopperline.sandbox import Sandbox


def unchecked(path: str, paragraph: str, reason: str, tests: int = 0) -> Equivalence:
    return Equivalence(path=path, paragraph=paragraph, verdict="unchecked", tests=tests, reason=reason)


def describe(error: Unminable) -> str:
    return f"{error.reason}: {error.detail}" if error.detail else error.reason


class ProgramCheck:
    def __init__(self, path: str, old: Program, new: Program, dialects: Sequence[Dialect], sandbox: Sandbox) -> None:
        self._path, self._sandbox = path, sandbox
        self._old, self._new = self._versions = Version(old), Version(new)
        self._twins = match_fields(old.data, new.data)
        self._old_bench = Bench(old, dialects, sandbox, self._records_named(new))
        self._new_benches = {dialect: Bench(new, [dialect], sandbox, self._records_named(old)) for dialect in dialects}
        self._common = [name for name in self._new.names if name in self._old.numbers]
        self._changed = self._old.numbers.keys() ^ self._new.numbers.keys()
        self._changed |= {
            name
            for name in self._common
            if self._old.statements(self._old.numbers[name]) != self._new.statements(self._new.numbers[name])
        }
        self._rows: dict[str, Equivalence] = {}
        self._witnesses: dict[str, Witness] = {}
        self._settled: set[str] = set()
        """The changed paragraphs that have been tried in full, and made no difference."""

    def _records_named(self, program: Program) -> set[int]:
        """The other version's records, for the fields that this one's code names."""
        named = program.data.fields(program.data.records_for(program.divisions.procedure))
        return {self._twins[each].record for each in named if each in self._twins}

    def rows(self) -> Iterator[Equivalence]:
        for place, reason in outside_paragraphs(self._old.program, self._new.program):
            yield unchecked(self._path, place, reason)
        reached = {name: self._reached_by(name) for name in self._common}
        for name in sorted(self._common, key=lambda name: len(reached[name])):  # what is performed comes first
            if flow := self._change_of_flow(name):
                self._rows[name] = unchecked(self._path, name, flow)
            elif name in self._changed or (reached[name] & self._changed and self._acts(name)):
                self._rows[name] = self._check(name, reached[name])
        listed = (self._rows[name] for name in self._common if name in self._rows)
        yield from sorted(listed, key=lambda row: (row.paragraph not in self._changed, row.verdict != "differs"))
        tried = {each for name in self._rows for each in reached[name]}
        for version, word in zip(self._versions, ("old", "new"), strict=True):
            for name in (
                each for each in version.names if each not in reached and each not in tried and self._acts(each)
            ):
                yield unchecked(self._path, name, f"only the {word} version has it, and nothing in both performs it")

    def _acts(self, name: str) -> bool:
        return any(
            has_statement(each.program.paragraphs[each.numbers[name]].body)
            for each in self._versions
            if name in each.numbers
        )

    def _reached_by(self, name: str) -> set[str]:
        found = set()
        for version in self._versions:
            program = version.program
            try:
                found |= {
                    version.names[each] for each in program.reach(program.paragraphs[version.numbers[name]]).included
                }
            except Unminable:
                found |= set(version.names)
        return found

    def _change_of_flow(self, name: str) -> str | None:
        before, after = (each.following(each.numbers[name]) for each in self._versions)
        falls = [each.numbers[name] in each.falls_through for each in self._versions]
        # Where only one version falls through, into a paragraph that both have, their endings can be compared.
        if before != after and (all(falls) or (any(falls) and (after if falls[1] else before) not in self._common)):
            return f"control may fall through its end, where {after} now follows in place of {before}"
        return None

    def _check(self, name: str, reached: set[str]) -> Equivalence:
        try:
            outcome = self._compare(name, self._changed & (reached - self._settled | {name}), reached)
        except Unminable as error:
            return unchecked(self._path, name, describe(error))
        if found := outcome.witness:
            self._witnesses[name] = found
            shown = {"input": found.shown, "old": found.old, "new": found.new}
            return Equivalence(path=self._path, paragraph=name, verdict="differs", tests=outcome.tests, **shown)
        if differing := sorted(reached & self._witnesses.keys()):
            outcome.doubts.append(f"it reaches {differing[0]}, which differs, though no input showed that from here")
        if outcome.doubts:
            return unchecked(self._path, name, outcome.doubts[0], outcome.tests)
        self._settled |= reached & self._changed
        return Equivalence(path=self._path, paragraph=name, verdict="same", tests=outcome.tests)

    def _compare(self, name: str, changed: set[str], reached: set[str]) -> Outcome:
        """Under the first dialect in which both versions compile."""
        old, new = (each.program.paragraphs[each.numbers[name]] for each in self._versions)

        with blaming("old"):
            ends = [self._old.names[self._old_bench.reach(old).last]]
        with blaming("new"):
            ends.append(self._new.names[self._new.program.reach(new).last])
        shared = [each for each in ends if each in self._common]
        old_end, new_end = (max((each.numbers[end] for end in shared), default=0) for each in self._versions)

        def with_old(before: ObservedFields) -> Outcome:
            def with_new(after: ObservedFields) -> Outcome:
                comparison = Comparison(self._versions, (before, after), self._twins, changed, self._sandbox)
                return comparison.run([each for key, each in self._witnesses.items() if key in reached])

            with blaming("new"):
                bench = self._new_benches[before.analysis.layout.build.dialect]
                return bench.in_first_dialect(new, bench.reach(new, new_end), with_new)

        with blaming("old"):
            return self._old_bench.in_first_dialect(old, self._old_bench.reach(old, old_end), with_old)
