"""Runs a user's domain in a process of its own, so that nothing that it does can hang a run or end it in silence."""

import atexit
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from hopperline.console import printable
from hopperline.domains.corpus import UnusableFile
from hopperline.errors import InputError

_MOST_OUTPUT = 2**23  # bytes, between one answer and the next


class OwnProcess:
    """One process serves every thread, as the user's code may keep state between calls."""

    def __init__(self) -> None:
        answers, theirs = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-u", str(Path(__file__).with_name("own_host.py")), str(theirs), *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[theirs],
            start_new_session=True,
        )
        os.close(theirs)
        self._numbers, self._lock, self._printed = count(), threading.Lock(), 0
        self._waiting: dict[int, tuple[str, Future[Any]]] = {}
        self.ended = ""
        """Why it is no more, if so."""
        threading.Thread(target=self._read_answers, args=(answers,), daemon=True).start()
        threading.Thread(target=self._relay_output, daemon=True).start()
        atexit.register(self._end, "was ended")

    def call(self, doing: str, seconds: float, function: str, *arguments: object) -> Any:
        """Calls a function of own_host.py. `doing` names the user's function and the task."""
        future, number = Future[Any](), next(self._numbers)
        with self._lock:
            if self.ended:
                raise InputError(self.ended)
            self._waiting[number] = doing, future
        overdue = threading.Timer(seconds, self._end, [_overdue(seconds), doing])
        overdue.daemon = True
        overdue.start()
        try:
            assert self._process.stdin
            with suppress(OSError):  # it has ended, and the reader says how
                self._process.stdin.write(json.dumps([number, function, arguments], default=str).encode() + b"\n")
                self._process.stdin.flush()
            outcome, value = future.result()
        finally:
            overdue.cancel()
        if outcome == "unusable":
            raise UnusableFile(value)
        if outcome == "fault":
            raise InputError(value.replace("{doing}", doing, 1))
        return value

    def _read_answers(self, pipe: int) -> None:
        with os.fdopen(pipe, "rb") as lines:
            for number, *outcome in (json.loads(line) for line in lines if line.endswith(b"\n")):
                with self._lock:
                    self._printed, waiting = 0, self._waiting.pop(number, None)
                if waiting:
                    waiting[1].set_result(outcome)
        status = self._process.wait()
        self._end(f"was killed by signal {-status}" if status < 0 else f"ended its process with status {status}")

    def _relay_output(self) -> None:
        assert self._process.stdout
        while chunk := os.read(self._process.stdout.fileno(), 2**16):
            self._printed += len(chunk)
            if self._printed > _MOST_OUTPUT:
                self._end(f"printed over {_MOST_OUTPUT // 2**20} MB")
            elif self._printed < _MOST_OUTPUT // 100:
                with suppress(OSError, ValueError):
                    sys.stderr.write(printable(chunk.decode(errors="replace")))

    def _end(self, how: str, doing: str = "") -> None:
        with self._lock:
            waiting, self._waiting = list(self._waiting.values()), {}
            during = doing or ", or while ".join(each for each, _ in waiting[:4]) or "idle"
            if not self.ended:
                self.ended = f"Your domain {how} while {during}."
                with suppress(ProcessLookupError):
                    os.killpg(self._process.pid, signal.SIGKILL)
        for _, future in waiting:
            future.set_exception(InputError(self.ended))


def _overdue(seconds: float) -> str:
    return f"gave no answer in {seconds:g} seconds (see environment.call_seconds)"
