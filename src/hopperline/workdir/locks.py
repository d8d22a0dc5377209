"""One writer, or any number of readers, for each stage of a work folder."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hopperline.errors import InputError

LOCKS = ".locks"


@contextmanager
def lock(workdir: Path, folder: str, *, write: bool) -> Iterator[None]:
    """The kernel holds the lock, so it ends with its process however that dies. The file only names the writer."""
    path = workdir / LOCKS / folder
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_EX if write else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except BlockingIOError:
            writer = path.read_text().strip()
            raise InputError(
                f"{workdir / folder} is locked: another run is {f'writing it ({writer})' if writer else 'reading it'}. "
                "Wait for that run, or use another --workdir."
            ) from None
        file.truncate(0)
        if write:
            print(f"process {os.getpid()} on {socket.gethostname()}", file=file, flush=True)
        yield
