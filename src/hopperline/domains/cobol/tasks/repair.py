"""`repair`: mend a paragraph that has one small fault, given an example that it fails. See also tickets.py."""

from collections.abc import Iterator
from typing import Any

from hopperline.domains.cobol.execution.harness import difference, label
from hopperline.domains.cobol.execution.judge import ParagraphTask
from hopperline.domains.cobol.mining.builder import MinedTaskBuilder
from hopperline.domains.cobol.mining.trace import Example
from hopperline.domains.cobol.syntax.statements import VERBS
from hopperline.domains.cobol.syntax.tokens import texts, tokenise
from hopperline.domains.cobol.tasks.mined import MinedParagraphTaskSet
from hopperline.domains.cobol.tasks.taught import proposed_tasks
from hopperline.domains.cobol.tasks.tickets import Tickets
from hopperline.domains.interface import Split, TaskSet
from hopperline.records import Task


class Repair(MinedParagraphTaskSet):
    kind = "repair"
    is_default_suite = trains_by_default = True

    def for_task(self, task: Task) -> TaskSet[Any]:
        return Tickets(self.domain) if hasattr(task, "suite") else self

    def build(self, split: Split) -> Iterator[Any]:
        yield from super().build(split)
        yield from proposed_tasks(self.domain, split, self.kind)

    def from_paragraph(self, builder: MinedTaskBuilder) -> Iterator[Any]:
        is_ticket = self.recipe.mining.requests
        return Tickets(self.domain).from_paragraph(builder) if is_ticket else self._by_example(builder)

    def _by_example(self, builder: MinedTaskBuilder) -> Iterator[ParagraphTask]:
        mined, used = builder.mined, set()
        for number, mutant in enumerate(mined.suite.caught if builder.body_fits else ()):
            # The example must pass through the fault, or the right behaviour there could not be known.
            at_fault = mined.program.rewritten[mined.paragraph.number].steps[mutant.step].piece.kind
            failing = [case for case in builder.examples if mutant in case.kills]
            shown = [case for case in failing if mutant.step in case.path or at_fault not in VERBS][:1]
            if not shown or mutant.step in used:
                continue
            counted = {case for case in mined.suite.cases if mutant in case.kills and builder.is_new(case, shown)}
            tests = builder.tests(mined.suite.cases, counted.__contains__)
            (test,) = builder.tests(shown, lambda _: False)
            why = difference(mined.harness, test, shown[0].kills[mutant])
            prompt = _prompt(builder, mutant.text, builder.examples[shown[0]], why)
            if len(prompt) <= builder.budget and any(test.counts for test in tests):
                used.add(mutant.step)
                yield builder.paragraph_task(self.kind, f":{number + 1}", prompt, tests, mutant.text)


def _prompt(builder: MinedTaskBuilder, faulty: str, example: Example, difference: str) -> str:
    mined, kept = builder.mined, set(texts(tokenise(faulty, builder.format)))
    lost = [token.text for token in mined.paragraph.body if token.is_text and token.text not in kept]
    externals = builder.externals() if any(verb == "runs" for verb, _ in example.events) else ""
    return "".join([
        builder.declarations(mined.paragraph.body),
        builder.comment("This paragraph has one small fault:"),
        builder.header,
        faulty,
        externals,
        builder.example("When it is right, and" if example.given else "When it is right, it", example),
        builder.comment(f"As it is, {label(difference)}."),
        builder.listing("The right one also uses:", lost),
        builder.comment("Corrected:"),
        builder.header,
    ])  # fmt: skip
