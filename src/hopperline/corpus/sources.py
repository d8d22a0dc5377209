"""Turns a recipe's sources into folders on this machine, and lists their files."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hopperline.artifacts.locks import LOCKS
from hopperline.recipe.corpus import SAMPLE_SOURCE, Source

_URL = re.compile(r"[a-z][a-z0-9+.-]*://|[\w.-]+@[\w.-]+:")
_GIT_SECONDS = 3600


class SourceError(Exception):
    pass


@dataclass(frozen=True)
class Entry:
    path: str
    """Relative to the source, and valid UTF-8 whatever the file's name is."""
    file: Path
    problem: str | None

    def read(self) -> bytes:
        try:
            return self.file.read_bytes()
        except OSError as error:
            raise SourceError(f"cannot read {self.path}: {error.strerror}") from None


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def name_sources(sources: Sequence[Source]) -> dict[str, Source]:
    named: dict[str, Source] = {}
    for source in sources:
        location = source.location if is_url(source.location) else str(Path(source.location).expanduser().absolute())
        last = re.split("[/:]", os.path.normpath(without_credentials(location)).removesuffix("/.git"))[-1]
        name = stem = source.name or re.sub(r"[^\w.-]", "_", last.removesuffix(".git")).lstrip(".") or "source"
        copy = 1
        while name in named:
            copy += 1
            name = f"{stem}-{copy}"
        named[name] = source
    return named


def local_root(source: Source, sample: Path) -> Path:
    root = sample if source.location == SAMPLE_SOURCE else Path(source.location).expanduser()
    if not root.exists():
        raise SourceError("no such folder")
    if source.ref:
        raise SourceError("`ref` needs a git URL; for a local repository, write file:// before its path")
    return root


def clone(source: Source, folder: Path) -> str:
    """Checks out one commit, without history, and returns its hash."""
    folder.mkdir(parents=True)
    _git(folder, "init", "--quiet")
    _git(folder, "fetch", "--quiet", "--depth=1", "--", source.location, source.ref or "HEAD")
    _git(folder, "checkout", "--quiet", "FETCH_HEAD")
    return _git(folder, "rev-parse", "HEAD")


def _git(folder: Path, *arguments: str) -> str:
    located = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # set inside git's hooks, for another repository
    environment = {name: value for name, value in os.environ.items() if name not in located}
    environment |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_GIT_SECONDS,
        )
    except FileNotFoundError:
        raise SourceError("git is not installed") from None
    except subprocess.TimeoutExpired:
        raise SourceError(f"git {arguments[0]} did not finish in {_GIT_SECONDS} seconds") from None
    if done.returncode:
        raise SourceError(without_credentials(done.stderr.strip().partition("\n")[0]) or f"git {arguments[0]} failed")
    return done.stdout.strip()


def entries(root: Path, max_bytes: int) -> list[Entry]:
    """Every file, in a fixed order, except those in hidden folders and in work folders."""
    inside = root.resolve()
    try:
        base, files = (root, _walk(root)) if root.is_dir() else (root.parent, iter([root]))
        names = {file: os.fsencode(file.relative_to(base)).decode(errors="backslashreplace") for file in files}
        return [Entry(name, file, _problem(file, inside, max_bytes)) for file, name in names.items()]
    except OSError as error:
        raise SourceError(f"cannot read {error.filename}: {error.strerror}") from None


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.is_symlink() or not path.is_dir():
            yield path
        elif not path.name.startswith(".") and not (path / LOCKS).is_dir():
            yield from _walk(path)


def _problem(file: Path, inside: Path, max_bytes: int) -> str | None:
    if file.is_dir():
        return "link to a folder"
    if not file.is_file():
        return "not a regular file"
    if not file.resolve().is_relative_to(inside):
        return "link that leads outside the source"
    if file.stat().st_size > max_bytes:
        return "larger than collect.max_file_bytes"
    return None


def content_digest(root: Path, max_bytes: int) -> str:
    digest = hashlib.sha256()
    for entry in entries(root, max_bytes):
        digest.update(repr((entry.path, entry.problem or hashlib.sha256(entry.read()).digest())).encode())
    return digest.hexdigest()
