"""Reads data sets in JSON Lines and Parquet, a row for each file."""

import io
import json
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from hopperline.data.archives import open_expanded
from hopperline.data.folders import Member, SourceError
from hopperline.workdir.files import read_lines

# The plain names first, then those of The Stack and CommitPack.
_TEXT = ("content", "text", "code", "new_contents")
_PATH = ("path", "file_path", "filename", "max_stars_repo_path", "new_file")
_REPOSITORY = ("repository", "repo_name", "repo", "max_stars_repo_name", "repos")
_LICENSE = ("license", "licenses", "max_stars_repo_licenses")
_ROWS_AT_ONCE = 64


def read_members(tables: Iterable[tuple[str, Path]], text_field: str, max_expansion: int) -> Iterator[Member]:
    """`tables` has each one's name and file. A row's path is its repository's and its own, or else its position."""
    seen: set[str] = set()
    for name, file in tables:
        is_parquet = name.lower().endswith(".parquet")
        for number, row in parquet_rows(file, name, text_field) if is_parquet else json_rows(file, name, max_expansion):
            field = text_field or next((field for field in _TEXT if field in row), "")
            text = row.get(field) or ""
            if field not in row or not isinstance(text, str | bytes):
                raise SourceError(
                    f"{name}, {'row' if is_parquet else 'line'} {number}: no text in {text_field or ', '.join(_TEXT)}. "
                    f"Set the source's `text_field`. The row has: {', '.join(row)}"
                )
            raw = text if isinstance(text, bytes) else text.encode(errors="replace")
            repository, position = _first(row, _REPOSITORY).partition(",")[0], f"{name}/{number}"
            path = posixpath.normpath(f"/{repository}/{_first(row, _PATH) or position}").lstrip("/")
            if path in seen or not path:
                path = f"{position}/{path}"
            seen.add(path)
            yield Member(path, len(raw), partial(io.BytesIO, raw), None, _first(row, _LICENSE), repository)


def _first(row: Mapping[str, Any], fields: tuple[str, ...]) -> str:
    value = next((row[field] for field in fields if row.get(field)), "")
    text = " AND ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text.encode(errors="replace").decode()


def json_rows(file: Path, name: str, max_expansion: int) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_expanded(file, max_expansion) as stream:
        for number, line in read_lines(stream, name):
            try:
                row = json.loads(line.decode())
            except (ValueError, RecursionError) as error:
                raise SourceError(
                    f"{name}, line {number}: not JSON in UTF-8 ({getattr(error, 'msg', error)})"
                ) from None
            if not isinstance(row, dict):
                raise SourceError(f"{name}, line {number}: a row must be a JSON object")
            yield number, row


def parquet_rows(file: Path, name: str, text_field: str | None) -> Iterator[tuple[int, dict[str, Any]]]:
    """Only the columns that describe a file, unless `text_field` is None."""
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False) as table:
            names = table.schema_arrow.names
            known = [field for field in names if field in (text_field, *_TEXT, *_PATH, *_REPOSITORY, *_LICENSE)]
            has_text = any(field in names for field in ([text_field] if text_field else _TEXT))
            batches = table.iter_batches(_ROWS_AT_ONCE, columns=known if has_text and text_field is not None else names)
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), 1)
    except (pyarrow.ArrowException, UnicodeDecodeError) as error:
        raise SourceError(f"cannot read {name} as Parquet: {error}") from None
