"""Ends a process whose step has stalled, leaving its stack for the launcher to show."""

import faulthandler
import os
import sys
import threading
from pathlib import Path

from hopperline.errors import HopperlineError

# All ranks are reset together. This lets each write its stack before the first exit breaks their collective call.
_GRACE_SECONDS = 3


class Watchdog:
    def __init__(self, file: Path, seconds: float, alone: bool) -> None:
        """A process that is `alone` prints its own stack and error, since it has no launcher to do that."""
        file.parent.mkdir(parents=True, exist_ok=True)
        self._file, self._seconds, self._alone = file, seconds, alone
        self._stream = file.open("w")
        self._timer: threading.Timer | None = None

    def reset(self, seconds: float | None = None) -> None:
        """Allows as long as a step may take, unless told otherwise."""
        self._disarm()
        seconds = seconds or self._seconds
        faulthandler.dump_traceback_later(seconds, file=self._stream)  # from C, so it needs no interpreter lock
        self._timer = threading.Timer(seconds + _GRACE_SECONDS, self._end)
        self._timer.daemon = True
        self._timer.start()

    def close(self) -> None:
        self._disarm()
        self._stream.close()

    def _disarm(self) -> None:
        faulthandler.cancel_dump_traceback_later()
        if self._timer:
            self._timer.cancel()

    def _end(self) -> None:
        if self._alone:
            advice = "Run the same command to continue, or raise cluster.stall_minutes."
            print(f"{self._file.read_text()}error: a step stalled. {advice}", file=sys.stderr, flush=True)
        os._exit(HopperlineError.exit_code)
