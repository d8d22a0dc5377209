"""An ordered, streaming map over this machine's cores or a Ray cluster's. The results are the same on either."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from itertools import chain, islice
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, TypeVar

from hopperline.errors import HopperlineError

A = TypeVar("A")
B = TypeVar("B")

_Outcome = tuple[Any, Exception | None]
_Submit = Callable[[Any], Callable[[], _Outcome]]
"""Starts on an item, and returns the call that waits for its outcome."""
_WORKER = "import sys; sys.path[:] = sys.argv[2:]; from hopperline.data.parallel import serve; serve(sys.argv[1])"


def ordered_map(work: Callable[[A], B], items: Iterable[A], cores: int, ahead: int = 3) -> Iterator[B]:
    """Like `map`, on the Ray that RAY_ADDRESS names, or else in `cores` processes. A lone item is done right here.

    `work`, the items and the results must pickle. `work` reaches each process once, so let it carry what is large.
    At most `ahead` items for each core are under way or waiting to be yielded: raise it if their costs are uneven.
    """
    items = iter(items)
    first = list(islice(items, 2))
    address = os.environ.get("RAY_ADDRESS")
    if len(first) < 2 or (cores == 1 and not address):
        yield from map(work, chain(first, items))
        return
    pickled = pickle.dumps(work)
    with _on_ray(pickled, address) if address else _in_processes(pickled, cores) as (submit, width):
        waiting: deque[Callable[[], _Outcome]] = deque()
        for item in chain(first, items):
            waiting.append(submit(item))
            while len(waiting) >= ahead * width():
                yield _result(waiting.popleft()())
        while waiting:
            yield _result(waiting.popleft()())


def batches(items: Iterable[A], weigh: Callable[[A], int], weight: int) -> Iterator[list[A]]:
    """Runs of items that weigh about this much together, so that handing one over costs little beside its work."""
    batch: list[A] = []
    total = 0
    for item in items:
        batch.append(item)
        if (total := total + weigh(item)) >= weight:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _result(outcome: _Outcome) -> Any:
    result, error = outcome
    if error:
        raise error
    return result


_unpickled = lru_cache(maxsize=1)(pickle.loads)


def _attempt(work: bytes, item: Any) -> _Outcome:
    try:
        return _unpickled(work)(item), None
    except Exception as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        return None, error


def serve(descriptor: str) -> None:
    """A worker's life. It ends with its connection, and so with its parent, however that dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with Connection(int(descriptor)) as parent, suppress(EOFError, ConnectionError):
        work = parent.recv_bytes()
        while True:
            parent.send(_attempt(work, parent.recv()))


class _Process:
    """Not multiprocessing's: its pools import the main script again, and can hang when a worker is killed."""

    def __init__(self, work: bytes) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _WORKER, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"OMP_NUM_THREADS": "1"},
            )
        self.connection, self._unsent = Connection(ours.detach()), work

    def attempt(self, item: Any) -> _Outcome:
        try:
            if self._unsent:
                self.connection.send_bytes(self._unsent)
                self._unsent = b""
            self.connection.send(item)
            return self.connection.recv()
        except (EOFError, OSError):
            status = self.process.wait()
            advice = " If it ran out of memory, allow more, or fewer cores." if status == -signal.SIGKILL else ""
            return None, HopperlineError(f"A worker process ended with status {status}.{advice}")


@contextmanager
def _in_processes(work: bytes, count: int) -> Iterator[tuple[_Submit, Callable[[], int]]]:
    idle: SimpleQueue[_Process] = SimpleQueue()
    started: list[_Process] = []
    threads = ThreadPoolExecutor(count, thread_name_prefix="map")

    def attempt(item: Any) -> _Outcome:
        worker = idle.get()
        try:
            return worker.attempt(item)
        finally:
            idle.put(worker)

    def submit(item: Any) -> Callable[[], _Outcome]:
        if len(started) < count:
            started.append(_Process(work))
            idle.put(started[-1])
        return threads.submit(attempt, item).result

    try:
        yield submit, lambda: count
    finally:
        for worker in started:
            worker.process.kill()
        threads.shutdown(cancel_futures=True)
        for worker in started:
            worker.process.wait()
            worker.connection.close()


@contextmanager
def _on_ray(work: bytes, address: str) -> Iterator[tuple[_Submit, Callable[[], int]]]:
    """Tasks, not actors: Ray repeats those of a lost node, and gives them to nodes that join later."""
    try:
        import ray
    except ImportError:
        raise HopperlineError("RAY_ADDRESS is set, and Ray is missing: pip install 'hopperline[cluster]'") from None

    with ExitStack() as lifetime:
        if not ray.is_initialized():
            on_sigterm = signal.getsignal(signal.SIGTERM)
            try:
                ray.init(address, logging_level="WARNING")
            except ConnectionError as error:
                raise HopperlineError(f"No Ray answers at RAY_ADDRESS, {address}: {error}") from None
            lifetime.callback(ray.shutdown)
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray installs its own
        task, shared = ray.remote(num_cpus=1)(_attempt), ray.put(work)

        def outcome(reference: Any) -> _Outcome:
            try:
                return ray.get(reference)
            except ray.exceptions.RayError as error:
                return None, HopperlineError(f"A task on Ray was lost: {str(error).strip().splitlines()[-1]}")

        yield (
            lambda item: partial(outcome, task.remote(shared, item)),
            lambda: max(1, int(ray.cluster_resources().get("CPU", 0))),
        )
