"""Runs a tool on untrusted text, with limits on time, memory and output.

This is not isolation: the tool can read whatever its user can. Callers must not run generated programs with it.
"""

import os
import resource
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hopperline.sandbox.outcome import Outcome

_MEMORY_BYTES = 2 * 2**30
_FILE_BYTES = 256 * 2**20
_OUTPUT_BYTES = 2**20


def run_limited(command: Sequence[str], folder: Path, seconds: float) -> Outcome:
    environment = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", "TMPDIR": str(folder)}
    environment |= {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    with tempfile.TemporaryFile(dir=folder) as output:
        with subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        ) as process:
            status = None
            try:
                _limit(process.pid)
                with suppress(subprocess.TimeoutExpired):
                    status = process.wait(seconds)
            finally:
                if status is None:
                    os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        return Outcome(status, output.read(_OUTPUT_BYTES).decode(errors="replace"))


def _limit(pid: int) -> None:
    """Set from outside, because `preexec_fn` can deadlock a process that has threads. Only Linux can do this."""
    if hasattr(resource, "prlimit"):
        limits = {resource.RLIMIT_AS: _MEMORY_BYTES, resource.RLIMIT_FSIZE: _FILE_BYTES, resource.RLIMIT_CORE: 0}
        for kind, value in limits.items():
            with suppress(ProcessLookupError, PermissionError):  # it has ended, or already has a lower limit
                resource.prlimit(pid, kind, (value, value))
