"""`infill`: fill a gap of a few statements, or a condition, under a comment that says what it is for."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from hopperline.domains.cobol.answers import code_blocks, is_prose
from hopperline.domains.cobol.corpus.views import skeleton
from hopperline.domains.cobol.mining.listing import Listing
from hopperline.domains.cobol.syntax.source import line_start
from hopperline.domains.cobol.syntax.statements import VERBS, has_statement
from hopperline.domains.cobol.syntax.tokens import tokenise
from hopperline.domains.cobol.tasks.requests import RequestBuilder, RequestTask, RequestTaskSet
from hopperline.domains.cobol.tasks.requests.prose import Prose, Unsayable, as_sentences
from hopperline.domains.cobol.tasks.scripts import code_words, is_value
from hopperline.domains.requests import NEAREST, nearest_answers, some_training_tasks
from hopperline.records import Score, Task

_MOST_STATEMENTS = 5


class InfillTask(RequestTask):
    suffix: str
    before: str
    """The part of `prompt` that is the paragraph's body."""


class _Gap(NamedTuple):
    type: str
    start: int
    end: int
    idle: str
    """What does nothing in its place."""
    comment: str


class Infill(RequestTaskSet[InfillTask]):
    kind = "infill"
    row = InfillTask
    default_with_requests = True

    def from_listing(self, requests: RequestBuilder) -> Iterator[InfillTask]:
        listing, text = requests.listing, requests.listing.text
        gaps = requests.in_turn(
            _gaps(listing, Prose(listing, requests.rng, requests.builder.held_out)), lambda it: it.type
        )
        tried = requests.tried(gaps, lambda gap: text[: gap.start] + gap.idle + text[gap.end :], self.domain.sandbox)
        for gap, failures in tried:
            top = line_start(text, gap.start)
            margin = " " * (len(text[top:]) - len(text[top:].lstrip()))
            before = f"{text[:top]}{margin}*> {as_sentences(gap.comment)}\n{text[top : gap.start]}"
            row = requests.row(requests.heading() + before, before + gap.idle + text[gap.end :], gap.type, failures)
            yield InfillTask(**row | {"reference": text[gap.start : gap.end]}, before=before, suffix=text[gap.end :])

    def readings(self, task: InfillTask, completion: str) -> Iterator[str]:
        """A model may run on past the gap, comment in fixed format, or answer with the whole paragraph."""
        text = _code_of(completion)
        if not tokenise(text):
            yield task.faulty
            return
        # Whether the gap ends its sentence is not for the model to guess.
        stop = "." * task.reference.rstrip().endswith(".")
        yield f"{task.before} {text.rstrip().removesuffix('.')}{stop}\n{task.suffix}"
        lines = [line for line in text.split("\n") if line.strip() and not line.lstrip().startswith("*")]
        following = task.suffix.strip().partition("\n")[0].split()
        end = next((at for at, line in enumerate(lines) if at and line.split() == following), len(lines))
        yield f"{task.before} " + "\n".join(lines[:end]).removesuffix(".") + f"{stop}\n{task.suffix}"
        if len(lines) > 2 * (wanted := len(task.reference.splitlines())) + 2:  # it does not know where to stop
            yield f"{task.before} " + "\n".join(lines[:wanted]).removesuffix(".") + f"{stop}\n{task.suffix}"
        if len(lines) > task.before.count("\n"):
            yield completion

    def is_complete(self, task: InfillTask, completion: str) -> bool:
        """Bare code has run on once it is well past the length of the whole paragraph."""
        lines, most = completion.splitlines(), (task.before + 2 * task.reference + task.suffix).count("\n") + 4
        return len(lines) > most and "```" not in completion and not any(map(is_prose, lines))

    def score(self, task: InfillTask, completion: str) -> Score:
        score, tokens = super().score(task, completion), tokenise(answer := _code_of(completion))
        if not score.passed and tokens and tokens[0].text in VERBS and not has_statement(tokens):
            score = super().score(task, "")  # such as STOP RUN, which earns nothing for the code around it
        return score.model_copy(update={"answer": answer})

    def skeleton(self, task: InfillTask) -> Hashable:
        return skeleton(tokenise(task.before + task.reference + task.suffix))

    def demonstration(self, task: InfillTask) -> str:
        return task.reference

    def scripts(self, tasks: Sequence[InfillTask], training: Iterable[Task]) -> dict[str, list[str]]:
        lines = [["", *task.before.split("\n")] for task in tasks]
        return {
            NEAREST: nearest_answers(self, tasks, some_training_tasks(self, training)),
            "the line above": [each[-3] for each in lines],
            "a statement of the comment's words": [
                _guess(task, each[-2]) for task, each in zip(tasks, lines, strict=True)
            ],
        }


def _code_of(completion: str) -> str:
    return "".join(block.text for block in code_blocks(completion)[-1:])


def _guess(task: InfillTask, comment: str) -> str:
    match sorted(code_words(comment), key=is_value):
        case [name] if task.change == "condition":
            return name
        case [name, value, *_] if task.change == "condition":
            return f"{name} = {value}"
        case [name]:
            return f"SET {name} TO TRUE" if f"88 {name} " in task.prompt_text else f"PERFORM {name}"
        case [name, value, *_]:
            return f"MOVE {value} TO {name}"
    return ""


def _gaps(listing: Listing, prose: Prose) -> Iterator[_Gap]:
    steps = listing.steps
    for at, condition in listing.conditions.items():
        if steps[at].piece.kind == "IF":
            with suppress(Unsayable):
                start, end = listing.span(at, 0, 1)[1], listing.span(at, *condition.span)[1]
                wordings = "only when {it}|if {it}|for the case where {it}|provided that {it}"
                yield _Gap("condition", start, end, " 1 = 0", prose.word(wordings, it=prose.condition(condition)))
    for branch in dict.fromkeys(listing.branches):
        siblings = listing.under(branch)
        for run in (
            siblings[at : at + n] for n in range(1, _MOST_STATEMENTS + 1) for at in range(len(siblings) - n + 1)
        ):
            # After an IF, words would not show whether the next statement is under it.
            if (last := listing.last(run[-1])) is None or any(steps[each].has_scope for each in run[:-1]):
                continue
            count = sum(step.piece.kind in VERBS for step in steps[run[0] : last + 1])
            stop = "." * any(each.piece.kind == "." for each in steps[last + 1 : last + 2])
            if count <= _MOST_STATEMENTS and (span := listing.lines(run[0], last + len(stop))):
                with suppress(Unsayable):
                    yield _Gap(f"statements: {count}", *span, f"  CONTINUE{stop}\n", prose.actions(run))
