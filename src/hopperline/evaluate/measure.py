"""Puts one model, or one baseline, through the exam."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from rapidfuzz.distance import Levenshtein
from sacrebleu import BLEU

from hopperline.console import progress
from hopperline.domains.interface import CEILING, FLOOR, PERPLEXITY, Domain, Scorer
from hopperline.errors import HopperlineError
from hopperline.evaluate.eval_set import MIDDLE, EvalSet, MaskedLine, Window, reference_tokens
from hopperline.evaluate.verdicts import PASS
from hopperline.inference.generation_cache import GenerationCache
from hopperline.inference.sampler import Request
from hopperline.recipe.evaluation import Eval
from hopperline.records import Result, Sampled, Score, Task, seeded_uniform
from hopperline.renderers.chat import Renderer
from hopperline.rollout.runner import RolloutRunner

T = TypeVar("T")

_BLEU = BLEU(effective_order=True)
_USUAL_K = (1, 5, 10, 100)
# Batches are filled from this many times their size, so that what is already saved leaves none of them short.
_BATCHES_AT_ONCE = 4


def pass_at(k: int, passed: int, samples: int) -> float:
    """The chance that k of the samples, drawn without replacement, hold a pass. It is unbiased for any k."""
    return 1 - math.comb(samples - passed, k) / math.comb(samples, k)


def _pass_rates(passed: int, samples: int) -> dict[str, float]:
    """Plain `pass@1` is the greedy answer's."""
    ks = sorted({k for k in (*_USUAL_K, samples) if 0 < k <= samples})
    return {f"pass@{k}" if k > 1 else f"{PASS}_sampled": pass_at(k, passed, samples) for k in ks}


@dataclass(frozen=True)
class Candidate:
    name: str
    saved: GenerationCache
    renderer: Renderer
    scorer: Scorer
    settings: Eval
    seed: int
    context_tokens: int

    def examine(self, eval_set: EvalSet) -> Iterator[Result]:
        # Like lengths waste less padding, and equal prompts meet in one batch, whatever their suites.
        tasks = sorted(
            ((suite, task) for suite, members in eval_set.tasks.items() for task in members),
            key=lambda pair: (len(self.renderer.prompt(pair[1].prompt).ids), pair[1].prompt_text),
        )
        gaps = sorted(eval_set.gaps, key=lambda gap: len(gap.prompt(self.renderer)))
        size = self.settings.batch_size
        with progress(f"eval {self.name}", len(eval_set.windows) + len(tasks) + len(gaps)) as advance:
            yield from _in_chunks(self._read, eval_set.windows, size, advance)
            yield from _in_chunks(self._answer, tasks, size * _BATCHES_AT_ONCE, advance)
            yield from _in_chunks(self._fill, gaps, size, advance)

    def _read(self, windows: Sequence[Window]) -> Iterator[Result]:
        for window, loss in zip(windows, self.saved.losses([window.ids for window in windows]), strict=True):
            if not math.isfinite(loss):
                raise HopperlineError(
                    f"The model {self.name} has a loss of {loss} on {window.id}: its weights are damaged, or they "
                    "overflow in this model.dtype."
                )
            yield Result(
                model=self.name,
                suite=window.suite,
                id=window.id,
                origin=window.origin,
                metrics={PERPLEXITY: loss},
                weight=len(window.ids) - 1,
            )

    def _answer(self, batch: Sequence[tuple[str, Task]]) -> Iterator[Result]:
        greedy = RolloutRunner(
            self.saved.sample,
            self.renderer,
            self.scorer,
            self.settings.max_new_tokens,
            context_tokens=self.context_tokens,
            allowance=partial(reference_tokens, self.scorer.domain, self.renderer),
        )
        attempts = [group.attempts[0] for group in greedy.play([task for _, task in batch])]
        run = [task for (_, task), attempt in zip(batch, attempts, strict=True) if attempt.score.passed is not None]
        sampled = self._sample(greedy, run) if run and self.settings.samples else {}
        for (suite, task), attempt in zip(batch, attempts, strict=True):
            result = _task_result(self.scorer.domain, self.name, suite, task, attempt.text, attempt.score)
            samples = sampled.get(task.id, [])
            rates = _pass_rates(sum(sample.passed for sample in samples), len(samples))
            yield result.model_copy(update={"samples": samples, "metrics": result.metrics | rates})

    def _sample(self, greedy: RolloutRunner, tasks: Sequence[Task]) -> dict[str, list[Sampled]]:
        runner = replace(greedy, temperature=self.settings.temperature, attempts=self.settings.samples)
        return {
            group.task_id: [Sampled(completion=each.text, passed=bool(each.score.passed)) for each in group.attempts]
            for group in runner.play(tasks, int(seeded_uniform(self.seed, "samples", tasks[0].id) * 2**48))
        }

    def _fill(self, gaps: Sequence[MaskedLine]) -> Iterator[Result]:
        def finished(ids: Sequence[int]) -> bool:
            return ids[-1] == self.renderer.end or "\n" in self.renderer.decode(ids[-1:])

        requests = [Request(gap.prompt(self.renderer), self.settings.max_new_tokens, 0.0, 0, finished) for gap in gaps]
        for gap, sample in zip(gaps, self.saved.sample(requests), strict=True):
            yield _gap_result(self.name, gap, self.renderer.decode(sample.ids).partition("\n")[0])


