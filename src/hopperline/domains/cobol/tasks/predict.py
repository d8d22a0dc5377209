"""`predict`: say what some fields hold after a paragraph has run on a given input."""

import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from decimal import Decimal, InvalidOperation

from hopperline.domains.cobol.answers import code_blocks, whole_lines
from hopperline.domains.cobol.corpus.views import skeleton
from hopperline.domains.cobol.execution.harness import ALIAS, label
from hopperline.domains.cobol.execution.host import TURNS
from hopperline.domains.cobol.execution.judge import CobolTask, Verdict
from hopperline.domains.cobol.mining.builder import MinedTaskBuilder, comment_mark
from hopperline.domains.cobol.mining.observed import ELEMENTS
from hopperline.domains.cobol.mining.search import Case
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.cobol.tasks.mined import MinedTaskSet
from hopperline.records import Score, Task

_MOST_ASKED = 4
_SPARE_LINES = 2


class PredictTask(CobolTask):
    dialect: str
    code: str
    """The paragraph's body."""
    expected: dict[str, str]
    changed: list[str]
    """The fields whose value is not the one that they started with."""


class Predict(MinedTaskSet[PredictTask]):
    kind = "predict"
    row = PredictTask
    is_default_suite = trains_by_default = True
    default_with_requests = False

    def from_paragraph(self, builder: MinedTaskBuilder) -> Iterator[PredictTask]:
        mined, observed = builder.mined, builder.mined.observed
        code = builder.text_of(mined.reach.included)
        if code is None or len(code) > builder.budget or not _all_can_be_shown(builder):
            return
        answers: set[str] = set()
        needed = observed.read | {
            counter
            for counter, table in observed.counters.items()
            if any(table in each.tables for each in observed.read)
        }
        for case in mined.suite.cases:
            first, *_, last = [*(ends := mined.harness.ends(case.run)), ends[-1]]
            final = {
                name: slot.show(last[name])
                for name, slot in observed.slots.items()
                if slot.usage != "group" and slot.repeats == 1
            }
            settable = [name for name in final if observed.fields[name] in observed.set and ALIAS not in name]
            settable = [
                name for name in settable if observed.fields[name].entry and not name.startswith(("HL-", "FILLER"))
            ]
            settable = [name for name in settable if len(final[name]) <= 62 and not final[name].startswith("X'")]
            changed = [name for name in settable if final[name] != observed.slots[name].show(first[name])][:_MOST_ASKED]
            asked = [
                name for name in settable if name in changed or name in [n for n in settable if n not in changed][:1]
            ]
            reference = "".join(f"{comment_mark(builder.format)}{name} = {final[name]}\n" for name in asked)
            if not changed or reference in answers:
                continue
            starts = [
                name
                for name, field in observed.fields.items()
                if (field in needed or name in asked) and ALIAS not in name
            ]
            starts = [
                name
                for name in starts
                if name in case.input.given or not observed.analysis.is_constant(observed.fields[name])
            ]
            given = [f"{label(name)} = {observed.slots[name].show(first[name])}" for name in starts]
            prompt = _prompt(builder, code, given, list(_supplies(builder, case)), asked)
            if len(prompt) <= builder.budget:
                answers.add(reference)
                yield PredictTask(
                    **builder.row(self.kind, f":{len(answers)}", prompt, reference),
                    dialect=mined.harness.dialect,
                    code=mined.body,
                    expected={name: final[name] for name in asked},
                    changed=changed,
                )

    def score(self, task: PredictTask, completion: str) -> Score:
        """Nothing is compiled, so the reward is the values alone."""
        found, _ = _predictions(task, completion)
        verdict = _judge(task, found)
        return Score(
            reward=verdict.credit,
            passed=verdict.passed,
            reason=verdict.reason,
            idle=not found,
            answer=code_blocks(completion)[-1].text,
            parts={"tests": verdict.credit},
            metrics={"pass@1": float(verdict.passed)},
        )

    def scripts(self, tasks: Sequence[PredictTask], training: Iterable[Task]) -> dict[str, list[str]]:
        ways = {"values copied from the prompt": 0, "the first value moved there": 1, "the last value moved there": -1}
        return {name: [_copied_values(task, move) for task in tasks] for name, move in ways.items()}

    def is_complete(self, task: PredictTask, completion: str) -> bool:
        return _predictions(task, whole_lines(completion))[1]

    def answer_views(self, task: PredictTask) -> Iterable[list[str]]:
        """Its answer is values, which stand in no document."""
        return ()

    def skeleton(self, task: PredictTask) -> Hashable:
        return skeleton(tokenise(task.code, task.format))


