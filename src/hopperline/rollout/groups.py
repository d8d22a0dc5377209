"""Plays tasks, for GRPO and evaluation alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean

from hopperline.domain import Domain, Scorer
from hopperline.records import Score, Task, lottery
from hopperline.rollout.sampler import Request, Sample
from hopperline.rollout.stopwatch import Stopwatch
from hopperline.rollout.tokens import Codec, Prompt


@dataclass(frozen=True)
class Attempt:
    ids: list[int]
    loss_mask: list[int]
    """1 for each token that the model wrote."""
    logprobs: list[float]
    text: str
    score: Score


@dataclass(frozen=True)
class Group:
    task_id: str
    prompt_ids: tuple[int, ...]
    attempts: list[Attempt]
    weights_version: int

    @property
    def rewards(self) -> list[float]:
        return [attempt.score.reward for attempt in self.attempts]

    @property
    def flat(self) -> bool:
        """Such a group has no advantages, and teaches nothing."""
        return len(set(self.rewards)) == 1


def pass_rate(groups: Sequence[Group]) -> float | None:
    """Among the attempts that were judged by running."""
    passed = [each.score.passed for group in groups for each in group.attempts if each.score.passed is not None]
    return fmean(passed) if passed else None


@dataclass(frozen=True)
class Player:
    sample: Callable[[Sequence[Request]], list[Sample]]
    codec: Codec
    scorer: Scorer
    max_tokens: int
    temperature: float = 0.0
    attempts: int = 1
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    def play(self, tasks: Sequence[Task], seed: int = 0, weights_version: int = 0) -> list[Group]:
        prompts = [self.codec.prompt(task.prompt) for task in tasks]
        turns = [turn for turn in zip(tasks, prompts, strict=True) for _ in range(self.attempts)]
        requests = [
            Request(
                prompt.ids,
                self.max_tokens,
                self.temperature,
                int(lottery(seed, "attempt", number) * 2**31),
                partial(_finished, self.codec, self.scorer.domain, task, prompt),
            )
            for number, (task, prompt) in enumerate(turns)
        ]
        with self.stopwatch.timing("generation"):
            samples = list(map(_up_to_finish, requests, self.sample(requests)))
        texts = [self.codec.completion(prompt, sample.ids) for (_, prompt), sample in zip(turns, samples, strict=True)]
        with self.stopwatch.timing("reward"):
            scores = self.scorer.score((task for task, _ in turns), texts)
        attempts = (
            Attempt(sample.ids, [1] * len(sample.ids), sample.logprobs, text, score)
            for sample, text, score in zip(samples, texts, scores, strict=True)
        )
        return [
            Group(task.id, prompt.ids, [next(attempts) for _ in range(self.attempts)], weights_version)
            for task, prompt in zip(tasks, prompts, strict=True)
        ]


def demonstration(task: Task, codec: Codec, domain: Domain) -> tuple[tuple[int, ...], list[int]]:
    """The prompt's tokens, and those of an attempt that writes the reference and then stops."""
    prompt = codec.prompt(task.prompt)
    ids = [*codec.answer(task.prompt, task.reference or ""), codec.end]
    length = next(n for n in range(1, len(ids) + 1) if _finished(codec, domain, task, prompt, ids[:n]))
    return prompt.ids, ids[:length]


def _finished(codec: Codec, domain: Domain, task: Task, prompt: Prompt, ids: Sequence[int]) -> bool:
    if ids[-1] == codec.end:
        return True
    return "\n" in codec.decode(ids[-1:]) and domain.finished(task, codec.completion(prompt, ids))


def _up_to_finish(request: Request, sample: Sample) -> Sample:
    """Tokens that the score cannot see must not be trained on."""
    length = next((n for n in range(1, len(sample.ids)) if request.finished(sample.ids[:n])), len(sample.ids))
    return Sample(sample.ids[:length], sample.logprobs[:length])
