"""The baselines that a model is compared with: a solver, and random guesses."""

import random
from collections.abc import Sequence

from hopperline.domains.wordle.game import TURNS, marks

_MOST_TRIED = 60


class Solver:
    """Guesses the word that could still be right and that best splits the others. It knows the list, not the secret."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = tuple(sorted(set(words)))
        self._choices: dict[tuple[str, ...], str] = {}

    def game(self, secret: str) -> list[str]:
        left, guesses = self._words, [""]
        while guesses[-1] != secret and len(guesses) <= TURNS:
            guesses.append(guess := self._choose(left))
            left = tuple(word for word in left if marks(guess, word) == marks(guess, secret))
        return guesses[1:]

    def _choose(self, left: tuple[str, ...]) -> str:
        if left not in self._choices:
            tried = left[:: max(1, len(left) // _MOST_TRIED)]
            self._choices[left] = max(tried, key=lambda guess: len({marks(guess, word) for word in left}))
        return self._choices[left]


def random_game(words: Sequence[str], seed: str) -> list[str]:
    """Words of the list, with no heed to the marks."""
    return random.Random(seed).sample(words, min(TURNS, len(words)))
