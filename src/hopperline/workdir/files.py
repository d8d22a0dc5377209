"""Files that appear whole or not at all."""

import codecs
import hashlib
import io
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from pydantic import BaseModel, ValidationError

from hopperline.errors import InputError

R = TypeVar("R", bound=BaseModel)
_LONGEST_LINE = 200_000_000


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{path.name}.{suffix}")


def remove(path: Path) -> None:
    """Renames a folder away first, so that a kill leaves no half of it under its own name."""
    doomed = _beside(path, "removed")
    shutil.rmtree(doomed, ignore_errors=True)
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path.rename(doomed))
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    partial = _beside(path, "partial")
    with partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def publish(partial: Path, path: Path) -> None:
    """Puts a finished folder in place of `path`."""
    for file in partial.rglob("*"):
        if file.is_file():
            with file.open("rb") as opened:
                os.fsync(opened.fileno())
    remove(path)
    partial.rename(path)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    partial = _beside(path, "partial")
    remove(partial)
    partial.mkdir(parents=True)
    yield partial
    publish(partial, path)


def copy_contents(source: Path, target: Path, skip: str | None = None) -> None:
    """Copies bytes and links alone. `shutil.copytree` also sets modes and times, which SMB and blobfuse refuse."""
    target.mkdir(exist_ok=True)
    for item in source.iterdir():
        if skip and item.match(skip):
            continue
        if item.is_symlink():
            (target / item.name).symlink_to(item.readlink())
        elif item.is_dir():
            copy_contents(item, target / item.name, skip)
        else:
            shutil.copyfile(item, target / item.name)


def write_json(path: Path, value: object) -> None:
    with atomic_file(path) as file:
        file.write(json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")


def write_rows(path: Path, rows: Iterable[BaseModel]) -> None:
    with atomic_file(path) as file:
        for row in rows:
            file.write(as_line(row))


def as_line(row: BaseModel) -> bytes:
    return row.model_dump_json().encode() + b"\n"


def describe(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))


def read_lines(file: IO[bytes], name: object) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, in UTF-8, and its number. Windows adds a BOM and CRs, or saves UTF-16."""
    buffered = cast(io.BufferedReader, file)
    is_utf16 = buffered.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Either way, text mode finds the line ends of every system. Latin-1 gives each byte back as it was.
    with io.TextIOWrapper(buffered, "utf-16" if is_utf16 else "latin-1", errors="replace") as text:
        for number, raw in enumerate(iter(lambda: text.readline(_LONGEST_LINE + 1), ""), 1):
            if len(raw) > _LONGEST_LINE:
                raise InputError(f"{name}, line {number}: it is over {_LONGEST_LINE:,} bytes, which is the limit.")
            if line := raw.encode("utf-8" if is_utf16 else "latin-1").removeprefix(codecs.BOM_UTF8).strip(b" \t\n\x1a"):
                yield number, line


def read_rows(path: Path, row_type: type[R]) -> Iterator[R]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        for number, line in read_lines(file, path):
            try:
                yield row_type.model_validate_json(line)
            except ValidationError as error:
                raise InputError(f"{path}, line {number}: {describe(error)}.{_advice(line)}") from None


def _advice(line: bytes) -> str:
    if line.decode(errors="ignore").encode() != line or b"\0" in line:
        return " Save the file as UTF-8."
    return " Each line must be one whole JSON object." if line.startswith(b"[") or not line.endswith(b"}") else ""


def sha256(path: Path) -> str:
    digest = hashlib.sha256()  # hashlib's own reader sets up a large buffer for each file, however small
    with path.open("rb") as file:
        while chunk := file.read(2**18):
            digest.update(chunk)
    return digest.hexdigest()


def read_growing(path: Path) -> list[dict[str, Any]]:
    """The rows of a file that is appended to, if it exists. A line that is still unfinished is left out."""
    rows = []
    for line in path.read_bytes().splitlines() if path.exists() else ():
        with suppress(ValueError):
            rows.append(json.loads(line))
    return rows
