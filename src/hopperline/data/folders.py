"""Lists the files of a source that is on this machine."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from pathspec import GitIgnoreSpec

from hopperline.workdir.files import sha256
from hopperline.workdir.locks import LOCKS

TOO_LARGE = "larger than collect.max_file_bytes"
OUTSIDE = "link that leads outside the source"
TABLE_SUFFIXES = (".parquet", ".jsonl", ".ndjson", ".jsonl.gz", ".json.gz")
_HISTORY = (".git", ".hg", ".svn")


class SourceError(Exception):
    pass


@dataclass(frozen=True)
class Member:
    """A file of a folder or an archive, or a row of a table. It can be opened until the next one is asked for."""

    path: str
    size: int
    open: Callable[[], IO[bytes]]
    problem: str | None = None
    license: str = ""
    repository: str = ""


@dataclass(frozen=True)
class Entry:
    path: str
    """Relative to the source, and valid UTF-8 whatever the file's name is."""
    file: Path
    problem: str | None
    size: int = 0

    @property
    def member(self) -> Member:
        return Member(self.path, self.size, lambda: self.file.open("rb"), self.problem)


def matches_globs(path: str, globs: Sequence[str]) -> bool:
    """As in .gitignore, where `!` leaves out. Letter case is ignored, since a mainframe's exports have either."""
    return bool(globs) and _compile_globs(tuple(globs)).match_file(path.lower())


@cache
def _compile_globs(globs: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(re.sub(r"^(!?)\./", r"\1/", each.lower()) for each in globs)


def printable_name(name: str) -> str:
    return name if name.isascii() else name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def list_entries(root: Path, max_bytes: int, *, hidden: bool = False) -> list[Entry]:
    """Every file in a fixed order, leaving out work folders. Files in hidden folders are listed only if `hidden`.

    `max_bytes` does not apply to a table, or to a source that is one file: it applies later to the files inside them.
    """
    try:
        if root.is_dir():
            return list(_walk(root, "", root.resolve(), max_bytes, hidden))
        return [
            Entry(
                printable_name(root.name), root, None if root.is_file() else "not a regular file", root.stat().st_size
            )
        ]
    except OSError as error:
        raise SourceError(f"cannot read {error.filename}: {error.strerror}") from None


def _walk(folder: Path, prefix: str, inside: Path, max_bytes: int, hidden: bool) -> Iterator[Entry]:
    for item in sorted(os.scandir(folder), key=lambda item: item.name):
        path, name = folder / item.name, prefix + printable_name(item.name)
        if item.is_dir(follow_symlinks=False):
            if item.name not in _HISTORY and (hidden or item.name[0] != ".") and not (path / LOCKS).is_dir():
                yield from _walk(path, f"{name}/", inside, max_bytes, hidden)
        elif "/." in f"/{prefix}":
            yield Entry(name, path, "in a hidden folder")
        elif problem := _link_problem(path, inside) if item.is_symlink() else None:
            yield Entry(name, path, problem)
        elif not item.is_file():
            yield Entry(name, path, "not a regular file")
        else:
            fits = item.stat().st_size <= max_bytes or name.lower().endswith(TABLE_SUFFIXES)
            yield Entry(name, path, None if fits else TOO_LARGE, item.stat().st_size)


def _link_problem(link: Path, inside: Path) -> str | None:
    if link.is_dir():
        return "link to a folder"
    if not link.is_file():
        return "not a regular file"
    return None if link.resolve().is_relative_to(inside) else OUTSIDE


def content_digest(root: Path, max_bytes: int) -> str:
    digest = hashlib.sha256()
    for entry in list_entries(root, max_bytes):
        try:
            digest.update(repr((entry.path, entry.problem or bytes.fromhex(sha256(entry.file)))).encode())
        except OSError as error:
            raise SourceError(f"cannot read {entry.path}: {error.strerror}") from None
    return digest.hexdigest()
