"""Logs and progress bars, on standard error."""

import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

log = logging.getLogger("hopperline")
_console = Console(stderr=True)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SECONDS_BETWEEN_LINES = 30


def printable(text: str) -> str:
    """File names and completions reach the terminal, and must not be able to drive it."""
    return _CONTROL.sub("?", text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = "warning: " if record.levelno >= logging.WARNING else ""
        _console.out(f"{time.strftime('%H:%M:%S')} {level}{printable(record.getMessage())}", highlight=False)


def start_logging() -> None:
    log.handlers[:] = [_Handler()]
    log.setLevel(logging.INFO)
    log.propagate = False


@contextmanager
def progress(label: str, total: int, done: int = 0, *, lines: bool = True) -> Iterator[Callable[[int], None]]:
    """Yields `advance(count)`. A terminal gets a bar; a log file gets a line now and then, if `lines`."""
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=_console, transient=True, disable=not _console.is_terminal) as bar:
        task = bar.add_task(label, total=total, completed=done)
        last_line = time.monotonic()

        def advance(count: int) -> None:
            nonlocal done, last_line
            done += count
            bar.advance(task, count)
            if lines and bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
                log.info("%s: %d/%d", label, done, total)
                last_line = time.monotonic()

        yield advance
