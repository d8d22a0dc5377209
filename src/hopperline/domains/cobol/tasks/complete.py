"""`complete`: write a paragraph from a brief and from examples of what it does."""

import re
from collections.abc import Iterator, Sequence

from hopperline.domains.cobol.execution.judge import ParagraphTask
from hopperline.domains.cobol.execution.values import FIGURATIVES
from hopperline.domains.cobol.mining.builder import MinedTaskBuilder
from hopperline.domains.cobol.mining.mutants import Mutant
from hopperline.domains.cobol.mining.search import Case
from hopperline.domains.cobol.mining.trace import Example, is_external
from hopperline.domains.cobol.mining.usage import is_condition
from hopperline.domains.cobol.syntax.source import mask_literals
from hopperline.domains.cobol.syntax.statements import PHRASE, VERBS, operands
from hopperline.domains.cobol.syntax.tokens import spell, texts
from hopperline.domains.cobol.tasks.mined import MinedParagraphTaskSet

_FEWEST_EXAMPLES, _MOST_EXAMPLES = 3, 10
_MAX_COMMENT_LINES = 4
_NOTABLE = (
    "ROUNDED",
    "CORRESPONDING",
    "CORR",
    "REMAINDER",
    "POINTER",
    "LEADING",
    "CONVERTING",
    "TALLYING",
    "REPLACING",
)
_ARITHMETIC = {"+", "-", "*", "/", "**"}


class Complete(MinedParagraphTaskSet):
    kind = "complete"
    is_default_suite = trains_by_default = True
    default_with_requests = False

    def from_paragraph(self, builder: MinedTaskBuilder) -> Iterator[ParagraphTask]:
        """The examples show every statement that a hidden test runs, and tell it from each mutant that one catches."""
        suite = builder.mined.suite
        if not builder.body_fits:
            return
        if all(is_external(step) for step in builder.formatter.steps if step.piece.kind in VERBS - {"EXIT"}):
            return  # the prompt would have to give the whole answer
        shown: list[Case] = []
        told: set[int | Mutant] = set()

        def news(case: Case) -> int:
            return len({*case.path, *case.kills} - told)

        while builder.examples and news(best := max(builder.examples, key=news)):
            shown.append(best)
            told |= {*best.path, *best.kills}
        for case in (case for case in builder.examples if case.empty_fails):
            spare = sum(other.empty_fails and builder.is_new(other, [*shown, case]) for other in builder.examples)
            if len(shown) < _FEWEST_EXAMPLES and builder.is_new(case, shown) and spare > 1:
                shown.append(case)
        tests = builder.tests(suite.cases, lambda case: case.empty_fails and builder.is_new(case, shown))
        prompt = _prompt(builder, [builder.examples[case] for case in shown])
        whole = all(case.path <= told for case in suite.cases)
        if (
            whole
            and len(shown) <= _MOST_EXAMPLES
            and len(prompt) <= builder.budget
            and any(test.counts for test in tests)
        ):
            yield builder.paragraph_task(self.kind, "", prompt, tests)


def _prompt(builder: MinedTaskBuilder, examples: Sequence[Example]) -> str:
    mined, steps = builder.mined, builder.formatter.steps
    verbs = {step.piece.kind for step in steps} & VERBS - {"CONTINUE", "EXIT"}
    head = builder.declarations(mined.paragraph.body)
    brief = _remarks(builder) + "".join([
        builder.comment(f"Write {mined.paragraph.name} of the program {mined.program.name}."),
        builder.listing("Its verbs:", sorted(verbs)),
        builder.listing("Its conditions, in order:", _conditions(builder), "; "),
        builder.listing("It uses:", sorted(_ingredients(builder)), "; "),
        builder.externals(),
        *(builder.example(f"Example {number}:", each) for number, each in enumerate(examples, 1)),
        builder.header,
    ])  # fmt: skip
    room = min(builder.budget - len(head) - len(brief), builder.budget // 4)
    for first, last in mined.program.rewritten[mined.paragraph.number].performed.values():
        numbers = range(first, last + 1)
        text = builder.text_of(numbers) if mined.paragraph.number not in numbers else None
        if text and len(text) <= room and text not in head:
            head, room = head + text, room - len(text)
    return head + brief


def _remarks(builder: MinedTaskBuilder) -> str:
    """The author's comment above the header, without its rules and boxes."""
    above = builder.mined.excerpt.above
    found: list[str] = []
    for line, code in zip(
        reversed(above.split("\n")[1:]), reversed(mask_literals(above, builder.format).split("\n")[1:]), strict=True
    ):
        if code.strip():
            break
        if re.search(r"[A-Za-z]{3}", line) and (words := line.strip(" *>/-=")).upper() != builder.mined.paragraph.name:
            found.insert(0, builder.comment(" ".join(words.split())))
    return "".join(found[-_MAX_COMMENT_LINES:])


def _conditions(builder: MinedTaskBuilder) -> Iterator[str]:
    subjects = []
    for step in builder.formatter.steps:
        kind, rest = step.piece.kind, [token for token in step.piece.tokens[1:] if token.text != "THEN"]
        if kind == "EVALUATE":
            subjects.append("" if texts(rest) == ["TRUE"] else f"{spell(rest)} is ")
        elif kind == "END-EVALUATE" and subjects:
            subjects.pop()
        elif kind == "WHEN" and texts(rest) != ["OTHER"]:
            yield (subjects[-1] if subjects else "") + spell(rest)
        elif kind in ("IF", "SEARCH") or step.piece.is_loop:
            yield spell(rest)
        elif kind == "PERFORM" and (loop := re.search(r"\b(WITH|VARYING|UNTIL) .*", spell(rest))):
            yield loop[0]
        elif kind == PHRASE:
            yield spell(step.piece.tokens)


def _ingredients(builder: MinedTaskBuilder) -> Iterator[str]:
    """What no example could convey exactly: literals, functions, substrings and long formulas."""
    for step in builder.formatter.steps:
        piece = step.piece
        if is_condition(piece) or is_external(step) or piece.kind not in VERBS - {"PERFORM", "GO"}:
            continue
        if piece.kind == "COMPUTE" and "=" in piece.names and sum(name in _ARITHMETIC for name in piece.names) > 1:
            yield spell(piece.tokens[piece.names.index("=") + 1 :])
        else:
            for part in operands(piece.tokens[1:]):
                first = part[0]
                if (len(part) > 1 and texts(part[1:2]) != ["OF"]) or "(" in texts(part) or first.text == "LENGTH":
                    yield spell(part)
                elif first.is_text or first.is_number or first.text in FIGURATIVES or first.text == "RETURN-CODE":
                    yield first.text
        yield from (word for word in _NOTABLE if word in piece.names)
        if piece.kind in ("STRING", "UNSTRING"):
            yield from re.findall(r"DELIMITED (?:BY )?(?:ALL )?(?:'[^']*'|\"[^\"]*\"|\S+)", spell(piece.tokens))
