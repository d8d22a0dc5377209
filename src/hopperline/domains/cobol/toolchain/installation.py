"""What the installed GnuCOBOL says of itself: its folders, its flags and its reserved words."""

import re
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from hopperline.errors import InputError

INSTALL = "brew install gnucobol" if sys.platform == "darwin" else "sudo apt-get install gnucobol3"
# In GnuCOBOL 3.2 the IBM and Micro Focus dialects differ from 3.1's in these. A task must run alike under both.
_AS_3_1 = (
    "-fdefaultbyte=init",
    "-fno-init-justify",
    "-fno-odoslide",
    "-fsubscript-check=full",
    "-fsynchronized-clause=ok",
)
_WORD = re.compile(r"[A-Z](?:[A-Z0-9-]*[A-Z0-9])?")
_RESERVES = re.compile(rf"reserved:\s*({_WORD.pattern})[*=\s]")


def cobc() -> str:
    if (path := shutil.which("cobc")) is None:
        raise InputError(f"The COBOL compiler, cobc, is not on PATH. Install GnuCOBOL: {INSTALL}")
    return path


@cache
def _ask(compiler: str, *options: str) -> str:
    done = subprocess.run([compiler, *options], capture_output=True, text=True)
    if done.returncode:
        command = shlex.join(done.args)
        raise InputError(f"`{command}` failed: {done.stderr.strip()[-300:]}. Reinstall GnuCOBOL: {INSTALL}")
    return done.stdout


@cache
def _settings(compiler: str) -> dict[str, list[str]]:
    """A variable's value in the environment follows the one that is built in."""
    settings: dict[str, list[str]] = {}
    name = ""
    for line in _ask(compiler, "--info").splitlines():
        if line[:1].strip():
            name, _, line = (part.strip() for part in line.partition(":"))
        if name in ("COB_CFLAGS", "COB_LIBS", "COB_CONFIG_DIR"):
            settings.setdefault(name, []).extend(shlex.split(line))
    return settings


def common_flags() -> list[str]:
    """IBM's compiler accepts uneven level numbers and a larger REDEFINES, and real programs rely on both."""
    is_3_1 = "-flarger-redefines-ok" in _ask(cobc(), "--help")
    return ["-frelax-level-hierarchy", *(["-flarger-redefines-ok"] if is_3_1 else ["-flarger-redefines=ok", *_AS_3_1])]


def include_flags() -> list[str]:
    return [flag for flag in _settings(cobc())["COB_CFLAGS"] if flag.startswith("-I")]


def library_flags() -> list[str]:
    """What links a C program with GnuCOBOL's run time, wherever that is installed."""
    flags = _settings(cobc())["COB_LIBS"]
    return [*flags, *(f"-Wl,-rpath,{flag[2:]}" for flag in flags if flag.startswith("-L"))]


@cache
def own_reserved_words(compiler: str) -> frozenset[str]:
    """Those that GnuCOBOL reserves and IBM's compiler does not, so that a program may have them as names."""
    lists = (_ask(compiler, f"-std={name}", "--list-reserved") for name in ("default", "ibm-strict"))
    own, ibm = (set(re.findall(r"(?m)^([A-Z0-9-]+) +(?:Yes|No)", each.partition("\nExtra ")[0])) for each in lists)
    return frozenset(own - ibm)


def write_word_list(folder: Path, dialect: str, source: str) -> None:
    """Copies the dialect's list, if it has one, without the reserved words that a free-format `source` lacks.

    cobc looks for the list in its working folder first. The time that it takes to start grows with the square of the
    list's length, and with the whole list is most of what a short program costs.
    """
    name, used = f"{dialect}.words", set(_WORD.findall(source.upper()))
    if lines := _word_list(Path(_settings(cobc())["COB_CONFIG_DIR"][-1], name)):
        (folder / name).write_text("".join(line for word, line in lines if not word or word in used), "latin-1")


@cache
def _word_list(file: Path) -> list[tuple[str, str]]:
    """Each line, after the word that it reserves, if it reserves one."""
    lines = file.read_text("latin-1").splitlines(keepends=True) if file.is_file() else []
    return [(found[1] if (found := _RESERVES.match(line)) else "", line) for line in lines]
