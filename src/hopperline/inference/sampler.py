"""What a rollout needs of a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class Request:
    prompt: tuple[int, ...]
    max_tokens: int
    temperature: float
    """0 is greedy."""
    seed: int
    finished: Callable[[Sequence[int]], bool]
    """Whether the last of these tokens ends the answer. A sampler may stop there: later ones are discarded anyway."""


@dataclass(frozen=True)
class Sample:
    ids: list[int]
    logprobs: list[float]
    """Of each token, at the request's temperature."""


class Sampler(Protocol):
    def sample(self, requests: Sequence[Request]) -> list[Sample]: ...

    def logprobs(self, sequences: Sequence[Sequence[int]]) -> list[list[float]]:
        """The log-probability of each token but the first, at temperature 1."""


def batching_order(prompt: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    """Prompts that start alike go together, to be read once. None is padded to more than twice its length."""
    return len(prompt).bit_length(), prompt
