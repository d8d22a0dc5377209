"""Builds the harness that the search runs: the original with probes in it, and every mutant, in one program.

Most mutants are a branch at the statement that they change, so each costs the compiler one statement.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import accumulate, count

from hopperline.domains.cobol.execution.harness import Harness
from hopperline.domains.cobol.execution.host import MAX_TICKS, DoesNotCompile, Host, build_host
from hopperline.domains.cobol.execution.layout import Layout
from hopperline.domains.cobol.execution.rewriting import Step, end_test, rewrite
from hopperline.domains.cobol.mining.decisions import MAX_OPERANDS, Decision, decisions_of
from hopperline.domains.cobol.mining.framing import frame
from hopperline.domains.cobol.mining.mutants import Mutant
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.mining.usage import StepUses
from hopperline.domains.cobol.syntax.copybooks import Reader
from hopperline.domains.cobol.syntax.statements import VERBS, operand_end
from hopperline.domains.cobol.syntax.tokens import after_parenthesis, as_source, texts
from hopperline.sandbox import Sandbox

TRACED, PLAIN, EMPTY = range(3)
"""Variants. The traced one notes what each decision compares."""
UNNOTED = 999
"""The traced variant without its notes, which may read a field that the original would have passed by."""
_FIRST_BRANCHED = 1000
_MAX_MUTANTS = 400
_COPIED_TOKENS, _FEWEST_COPIES, _MOST_COPIES = 4000, 6, 40
_ATTEMPTS = 5
_FIELDS = f"01 HL-HOLDS PIC X.\n01 HL-NOTES. 05 HL-NOTE PIC S9(18)V9(9) OCCURS {MAX_OPERANDS}.\n"
_MARK = re.compile(r"(?m)^\*> HL-(\w+)$")


def _mark(owner: object) -> str:
    """Says whose code follows, so that a mutant that does not compile can be told."""
    return f"\n*> HL-{owner}\n"


def _noting(number: int, decision: Decision) -> str:
    computed, arguments = [], []
    for each in decision.operands.values():
        if operand_end(each.tokens, 0) < len(each.tokens) or each.tokens[0].text == "(":
            computed.append(f"COMPUTE HL-NOTE({each.position + 1}) = {as_source(each.tokens)}")
            arguments.append(f" HL-NOTE({each.position + 1})\n")
        else:
            way = "CONTENT" if each.tokens[0].text in ("FUNCTION", "LENGTH") else "REFERENCE"
            arguments.append(f" BY {way}{as_source(each.tokens)}")
    call = f'CALL "hl_note" USING "{number}"{"".join(arguments)} RETURNING OMITTED END-CALL'
    return f"IF HL-VARIANT = {TRACED} {''.join(computed)} {call} END-IF\n"


def probe(number: int) -> str:
    return f'CALL "hl_at" USING "{number}" RETURNING OMITTED END-CALL\n'


def guards(step: Step, uses: StepUses, layout: Layout) -> str:
    """Code to stand before a statement, which ends a test whose result COBOL does not define."""
    ending = end_test("!it reads a number from text that holds none")
    return "".join(f"IF {condition} {ending} END-IF\n" for condition in _undefined(step, uses, layout))


def _undefined(step: Step, uses: StepUses, layout: Layout) -> Iterator[str]:
    """The conditions under which COBOL does not define what the statement does."""
    tokens, names = step.tokens, texts(step.tokens)
    if step.piece.kind == "MOVE" and uses.read and names[1] == uses.read[0].field.name:
        source, *targets = (layout.places.get(use.field) for use in (uses.read[0], *uses.set))
        if source and source.usage == "text" and any(each and each.numeric for each in targets):
            yield f"{as_source(tokens[1 : operand_end(tokens, 1)])} NOT NUMERIC"
    for at in range(2, len(names) if step.piece.kind in ("COMPUTE", "MOVE") else 0):
        if names[at - 1] == "FUNCTION" and names[at] in ("NUMVAL", "NUMVAL-C"):
            yield f"FUNCTION TEST-{names[at]}{as_source(tokens[at + 1 : after_parenthesis(tokens, at + 1)])} NOT = 0"


class Instrumented:
    def __init__(self, observed: ObservedFields, harness: Harness, mutants: Sequence[Mutant]) -> None:
        program = observed.analysis.program
        self._observed, self._harness = observed, harness
        self.decisions: list[Decision] = []
        self._notes: dict[tuple[int, int], int] = {}
        """The number of the decision at each paragraph's step."""
        self._noted: set[int] = set()
        self.note([observed.number])
        self._original, self._around = (
            program.rewritten[observed.number],
            program.surroundings(program.paragraphs[observed.number]),
        )
        self._steps = self._original.steps
        size = 1 + sum(len(step.tokens) for step in self._steps)
        copied = [each for each in mutants if not all(self._can_branch(edit.step) for edit in each.edits)]
        # By step, so that the variants of one WHEN have no other's between them.
        branched = [each for each in mutants if all(self._can_branch(edit.step) for edit in each.edits)]
        self._branched = sorted(branched[:_MAX_MUTANTS], key=lambda each: each.step)
        self._copied = copied[: min(_MOST_COPIES, max(_FEWEST_COPIES, _COPIED_TOKENS // size))]
        self.variants: dict[Mutant, int] = {}

    def note(self, paragraphs: Iterable[int]) -> bool:
        """Has the next build note these paragraphs' decisions too. Returns whether they have any."""
        analysis, before = self._observed.analysis, len(self.decisions)
        for number in (each for each in paragraphs if each not in self._noted):
            self._noted.add(number)
            for step, decision in decisions_of(analysis.program.rewritten[number].steps, analysis).items():
                self._notes[number, step] = len(self.decisions)
                self.decisions.append(decision)
        return len(self.decisions) > before

    def _noting(self, paragraph: int, step: int) -> str:
        number = self._notes.get((paragraph, step))
        return "" if number is None else _mark(f"NOTE{number}") + _noting(number, self.decisions[number])

    def _can_branch(self, number: int) -> bool:
        step = self._steps[number]
        if step.piece.kind == "WHEN":
            return step.owner is not None and self._steps[step.owner].piece.kind == "EVALUATE"
        return step.piece.kind == "IF" or (
            step.piece.kind in VERBS and (not step.has_scope or self._ends_at_once(number))
        )

    def _ends_at_once(self, number: int) -> bool:
        """Whether nothing but its own END belongs to the statement."""
        kind, following = self._steps[number].piece.kind, self._steps[number + 1 : number + 2]
        return kind not in ("PERFORM", "IF", "EVALUATE") and [(each.owner, each.piece.kind) for each in following] == [
            (number, f"END-{kind}")
        ]

    @contextmanager
    def build(self, sandbox: Sandbox) -> Iterator[Host]:
        """Whatever of ours does not compile is left out. Raises DoesNotCompile if the original does not."""
        with ExitStack() as stack:
            for attempt in count(1):
                source = self._source()
                try:
                    host = stack.enter_context(build_host(source, self._harness, sandbox))
                    break
                except DoesNotCompile as error:
                    self._leave_out(_owners(source, error.diagnosis.lines), error, attempt)
            yield replace(host, max_ticks=MAX_TICKS // 10)  # so that an answer has room to spare

    def _leave_out(self, owners: set[str], error: DoesNotCompile, attempt: int) -> None:
        if "ORIGINAL" in owners or attempt > _ATTEMPTS + 1:
            raise error
        blamed = {each for each, variant in self.variants.items() if str(variant) in owners}
        notes = {place for place, number in self._notes.items() if f"NOTE{number}" in owners}
        if not blamed and not notes:
            blamed = {each for each in self.variants if f"STEP{self._steps[each.step].owner or each.step}" in owners}
        if attempt >= _ATTEMPTS or not (blamed or notes):
            blamed, notes = set(self.variants), set(self._notes)
        self._branched, self._copied = (
            [each for each in some if each not in blamed] for some in (self._branched, self._copied)
        )
        self._notes = {place: number for place, number in self._notes.items() if place not in notes}

    def _source(self) -> str:
        self.variants = {each: number for number, each in enumerate(self._copied, EMPTY + 1)}
        self.variants |= {each: number for number, each in enumerate(self._branched, _FIRST_BRANCHED)}
        bodies = [self._traced(), _mark("ORIGINAL") + self._original.code, " CONTINUE.\n"]
        for mutant in self._copied:
            tokens = [
                token for number, step in enumerate(self._steps) for token in mutant.tokens(number, step.piece.tokens)
            ]
            bodies.append(_mark(self.variants[mutant]) + rewrite(tokens, self._around).code)
        bodies[-1] += _mark("ORIGINAL")
        codes = {}
        for number in {paragraph for paragraph, _ in self._notes} - {self._observed.number}:
            other = self._observed.analysis.program.rewritten[number]
            noted = (f"{self._noting(number, step)}{_mark('ORIGINAL')}{part}" for step, part in enumerate(other.parts))
            codes[number] = "".join(noted) + other.ending
        return (frame(self._observed, Reader(), codes) if codes else self._harness).source(bodies, _FIELDS)

    def _traced(self) -> str:
        branches: dict[int, dict[int, str]] = defaultdict(dict)
        for mutant in self._branched:
            for number in {edit.step for edit in mutant.edits}:
                tokens = mutant.tokens(number, self._steps[number].piece.tokens)
                branches[number][self.variants[mutant]] = "".join(rewrite(tokens, self._around).parts)
        widened = {self._steps[number].owner for number in branches if self._steps[number].piece.kind == "WHEN"}
        out, parts = [], list(self._original.parts)
        for number, step in enumerate(self._steps):
            kind, own, others = step.piece.kind, parts[number], branches.get(number, {})
            if kind in VERBS:
                out.append(self._probes(number))
            out.append(here := _mark(f"STEP{step.owner or number}"))
            if number in widened:
                out.append(own.replace("EVALUATE", "EVALUATE HL-VARIANT ALSO", 1))
            elif kind == "WHEN" and step.owner in widened and step.piece.names[1:2] != ["OTHER"]:
                closing, _, choice = own.partition(" WHEN")
                out += [
                    closing,
                    *(f"{_mark(n)} WHEN {n} ALSO{code.removeprefix(' WHEN')}" for n, code in others.items()),
                ]
                out.append(f"{here} WHEN {f'NOT {min(others)} THRU {max(others)}' if others else 'ANY'} ALSO{choice}")
            elif others:
                after = ' MOVE "Y" TO HL-HOLDS ELSE MOVE "N" TO HL-HOLDS END-IF\n' if kind == "IF" else ""
                out += [" EVALUATE HL-VARIANT", *(f"{_mark(n)} WHEN {n} {code}{after}" for n, code in others.items())]
                out += [f"{here} WHEN OTHER {own}{after} END-EVALUATE\n", ' IF HL-HOLDS = "Y"\n' * (kind == "IF")]
                if self._ends_at_once(number):
                    parts[number + 1] = ""
            else:
                out.append(own)
        return "".join(out) + self._original.ending

    def _probes(self, number: int) -> str:
        code = probe(number) + self._noting(self._observed.number, number)
        if guard := guards(self._steps[number], self._observed.own.steps[number], self._observed.analysis.layout):
            code += f"IF HL-VARIANT = {TRACED} OR {UNNOTED} {guard} END-IF\n"
        return code


def _owners(source: str, lines: Iterable[int]) -> set[str]:
    starts = [0, *accumulate(len(line) + 1 for line in source.split("\n"))]
    marks = [(0, "ORIGINAL"), *((found.start(), found[1]) for found in _MARK.finditer(source))]
    return {marks[bisect_right(marks, (starts[min(line, len(starts) - 1)], "")) - 1][1] for line in lines if line} or {
        "ORIGINAL"
    }
