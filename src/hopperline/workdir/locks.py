"""One writer, or any number of readers, for each stage of a work folder."""

import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from hopperline.console import log
from hopperline.errors import InputError

LOCKS = ".locks"
LEASE_SECONDS = 120
"""An NFS server keeps a lost machine's lock until its lease ends, which is usually after 90 seconds."""


class Locked(InputError):
    pass


@contextmanager
def lock(workdir: Path, folder: str, *, write: bool, wait_seconds: float = 0) -> Iterator[None]:
    """The kernel holds the lock, so it ends with its process however that dies. The file only names the writer.

    `wait_seconds` is for a writer on another machine, which may be lost.
    """
    path, here = workdir / LOCKS / folder, f" on {socket.gethostname()}"
    path.parent.mkdir(parents=True, exist_ok=True)
    deadline, told = time.monotonic() + wait_seconds, False
    with path.open("a+") as file:
        while not _take(file, write):
            writer = path.read_text().strip()
            if not writer or writer.endswith(here) or time.monotonic() >= deadline:
                doing = f"writing it ({writer})" if writer else "reading it"
                raise Locked(
                    f"{workdir / folder} is locked: another run is {doing}. Wait for that run, or use another "
                    "--workdir."
                )
            if not told:
                log.warning(
                    "%s is locked by %s. Waiting up to %d seconds, in case that is lost.", folder, writer, wait_seconds
                )
                told = True
            time.sleep(1)
        file.truncate(0)
        if write:
            print(f"process {os.getpid()}{here}", file=file, flush=True)
        yield


def _take(file: IO[str], write: bool) -> bool:
    try:
        fcntl.flock(file, (fcntl.LOCK_EX if write else fcntl.LOCK_SH) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise InputError(
            f"Cannot lock {file.name}: {error.strerror}. The work folder needs file locks. Mount Lustre with the "
            "option `flock`, and NFS with `nfsvers=4.1`."
        ) from None
    return True
