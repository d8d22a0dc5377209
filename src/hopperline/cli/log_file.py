"""`--log-file`: a copy of a command's output that outlives its pod."""

import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from hopperline.errors import InputError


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
    """Appends, and lasts until the process ends, so that a final message or a traceback is kept too."""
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
