"""Keeps a whole project, with its tests and build files, so that any machine can run them."""

import tarfile
from collections.abc import Mapping
from pathlib import Path

from hopperline.data import sources
from hopperline.data.folders import SourceError, list_entries
from hopperline.errors import InputError
from hopperline.recipe import Recipe

MOST_FILES, MOST_BYTES = 10_000, 500_000_000
_LONG_AGO = 10**9  # so that whatever is built, or written by an answer, is newer


def pack_project(recipe: Recipe, samples: Mapping[str, Path], downloads: Path, archive: Path) -> None:
    """The recipe's first source, without its hidden folders. The same files give the same bytes."""
    source = recipe.collect.sources[0]
    try:
        if not (root := sources.fetch(source, samples, downloads, {})).is_dir():
            raise SourceError("it must be a folder or a git repository. If it is an archive, unpack it")
        entries = [entry for entry in list_entries(root, MOST_BYTES) if not entry.problem]
        if len(entries) > MOST_FILES or sum(entry.size for entry in entries) > MOST_BYTES:
            raise SourceError(
                f"it is over the limit of {MOST_FILES:,} files or {MOST_BYTES:,} bytes. Name a clean copy"
            )
    except SourceError as error:
        raise InputError(f"The first source is the project whose tests are run, and {error}.") from None
    with tarfile.open(archive, "w") as packed:
        for entry in entries:
            header = tarfile.TarInfo(entry.path)
            header.size, header.mtime, header.mode = entry.size, _LONG_AGO, 0o755
            with entry.file.open("rb") as content:
                packed.addfile(header, content)
