"""Builds the small C programs that ship as source, once for each machine and content."""

import hashlib
import os
import platform
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from hopperline.errors import HopperlineError, InputError

_known: dict[tuple[Path, tuple[str, ...]], Path] = {}


def build_native(source: Path, flags: Sequence[str] = ()) -> Path:
    """The result of `cc -O2 source flags`. Headers beside the source count as part of it."""
    key = (source, tuple(flags))
    if key not in _known or not _known[key].exists():  # a cleaner of old temporary files may have passed
        _known[key] = _build(source, flags)
    return _known[key]


def _build(source: Path, flags: Sequence[str]) -> Path:
    compiler = _compiler()
    machine = (platform.machine(), platform.libc_ver(), compiler, Path(compiler).stat().st_mtime_ns)
    texts = [file.read_bytes() for file in (source, *sorted(source.parent.glob("*.h")))]
    digest = hashlib.sha256(repr((machine, tuple(flags), texts)).encode()).hexdigest()
    target = _cache() / f"{source.stem}-{digest[:20]}"
    if target.exists():
        return target
    try:
        # Processes that race each build their own. The first link wins, so a file in use is never replaced.
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder) / source.stem
            command = [compiler, "-O2", "-o", str(draft), str(source), *flags]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise HopperlineError(
                    f"{compiler} could not build {source.name}: {done.stderr.strip()[-600:]}\n"
                    "It needs the C library's headers (Debian's libc6-dev), and room in the temporary folder."
                )
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            with suppress(FileExistsError):
                os.link(draft, target)
    except OSError as error:
        raise HopperlineError(f"{source.name} could not be built in {target.parent}: {error}") from error
    return target


def _compiler() -> str:
    for name in (
        "cc",
        "gcc",
        "clang",
        *os.environ.get("COB_CC", "").split()[:1],
        *os.environ.get("CC", "").split()[:1],
    ):
        if path := shutil.which(name):
            return path
    raise InputError(
        "There is no C compiler on PATH (cc, gcc or clang). Install one: sudo apt-get install gcc libc6-dev"
    )


def _cache() -> Path:
    """A folder that only this user can write, and from which programs can be run."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path's may raise)
    places = [Path(place) / f"hopperline-native-{os.geteuid()}" for place in (tempfile.gettempdir(), home)]
    for place in places:
        with suppress(OSError):
            place.mkdir(mode=0o700, parents=True, exist_ok=True)
            facts = place.lstat()
            private = stat.S_ISDIR(facts.st_mode) and facts.st_uid == os.geteuid() and not facts.st_mode & 0o022
            if private and not os.statvfs(place).f_flag & (os.ST_RDONLY | getattr(os, "ST_NOEXEC", 0)):
                return place
    raise HopperlineError(
        f"Neither {places[0]} nor {places[1]} is a private folder from which programs can be run. "
        "Set TMPDIR to a writable folder that is not mounted noexec."
    )
