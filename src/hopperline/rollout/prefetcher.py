"""Asks for the next step's batch from a thread, while this step's update runs."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

from hopperline.rollout.trajectory import Batch

T = TypeVar("T")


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
