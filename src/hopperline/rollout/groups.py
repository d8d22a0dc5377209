"""Plays tasks, for GRPO and evaluation alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from hopperline.domain import Scorer
from hopperline.records import Score, Task, lottery
from hopperline.rollout.sampler import Request, Sample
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


@dataclass(frozen=True)
class Player:
    sample: Callable[[Sequence[Request]], list[Sample]]
    codec: Codec
    scorer: Scorer
    max_tokens: int
    temperature: float = 0.0
    attempts: int = 1

    def play(self, tasks: Sequence[Task], seed: int = 0, weights_version: int = 0) -> list[Group]:
        prompts = [self.codec.prompt(task.prompt) for task in tasks]
        turns = [turn for turn in zip(tasks, prompts, strict=True) for _ in range(self.attempts)]
        requests = [
            Request(
                prompt.ids,
                self.max_tokens,
                self.temperature,
                int(lottery(seed, "attempt", number) * 2**31),
                partial(self._finished, task, prompt),
            )
            for number, (task, prompt) in enumerate(turns)
        ]
        samples = list(map(_up_to_finish, requests, self.sample(requests)))
        texts = [self.codec.completion(prompt, sample.ids) for (_, prompt), sample in zip(turns, samples, strict=True)]
        scores = self.scorer.score((task for task, _ in turns), texts)
        attempts = (
            Attempt(sample.ids, [1] * len(sample.ids), sample.logprobs, text, score)
            for sample, text, score in zip(samples, texts, scores, strict=True)
        )
        return [
            Group(task.id, prompt.ids, [next(attempts) for _ in range(self.attempts)], weights_version)
            for task, prompt in zip(tasks, prompts, strict=True)
        ]

    def _finished(self, task: Task, prompt: Prompt, ids: Sequence[int]) -> bool:
        if ids[-1] == self.codec.end:
            return True
        ends_line = "\n" in self.codec.decode(ids[-1:])
        return ends_line and self.scorer.domain.finished(task, self.codec.completion(prompt, ids))


def _up_to_finish(request: Request, sample: Sample) -> Sample:
    """Tokens that the score cannot see must not be trained on."""
    length = next((n for n in range(1, len(sample.ids)) if request.finished(sample.ids[:n])), len(sample.ids))
    return Sample(sample.ids[:length], sample.logprobs[:length])