def _in_chunks(
    work: Callable[[Sequence[T]], Iterator[Result]], items: Sequence[T], size: int, advance: Callable[[int], None]
) -> Iterator[Result]:
    for start in range(0, len(items), size):
        yield from work(chunk := items[start : start + size])
        advance(len(chunk))


def baselines(eval_set: EvalSet, scorer: Scorer, samples: int = 0) -> Iterator[Result]:
    """The floor answers nothing. The ceiling gives the reference, where a task has one. A domain may add others."""
    for suite, members in eval_set.tasks.items():
        given = [(name, task, text) for task in members for name, text in scorer.domain.baselines(task).items()]
        scores = scorer.score((task for _, task, _ in given), (text for _, _, text in given))
        for (name, task, text), score in zip(given, scores, strict=True):
            result = _task_result(scorer.domain, name, suite, task, text, score)
            rates = {} if score.passed is None else _pass_rates(samples * score.passed, samples)
            yield result.model_copy(update={"metrics": result.metrics | rates})
    for gap in eval_set.gaps:
        yield from (_gap_result(FLOOR, gap, ""), _gap_result(CEILING, gap, gap.line.rstrip("\n")))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def _gap_result(model: str, gap: MaskedLine, completion: str) -> Result:
    answer, line = _plain(completion), _plain(gap.line)
    metrics = {"exact_match": float(answer == line), "edit_distance": Levenshtein.normalized_distance(answer, line)}
    return Result(model=model, suite=MIDDLE, id=gap.id, origin=gap.origin, metrics=metrics, completion=completion)


def _task_result(domain: Domain, model: str, suite: str, task: Task, completion: str, score: Score) -> Result:
    metrics = {"reward": score.reward, **score.metrics}
    if score.passed is not None:
        metrics[PASS] = float(score.passed)
    if task.reference is not None and domain.has_corpus:  # elsewhere a reference is only one of many right answers
        answer, reference = _plain(score.answer), _plain(task.reference)
        metrics["bleu"] = round(_BLEU.sentence_score(answer, [reference]).score / 100, 12)
        metrics["edit_distance"] = Levenshtein.normalized_distance(answer, reference)
    return Result(
        model=model,
        suite=suite,
        id=task.id,
        origin=task.origin,
        marks=task.marks,
        metrics=metrics,
        completion=completion,
        passed=score.passed,
        reason=score.reason,
    )
