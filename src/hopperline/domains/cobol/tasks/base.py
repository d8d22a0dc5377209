"""What the kinds of task share: how decontamination sees COBOL, and the reward of an answer that is run."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any, TypeVar

from hopperline.domains.cobol.answers import find_answer, whole_lines
from hopperline.domains.cobol.corpus.views import normalized_views, skeleton
from hopperline.domains.cobol.execution.judge import CobolTask, ParagraphTask, Verdict, compile_failure, judge
from hopperline.domains.cobol.execution.submission import helpers_used
from hopperline.domains.cobol.syntax.outline import paragraphs
from hopperline.domains.cobol.syntax.source import AREA_A, INDICATOR, RIGHT_MARGIN, WORD, Format, mask_literals
from hopperline.domains.cobol.syntax.statements import SCOPE_ENDS, VERBS, has_statement, targets
from hopperline.domains.cobol.syntax.tokens import Token, Unminable, tokenise
from hopperline.domains.interface import Domain, Split, TaskSet
from hopperline.records import Document, Score

WITH_WARNINGS = 0.7
_WITH_ONE_ERROR = 0.2

C = TypeVar("C", bound=CobolTask)


class CobolTaskSet(TaskSet[C]):
    """A kind whose reference is COBOL."""

    default_with_requests: bool | None = None
    """Whether a recipe with `mining.requests` gets this kind without naming it. None leaves the kind's defaults."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain)
        if self.recipe.mining.requests and self.default_with_requests is not None:
            self.is_default_suite = self.trains_by_default = self.default_with_requests

    def answer_views(self, task: C) -> Iterable[list[str]]:
        return normalized_views(task.reference, task.format) if self.from_sources else ()

    def training_views(self, task: C) -> Iterable[list[str]]:
        return [*normalized_views(task.prompt_text, task.format), *normalized_views(task.reference, task.format)]

    def skeleton(self, task: C) -> Hashable | None:
        return skeleton(tokenise(task.reference, task.format)) if self.from_sources else None


class ParagraphTaskSet(CobolTaskSet[ParagraphTask]):
    """A kind whose answer is a paragraph's body, which is run on the task's tests."""

    row = ParagraphTask

    def is_complete(self, task: ParagraphTask, completion: str) -> bool:
        """A paragraph that the answer performs, and the program lacks, may still be to come."""
        answer = find_answer(whole_lines(completion), task.format, "paragraph", task.paragraph, task.faulty)
        if not answer.ended or "```" in completion:
            return answer.ended
        body, known = tokenise(answer.text, answer.format), task.harness.surroundings.labels
        following = [each for code in answer.beside for each in paragraphs(tokenise(*code), by_area=True)[1:]]
        helpers = helpers_used(body, {each.name: each.body for each in following[:-1]}, known)
        return all(name in known or name in helpers for code in (body, *helpers.values()) for name in targets(code))

    def score(self, task: ParagraphTask, completion: str) -> Score:
        return score_paragraph(self, task, completion)


def score_paragraph(tasks: TaskSet[Any], task: ParagraphTask, completion: str) -> Score:
    answer = find_answer(completion, task.format, "paragraph", task.paragraph, task.faulty)
    read = task.harness.reader.read
    try:
        tokens = read(answer.text, answer.format)
        verdict = judge(task, tokens, tasks.domain.sandbox, [read(*code) for code in answer.beside])
    except Unminable as error:
        tokens, verdict = [], compile_failure(error.reason)
    acts = has_statement(tokens)
    unchanged = task.faulty is not None and _words(tokens) == _words(read(task.faulty, task.format))
    idle = unchanged or (not acts and not verdict.errors)
    form = fmean(check_form(answer.text, answer.format).values()) if acts else 0.0
    return score_verdict(tasks, verdict, verdict.credit, form, idle, answer.text)


def _words(tokens: list[Token]) -> list[str]:
    return [token.text for token in tokens if token.text != "."]


def programs_of(split: Split) -> Iterator[Document]:
    return (document for document in split.documents() if document.kind == "program")


def score_verdict(tasks: TaskSet[Any], verdict: Verdict, credit: float, form: float, idle: bool, answer: str) -> Score:
    """Every answer that passes gets the same reward, so that GRPO does not learn a style by chance."""
    passed, reason = verdict.passed, verdict.reason
    parts = {"tests": credit, "compile": compile_credit(verdict.errors), "structure": 1.0 if passed else form}
    if idle := idle and not passed:
        parts, reason = dict.fromkeys(parts, 0.0), f"does nothing, and {reason}"
    reward = tasks.weigh({**parts, "syntax": syntax_alone(verdict.errors)})
    metrics = {"pass@1": float(passed), "compile_rate": float(not verdict.errors)}
    return Score(reward=reward, passed=passed, reason=reason, idle=idle, answer=answer, parts=parts, metrics=metrics)


def compile_credit(errors: Sequence[str]) -> float:
    return _WITH_ONE_ERROR / len(errors) if errors else 1.0


def syntax_alone(errors: Sequence[str], warns: bool = False) -> float:
    """The reward of pipelines that only compile. Nothing guards it, so an empty answer earns it in full."""
    return max(-1.0, -0.2 * len(errors)) if errors else WITH_WARNINGS if warns else 1.0


def check_form(answer: str, format: Format) -> dict[str, bool]:
    """The checks that need nothing but the answer."""
    view = mask_literals(answer, format)
    results = {
        "divisions": "DIVISION" not in WORD.findall(view),
        "terminated": view.rstrip().endswith("."),
        "scopes": _scopes_balance(view),
    }
    return results | ({"columns": all(map(_in_columns, answer.split("\n")))} if format == "fixed" else {})


def _in_columns(line: str) -> bool:
    sequence = line[:INDICATOR].strip()
    indicator = line[INDICATOR:AREA_A]
    return len(line) <= RIGHT_MARGIN and indicator in " */-Dd" and (not sequence or sequence.isdigit())


def _scopes_balance(view: str) -> bool:
    """A full stop closes any scope but EXEC's, so only an END without its verb is a fault."""
    opened: Counter[str] = Counter()
    for word in WORD.findall(view):
        if word in SCOPE_ENDS:
            opened[word.removeprefix("END-")] -= 1
            if opened[word.removeprefix("END-")] < 0:
                return False
        elif word in VERBS:
            opened[word] += 1
    return opened["EXEC"] == 0 and view.count("(") == view.count(")")
