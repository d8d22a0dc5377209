"""Forwards a server's output to the log, and notices its end."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from hopperline.console import log
from hopperline.errors import RestartableError

Poll = Callable[[], tuple[int | None, list[str]]]


class WatchedServer:
    def __init__(self, name: str, url: str, poll: Poll) -> None:
        self.name, self.url, self._poll = name, url, poll
        self._errors: deque[str] = deque(maxlen=1)
        self._ended: str | None = None
        self._lock = threading.Lock()

    def refresh(self) -> None:
        with self._lock:
            try:
                status, lines = self._poll()
            except RestartableError as error:
                self._ended = str(error)
                return
            for line in lines:
                log.info("[%s] %s", self.name, line)
            self._errors.extend(line for line in lines if "Error" in line)
            if status is not None:
                how = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
                last = "".join(f" Its last error: {line}" for line in self._errors)
                self._ended = f"The {self.name} server {how}.{last}"

    def check(self) -> None:
        if self._ended:
            raise RestartableError(self._ended)


@contextmanager
def watching(name: str, url: str, poll: Poll) -> Iterator[WatchedServer]:
    server, done = WatchedServer(name, url, poll), threading.Event()

    def watch() -> None:
        while not done.wait(0.5):
            server.refresh()

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield server
    except RestartableError:
        server.refresh()
        server.check()  # the server's end says more than the broken connection that it caused
        raise
    finally:
        done.set()
        thread.join()
