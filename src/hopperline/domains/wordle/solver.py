"""The players that are programs: a solver, a speller, and random guesses."""

import random
from collections import Counter
from collections.abc import Sequence
from string import ascii_lowercase

from hopperline.domains.wordle.game import GREEN, GREY, LETTERS, TURNS, marks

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


class Speller:
    """Keeps each green letter, and elsewhere tries the commonest letter for that place that is not ruled out.

    It recalls no word, so its guesses need not be words, and a small model that imitates it can win on new secrets.
    """

    def __init__(self, words: Sequence[str]) -> None:
        counts = (Counter(word[place] for word in words) for place in range(LETTERS))
        self._commonest = [sorted(ascii_lowercase, key=each.__getitem__, reverse=True) for each in counts]

    def game(self, secret: str) -> list[str]:
        possible, guesses = [list(each) for each in self._commonest], [""]
        while guesses[-1] != secret and len(guesses) <= TURNS:
            guesses.append(guess := "".join(each[0] for each in possible))
            marked = list(zip(guess, marks(guess, secret), strict=True))
            absent = set(guess) - {letter for letter, mark in marked if mark != GREY}
            possible = [
                [letter] if mark == GREEN else [each for each in letters[1:] if each not in absent]
                for (letter, mark), letters in zip(marked, possible, strict=True)
            ]
        return guesses[1:]


def random_game(words: Sequence[str], seed: str) -> list[str]:
    """Words of the list, with no heed to the marks."""
    return random.Random(seed).sample(words, min(TURNS, len(words)))
