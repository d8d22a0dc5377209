"""Rollouts in a process of their own. In the trainer's, reading tokens and scoring would hold the GIL against it."""

import logging
import signal
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from logging.handlers import QueueHandler
from queue import SimpleQueue

from hopperline.console import log
from hopperline.data.parallel import in_processes
from hopperline.records import Task
from hopperline.rollout.runner import RolloutRunner
from hopperline.rollout.stopwatch import Stopwatch
from hopperline.rollout.trajectory import TrajectoryGroup

_Played = tuple[list[TrajectoryGroup], dict[str, float], list[logging.LogRecord]]


class _Worker:
    def __init__(self, make_runner: Callable[[], RolloutRunner]) -> None:
        self._make_runner = make_runner

    @cached_property
    def _runner(self) -> RolloutRunner:
        signal.signal(signal.SIGTERM, lambda *_: None)  # a trainer that is stopping saves the batch under way
        return self._make_runner()

    def __call__(self, request: tuple[Sequence[Task], int, int]) -> _Played:
        said: SimpleQueue[logging.LogRecord] = SimpleQueue()
        log.handlers[:], log.propagate = [QueueHandler(said)], False
        groups = self._runner.play(*request)
        return groups, dict(self._runner.stopwatch.lap()), [said.get() for _ in range(said.qsize())]


class RolloutProcess:
    """Plays as a `RolloutRunner` does. The process starts on first use, and ends with the trainer."""

    def __init__(self, make_runner: Callable[[], RolloutRunner], stopwatch: Stopwatch) -> None:
        """`make_runner` must pickle."""
        self._make_runner, self._stopwatch, self._lifetime = make_runner, stopwatch, ExitStack()

    @cached_property
    def _submit(self) -> Callable[[object], Callable[[], _Played]]:
        return self._lifetime.enter_context(in_processes(_Worker(self._make_runner), 1))[0]

    def play(self, tasks: Sequence[Task], seed: int = 0, weights_version: int = 0) -> list[TrajectoryGroup]:
        groups, lap, said = self._submit((tasks, seed, weights_version))()
        for part, seconds in lap.items():
            self._stopwatch.add(part, seconds)
        for record in said:
            log.handle(record)
        return groups

    def close(self) -> None:
        """A rollout that is under way is given up."""
        self._lifetime.close()
