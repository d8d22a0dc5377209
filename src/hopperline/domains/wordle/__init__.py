"""Wordle, played over OpenEnv. A task is a secret."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from rich.text import Text

from hopperline.domains.corpus import UnusableFile
from hopperline.domains.interface import Domain, Env
from hopperline.domains.openenv import ServedTaskSet
from hopperline.domains.openenv.client import Session
from hopperline.domains.openenv.server import GameServer
from hopperline.domains.problems import Fields, ProblemTask, as_problem
from hopperline.domains.wordle import game
from hopperline.domains.wordle.game import GREEN, GREY, LETTERS, TURNS, WON, YELLOW
from hopperline.domains.wordle.solver import Solver, Speller, random_game
from hopperline.errors import InputError
from hopperline.recipe import Recipe
from hopperline.records import CEILING, FLOOR, RANDOM, Document, RawFile, Score, join_replies, seeded_uniform

_TILES = {GREEN: ("bold white on green", "🟩"), YELLOW: ("bold black on yellow", "🟨"), GREY: ("white on grey35", "⬛")}
_OWN_SESSIONS = 100_000


def serve(host: str, port: int, max_sessions: int, words: Path | None = None) -> str:
    """Serves the game from a thread, and returns its URL."""
    schemas = {"action": game.Action.model_json_schema(), "observation": game.Seen.model_json_schema()}
    pages = {
        "/metadata": {"name": "wordle", "description": game.RULES},
        "/schema": {**schemas, "state": {"type": "object"}},
    }
    return GameServer(partial(game.WordleGame, game.read_words(words or game.WORDS)), pages, max_sessions).start(
        host, port
    )


@cache
def _own_server() -> str:
    return serve("127.0.0.1", 0, _OWN_SESSIONS)


def wordle_domain(recipe: Recipe) -> Domain:
    weights = {"win": 0.5, "greens": 0.15, "yellows": 0.15, "repetition": 0.1, "format": 0.1}
    shown = ("win_rate", "guesses_taken", "greens", "yellows", "repetition", "format")
    return Domain("wordle", recipe, [WordleTasks], weights, headline_metrics=shown)


class WordleTasks(ServedTaskSet):
    kind = "wordle"

    @property
    def url(self) -> str:
        return self.recipe.environment.url or _own_server()

    def sample_rows(self) -> Iterable[Mapping[str, Any]]:
        return ({"secret": word} for word in game.read_words(game.WORDS))

    def problem(self, row: Fields, file: RawFile) -> Mapping[str, Any]:
        secret = str(row.get("secret", row.get("line", ""))).strip()
        if not game.WORD.fullmatch(secret):
            raise UnusableFile("not a word of five lower-case letters", secret[:40])
        rules = self.recipe.environment.instructions or game.RULES
        prompt = [{"role": "system", "content": rules}, {"role": "user", "content": "Your first guess?"}]
        return {"prompt": prompt, "group": secret, "secret": secret}

    def question(self, task: ProblemTask) -> str:
        return task.prompt_text + json.dumps({"secret": task.fields["secret"]})

    def tasks_from(self, documents: Iterable[Document], training: Iterable[Document]) -> Iterator[ProblemTask]:
        """The training side's players know no held-out word, so that SFT shows none."""
        documents = list(documents)
        words = sorted({as_problem(each).fields["secret"] for each in (*documents, *training)})
        solver, speller = Solver(words), Speller(words)
        for task in super().tasks_from(documents, ()):
            secret = task.fields["secret"]
            fields = {"secret": secret, "random": random_game(words, secret), "spelled": speller.game(secret)}
            yield task.model_copy(update={"reference": _said(solver.game(secret)), "fields": fields})

    @property
    def spells(self) -> bool:
        return self.recipe.environment.spell

    def demonstration(self, task: ProblemTask) -> str:
        if not self.spells:
            return super().demonstration(task)
        if "spelled" not in task.fields:
            raise InputError(f"{task.id} has no speller's game for environment.spell. Run rl-prompts with --force.")
        return _said(task.fields["spelled"])

    def baselines(self, task: ProblemTask) -> dict[str, str]:
        return {FLOOR: "", RANDOM: _said(task.fields["random"]), CEILING: task.reference or ""}

    def make_env(self, task: ProblemTask) -> Env:
        if not game.WORD.fullmatch(secret := str(task.fields.get("secret"))):
            raise InputError(f"{task.id} is not a whole Wordle task: fields.secret must be five lower-case letters.")
        seed = int(seeded_uniform(self.recipe.seed, "game", secret) * 2**31)
        return _WordleEnv(self, self.session({"seed": seed, "secret": secret}, "prompt"), secret)

    def draw(self, reply: str, response: str | None, score: Score) -> Text:
        guess, found = dict(score)["board"][-1]
        if not guess:
            return Text(f"no guess in: {' '.join(reply.split())[:60]}", style="dim")
        letters = (Text(f" {letter.upper()} ", _TILES[mark][0]) for letter, mark in zip(guess, found, strict=True))
        return Text.assemble(*letters, "  ", "".join(_TILES[mark][1] for mark in found))


def _said(guesses: Sequence[str]) -> str:
    return join_replies([f"[{guess}]" for guess in guesses])


class _WordleEnv:
    def __init__(self, tasks: WordleTasks, session: Session, secret: str) -> None:
        self._tasks, self._session, self._secret, self.close = tasks, session, secret, session.close
        self._replies: list[str] = []
        self._board: list[tuple[str, str]] = []

    def begin(self) -> str:
        """The prompt has the rules already."""
        self._session.reset()
        return ""

    def step(self, reply: str) -> str | None:
        outcome, guess = self._session.step({"message": reply}), game.guess_in(reply)[0]
        if (found := outcome.observation.get("marks", "")) != (game.marks(guess, self._secret) if guess else None):
            raise InputError(
                f"The server at {self._tasks.url} is not playing the secret that it was given. The domain wordle "
                'needs `hopperline serve-env wordle`. For any other server, set domain = "openenv".'
            )
        self._replies.append(reply)
        self._board.append((guess or "", found or ""))
        return None if outcome.done else str(outcome.shown)

    def score(self) -> Score:
        """Greens and yellows are those of the best guess, and a green counts as found, so a win earns both in full."""
        found, turns = [marks for _, marks in self._board], max(len(self._board), 1)
        won = WON in found
        parts = {
            "win": float(won),
            "greens": max((each.count(GREEN) for each in found), default=0) / LETTERS,
            "yellows": max((each.count(GREEN) + each.count(YELLOW) for each in found), default=0) / LETTERS,
            "repetition": len({guess for guess, _ in self._board if guess}) / turns,
            "format": sum(game.guess_in(reply)[1] for reply in self._replies) / turns,
        }
        board = ", ".join(f"{guess} {marks}" if guess else "no guess" for guess, marks in self._board)
        others = {part: value for part, value in parts.items() if part != "win"}
        return Score(
            reward=self._tasks.weigh(parts),
            reason=f"{'won' if won else 'missed'} {self._secret}: {board}",
            idle=not any(found),
            answer=join_replies(self._replies),
            parts=parts,
            metrics={"win_rate": float(won), "guesses_taken": turns if won else TURNS, **others},
            board=self._board,
        )
