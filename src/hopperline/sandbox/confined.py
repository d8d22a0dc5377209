"""Runs a command through the launcher, and tells the command's failures from the machine's."""

import math
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import MappingProxyType

from hopperline.errors import HopperlineError, InputError
from hopperline.sandbox.native import build_native
from hopperline.sandbox.toolchain import Toolchain

_STOPS = {
    "time": "ran out of time",
    "output": "printed too much",
    "files": "made too many files",
    "disk": "wrote too much to its files",
    "process": "tried to start a process, which is forbidden",
    "processes": "started too many processes",
    "socket": "tried to open a socket, which is forbidden",
    "signal": "tried to send a signal, which is forbidden",
    "attributes": "tried to change a file's mode, owner, times or length, which is forbidden",
    "call": "made a forbidden system call",
}
_LAUNCHER = Path(__file__).with_name("launcher.c")
_MIB = 2**20
# The address space, one file, the whole folder, and the number of files in it.
_PROGRAM_LIMITS = (1024 * _MIB, 64 * _MIB, 256 * _MIB, 4096)
_TOOLCHAIN_LIMITS = (4096 * _MIB, 256 * _MIB, 1024 * _MIB, 16384)
_OUTPUT_BYTES = 4 * _MIB
_LEAST_FREE_BYTES = 16 * _MIB
_SIGNALLED = {-signal.SIGXFSZ: "disk", -signal.SIGSYS: "call"}


@dataclass(frozen=True)
class Outcome:
    status: int | None
    """None if the time ran out, and negative after a signal, the sandbox's own included."""
    output: str
    """Standard output and standard error together."""
    stopped: str | None = None
    """Why the sandbox ended the command, if it did: a key of `_STOPS`."""
    report: Mapping[str, str] = field(default_factory=dict, compare=False)
    """What the launcher said of the confinement."""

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


@dataclass(frozen=True)
class Sandbox:
    allow_unconfined: bool = False
    """Go on with whatever the kernel does provide. Where it provides everything, this changes nothing."""
    toolchain: Toolchain = field(default_factory=Toolchain)

    def check(self) -> str:
        """Says what confinement is in force, once a program has tried to leave it."""
        with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
            folder, outside = Path(name) / "inside", Path(name) / "outside"
            folder.mkdir()
            outside.touch()
            probe = [str(build_native(_LAUNCHER, _linking())), "--probe", str(outside)]
            report = (outcome := self.run(probe, folder, 60)).report
        if outcome.status != 0 and outcome.stopped not in ("socket", "call"):
            raise HopperlineError(f"The sandbox's own test program {outcome.ending}. {outcome.output.strip()}")
        if not outcome.output and "lacks" not in report:
            files = f"Landlock {report['landlock']}" if int(report["landlock"]) > 0 else "ptrace"
            return f"{files}, seccomp and resource limits"
        escapes = " and ".join(outcome.output.splitlines())
        if not self.allow_unconfined:
            raise _refusal(f"a test program was able to {escapes}")
        lacking = f"no {report['lacks']}" if "lacks" in report else "confinement does not hold"
        return f"UNCONFINED, as sandbox.allow_unconfined permits: {lacking}" + (escapes and f"; code can {escapes}")

    def run(
        self,
        command: Sequence[str],
        folder: Path,
        seconds: float,
        *,
        spawns: bool = False,
        is_project: bool = False,
        readable: Sequence[Path] = (),
        environment: Mapping[str, str] = MappingProxyType({}),
        output_bytes: int = _OUTPUT_BYTES,
        stdin: Path = Path(os.devnull),
    ) -> Outcome:
        """Runs `command` in `folder`, the only place that it can write. `spawns` is for compilers alone.

        With `is_project` it is a build and its tests, which may start processes too, and run what they link.
        """
        folder = folder.absolute()
        variables = {**self.toolchain.variables(), "TMPDIR": str(folder), **environment}
        limits = _TOOLCHAIN_LIMITS if spawns or is_project else _PROGRAM_LIMITS
        profile = 2 if is_project else int(spawns)
        try:
            arguments = [
                str(build_native(_LAUNCHER, _linking())),
                *map(str, (profile, int(not self.allow_unconfined), math.ceil(seconds * 1000), *limits)),
                *self.toolchain.paths(),
                *(str(path.absolute()) for path in readable),
                "--",
                *(f"{name}={value}" for name, value in variables.items()),
                "--",
                _program(command[0], folder, variables["PATH"]),
                *command[1:],
            ]
            output, report = _collect(arguments, folder, output_bytes, stdin)
            room = os.statvfs(folder)
        except OSError as error:
            raise HopperlineError(f"The sandbox could not start {command[0]}: {error}") from error
        if "lacks" in report and not self.allow_unconfined:
            raise _refusal(f"it has no {report['lacks']}")
        if "failed" in report or "status" not in report:
            raise HopperlineError(
                f"The sandbox could not run {command[0]}: {report.get('failed', 'its launcher died')}"
            )

        status = int(report["status"])
        stopped = "output" if len(output) > output_bytes else report["stopped"] or _SIGNALLED.get(status)
        if status == -signal.SIGKILL and not stopped:
            raise HopperlineError(f"{command[0]} was killed from outside the sandbox. Is the machine out of memory?")
        full = (room.f_blocks and room.f_bavail * room.f_frsize < _LEAST_FREE_BYTES) or (
            room.f_files and not room.f_favail
        )
        if full and stopped not in ("disk", "files"):
            raise HopperlineError(f"The disk that holds {folder} is full. Free some space, or set TMPDIR to another.")
        if stopped and status >= 0:  # it ended by itself in the meantime, which must not look like success
            status = -signal.SIGKILL
        text = re.sub(rf"\A{self.toolchain.banner}", "", output[:output_bytes].decode(errors="replace"), count=1)
        return Outcome(None if stopped == "time" else status, text, stopped, report)


