"""The reward of a task that is judged by running. docs/rewards.md gives the scale."""

from collections.abc import Callable, Mapping
from statistics import fmean

from hopperline.domains.cobol.answers import code_blocks, find_answer
from hopperline.domains.cobol.syntax.statements import has_statement
from hopperline.domains.cobol.syntax.tokens import texts, tokenise
from hopperline.domains.cobol.tasks import coboleval, judge, structure
from hopperline.domains.cobol.tasks.mined import PredictTask, RunTask
from hopperline.domains.cobol.tasks.text.scoring import compile_credit, syntax_alone
from hopperline.records import Score, Task
from hopperline.sandbox import Sandbox

Weigh = Callable[[Mapping[str, float]], float]


def score_paragraph(task: RunTask, completion: str, sandbox: Sandbox, weigh: Weigh) -> Score:
    answer = find_answer(completion, task.format, "paragraph", task.paragraph)
    tokens = tokenise(answer.text, answer.format)
    verdict = judge.judge(task, tokens, sandbox)
    acts = has_statement(tokens)
    unchanged = task.faulty is not None and _words(texts(tokens)) == _words(texts(tokenise(task.faulty, task.format)))
    idle = not verdict.passed and (unchanged or (not acts and not verdict.errors))
    form = fmean(structure.form(answer.text, answer.format).values()) if acts else 0.0
    return _score(verdict.passed, verdict.credit, verdict.errors, form, idle, verdict.reason, answer.text, weigh)


def _words(names: list[str]) -> list[str]:
    return [name for name in names if name != "."]


def score_program(task: Task, completion: str, sandbox: Sandbox, weigh: Weigh) -> Score:
    verdict = coboleval.judge(task, completion, sandbox)
    idle = not verdict.passed and not has_statement(tokenise(verdict.answer))
    errors = (verdict.error,) if verdict.error else ()
    credit = 1.0 if verdict.passed else verdict.credit / 2
    return _score(verdict.passed, credit, errors, float(not errors), idle, verdict.reason, verdict.answer, weigh)


def _score(
    passed: bool,
    credit: float,
    errors: tuple[str, ...],
    form: float,
    idle: bool,
    reason: str,
    answer: str,
    weigh: Weigh,
) -> Score:
    """Every answer that passes gets the same reward, so that GRPO does not learn a style by chance."""
    parts = {"tests": credit, "compile": compile_credit(errors), "structure": 1.0 if passed else form}
    if idle:
        parts, reason = dict.fromkeys(parts, 0.0), f"does nothing, and {reason}"
    reward = weigh({**parts, "syntax": syntax_alone(errors)})
    metrics = {"pass@1": float(passed), "compile_rate": float(not errors)}
    return Score(reward=reward, passed=passed, reason=reason, idle=idle, answer=answer, parts=parts, metrics=metrics)


def score_prediction(task: PredictTask, completion: str) -> Score:
    """Nothing is compiled, so the reward is the values alone."""
    found, _ = judge.predictions(task, completion)
    verdict = judge.judge_prediction(task, found)
    return Score(
        reward=verdict.credit,
        passed=verdict.passed,
        reason=verdict.reason,
        idle=not found,
        answer=code_blocks(completion)[-1].text,
        parts={"tests": verdict.credit},
        metrics={"pass@1": float(verdict.passed)},
    )
