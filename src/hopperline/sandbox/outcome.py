"""How a confined command ended."""

import signal
from dataclasses import dataclass

_STOPS = {
    "time": "ran out of time",
    "output": "printed too much",
    "files": "made too many files",
    "disk": "wrote too much to its files",
    "process": "tried to start a process, which is forbidden",
    "socket": "tried to open a socket, which is forbidden",
    "signal": "tried to send a signal, which is forbidden",
    "attributes": "tried to change a file's mode, owner, times or length, which is forbidden",
    "call": "made a forbidden system call",
}


@dataclass(frozen=True)
class Outcome:
    status: int | None
    """None if the time ran out, and negative after a signal, the sandbox's own included."""
    output: str
    """Standard output and standard error together."""
    stopped: str | None = None
    """Why the sandbox ended the command, if it did: a key of `_STOPS`."""

    @property
    def flooded(self) -> bool:
        return self.stopped == "output"

    @property
    def ending(self) -> str:
        """Words that follow "the program"."""
        if self.stopped or self.status is None:
            return _STOPS[self.stopped or "time"]
        if self.status < 0:
            return f"crashed ({signal.strsignal(-self.status)})"
        return f"ended with status {self.status}" if self.status else "ended normally"
