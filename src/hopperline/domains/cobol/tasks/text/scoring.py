"""Puts a completion into its program, and grades the result. docs/rewards.md gives the scale."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from rapidfuzz.distance import Levenshtein

from hopperline.domains.cobol.answers import Answer, find_answer, in_format
from hopperline.domains.cobol.syntax.outline import OPENING, entries, paragraphs
from hopperline.domains.cobol.syntax.source import WORD, mask_literals, normal_lines
from hopperline.domains.cobol.syntax.statements import has_statement
from hopperline.domains.cobol.syntax.tokens import Token, tokenise
from hopperline.domains.cobol.tasks import structure
from hopperline.domains.cobol.tasks.text.gaps import CobolTask
from hopperline.domains.cobol.toolchain.compiler import Diagnosis, diagnose
from hopperline.domains.cobol.toolchain.translator import EXEC
from hopperline.records import Score
from hopperline.sandbox import Sandbox

_WITH_WARNINGS = 0.7
_WITH_ONE_ERROR = 0.2
_LEAST_EARNED = 0.25
_IDLE_WORDS = {"CONTINUE", "EXIT", "GOBACK", "NEXT", "PARAGRAPH", "PROGRAM", "RUN", "SECTION", "SENTENCE", "STOP"}


def answer_in(task: CobolTask, completion: str) -> Answer:
    # An ending can start in the middle of its paragraph, so only the whole division has a header to be found by.
    whole = task.gap != "ending" or task.origin.name == OPENING
    return find_answer(completion, task.format, task.gap, task.origin.name if whole else None)


def compile_with(task: CobolTask, answer: str, sandbox: Sandbox) -> Diagnosis:
    if EXEC.search(mask_literals(answer, task.format)) and not _uses_exec(task):
        # Nothing checks the inside of a block, so any text at all could hide in one.
        return Diagnosis(("EXEC in a program that has no other",))
    return diagnose(task.before + answer + task.after, task.format, task.copybooks, sandbox)


def _uses_exec(task: CobolTask) -> bool:
    return EXEC.search(mask_literals(task.before + task.reference + task.after, task.format)) is not None


def score(task: CobolTask, completion: str, sandbox: Sandbox, weigh: Callable[[Mapping[str, float]], float]) -> Score:
    answer = in_format(answer_in(task, completion), task.format)
    view, tokens = mask_literals(answer, task.format), tokenise(answer, task.format)
    expected = compile_with(task, task.reference, sandbox)
    got = None if expected.errors else compile_with(task, answer, sandbox)
    substantial = any(entries(tokens)) if task.gap == "record" else has_statement(tokens)

    # A check that the reference fails says nothing about the answer.
    fair = structure.checks(task, task.reference)
    passes = {name: float(ok and substantial) for name, ok in structure.checks(task, answer).items() if fair[name]}
    metrics = {"structure": fmean(passes.values()) if passes else float(substantial), **passes}
    if task.copybook_fields:
        words = set(WORD.findall(view))
        metrics["copybook_fields"] = fmean(field in words for field in task.copybook_fields)

    lines = ("\n".join(normal_lines(text, task.format)) for text in (answer, task.reference))
    parts = {"structure": metrics["structure"], "similarity": Levenshtein.normalized_similarity(*lines)}
    reason = f"not compiled, since the reference fails: {expected.errors[0]}" if expected.errors else ""
    if got is not None:
        metrics["compile_rate"] = float(not got.errors)
        compiled, reason = _grade(got, expected)
        parts = {"compile": compiled, **parts}

    parts["relevance"] = _relevance(view, mask_literals(task.reference, task.format))
    idle = not substantial and ((got is not None and not got.errors) or _is_idle(view, tokens))
    if idle:
        parts, reason = dict.fromkeys(parts, 0.0), "does nothing"
    # `DISPLAY 'X'.` compiles anywhere and is well formed, so those two terms are earned only as far as it is relevant.
    earned = _LEAST_EARNED + (1 - _LEAST_EARNED) * parts["relevance"]
    terms = {name: value if name == "similarity" else value * earned for name, value in parts.items()}
    if got is not None:
        terms["syntax"] = syntax_alone(got.errors, got.warnings > expected.warnings)
    reward = weigh({name: value for name, value in terms.items() if name != "relevance"})
    return Score(reward=reward, reason=reason, idle=idle, answer=answer, parts=parts, metrics=metrics)


def _relevance(view: str, reference: str) -> float:
    """Dice's coefficient of the two sets of words, so that naming every field does no better than naming none."""
    ours, theirs = set(WORD.findall(view)), set(WORD.findall(reference))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


def compile_credit(errors: Sequence[str]) -> float:
    return _WITH_ONE_ERROR / len(errors) if errors else 1.0


def syntax_alone(errors: Sequence[str], warns: bool = False) -> float:
    """The reward of pipelines that only compile. Nothing guards it, so an empty answer earns it in full."""
    return max(-1.0, -0.2 * len(errors)) if errors else _WITH_WARNINGS if warns else 1.0


def _grade(got: Diagnosis, expected: Diagnosis) -> tuple[float, str]:
    if got.errors:
        return compile_credit(got.errors), f"does not compile: {got.errors[0]}"
    if got.warnings > expected.warnings:
        return _WITH_WARNINGS, "compiles, with new warnings"
    return 1.0, "compiles"


def _is_idle(view: str, tokens: list[Token]) -> bool:
    names = {paragraph.name for paragraph in paragraphs(tokens, by_area=True)[1:]}
    return set(WORD.findall(view)) <= _IDLE_WORDS | names
