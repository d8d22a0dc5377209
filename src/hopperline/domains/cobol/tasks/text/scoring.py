"""Puts a completion into its program, and grades the result. docs/rewards.md gives the scale."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from statistics import fmean

from rapidfuzz.distance import Levenshtein

from hopperline.domains.cobol.answers import Answer, find_answer, in_format
from hopperline.domains.cobol.syntax.copybooks import book_format
from hopperline.domains.cobol.syntax.outline import OPENING, entries, paragraphs
from hopperline.domains.cobol.syntax.source import WORD, Format, mask_literals, normal_lines
from hopperline.domains.cobol.syntax.statements import has_statement, targets
from hopperline.domains.cobol.syntax.tokens import Token, tokenise
from hopperline.domains.cobol.tasks.base import WITH_WARNINGS, check_form, compile_credit, syntax_alone
from hopperline.domains.cobol.tasks.text.gaps import GapTask
from hopperline.domains.cobol.toolchain.compiler import Diagnosis, diagnose
from hopperline.domains.cobol.toolchain.translator import EXEC
from hopperline.records import Score
from hopperline.sandbox import Sandbox

_PICTURE = re.compile(r"(?<![\w-])PIC(?:TURE)?\s+(?:IS\s+)?(\S*?)[.,;]?(?!\S)")
_PICTURE_STRING = re.compile(r"S?(?:(?:[AX9ZPBN01*$+,./-]|CR|DB|V|E)(?:\(0*[1-9]\d*\))?)+")
_LEAST_EARNED = 0.25
_IDLE_WORDS = {"CONTINUE", "EXIT", "GOBACK", "NEXT", "PARAGRAPH", "PROGRAM", "RUN", "SECTION", "SENTENCE", "STOP"}


def answer_in(task: GapTask, completion: str) -> Answer:
    # An ending can start in the middle of its paragraph, so only the whole division has a header to be found by.
    whole = task.gap != "ending" or task.origin.name == OPENING
    return find_answer(completion, task.format, task.gap, task.origin.name if whole else None)


def compile_with(task: GapTask, answer: str, sandbox: Sandbox) -> Diagnosis:
    if EXEC.search(mask_literals(answer, task.format)) and not _uses_exec(task):
        # Nothing checks the inside of a block, so any text at all could hide in one.
        return Diagnosis(("EXEC in a program that has no other",))
    return diagnose(task.before + answer + task.after, task.format, task.copybooks, sandbox)


def _uses_exec(task: GapTask) -> bool:
    return EXEC.search(mask_literals(task.before + task.reference + task.after, task.format)) is not None


def score_gap(task: GapTask, completion: str, sandbox: Sandbox, weigh: Callable[[Mapping[str, float]], float]) -> Score:
    answer = in_format(answer_in(task, completion), task.format)
    view, tokens = mask_literals(answer, task.format), tokenise(answer, task.format)
    expected = compile_with(task, task.reference, sandbox)
    got = None if expected.errors else compile_with(task, answer, sandbox)
    substantial = any(entries(tokens)) if task.gap == "record" else has_statement(tokens)

    # A check that the reference fails says nothing about the answer.
    fair = _check_structure(task, task.reference)
    passes = {name: float(ok and substantial) for name, ok in _check_structure(task, answer).items() if fair[name]}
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


def _grade(got: Diagnosis, expected: Diagnosis) -> tuple[float, str]:
    if got.errors:
        return compile_credit(got.errors), f"does not compile: {got.errors[0]}"
    if got.warnings > expected.warnings:
        return WITH_WARNINGS, "compiles, with new warnings"
    return 1.0, "compiles"


def _is_idle(view: str, tokens: list[Token]) -> bool:
    names = {paragraph.name for paragraph in paragraphs(tokens, by_area=True)[1:]}
    return set(WORD.findall(view)) <= _IDLE_WORDS | names


def _check_structure(task: GapTask, answer: str) -> dict[str, bool]:
    """The checks that apply to this task, each with whether the answer passes."""
    view, results = mask_literals(answer, task.format), check_form(answer, task.format)
    if task.gap == "record":
        del results["scopes"]
        results["pictures"] = _pictures_are_valid(view)
    else:
        parts = [(task.before, task.format), (answer, task.format), (task.after, task.format)]
        parts += [(book, book_format(book, task.format)) for book in task.copybooks.values()]
        named = targets(tokenise(answer, task.format))
        missing = named.difference(*(_paragraph_names(*part) for part in parts)) if named else set()
        results["targets"] = not missing and bool(named or not targets(tokenise(task.reference, task.format)))
    return results


@lru_cache(maxsize=256)
def _paragraph_names(text: str, format: Format) -> frozenset[str]:
    return frozenset(paragraph.name for paragraph in paragraphs(tokenise(text, format), by_area=True)[1:])


def _pictures_are_valid(view: str) -> bool:
    pictures = _PICTURE.findall(view)
    return bool(pictures) and all(_PICTURE_STRING.fullmatch(text) and text.count("V") <= 1 for text in pictures)
