"""Stages 01 and 02 for a domain that has no corpus: each row of a source is one problem."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hopperline.data import archives, licenses, problem_files, sources
from hopperline.data.folders import TOO_LARGE, SourceError, list_entries, matches_globs
from hopperline.errors import InputError
from hopperline.recipe.corpus import Collect, DataPrep, Source
from hopperline.records import Dropped, Problem, RawFile, digest

_ABOUT_THE_DATA = re.compile(
    r"(?i)(?:.*/)?(?:(?:readme|licen[cs]e|copying|requirements)(?:[-_.]\w+)*\.txt|dataset_\w+\.json|~\$[^/]*)"
)


def read_problem_rows(
    name: str, source: Source, settings: Collect, cache: Path, origin: dict[str, Any]
) -> Iterator[tuple[RawFile, bytes]]:
    """Each row as JSON. Its path is the name of its file and its number there."""

    def file(path: str, license: str, skipped: str | None = None) -> RawFile:
        return RawFile(source=name, path=path, license=license, skipped=skipped, own=source.own)

    with archives.as_source_errors():
        root = sources.fetch(source, {}, cache, origin)
        if root.is_file() and not root.name.lower().endswith(problem_files.WORKBOOKS) and archives.is_archive(root):
            raise SourceError("problems are not read from an archive. Unpack it")
        found = list_entries(root, settings.max_library_bytes)
        by_folder = licenses.identify_folders(entry.member for entry in found)
        for entry in found:
            license = licenses.license_of(entry.path, by_folder, source.license)
            is_table = entry.path.lower().endswith(problem_files.SUFFIXES) and not _ABOUT_THE_DATA.fullmatch(entry.path)
            if not entry.problem and matches_globs(entry.path, settings.documents):
                own = {"is_text": True, "encoding": source.encoding or settings.encoding}
                if entry.size > settings.max_file_bytes:
                    yield file(entry.path, license, TOO_LARGE), b""
                else:
                    yield file(entry.path, license).model_copy(update=own), entry.file.read_bytes()
            elif entry.problem or not (is_table or root.is_file()):
                yield file(entry.path, license, entry.problem or "another kind of file"), b""
            else:
                for number, row in problem_files.read_rows(entry.path, entry.file, settings):
                    yield file(f"{entry.path}/{number}", license), as_json(row)


def as_json(row: Mapping[str, Any]) -> bytes:
    return json.dumps(row, default=str).encode()


def split_problems(
    documents: Sequence[Problem], settings: DataPrep, seed: int, earlier: Mapping[str, bool]
) -> tuple[list[Problem], list[Problem], list[Dropped]]:
    """Training, validation and repeats. A group stays on one side, and so do two groups that ask one question.

    `earlier` says, of the groups and questions of an earlier run, whether they were held out. They keep their side.
    """
    from hopperline.data.split import held_out_families  # it brings numpy, which stage 01's workers do without

    first_of: dict[str, Problem] = {}
    distinct: dict[str, Problem] = {}
    joined: dict[str, str] = {}
    repeats = []

    def family(document: Problem) -> str:
        group = document.group
        while group in joined:
            group = joined[group]
        return group

    for document in documents:
        if family(document) != family(first := first_of.setdefault(document.question, document)):
            joined[family(document)] = family(first)
        if (same := distinct.setdefault(digest(document.fields), document)) is not document:
            repeats.append(
                Dropped(source=document.source, path=document.path, reason="exact duplicate", detail=same.id)
            )
    kept = [document.model_copy(update={"group": family(document)}) for document in distinct.values()]
    groups = dict.fromkeys((each.group for each in kept), 1)
    if len(groups) < 2:
        raise InputError(
            f"Too little is left to split: {len(kept)} problems in {len(groups)} group. Training and validation each "
            "need one, and problems that share a `group` stay together. Add problems."
        )
    held_out = held_out_families(groups, seed, settings.val_fraction, settings.min_held_out)
    known = [(each.group, earlier[key]) for each in kept for key in (each.group, each.question) if key in earlier]
    held_out = (held_out | {group for group, was in known if was}) - {group for group, was in known if not was}
    train, val = ([each for each in kept if (each.group in held_out) == side] for side in (False, True))
    return train, val, repeats
