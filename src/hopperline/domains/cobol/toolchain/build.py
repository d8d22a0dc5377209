"""Turns COBOL into a shared object, inside the sandbox. With tcc that takes a third of the time that gcc needs."""

import shlex
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from hopperline.domains.cobol.toolchain.compiler import SECONDS, Diagnosis, cobc, read_diagnosis
from hopperline.sandbox import Sandbox


@cache
def _settings(compiler: str) -> dict[str, list[str]]:
    lines = subprocess.run([compiler, "--info"], capture_output=True, text=True, check=True).stdout.splitlines()
    settings: dict[str, list[str]] = {}
    name = ""
    for line in lines:
        if line[:1].strip():
            name, _, line = (part.strip() for part in line.partition(":"))
        if name in ("COB_CFLAGS", "COB_LIBS"):
            settings.setdefault(name, []).extend(shlex.split(line))
    return settings


def include_flags() -> list[str]:
    return [flag for flag in _settings(cobc())["COB_CFLAGS"] if flag.startswith("-I")]


def library_flags() -> list[str]:
    """What links a C program with GnuCOBOL's run time, wherever that is installed."""
    flags = _settings(cobc())["COB_LIBS"]
    return [*flags, *(f"-Wl,-rpath,{flag[2:]}" for flag in flags if flag.startswith("-L"))]


def quick_compiler() -> str | None:
    return shutil.which("tcc")


def shared_object(source: Path, flags: Sequence[str], sandbox: Sandbox) -> Diagnosis:
    """Writes `source` with the suffix .so, unless there are errors. Whatever loads it must have loaded libcob."""
    folder, target = source.parent, source.with_suffix(".so").name
    if tcc := quick_compiler():
        # cobc finds every error in the COBOL before it writes any C.
        diagnosis = read_diagnosis(sandbox.run([cobc(), "-C", *flags, source.name], folder, SECONDS, spawns=True))
        if diagnosis.errors:
            return diagnosis
        command = [tcc, "-shared", "-w", "-fsigned-char", *include_flags(), "-o", target, f"{source.stem}.c"]
        if sandbox.run(command, folder, SECONDS, spawns=True).status == 0:
            return diagnosis
    command = [cobc(), "-m", "-O0", "-A", "-w -g0", *flags, "-o", target, source.name]
    return read_diagnosis(sandbox.run(command, folder, SECONDS, spawns=True))