@cache
def _linking() -> tuple[str, ...]:
    """A static launcher starts sooner, but not every system has the library for it."""
    try:
        build_native(_LAUNCHER, ["-static"])
    except HopperlineError:
        return ()
    return ("-static",)


def _program(name: str, folder: Path, search: str) -> str:
    if "/" not in name:
        if (found := shutil.which(name, path=search)) is None:
            raise HopperlineError(f"The sandbox could not start {name}: it is not on PATH.")
        return str(Path(found).absolute())
    path = folder / name
    if not os.access(path, os.X_OK) and path.resolve().is_relative_to(folder.resolve()):
        path.chmod(0o700)  # a confined linker cannot
    return str(path)


def _collect(arguments: Sequence[str], folder: Path, output_bytes: int, stdin: Path) -> tuple[bytes, dict[str, str]]:
    """The launcher keeps the time, so plain blocking reads do. It also ends the command if this process goes away."""
    pipe = subprocess.PIPE
    with (
        stdin.open("rb") as fed,
        subprocess.Popen(
            arguments, cwd=folder, env={}, stdin=fed, stdout=pipe, stderr=pipe, process_group=0
        ) as launcher,
    ):
        assert launcher.stdout and launcher.stderr
        output = bytearray()
        while len(output) <= output_bytes and (chunk := os.read(launcher.stdout.fileno(), 2**16)):
            output += chunk
        launcher.stdout.close()
        lines = launcher.stderr.read().decode(errors="replace").splitlines()
    return bytes(output), {fact: value for fact, _, value in (line.partition(" ") for line in lines)}


def _refusal(cause: str) -> InputError:
    return InputError(
        f"This machine cannot confine generated code: {cause}. The sandbox needs Linux on x86-64 or ARM64, with "
        "Landlock or ptrace allowed by the kernel and the container's seccomp profile. To run generated code with "
        "your own access to files all the same, add --set sandbox.allow_unconfined=true."
    )
