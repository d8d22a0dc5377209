"""Turns a recipe's sources into files on this machine, and those into the members that stage 01 reads."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from hopperline.console import log
from hopperline.data import archives, downloads, licenses, tables
from hopperline.data.decode import UndecodableError, decode
from hopperline.data.folders import TABLE_SUFFIXES, TOO_LARGE, Entry, Member, SourceError, list_entries
from hopperline.recipe.corpus import SAMPLE_SOURCES, Collect, Source, is_url, without_credentials

_FILE_SUFFIXES = (*archives.SUFFIXES, *TABLE_SUFFIXES)
_ABOUT_A_DATA_SET = re.compile(r"(?i)(?:.*/)?(?:\..*|readme.*|licen[cs]e.*|.*\.md|dataset_infos?\.json)")
_HEAD_BYTES = 16_000  # a whole number of 80-byte records


def _last_name(location: str) -> str:
    path = re.sub(r"/download$", "", re.sub(r"[?#].*", "", location)) if is_url(location) else location
    return re.split("[/:]", os.path.normpath(without_credentials(path)).removesuffix("/.git"))[-1]


def name_sources(sources: Sequence[Source]) -> dict[str, Source]:
    named: dict[str, Source] = {}
    for source in sources:
        location = source.location if is_url(source.location) else str(Path(source.location).expanduser().absolute())
        last = location.split("/")[4:5][0] if re.match(downloads.HUB + ".+/.", location) else _last_name(location)
        suffix = next((suffix for suffix in (".git", *_FILE_SUFFIXES) if last.lower().endswith(suffix)), "")
        name = stem = source.name or re.sub(r"[^\w.-]", "_", last[: len(last) - len(suffix)]).lstrip(".") or "source"
        copy = 1
        while name in named:
            copy += 1
            name = f"{stem}-{copy}"
        named[name] = source
    return named


def local_root(source: Source, samples: Mapping[str, Path]) -> Path:
    if source.location in SAMPLE_SOURCES and source.location not in samples:
        raise SourceError("this domain has no such sample")
    root = samples.get(source.location) or Path(source.location).expanduser()
    if not root.exists():
        raise SourceError("no such folder or file")
    if source.ref:
        raise SourceError("`ref` needs a git URL; for a local repository, write file:// before its path")
    return root


def _cache_folder(source: Source, cache: Path) -> Path:
    """Credentials are left out of the name, so that a new token does not cause a new download."""
    identity = repr((without_credentials(source.location), source.ref, source.sha256.lower()))
    return cache / hashlib.sha256(identity.encode()).hexdigest()[:16]


def fetch(source: Source, samples: Mapping[str, Path], cache: Path, origin: dict[str, Any]) -> Path:
    """The folder or the one file that holds the source. Its commit or checksum is added to `origin`."""
    location, place = source.location, _cache_folder(source, cache)
    if location.startswith("hf://"):
        list(downloads.fetch_hub_tables(source, place, origin))
        return place / "files"
    is_file = bool(source.sha256) or _last_name(location).lower().endswith(_FILE_SUFFIXES)
    if not is_url(location):
        root = local_root(source, samples)
    elif not is_file:
        root, origin["commit"] = downloads.checkout(source, place)
    elif location.startswith("file://"):
        root = local_root(source.model_copy(update={"location": unquote(location.removeprefix("file://"))}), samples)
    else:
        root = downloads.download(location, place / (re.sub(r"[^\w.-]", "_", _last_name(location)).lstrip(".") or "_"))
    if source.sha256 and not root.is_file():
        raise SourceError("`sha256` is for an archive or a table, and this is a folder")
    if root.is_file():
        try:
            origin["sha256"] = downloads.check_sha256(root, source.sha256)
        except SourceError:
            if root.parent == place:
                root.unlink()  # so that the next run downloads it again
            raise
        except OSError as error:
            raise SourceError(f"cannot read it: {error.strerror}") from None
        if root.parent == place and not source.sha256:
            log.warning('%s is not pinned. Give it sha256 = "%s"', without_credentials(location), origin["sha256"])
    return root


@archives.as_source_errors()
def open_source(
    source: Source, samples: Mapping[str, Path], cache: Path, settings: Collect, origin: dict[str, Any]
) -> tuple[Iterator[Member], dict[str, str]]:
    """The source's members, and the licence that each folder's licence file gives."""
    if source.location.startswith("hf://"):
        shards = downloads.fetch_hub_tables(source, _cache_folder(source, cache), origin)
        return tables.read_members(shards, source.text_field, settings.max_expansion), {}
    root = fetch(source, samples, cache, origin)
    if root.is_file() and archives.is_archive(root):
        by_folder = licenses.identify_folders(archives.read_members(root, settings.max_expansion))
        return archives.read_members(root, settings.max_expansion), by_folder
    files = list_entries(root, settings.max_library_bytes, hidden=True)
    by_folder = licenses.identify_folders(entry.member for entry in files)
    if data := _find_tables(files, source):
        rows = tables.read_members(
            ((entry.path, entry.file) for entry in data), source.text_field, settings.max_expansion
        )
        return rows, by_folder
    return (entry.member for entry in files), by_folder


def _find_tables(files: list[Entry], source: Source) -> list[Entry]:
    """A folder is a data set if it holds little else, or has a `text_field`. A table beside code is only its data."""
    usable = [entry for entry in files if not entry.problem and not _ABOUT_A_DATA_SET.fullmatch(entry.path)]
    found = [entry for entry in usable if entry.path.lower().endswith(TABLE_SUFFIXES)]
    return found if source.text_field or len(found) == len(usable) else []


@dataclass(frozen=True)
class Loaded:
    path: str
    raw: bytes
    problem: str | None
    license: str
    repository: str


def load(members: Iterable[Member], settings: Collect, is_library: Callable[[str], bool]) -> Iterator[Loaded]:
    with archives.as_source_errors():
        for member in members:
            raw, problem = _read(member, settings, is_library)
            yield Loaded(member.path, raw, problem, member.license, member.repository)


def _read(member: Member, settings: Collect, is_library: Callable[[str], bool]) -> tuple[bytes, str | None]:
    """Of a file that is too large, only enough is read to tell whether it is a library of smaller ones."""
    if member.problem or member.size > settings.max_library_bytes:
        return b"", member.problem or TOO_LARGE
    with member.open() as stream, suppress(UndecodableError):
        head = stream.read(_HEAD_BYTES)
        if member.size <= settings.max_file_bytes or is_library(decode(head)):
            return head + stream.read(), None
    return b"", TOO_LARGE
