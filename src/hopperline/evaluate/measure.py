"""Measures one model, or the baselines, on the evaluation set."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from rapidfuzz.distance import Levenshtein
from sacrebleu import BLEU

from hopperline.console import progress
from hopperline.domains.interface import Domain
from hopperline.errors import HopperlineError
from hopperline.evaluate.eval_set import MIDDLE, SELECTION, EvalSet, MaskedLine, Window, reference_tokens
from hopperline.evaluate.verdicts import PASS
from hopperline.inference.generation_cache import GenerationCache
from hopperline.inference.sampler import Request, batching_order
from hopperline.recipe.evaluation import Eval
from hopperline.records import CEILING, FLOOR, PERPLEXITY, Result, Sampled, Score, Task, seeded_uniform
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
class Evaluator:
    name: str
    cache: GenerationCache
    renderer: Renderer
    domain: Domain
    eval_set: EvalSet

    @property
    def settings(self) -> Eval:
        return self.domain.recipe.eval

    def run(self) -> Iterator[Result]:
        eval_set = self.eval_set
        # Equal prompts meet in one batch, whatever their suites.
        tasks = sorted(
            ((suite, task) for suite, members in eval_set.tasks.items() for task in members),
            key=lambda pair: batching_order(self.renderer.prompt(pair[1].request).ids),
        )
        masked_lines = sorted(eval_set.masked_lines, key=lambda masked: len(masked.prompt(self.renderer)))
        size = self.settings.batch_size
        with progress(f"eval {self.name}", len(eval_set.windows) + len(tasks) + len(masked_lines)) as advance:
            yield from _in_chunks(self._score_windows, eval_set.windows, size, advance)
            yield from _in_chunks(self._answer_tasks, tasks, size * _BATCHES_AT_ONCE, advance)
            yield from _in_chunks(self._fill_lines, masked_lines, size, advance)

    def _score_windows(self, windows: Sequence[Window]) -> Iterator[Result]:
        for window, loss in zip(windows, self.cache.losses([window.ids for window in windows]), strict=True):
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

    def _answer_tasks(self, batch: Sequence[tuple[str, Task]]) -> Iterator[Result]:
        greedy = RolloutRunner(
            self.cache.sample,
            self.renderer,
            self.domain,
            self.settings.max_new_tokens,
            context_tokens=self.eval_set.context_tokens,
            allowance=partial(reference_tokens, self.domain, self.renderer),
        )
        trajectories = [group.trajectories[0] for group in greedy.play([task for _, task in batch])]
        run = [
            task
            for (suite, task), trajectory in zip(batch, trajectories, strict=True)
            if trajectory.score.passed is not None and suite != SELECTION
        ]
        sampled = self._sample(greedy, run) if run and self.settings.samples else {}
        for (suite, task), trajectory in zip(batch, trajectories, strict=True):
            result = _task_result(self.domain, self.name, suite, task, trajectory.text, trajectory.score)
            samples = sampled.get(task.id, [])
            rates = _pass_rates(sum(sample.passed for sample in samples), len(samples))
            yield result.model_copy(
                update={"samples": samples, "metrics": result.metrics | rates, "cut_off": trajectory.cut_off}
            )

    def _sample(self, greedy: RolloutRunner, tasks: Sequence[Task]) -> dict[str, list[Sampled]]:
        runner = replace(greedy, temperature=self.settings.temperature, group_size=self.settings.samples)
        return {
            group.task_id: [
                Sampled(completion=each.text, passed=bool(each.score.passed)) for each in group.trajectories
            ]
            for group in runner.play(
                tasks, int(seeded_uniform(self.domain.recipe.seed, "samples", tasks[0].id) * 2**48)
            )
        }

    def _fill_lines(self, masked_lines: Sequence[MaskedLine]) -> Iterator[Result]:
        def finished(ids: Sequence[int]) -> bool:
            return ids[-1] in self.renderer.end_tokens or "\n" in self.renderer.decode(ids[-1:])

        requests = [
            Request(masked.prompt(self.renderer), self.settings.max_new_tokens, 0.0, 0, finished)
            for masked in masked_lines
        ]
        for masked, sample in zip(masked_lines, self.cache.sample(requests), strict=True):
            yield _line_result(self.name, masked, self.renderer.decode(sample.ids).partition("\n")[0])


def _in_chunks(
    work: Callable[[Sequence[T]], Iterator[Result]], items: Sequence[T], size: int, advance: Callable[[int], None]
) -> Iterator[Result]:
    for start in range(0, len(items), size):
        yield from work(chunk := items[start : start + size])
        advance(len(chunk))


def score_baselines(eval_set: EvalSet, domain: Domain) -> Iterator[Result]:
    """The floor answers nothing. The ceiling gives the reference, where a task has one. A domain may add others."""
    for suite, members in eval_set.tasks.items():
        given = [(name, task, text) for task in members for name, text in domain.task_set(task).baselines(task).items()]
        yield from baseline_results(domain, suite, given) if suite != SELECTION else ()
    for masked in eval_set.masked_lines:
        yield from (_line_result(FLOOR, masked, ""), _line_result(CEILING, masked, masked.line.rstrip("\n")))


def baseline_results(domain: Domain, suite: str, given: Sequence[tuple[str, Task, str]]) -> Iterator[Result]:
    """Each of `given` is a baseline's name, a task and its answer."""
    samples = domain.recipe.eval.samples
    scores = domain.score_all((task for _, task, _ in given), (text for _, _, text in given))
    for (name, task, text), score in zip(given, scores, strict=True):
        result = _task_result(domain, name, suite, task, text, score)
        rates = {} if score.passed is None else _pass_rates(samples * score.passed, samples)
        yield result.model_copy(update={"metrics": result.metrics | rates})


def _normalize(text: str) -> str:
    return " ".join(text.casefold().split())


def _line_result(model: str, masked: MaskedLine, completion: str) -> Result:
    answer, line = _normalize(completion), _normalize(masked.line)
    metrics = {"exact_match": float(answer == line), "edit_distance": Levenshtein.normalized_distance(answer, line)}
    return Result(model=model, suite=MIDDLE, id=masked.id, origin=masked.origin, metrics=metrics, completion=completion)


def _task_result(domain: Domain, model: str, suite: str, task: Task, completion: str, score: Score) -> Result:
    metrics = {"reward": score.reward, **score.metrics}
    if score.passed is not None:
        metrics[PASS] = float(score.passed)
    if task.reference is not None and domain.corpus:  # elsewhere a reference is only one of many right answers
        answer, reference = _normalize(score.answer), _normalize(task.reference)
        metrics["bleu"] = round(_BLEU.sentence_score(answer, [reference]).score / 100, 12)
        metrics["edit_distance"] = Levenshtein.normalized_distance(answer, reference)
    return Result(
        model=model,
        suite=suite,
        id=task.id,
        origin=task.origin,
        marks=task.marks,
        shares_program=domain.task_set(task).shares_program,
        metrics=metrics,
        completion=completion,
        passed=score.passed,
        reason=score.reason,
    )
