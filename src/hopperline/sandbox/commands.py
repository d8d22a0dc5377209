"""A user's own shell command in the sandbox, with the programs that it names."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from hopperline.errors import InputError
from hopperline.sandbox.confined import Outcome, Sandbox
from hopperline.sandbox.toolchain import Toolchain

# A home folder, and text in UTF-8, are what most tools expect.
_VARIABLES = {"LC_ALL": "C.UTF-8", "PYTHONHASHSEED": "0", "NO_COLOR": "1"}


def programs_in(command: str) -> list[str]:
    """Each word of it that is a program on this machine."""
    return [word for word in dict.fromkeys(re.findall(r"[\w/][\w./+-]*", command)) if shutil.which(word)]


def sandbox_for(
    programs: Sequence[str], allow_unconfined: bool, readable: Sequence[str], variables: Sequence[str]
) -> Sandbox:
    """The last three are the recipe's `[sandbox]`."""
    environments = list(_virtual_environments(programs))
    toolchain = Toolchain(
        programs=("sh", *programs, *(str(each / "bin/python") for each in environments)),
        folders=("share",),
        settings=tuple(variables),
        readable=(*readable, *map(str, environments)),
        check=partial(_check, programs),
    )
    return Sandbox(allow_unconfined, toolchain)


def _virtual_environments(programs: Iterable[str]) -> Iterator[Path]:
    prefixes = (Path(found).absolute().parent.parent for name in programs if (found := shutil.which(name)))
    return (prefix for prefix in prefixes if (prefix / "pyvenv.cfg").is_file())


def _check(programs: Sequence[str], sandbox: Sandbox) -> dict[str, str]:
    if missing := [name for name in programs if not shutil.which(name)]:
        raise InputError(f"{missing[0]} is not on PATH. Install it, or add it to the image: see docs/code.md.")
    confinement, outcome = sandbox.check(), run_with_files(sandbox, "true", {}, 60)
    if outcome.status != 0:
        raise InputError(f"A shell in the sandbox {outcome.ending}. {outcome.output.strip()}")
    return {"sandbox": confinement} | {name: shutil.which(name) or "" for name in programs}


def run_shell(sandbox: Sandbox, command: str, folder: Path, seconds: float, inside: str = ".") -> Outcome:
    """`folder` is all that it can write, and its home. It starts in the folder `inside` that one."""
    variables = {**_VARIABLES, "HOME": os.fspath(folder.absolute())}
    script = ["sh", "-c", 'cd "$1" && shift && eval "$0"', command, inside]
    return sandbox.run(script, folder, seconds, is_project=True, environment=variables)


def run_with_files(sandbox: Sandbox, command: str, files: Mapping[str, str | bytes], seconds: float) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="hopperline-") as name:
        for path, content in files.items():
            if not (file := (Path(name) / path).resolve()).is_relative_to(Path(name).resolve()):
                raise InputError(f"The file {path!r} would be outside the command's folder.")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        return run_shell(sandbox, command, Path(name), seconds)
