"""The launcher for one worker: this process."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from hopperline.console import log
from hopperline.launchers.interface import Server
from hopperline.launchers.server_process import ServerProcess
from hopperline.launchers.watched_server import watching

if TYPE_CHECKING:
    from hopperline.inference.vllm_server import ServerSpec

T = TypeVar("T")


class InProcess:
    def __init__(self) -> None:
        # transformers would spread a batch over every GPU that it sees, and TRL would refuse to run.
        os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]

    def run(self, work: Callable[[], T], workers: int, server: Server | None = None) -> T:
        return work()

    @contextmanager
    def serve(self, spec: "ServerSpec") -> Iterator[Server]:
        process = ServerProcess(spec.command, spec.environment, "127.0.0.1")
        try:
            url, pid = process.describe()
            log.info("%s is starting at %s, as process %d", spec.name, url, pid)
            with watching(spec.name, url, process.poll) as server:
                yield server
        finally:
            process.stop()
