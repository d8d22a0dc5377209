"""A server in a child process, which cannot outlive its owner."""

import os
import signal
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress

# The owner holds the other end of standard input. However it ends, the read returns and the process group is killed.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
_STOP_SECONDS = 20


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
