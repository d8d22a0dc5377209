"""Where the compilers and their libraries are: all that a confined command may read beyond what its caller names."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

# Never a whole prefix: people keep their work in /usr/src/app, and a prefix may be a home folder.
_PARTS = ("bin", "lib", "lib64", "libexec", "include", "*-linux-gnu")
_SYSTEM = ("/etc/ld.so.cache", "/dev/urandom", "/dev/zero", "/nix/store")


@dataclass(frozen=True)
class Toolchain:
    """The programs that a domain's scoring needs."""

    programs: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    """What else they read, under the prefix where each is installed."""
    settings: tuple[str, ...] = ()
    """The environment variables that they need. Others may hold secrets, and are not passed on."""
    locations: tuple[str, ...] = ()
    """Variables that may name one more program or folder of theirs."""
    readable: tuple[str, ...] = ()
    """Any more folders that they read, by their whole paths."""
    check: Callable[[Any], dict[str, str]] = field(default=lambda _: {}, compare=False)
    """Tries them in the given sandbox, and returns their versions. Raises if one is missing or broken."""
    banner: str = ""
    """A pattern for what their run time prints as it starts, which is left out of a command's output."""

    def variables(self) -> dict[str, str]:
        names = (*self.settings, *self.locations, "LD_LIBRARY_PATH")
        inherited = {name: os.environ[name] for name in names if name in os.environ}
        return {
            "PATH": os.environ.get("PATH", os.defpath),
            "LC_ALL": "C",
            "TZ": "UTC0",
            "LOGNAME": "nobody",
            **inherited,
        }

    def paths(self) -> tuple[str, ...]:
        return _paths(self, *(os.environ.get(name, "") for name in ("PATH", "LD_LIBRARY_PATH", *self.locations)))


@lru_cache(maxsize=8)
def _paths(toolchain: Toolchain, search: str, libraries: str, *locations: str) -> tuple[str, ...]:
    programs = [*toolchain.programs, *(word for each in locations for word in each.split()[:1])]
    tools = {Path(tool).resolve() for name in programs if (tool := shutil.which(name, path=search or None))}
    prefixes = {Path("/"), Path("/usr"), Path("/usr/local"), *(tool.parent.parent for tool in tools)}
    named = [Path(name) for name in (*_SYSTEM, *locations, *libraries.split(os.pathsep)) if name.startswith("/")]
    named += map(Path, toolchain.readable)
    parts = [path for prefix in prefixes for part in (*_PARTS, *toolchain.folders) for path in prefix.glob(part)]
    real = {path.resolve() for path in (*named, *parts, *tools) if os.access(path, os.R_OK)}
    return tuple(sorted(str(path) for path in real if real.isdisjoint(path.parents)))
