"""A file of rows that only grows, for results that were dear to get. Each row carries its own checksum."""

import json
import threading
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hopperline.console import log


class Journal:
    def __init__(self, path: Path | None) -> None:
        """With no path, rows last only as long as the process."""
        self._path, self._lock = path, threading.Lock()
        lines = [line for line in path.read_bytes().split(b"\n") if line] if path and path.exists() else []
        whole = [line[9:] for line in lines if line[:8] == _checksum(line[9:])]
        self.rows: dict[str, Any] = dict(map(json.loads, whole))
        if path and len(whole) < len(lines):
            log.warning("%d saved rows of %s are damaged, and are made again.", len(lines) - len(whole), path)

    def add(self, rows: Mapping[str, Any]) -> None:
        """Any thread may call it."""
        encoded = (json.dumps(pair, separators=(",", ":")).encode() for pair in rows.items())
        with self._lock:
            self.rows |= rows
            if self._path:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("ab") as file:
                    # The line break comes first, so that a row never continues a line that was cut short.
                    file.write(b"".join(b"\n%s %s" % (_checksum(line), line) for line in encoded))


def _checksum(line: bytes) -> bytes:
    return b"%08x" % zlib.crc32(line)
