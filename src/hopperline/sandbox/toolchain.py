"""Where the compilers and their libraries are: all that a confined command may read beyond what its caller names."""

import os
import shutil
from functools import lru_cache
from pathlib import Path

_TOOLS = ("cobc", "cc", "gcc", "tcc", "clang")
# Never a whole prefix: people keep their work in /usr/src/app, and a prefix may be a home folder.
_PARTS = ("bin", "lib", "lib64", "libexec", "include", "*-linux-gnu", "share/gnucobol", "etc/gnucobol")
_SYSTEM = ("/etc/ld.so.cache", "/dev/urandom", "/dev/zero", "/nix/store")
_SETTINGS = ("COB_CC", "COB_CFLAGS", "COB_LDFLAGS", "COB_CONFIG_DIR", "LD_LIBRARY_PATH")


def variables() -> dict[str, str]:
    """What the toolchain needs of the caller's environment. The rest may hold secrets."""
    inherited = {name: os.environ[name] for name in _SETTINGS if name in os.environ}
    return {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", "TZ": "UTC0", "LOGNAME": "nobody", **inherited}


def paths() -> tuple[str, ...]:
    return _paths(*(os.environ.get(name, "") for name in ("PATH", "LD_LIBRARY_PATH", "COB_CONFIG_DIR", "COB_CC")))


@lru_cache(maxsize=8)
def _paths(search: str, libraries: str, configuration: str, compiler: str) -> tuple[str, ...]:
    found = filter(None, (shutil.which(tool, path=search or None) for tool in (*_TOOLS, *compiler.split()[:1])))
    tools = {Path(tool).resolve() for tool in found}
    prefixes = {Path("/"), Path("/usr"), Path("/usr/local"), *(tool.parent.parent for tool in tools)}
    named = [Path(name) for name in (*_SYSTEM, configuration, *libraries.split(os.pathsep)) if name.startswith("/")]
    parts = [path for prefix in prefixes for part in _PARTS for path in prefix.glob(part)]
    real = {path.resolve() for path in (*named, *parts, *tools) if os.access(path, os.R_OK)}
    return tuple(sorted(str(path) for path in real if real.isdisjoint(path.parents)))
