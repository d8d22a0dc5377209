"""Each task's answers side by side, as many as leave the page a sane size."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from hopperline.console import printable
from hopperline.evaluate.verdicts import PASS, number
from hopperline.records import CEILING, Result
from hopperline.report.run import Evaluation

MOST_TASKS = 1000
_EXAMPLES = 3
_MOST_CHARACTERS = 3_000_000
_PROMPT_CHARACTERS, _ANSWER_CHARACTERS, _REASON_CHARACTERS = 1500, 1200, 600
_BY_INTEREST = ("lost", "gained", "failed", "same")


@dataclass(frozen=True)
class ShownAnswer:
    model: str
    text: str
    reason: str
    passed: bool | None
    score: str


@dataclass(frozen=True)
class ShownTask:
    suite: str
    id: str
    marks: list[str]
    change: str
    """One of _BY_INTEREST: what the last model did, beside the one before it."""
    prompt: str
    answers: list[ShownAnswer]
    reference: str | None

    @property
    def characters(self) -> int:
        texts = (self.prompt, self.reference or "", *(answer.text + answer.reason for answer in self.answers))
        return sum(map(len, texts))


@dataclass(frozen=True)
class Choice:
    by_suite: dict[str, list[ShownTask]]
    changes: Counter[str]
    """How many of the shown tasks have each kind of change."""
    total: int
    models: list[str]
    """The run's own that were given every task."""


def _by_task(evaluation: Evaluation) -> dict[tuple[str, str], dict[str, Result]]:
    by_task: dict[tuple[str, str], dict[str, Result]] = defaultdict(dict)
    for result in evaluation.results:
        if result.completion is not None:
            by_task[result.suite, result.id][result.model] = result
    return by_task


def choose_examples(evaluation: Evaluation, model: str) -> list[ShownTask]:
    """The shortest tasks on which the model gained over the first, from each suite in turn."""
    pair = evaluation.summary["models"][0], model
    both = {key: {name: it[name] for name in pair} for key, it in _by_task(evaluation).items() if it.keys() >= {*pair}}
    shown = (_shown(evaluation, *key, results) for key, results in both.items() if key in evaluation.tasks)
    gained = sorted((each for each in shown if each.change == "gained"), key=lambda each: each.characters)
    seen: Counter[str] = Counter()
    turns = []
    for task in gained:
        seen[task.suite] += 1
        turns.append((task.answers[-1].passed is None, seen[task.suite]))
    return [gained[number] for number in sorted(range(len(gained)), key=turns.__getitem__)[:_EXAMPLES]]


def choose(evaluation: Evaluation) -> Choice:
    """Where not all fit, the suites take turns, and so do lost, gained, failed and unchanged tasks."""
    by_task = _by_task(evaluation)
    every = [_shown(evaluation, suite, id, results) for (suite, id), results in by_task.items()]
    seen: Counter[tuple[str, str]] = Counter()
    turns = []
    for task in every:
        seen[task.suite, task.change] += 1
        turns.append(seen[task.suite, task.change])
    chosen, characters = [], 0
    for _, task in sorted(zip(turns, every, strict=True), key=lambda pair: pair[0])[:MOST_TASKS]:
        if (characters := characters + task.characters) > _MOST_CHARACTERS:
            break
        chosen.append(task)
    by_suite: dict[str, list[ShownTask]] = {task.suite: [] for task in every}
    for task in sorted(chosen, key=lambda task: (_BY_INTEREST.index(task.change), task.id)):
        by_suite[task.suite].append(task)
    models = [name for name in evaluation.summary["models"] if all(name in each for each in by_task.values())]
    return Choice(by_suite, Counter(task.change for task in chosen), len(every), models)


def _shown(evaluation: Evaluation, suite: str, id: str, results: dict[str, Result]) -> ShownTask:
    models, task = evaluation.summary["models"], evaluation.tasks.get((suite, id))
    *_, before, last = (results[model] for model in models if model in results)
    gain = _main_score(last) - _main_score(before)
    change = "gained" if gain > 0 else "lost" if gain < 0 else "failed" if last.passed is False else "same"
    prompt = printable(task.prompt_text) if task else ""
    if len(prompt) > _PROMPT_CHARACTERS:
        prompt = f"[… {len(prompt) - _PROMPT_CHARACTERS:,} characters before]\n{prompt[-_PROMPT_CHARACTERS:]}"
    answers = [_answer(results[model]) for model in (*models, *evaluation.summary["others"]) if model in results]
    reference = _answer(results[CEILING]).text if CEILING in results else None
    return ShownTask(suite, id, last.marks, change, prompt, answers, reference)


def _main_score(result: Result) -> float:
    return next((result.metrics[name] for name in (PASS, "reward", *result.metrics) if name in result.metrics), 0.0)


def _answer(result: Result) -> ShownAnswer:
    score = number(_main_score(result)) if result.passed is None else "passes" if result.passed else "fails"
    reason = result.reason or ""
    if result.cut_off:
        reason = f"It was cut off at the limit on its length.\n{reason}"
    if result.samples:
        reason += f"\n{sum(sample.passed for sample in result.samples)} of {len(result.samples)} samples pass"
    text = _clip(result.completion or "", _ANSWER_CHARACTERS)
    return ShownAnswer(result.model, text, _clip(reason.strip(), _REASON_CHARACTERS), result.passed, score)


def _clip(text: str, most: int) -> str:
    return printable(text[:most]) + (f"\n[… {len(text) - most:,} more characters]" if len(text) > most else "")
