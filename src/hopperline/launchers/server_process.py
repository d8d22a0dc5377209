"""A server in a child process, which cannot outlive its owner. Its output joins the log, and its end is noticed."""

import os
import signal
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from hopperline.console import log
from hopperline.errors import RestartableError

# The owner holds the other end of standard input. However it ends, the read returns and the process group is killed.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
_STOP_SECONDS = 20
Poll = Callable[[], tuple[int | None, list[str]]]


class ServerProcess:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], host: str) -> None:
        ipv6 = ":" in host
        with socket.create_server((host, 0), family=socket.AF_INET6 if ipv6 else socket.AF_INET) as probe:
            port = probe.getsockname()[1]
        self._url = f"http://[{host}]:{port}" if ipv6 else f"http://{host}:{port}"
        self._process = subprocess.Popen(
            ["sh", "-c", _TETHER, "sh", *command, f"--host={host}", f"--port={port}"],
            env={**environment, "VLLM_HOST_IP": host, "PYTHONUNBUFFERED": "1", **os.environ},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._lines: deque[str] = deque()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        for line in self._process.stdout or ():
            self._lines.append(line.decode(errors="replace").rstrip())

    def describe(self) -> tuple[str, int]:
        return self._url, self._process.pid

    def poll(self) -> tuple[int | None, list[str]]:
        """Its exit status, if it has ended, and its output since the last call."""
        if (status := self._process.poll()) is not None:
            self._reader.join(1)
        return status, [self._lines.popleft() for _ in range(len(self._lines))]

    def stop(self) -> None:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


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
def watch_server(name: str, url: str, poll: Poll) -> Iterator[WatchedServer]:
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
