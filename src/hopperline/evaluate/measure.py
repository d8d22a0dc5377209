"""Puts one model, or one baseline, through the suites."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein
from sacrebleu import BLEU

from hopperline.console import progress
from hopperline.domain import PERPLEXITY, Scorer
from hopperline.records import Document, Origin, Result, Score, Task, lottery
from hopperline.rollout.groups import Player
from hopperline.rollout.sampler import Sampler
from hopperline.rollout.tokens import Codec

_BLEU = BLEU(effective_order=True)


@dataclass(frozen=True)
class Window:
    document: Document
    start: int
    ids: list[int]


@dataclass(frozen=True)
class Exam:
    """What every model is given."""

    tasks: Mapping[str, Sequence[Task]]
    windows: Sequence[Window]
    context_tokens: int


def windows(documents: Sequence[Document], codec: Codec, length: int, most: int, seed: int) -> list[Window]:
    """Where only `most` are scored, they come from all through the documents: openings are mostly boilerplate."""
    found = []
    for document in documents:
        ids = codec.start + codec.encode(document.text)
        # Windows share one token, since the first of a window is given and not scored.
        found += [Window(document, start, ids[start : start + length]) for start in range(0, len(ids) - 1, length - 1)]
    return sorted(found, key=lambda window: lottery(seed, "window", window.document.id, window.start))[: most or None]


def examine(model: str, exam: Exam, sampler: Sampler, player: Player, batch_size: int) -> Iterator[Result]:
    tasks = sorted(
        ((suite, task) for suite, members in exam.tasks.items() for task in members),
        key=lambda pair: (len(pair[1].prompt), pair[1].prompt),  # like lengths waste less padding
    )
    with progress(f"eval {model}", len(exam.windows) + len(tasks)) as advance:
        for start in range(0, len(exam.windows), batch_size):
            chunk = exam.windows[start : start + batch_size]
            for window, logprobs in zip(chunk, sampler.logprobs([each.ids for each in chunk]), strict=True):
                yield _window_result(model, window, logprobs)
            advance(len(chunk))
        for start in range(0, len(tasks), batch_size):
            batch = tasks[start : start + batch_size]
            for (suite, task), group in zip(batch, player.play([task for _, task in batch]), strict=True):
                yield _task_result(model, suite, task, group.attempts[0].text, group.attempts[0].score)
            advance(len(batch))


def baseline(name: str, exam: Exam, scorer: Scorer) -> Iterator[Result]:
    """`empty` is the floor, and `reference` the ceiling."""
    for suite, tasks in exam.tasks.items():
        texts = [(task.reference or "") if name == "reference" else "" for task in tasks]
        for task, text, score in zip(tasks, texts, scorer.score(tasks, texts), strict=True):
            yield _task_result(name, suite, task, text, score)


def _window_result(model: str, window: Window, logprobs: list[float]) -> Result:
    document = window.document
    return Result(
        model=model,
        suite=PERPLEXITY,
        id=f"{document.id}:{window.start}",
        origin=Origin(source=document.source, path=document.path, name=""),
        metrics={PERPLEXITY: -sum(logprobs) / len(logprobs)},
        weight=len(logprobs),
    )


def _task_result(model: str, suite: str, task: Task, completion: str, score: Score) -> Result:
    metrics = {"reward": score.reward, **score.metrics}
    if task.reference is not None:
        answer, reference = (" ".join(text.casefold().split()) for text in (score.answer, task.reference))
        metrics["bleu"] = round(_BLEU.sentence_score(answer, [reference]).score / 100, 12)
        metrics["edit_distance"] = Levenshtein.normalized_distance(answer, reference)
    return Result(
        model=model,
        suite=suite,
        id=task.id,
        origin=task.origin,
        metrics=metrics,
        completion=completion,
        reason=score.reason,
    )
