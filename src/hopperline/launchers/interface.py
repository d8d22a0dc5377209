"""What a stage asks of a launcher, and the launcher for one worker: this process."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Protocol, TypeVar

from hopperline.console import log
from hopperline.errors import HopperlineError, RestartableError, Terminated
from hopperline.inference.vllm_spec import ServerSpec
from hopperline.launchers.server_process import ServerProcess, WatchedServer, watch_server
from hopperline.workdir.files import remove
from hopperline.workdir.receipts import STALLS, STOP
from hopperline.workdir.seals import drop_damaged

T = TypeVar("T")


class Launcher(Protocol):
    def run(self, work: Callable[[], T], workers: int, server: WatchedServer | None = None) -> T:
        """Calls `work` on each worker, and returns the first one's result. It ends them if `server` does."""

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        """Calls `work` once, with no GPU, on a node that has many cores. What it returns waits for the result."""

    def serve(self, spec: ServerSpec) -> AbstractContextManager[WatchedServer]:
        """Starts a server, without waiting for it to be ready, and stops it on every way out."""


def run_with_restarts(attempt: Callable[[], T], max_restarts: int, out: Path) -> T:
    restarts = 0
    while True:
        remove(out / STALLS)
        try:
            return attempt()
        except RestartableError as error:
            cause = _stall_report(out) or str(error)
            if (out / STOP).exists():
                raise Terminated from None
            if (restarts := restarts + 1) > max_restarts:
                raise HopperlineError(
                    f"{cause}\nGave up after {max_restarts} restarts (cluster.max_restarts). Once the cause is mended, "
                    "run the same command to continue."
                ) from None
            log.warning("%s\nRestarting, %d of %d.", cause, restarts, max_restarts)
            drop_damaged(out)


def _stall_report(out: Path) -> str | None:
    stacks = {file.stem: file.read_text() for file in sorted((out / STALLS).glob("rank-*.txt"))}
    if not any(stacks.values()):
        return None
    report = (f"--- {rank}\n{stack or 'no stack: the process is frozen or gone'}" for rank, stack in stacks.items())
    cause = "A step stalled for longer than cluster.stall_minutes, or the start for longer than cluster.wait_minutes"
    return "\n".join([*report, f"{cause}. Each rank's stack is above."])


@contextmanager
def save_on_sigterm(out: Path) -> Iterator[None]:
    """SIGTERM becomes a file, which workers on any node see at the end of the step. A second one ends the run now."""

    def request_stop(*_: object) -> None:
        if (out / STOP).exists():
            raise Terminated
        (out / STOP).touch()

    remove(out / STOP)
    previous = signal.signal(signal.SIGTERM, request_stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


class InProcess:
    def __init__(self) -> None:
        # transformers would spread a batch over every GPU that it sees, and TRL would refuse to run.
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]

    def run(self, work: Callable[[], T], workers: int, server: WatchedServer | None = None) -> T:
        return work()

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        result = work()
        return lambda: result

    @contextmanager
    def serve(self, spec: ServerSpec) -> Iterator[WatchedServer]:
        process = ServerProcess(spec.command, spec.environment, "127.0.0.1")
        try:
            url, pid = process.describe()
            log.info("%s is starting at %s, as process %d", spec.name, url, pid)
            with watch_server(spec.name, url, process.poll) as server:
                yield server
        finally:
            process.stop()