def _prompt(
    builder: MinedTaskBuilder, code: str, given: list[str], supplied: list[tuple[str, list[str]]], asked: list[str]
) -> str:
    mined = builder.mined
    tokens = [token for number in mined.reach.included for token in mined.program.paragraphs[number].body]
    last = mined.program.paragraphs[mined.reach.last].name
    what = mined.paragraph.name + f" THRU {last}" * (mined.reach.last != mined.paragraph.number)
    return "".join([
        builder.declarations(tokens, (mined.observed.fields[name] for name in asked)),
        code,
        builder.comment(f"PERFORM {what} with" if given else f"PERFORM {what}.", given),
        *(builder.comment(lead, things) for lead, things in supplied),
        builder.comment("Afterwards, one a line as NAME = value, what is in", [*asked[:-1], f"{asked[-1]}?"]),
    ])  # fmt: skip


def _copied_values(task: PredictTask, move: int) -> str:
    """Each field as it is given or, with `move`, as the first or last MOVE to it would leave it."""
    given = dict(re.findall(r"([\w()-]+) = ('(?:[^']|'')*'|[\w.-]*\w)", task.prompt_text))
    lines = []
    for name in task.expected:
        moved = re.findall(rf"MOVE\s+('[^']*'|\S+)\s+TO\s+{re.escape(name)}(?![\w-])", task.code) if move else []
        source = moved[min(move, 0)] if moved else name
        lines.append(f"{name} = {given.get(source, '0' if source.startswith('ZERO') else source)}\n")
    return "".join(lines)


def _all_can_be_shown(builder: MinedTaskBuilder) -> bool:
    """Whether a prompt can give the whole of every field that is read."""
    observed = builder.mined.observed
    sizes = {field: observed.slots[name].size for name, field in observed.fields.items()}
    places = observed.analysis.layout.places
    supplied = (name for _, names in observed.supplied.values() for name in names)
    return not any(ALIAS in name or name.startswith("HL-") for name in supplied) and all(
        field in sizes and sizes[field] == places[field].size
        and len(field.tables) <= 1 and all(table.occurs <= ELEMENTS + 2 for table in field.tables)
        for field in observed.read
    )  # fmt: skip


def _supplies(builder: MinedTaskBuilder, case: Case) -> Iterator[tuple[str, list[str]]]:
    slots, calls = builder.mined.observed.slots, case.run.behaviour.calls.count("\n")
    for key, turns in case.input.supplied.items():
        for turn, contents in enumerate(turns[:calls]):
            when = f"Time {turn + 1}{' and after' * (turn == TURNS - 1)} that" if calls > 1 else "When"
            things = [f"{name} = {slots[name].show(text.encode('latin-1'))}" for name, text in contents.items()]
            yield f"{when} {key} is filled:", things


def _predictions(task: PredictTask, completion: str) -> tuple[dict[str, str], bool]:
    """The first value given for each field, and whether more text could no longer add one."""
    block = code_blocks(completion)[-1]
    text, closed = block.text, block.closed
    found = {}
    for name in task.expected:
        spelling = r"\s*".join(map(re.escape, re.findall(r"[\w-]+|\S", name)))
        if match := re.search(rf"(?im)(?<![\w-]){spelling}[`*]*[ \t]*[=:][ \t]*(\S.*)$", text):
            found[name] = match[1].strip()
    in_comments = re.match(r"\s*\*", text) is not None
    rambles = in_comments and text.count("\n") >= len(task.expected) + _SPARE_LINES
    return found, closed or rambles or len(found) == len(task.expected)


def _judge(task: PredictTask, found: dict[str, str]) -> Verdict:
    right = {name: name in found and _same(found[name], value) for name, value in task.expected.items()}
    results = [(ok, name in task.changed) for name, ok in right.items()]
    if (wrong := next((name for name, ok in right.items() if not ok), None)) is None:
        return Verdict(f"gives all {len(right)} values", results=results)
    said = f"not {found[wrong][:80]}" if wrong in found else "and the answer gives no value for it"
    return Verdict(f"{wrong} ends as {task.expected[wrong]}, {said}", results=results)


def _same(said: str, expected: str) -> bool:
    """Numbers by value, and texts without their quotes and padding."""
    if quoted := re.match(r"""`?(['"])((?:(?!\1).|\1\1)*)\1""", said):
        said = quoted[2].replace(quoted[1] * 2, quoted[1]).rstrip(" ")
    else:
        said = said.strip("`* ").removesuffix(".").removesuffix(",")
    if expected.startswith("'"):
        return said == expected[1:-1].replace("''", "'")
    try:
        return Decimal(said).is_finite() and Decimal(said) == Decimal(expected)
    except InvalidOperation:
        return said.upper().removesuffix("S") == expected.removesuffix("S") or (expected == "SPACES" and not said)
