"""Files that appear whole or not at all."""

import codecs
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar

from pydantic import BaseModel, ValidationError

from hopperline.errors import InputError

R = TypeVar("R", bound=BaseModel)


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


def write_json(path: Path, value: object) -> None:
    with atomic_file(path) as file:
        file.write(json.dumps(value, indent=2, allow_nan=False).encode() + b"\n")


def write_rows(path: Path, rows: Iterable[BaseModel]) -> None:
    with atomic_file(path) as file:
        for row in rows:
            file.write(row.model_dump_json().encode() + b"\n")


def describe(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))


def read_rows(path: Path, row_type: type[R]) -> Iterator[R]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        for number, raw in enumerate(file, 1):
            if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise InputError(f"{path} is in UTF-16. Save it as UTF-8.")
            if line := raw.removeprefix(codecs.BOM_UTF8).strip(b" \t\r\n\x1a"):
                try:
                    yield row_type.model_validate_json(line)
                except ValidationError as error:
                    raise InputError(f"{path}, line {number}: {describe(error)}.") from None


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
