"""The rules, as an OpenEnv game."""

import re
import secrets
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from hopperline.domains.answers import split_reasoning
from hopperline.domains.openenv.server import Observation, OutOfTurn
from hopperline.errors import InputError
from hopperline.records import seeded_uniform

TURNS, LETTERS = 6, 5
GREEN, YELLOW, GREY = "G", "Y", "X"
WON = GREEN * LETTERS
WORD = re.compile("[a-z]{5}")
WORDS = Path(__file__).with_name("words.txt")
RULES = (
    "Guess the five-letter word in six tries. G is a right letter, Y is in the wrong place, X is absent. "
    "End each reply with a guess in brackets, like [crane]."
)

_BRACKETED = re.compile(r"\[ *([A-Za-z]{5}) *\]")
_BARE = re.compile(r"\W*([A-Za-z]{5})\W*")


def read_words(path: Path) -> list[str]:
    """Names and longer words are passed over, so a system's dictionary will do."""
    try:
        words = [word for word in path.read_text("utf-8-sig", "replace").split() if WORD.fullmatch(word)]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not words:
        raise InputError(f"{path} has no word of five lower-case letters.")
    return words


@lru_cache(maxsize=2**20)
def marks(guess: str, secret: str) -> str:
    """Each letter of the secret marks at most one letter of the guess: a green first, and then the leftmost."""
    spare = Counter(theirs for ours, theirs in zip(guess, secret, strict=True) if ours != theirs)
    found = ""
    for ours, theirs in zip(guess, secret, strict=True):
        found += GREEN if ours == theirs else YELLOW if spare[ours] > 0 else GREY
        spare[ours] -= ours != theirs
    return found


def guess_in(reply: str) -> tuple[str | None, bool]:
    """The guess, and whether it is in brackets. A reply that is one word needs none, and reasoning holds no guess."""
    said = split_reasoning(reply)[1]
    if bracketed := _BRACKETED.findall(said):
        return bracketed[-1].lower(), True
    return (bare[1].lower() if (bare := _BARE.fullmatch(said)) else None), False


class Reset(BaseModel):
    seed: int | None = None
    secret: Annotated[str, Field(pattern="^[a-z]{5}$")] | None = None
    episode_id: str | None = None


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid")
    message: str
    metadata: dict[str, Any] = {}


class Seen(Observation):
    prompt: str
    guess: str | None = None
    marks: str | None = None
    guesses_left: int = TURNS


class WordleGame:
    """Any five letters are a guess. Nothing that it returns holds the secret, until a guess does."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words
        self._id = self._secret = ""
        self._turns, self._over = 0, True

    def reset(self, options: Mapping[str, Any]) -> Seen:
        asked = Reset.model_validate(options)
        draw = seeded_uniform(secrets.randbits(64) if asked.seed is None else asked.seed, "wordle")
        self._secret = asked.secret or self._words[int(draw * len(self._words))]
        self._id, self._turns, self._over = asked.episode_id or uuid.uuid4().hex, 0, False
        return Seen(prompt=RULES)

    def step(self, action: Mapping[str, Any]) -> Seen:
        guess = guess_in(Action.model_validate(action).message)[0]
        if self._over:
            raise OutOfTurn("no game is under way. Send a reset")
        self._turns += 1
        found = marks(guess, self._secret) if guess else None
        self._over = found == WON or self._turns == TURNS
        return Seen(
            prompt=f"{' '.join(guess.upper())}\n{' '.join(found)}" if guess and found else "That holds no guess.",
            guess=guess,
            marks=found,
            guesses_left=TURNS - self._turns,
            reward=float(found == WON),
            done=self._over,
        )

    def state(self) -> dict[str, Any]:
        return {"episode_id": self._id or None, "step_count": self._turns}
