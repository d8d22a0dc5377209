"""`hopperline check-domain`: checks a domain's tasks and reward with no model, before any training is paid for."""

import random
import string
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from hopperline.commands.doctor import Finding
from hopperline.data.decontamination import text_digest
from hopperline.domains.interface import Domain
from hopperline.pipeline import choose_stages
from hopperline.pipeline.runner import Pipeline
from hopperline.recipe import Recipe
from hopperline.records import CEILING, Score, Task, join_replies, seeded_uniform
from hopperline.workdir.layout import PROMPTS, RL_PROMPTS, suite_files

_PASS_MARK = 0.9
_FEW = 0.05  # a solver can lose a game, and junk can be right by luck
_TURNS = 6


def run_checks(recipe: Recipe, domain: Domain, most: int) -> Iterator[Finding]:
    if not domain.corpus:  # a small recipe's caps would leave most of the problems unchecked
        tables = {name: getattr(recipe, name) for name in ("benchmarks", "rl_prompts")}
        uncapped = {name: table.model_copy(update={"max_tasks": sys.maxsize}) for name, table in tables.items()}
        recipe = recipe.model_copy(update=uncapped)
    with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
        workdir = Path(name)
        Pipeline(recipe, domain, workdir).run(choose_stages(["collect", "data-prep", "benchmarks", "rl-prompts"]))
        held_out = [task for path in suite_files(workdir).values() for task in domain.read_tasks(path)]
        training = list(domain.read_tasks(workdir / RL_PROMPTS / PROMPTS))
    yield _check_sides(domain, training, held_out)
    # What GRPO does not train on, such as a suite of text metrics, need not resist a lazy answer.
    kinds = {task.kind for task in training}
    tasks = sorted(
        (each for each in training + held_out if each.kind in kinds), key=lambda each: seeded_uniform(0, each.id)
    )
    domain.wait_until_ready()
    tried = [(task, name, text) for task in tasks[:most] for name, text in _trial_answers(domain, task).items()]
    first, again = (domain.score_all((each[0] for each in tried), (each[2] for each in tried)) for _ in range(2))
    scores: dict[str, dict[str, Score]] = defaultdict(dict)
    for (task, name, _), score in zip(tried, first, strict=True):
        scores[name][task.id] = score
    references = scores.pop(CEILING, {})
    yield _check_references(references)
    yield from (_check_lazy_answer(name, found, references) for name, found in scores.items())
    changed = [task.id for (task, _, _), a, b in zip(tried, first, again, strict=True) if a.reward != b.reward]
    if changed:
        yield Finding("missing", "repeats", f"{len(changed)} of {len(tried)} scores changed, as on {changed[0]}")
    else:
        yield Finding("ok", "repeats", f"{len(tried)} answers score the same a second time")


def _check_sides(domain: Domain, training: Sequence[Task], held_out: Sequence[Task]) -> Finding:
    """The stages keep equal questions apart. This also finds one that differs only in punctuation."""

    def bare(task: Task) -> bytes:
        return text_digest(domain.task_set(task).question(task).translate(str.maketrans("", "", ".,;:!?¿¡'\"")))

    asked = {bare(task): task.id for task in training}
    if shared := [(task.id, asked[bare(task)]) for task in held_out if bare(task) in asked]:
        advice = "Give them one `group`, or remove one"
        return Finding(
            "missing", "sides", f"{len(shared)} held-out tasks are trained on: {' is '.join(shared[0])}. {advice}"
        )
    origins = len({task.origin.key for task in held_out})
    said = f"{len(training)} training tasks share no question with {len(held_out)} held out, of {origins} origins"
    return Finding("ok", "sides", said)


def _trial_answers(domain: Domain, task: Task) -> dict[str, str]:
    draw = random.Random(task.id)
    question = task.prompt if isinstance(task.prompt, str) else task.prompt[-1]["content"]
    lazy = {
        "empty": "",
        "echoed": question,
        "junk": " ".join("".join(draw.choices(string.ascii_lowercase, k=draw.randint(2, 8))) for _ in range(12)),
        "every answer": " ".join([*string.ascii_uppercase, "yes", "no", "true", "false", *map(str, range(201))]),
    }
    if domain.has_episodes:
        lazy = {name: join_replies([text] * _TURNS) for name, text in lazy.items()}
    return lazy | {name: text for name, text in domain.task_set(task).baselines(task).items() if name == CEILING}


def _passes(score: Score, mark: float = _PASS_MARK) -> bool:
    return score.reward >= mark if score.passed is None else score.passed


def _check_references(scores: Mapping[str, Score]) -> Finding:
    if not scores:
        return Finding("note", "references", "no task has one, so nothing shows that the reward can be earned")
    failed = [id for id, score in scores.items() if not _passes(score)]
    return _finding("references", f"{len(scores) - len(failed)} of {len(scores)} pass", scores, failed)


def _check_lazy_answer(name: str, scores: Mapping[str, Score], references: Mapping[str, Score]) -> Finding:
    """An empty, echoed or junk answer must neither pass, nor earn as much as the task's reference."""
    marks = {id: min(_PASS_MARK, score.reward) for id, score in references.items()}
    passed = [id for id, score in scores.items() if _passes(score, marks.get(id, _PASS_MARK))]
    return _finding(name, f"{len(passed)} of {len(scores)} pass", scores, passed)


def _finding(subject: str, said: str, scores: Mapping[str, Score], faults: Sequence[str]) -> Finding:
    said += f", with a mean reward of {fmean(score.reward for score in scores.values()):.2f}"
    if not faults:
        return Finding("ok", subject, said)
    first = scores[faults[0]]
    said += f". {faults[0]} scores {first.reward:.2f}{f' ({first.reason})' if first.reason else ''}"
    return Finding("missing" if len(faults) > _FEW * len(scores) else "note", subject, said)
