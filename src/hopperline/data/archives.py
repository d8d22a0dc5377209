"""Reads zip and tar archives in place. Nothing is unpacked to disk, so no entry can write anywhere."""

import bz2
import errno
import gzip
import io
import lzma
import posixpath
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from hopperline.data.folders import OUTSIDE, Member, SourceError, printable_name

SUFFIXES = (".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tar.gz", ".tar.bz2", ".tar.xz")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, NotImplementedError)
_ZIP = b"PK\x03\x04"
_OPENERS: dict[bytes, Callable[[Path], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
# A small archive of similar files can honestly expand a great many times.
_ALWAYS_ALLOWED = 50_000_000


@contextmanager
def as_source_errors() -> Iterator[None]:
    """Turns the errors of a damaged file into SourceError. A full disk is not the source's fault, and stops the run."""
    try:
        yield
    except _DAMAGE as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise SourceError(f"cannot be read: {error}") from None


def _check_expansion(size: int, file: Path, max_expansion: int) -> None:
    if size > max(_ALWAYS_ALLOWED, max_expansion * file.stat().st_size):
        raise SourceError(
            f"{file.name} expands to more than {max_expansion} times its size. If you trust it, raise "
            "collect.max_expansion"
        )


class _Limited(io.RawIOBase):
    def __init__(self, stream: IO[bytes], check: Callable[[int], None]) -> None:
        self._stream, self._check, self._total = stream, check, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(len(buffer))
        buffer[: len(data)] = data
        self._total += len(data)
        self._check(self._total)
        return len(data)


@contextmanager
def open_expanded(file: Path, max_expansion: int) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed if they are compressed."""
    with file.open("rb") as plain:
        magic = plain.peek(6)
        if not (opener := next((opener for start, opener in _OPENERS.items() if magic.startswith(start)), None)):
            yield plain
            return
    with opener(file) as stream:
        check = partial(_check_expansion, file=file, max_expansion=max_expansion)
        yield io.BufferedReader(_Limited(stream, check), 2**18)


def is_archive(file: Path) -> bool:
    with open_expanded(file, 1) as stream:
        head = stream.read(262)
    return head.startswith(_ZIP) or head.endswith(b"ustar") or file.name.lower().endswith(SUFFIXES)


def read_members(file: Path, max_expansion: int) -> Iterator[Member]:
    seen: set[str] = set()
    with file.open("rb") as opened:
        is_zip = opened.read(4) == _ZIP or file.name.lower().endswith(".zip")
    for name, size, opener, problem, link in (_read_zip if is_zip else _read_tar)(file, max_expansion):
        path = posixpath.normpath(printable_name(name).replace("\\", "/"))
        if _leads_outside(path):
            problem = "entry that leads outside the archive"
        elif link is not None:
            problem = OUTSIDE if _leads_outside(link) else "link to another entry"
        elif path in seen:
            problem = "second entry of that name"
        elif re.search(r"(?:^|/)(?:\.[^/]+|__MACOSX)/", path):
            problem = "in a hidden folder"
        seen.add(path)
        yield Member(path, size, opener, problem)


def _leads_outside(path: str) -> bool:
    return re.match(r"/|\.\.(/|$)|[A-Za-z]:/", posixpath.normpath(path)) is not None


_Entry = tuple[str, int, Callable[[], IO[bytes]], str | None, str | None]
"""Its name, size, opener and problem, and where it leads from the archive's root if it is a link."""


def _read_zip(file: Path, max_expansion: int) -> Iterator[_Entry]:
    with zipfile.ZipFile(file) as archive:
        # zipfile reads no more of an entry than its stated size.
        _check_expansion(sum(entry.file_size for entry in archive.infolist()), file, max_expansion)
        for entry in archive.infolist():
            if entry.filename.endswith(("/", "\\")):
                continue
            problem, link = "encrypted" if entry.flag_bits & 1 else None, None
            if stat.S_ISLNK(entry.external_attr >> 16) and not problem:
                with archive.open(entry) as target:
                    link = posixpath.join(posixpath.dirname(entry.filename), target.read(4096).decode(errors="replace"))
            yield entry.filename, entry.file_size, partial(archive.open, entry), problem, link


def _read_tar(file: Path, max_expansion: int) -> Iterator[_Entry]:
    total = 0
    with open_expanded(file, max_expansion) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            _check_expansion(total := total + entry.size, file, max_expansion)
            if not entry.isdir():
                folder = posixpath.dirname(entry.name) if entry.issym() else ""
                link = posixpath.join(folder, entry.linkname) if entry.issym() or entry.islnk() else None
                opener = cast(Callable[[], IO[bytes]], partial(archive.extractfile, entry))
                yield entry.name, entry.size, opener, None if entry.isfile() else "not a regular file", link
        # tarfile takes a header that is cut short or damaged for the archive's end.
        while rest := archive.fileobj.read(2**18):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("it has a damaged header")
        if archive.fileobj.tell() < archive.offset + tarfile.BLOCKSIZE:
            raise tarfile.ReadError("it is cut short")
