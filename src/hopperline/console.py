"""Logs and progress bars, on standard error, and the copy of them that `--log-file` keeps."""

import logging
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from hopperline.errors import InputError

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


class _Copying:
    def __init__(self, stream: TextIO, path: Path) -> None:
        self._stream, self._path = stream, path

    def write(self, text: str) -> int:
        # A network volume shows other nodes only what has been closed. A full one must not hide the real error.
        with suppress(OSError), self._path.open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def copy_output_to(path: Path | None) -> None:
    """Appends all output to the file until the process ends, so that a final message or a traceback is kept too."""
    if path is None:
        return
    path = path.expanduser().absolute()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            print(f"--- {time.strftime('%Y-%m-%d %H:%M:%S %Z')} ---", file=file)
    except OSError as error:
        raise InputError(f"Cannot write --log-file {path}: {error.strerror}.") from None
    sys.stdout, sys.stderr = _Copying(sys.stdout, path), _Copying(sys.stderr, path)


def shorten_apart(first: str, second: str, most: int) -> tuple[str, str]:
    """Both, cut so that the place where they first differ is kept."""
    same = len(os.path.commonprefix([first, second]))  # noqa: RUF071 (of any strings)
    start = same - most // 4 if same > most * 3 // 4 else 0
    lead = "..." * bool(start)
    return lead + shorten(first[start:], most), lead + shorten(second[start:], most)


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}..."
