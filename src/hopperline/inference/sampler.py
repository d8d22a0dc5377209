"""What a rollout needs of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


class Finish(Protocol):
    def __call__(self, ids: Sequence[int], /) -> bool:
        """Whether the last of these tokens ends the attempt."""


@dataclass(frozen=True)
class Request:
    prompt: tuple[int, ...]
    max_tokens: int
    temperature: float
    """0 is greedy."""
    seed: int
    finished: Finish
    """A sampler may use this to stop early. Tokens after that point are discarded either way."""


@dataclass(frozen=True)
class Sample:
    ids: list[int]
    logprobs: list[float]
    """Of each token, at the request's temperature."""


class Sampler(Protocol):
    def sample(self, requests: Sequence[Request]) -> list[Sample]: ...

    def logprobs(self, sequences: Sequence[Sequence[int]]) -> list[list[float]]:
        """The log-probability of each token but the first, at temperature 1."""
