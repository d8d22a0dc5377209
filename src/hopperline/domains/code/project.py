"""Runs a project's tests with one file changed, on copies that are built once and put back after each run."""

import atexit
import os
import re
import shutil
import tarfile
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hopperline.data.parallel import cores
from hopperline.errors import InputError
from hopperline.sandbox import Outcome, Sandbox
from hopperline.sandbox.commands import run_shell
from hopperline.workdir.files import remove, sha256

_ROOT = "project"
_TIMES_AS_LONG, _SPARE_SECONDS = 5, 2
_SHOWN_CHARS = 3000
_DENIED = (
    " The sandbox may have refused it something: leave out tests that need a network or a link, and add any other"
    " folder that they read to sandbox.readable."
)
_OPEN: dict[tuple[int, str, Sandbox], "Project"] = {}
_OPENING = threading.Lock()

Stamps = dict[str, tuple[int, int, int] | None]
"""By path. None stands for a folder."""


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    output: str
    """With no word of where the copy is."""
    altered: list[str]
    """The project's own files that the run changed."""
    seconds: float


class TestsFail(InputError):
    __test__ = False

    def __init__(self, command: str, when: str, run: Run) -> None:
        hint = _DENIED * any(each in run.output for each in ("ermission denied", "not permitted", "not implemented"))
        super().__init__(
            f"The project's tests must pass as they are, and `{command}` {when}.{hint} It printed:\n"
            f"{run.output[-_SHOWN_CHARS:].strip() or '(nothing)'}"
        )


def _stamps(folder: Path, prefix: str = "") -> Stamps:
    found: Stamps = {}
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False):
            found |= {prefix + entry.name: None} | _stamps(Path(entry.path), f"{prefix}{entry.name}/")
        else:
            facts = entry.stat(follow_symlinks=False)
            found[prefix + entry.name] = facts.st_ino, facts.st_size, facts.st_mtime_ns
    return found


class _Copy:
    """It is built where it stands, since build tools write down whole paths. `kept` is what it is put back to."""

    def __init__(self, folder: Path, pristine: Path) -> None:
        self.folder, self._kept = folder / "work", folder / "kept"
        shutil.copytree(pristine, self.folder / _ROOT)
        self._kept.mkdir()
        self.built: set[str] = set()
        self.stamps: Stamps = {}
        self.keep()

    def keep(self) -> None:
        self._mirror(self.folder, self._kept, self.stamps, _stamps(self.folder))

    def put_back(self) -> list[str]:
        """Returns the paths that had been changed or removed."""
        return self._mirror(self._kept, self.folder, _stamps(self.folder), self.stamps)

    def _mirror(self, source: Path, target: Path, has: Stamps, wanted: Stamps) -> list[str]:
        for path in sorted(it for it in has if it not in wanted or has[it] != wanted[it]):
            remove(target / path)
        changed = sorted(path for path in wanted if path not in has or has[path] != wanted[path])
        for path in changed:
            if wanted[path] is None:
                (target / path).mkdir()
            else:
                shutil.copy2(source / path, target / path)
        self.stamps = _stamps(self.folder)
        return changed


class Project:
    def __init__(self, archive: Path, digest: str, sandbox: Sandbox, seconds: float) -> None:
        self.digest, self._sandbox, self._most_seconds = digest, sandbox, seconds
        self._folder = Path(tempfile.mkdtemp(prefix="hopperline-")).resolve()
        atexit.register(self._remove, os.getpid())
        self._pristine = self._folder / "pristine"
        with tarfile.open(archive) as packed:
            packed.extractall(self._pristine, filter="data")
            self.files = packed.getnames()
        self._own = {f"{_ROOT}/{path}" for path in self.files}
        self._idle: list[_Copy] = []
        self._turns = threading.Semaphore(cores())
        self._limits: dict[tuple[str, str], float] = {}

    def _remove(self, owner: int) -> None:
        if os.getpid() == owner:
            shutil.rmtree(self._folder, ignore_errors=True)

    def read(self, path: str) -> bytes:
        if f"{_ROOT}/{path}" not in self._own:
            raise InputError(f"The project has no file {path}.")
        return (self._pristine / path).read_bytes()

    def run(self, command: str, path: str = "", content: bytes | None = None) -> Run:
        """With `content` in the file `path`. With none, the file is only written again, so that it is rebuilt."""
        with self._copy(command) as copy:
            if content is None or (command, path) not in self._limits:
                run = self._run(copy, command, path, self.read(path) if path else b"", self._most_seconds)
                self._limits.setdefault((command, path), _SPARE_SECONDS + _TIMES_AS_LONG * run.seconds)
                if content is None:
                    return run
            return self._run(copy, command, path, content, min(self._limits[command, path], self._most_seconds))

    @contextmanager
    def _copy(self, command: str) -> Iterator[_Copy]:
        """A copy that a fault interrupts is not used again."""
        with self._turns:
            try:
                copy = self._idle.pop()
            except IndexError:
                copy = _Copy(Path(tempfile.mkdtemp(dir=self._folder)), self._pristine)
            if command not in copy.built:
                if (run := self._execute(copy, command, self._most_seconds)).outcome.status != 0:
                    raise TestsFail(command, run.outcome.ending, run)
                copy.keep()
                copy.built.add(command)
            yield copy
            self._idle.append(copy)

    def _run(self, copy: _Copy, command: str, path: str, content: bytes, seconds: float) -> Run:
        if path:
            (file := copy.folder / _ROOT / path).write_bytes(content)
            os.utime(file, ns=(time.time_ns(),) * 2)  # a file system's own clock is too coarse for make
        run = self._execute(copy, command, seconds)
        altered = [each.partition("/")[2] for each in copy.put_back() if each in self._own]
        return Run(run.outcome, run.output, [each for each in altered if each != path], run.seconds)

    def _execute(self, copy: _Copy, command: str, seconds: float) -> Run:
        began = time.monotonic()
        outcome = run_shell(self._sandbox, command, copy.folder, seconds, _ROOT)
        output = re.sub(f"{re.escape(str(copy.folder))}(/{_ROOT})?/?", "./", outcome.output)
        return Run(outcome, output, [], time.monotonic() - began)


def open_project(archive: Path, sandbox: Sandbox, seconds: float, digest: str = "") -> Project:
    """Once for each process. With a `digest`, it must be that project."""
    with _OPENING:
        if (os.getpid(), digest, sandbox) not in _OPEN:
            found = sha256(archive) if archive.is_file() else ""
            if not found or digest not in ("", found):
                raise InputError(
                    f"These tasks need the project that they were mined from, and {archive} is not it. Name their "
                    "work folder's: --set code.project=DIR/02-data-prep/project.tar"
                )
            if (os.getpid(), digest := found, sandbox) not in _OPEN:
                _OPEN[os.getpid(), digest, sandbox] = Project(archive, digest, sandbox, seconds)
        return _OPEN[os.getpid(), digest, sandbox]
