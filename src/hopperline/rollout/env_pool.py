"""The environments of a batch of trajectories. Each answers a reply, or scores it."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import cast

from hopperline.console import log
from hopperline.domains.interface import Domain, Env, EnvTaskSet, EpisodeLost
from hopperline.errors import RestartableError
from hopperline.records import Score, Task

_THREADS = 32  # they wait for a server
_MOST_LOSSES = 3


@dataclass(frozen=True)
class Opening:
    """The environment's first message. If the trajectory had already begun, it starts again."""

    text: str = ""


Turn = Opening | str | Score


class EnvPool:
    """Trajectories go by their index in `tasks`. A single-turn task is an episode whose first reply is scored."""

    def __init__(self, domain: Domain, tasks: Sequence[Task]) -> None:
        self._domain, self._tasks = domain, tasks
        self._episodes: dict[int, Env] = {}
        self._losses = [0] * len(tasks)

    def begin(self) -> list[Turn]:
        if not self._domain.has_episodes:
            return [Opening()] * len(self._tasks)
        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(self._open, range(len(self._tasks))))

    def answer(self, replies: Mapping[int, str | None]) -> list[Turn]:
        """A reply of None ends its episode, which is scored as it stands."""
        if not self._domain.has_episodes:
            return [
                *self._domain.score_all((self._tasks[n] for n in replies), (text or "" for text in replies.values()))
            ]
        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(self._step, replies.keys(), replies.values()))

    def close(self) -> None:
        while self._episodes:
            self._episodes.popitem()[1].close()

    def _open(self, number: int) -> Opening:
        task = self._tasks[number]
        self._episodes[number] = episode = cast(EnvTaskSet[Task], self._domain.task_set(task)).make_env(task)
        return Opening(episode.begin())

    def _step(self, number: int, reply: str | None) -> Turn:
        episode = self._episodes[number]
        try:
            if reply is not None and (response := episode.step(reply)) is not None:
                return response
        except EpisodeLost as cause:
            episode.close()
            self._losses[number] += 1
            if self._losses[number] > _MOST_LOSSES:
                raise RestartableError(f"An episode of {self._tasks[number].id} was lost again: {cause}.") from None
            log.warning("An episode of %s is dropped, and played anew: %s.", self._tasks[number].id, cause)
            return self._open(number)
        score = episode.score()
        self._episodes.pop(number).close()
        return score
