"""Plays the next step's batch in a thread, while this step's update runs."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, wait
from dataclasses import replace
from functools import partial
from threading import Thread
from typing import TypeVar

from hopperline.inference.sampler import Request, Sample
from hopperline.rollout.trajectory import Batch

T = TypeVar("T")
Sampling = Callable[[Sequence[Request]], list[Sample]]
_GRACE_SECONDS = 10


def run_in_background(function: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=call, daemon=True).start()
    return future


class Prefetcher:
    """Holds at most one batch. Its work must make no collective call, since the trainer's go on meanwhile."""

    def __init__(self, saved: Batch | None = None) -> None:
        self._batch = saved
        self._running: Future[Batch] | None = None
        self._closing = threading.Event()

    def start(self, play: Callable[[], Batch]) -> None:
        self._running = run_in_background(play)

    def wait(self) -> Batch | None:
        """Afterwards the sampler is idle, and the rollout's state is that of the batch's end."""
        if self._running:
            self._batch, self._running = self._running.result(), None
        return self._batch

    def take(self) -> Batch | None:
        batch, self._batch = self.wait(), None
        return batch

    def make_interruptible(self, sample: Sampling) -> Sampling:
        """A sampler that gives up at the next token, once this is closed."""

        def finished(request: Request, ids: Sequence[int]) -> bool:
            if self._closing.is_set():
                raise CancelledError
            return request.finished(ids)

        return lambda requests: sample([replace(each, finished=partial(finished, each)) for each in requests])

    def close(self) -> None:
        self._closing.set()
        if self._running:
            wait([self._running], _GRACE_SECONDS)
