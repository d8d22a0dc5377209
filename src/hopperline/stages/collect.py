"""Stage 01: sources to raw files, each with its origin and licence."""

import io
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hopperline.artifacts.files import write_json, write_rows
from hopperline.console import log
from hopperline.corpus import licenses, sources
from hopperline.corpus.decode import UndecodableError, decode
from hopperline.domain import UnusableFile
from hopperline.errors import InputError
from hopperline.recipe.corpus import SAMPLE_SOURCE, Source
from hopperline.records import RawFile
from hopperline.stages.stage import COLLECT, Context, Counts, Stage


def run(context: Context) -> Counts:
    files: list[RawFile] = []
    origins: dict[str, dict[str, Any]] = {}
    failures: list[str] = []
    usable: Counter[str] = Counter()
    with tarfile.open(context.out / "files.tar", "w") as archive:
        for name, source in sources.name_sources(context.recipe.collect.sources).items():
            origin = origins.setdefault(name, {"location": sources.without_credentials(source.location)})
            try:
                for file, raw, is_usable in _read_source(context, name, source, origin):
                    files.append(file)
                    usable[name] += is_usable
                    if file.skipped is None:
                        member = tarfile.TarInfo(f"{name}/{file.path}")
                        member.size = len(raw)
                        archive.addfile(member, io.BytesIO(raw))
            except sources.SourceError as error:
                origin["error"] = str(error)
                if source.required:
                    failures.append(name)
            else:
                origin["usable_files"] = usable[name]

    def listing(names: list[str]) -> str:
        problems = (f"{origins[name]['location']}: {origins[name].get('error', 'no usable file')}" for name in names)
        return "".join(f"\n  {problem}" for problem in problems)

    if failures:
        raise InputError(f"Required sources failed. Mend them, or set `required = false`:{listing(failures)}")
    if not usable.total():
        skipped = Counter(file.skipped or "collected, but not readable as source code" for file in files)
        reasons = "".join(f"\n  {count} of the files: {reason}" for reason, count in skipped.items())
        raise InputError(
            f"Nothing usable was found for the domain {context.domain.name}. Check --source, or collect.sources:"
            f"{listing(list(origins))}{reasons}"
        )
    if barren := [name for name in origins if not usable[name]]:
        log.warning("Going on without these sources:%s", listing(barren))
    write_rows(context.out / "files.jsonl", files)
    write_json(context.out / "sources.json", origins)
    kept = [file for file in files if file.skipped is None]
    return {
        "files": len(kept),
        "skipped": len(files) - len(kept),
        "licenses": Counter(file.license for file in kept),
        "failed_sources": sum("error" in origin for origin in origins.values()),
    }


def _read_source(
    context: Context, name: str, source: Source, origin: dict[str, Any]
) -> Iterator[tuple[RawFile, bytes, bool]]:
    """Each file's row, its bytes, and whether the domain can use it."""
    with tempfile.TemporaryDirectory(prefix="hopperline-") as scratch:
        if sources.is_url(source.location):
            root = Path(scratch) / "checkout"
            origin["commit"] = sources.clone(source, root)
        else:
            root = sources.local_root(source, context.domain.sample)
        entries = sources.entries(root, context.recipe.collect.max_file_bytes)
        by_folder = {
            entry.file.parent: found
            for entry in entries
            if not entry.problem
            and licenses.is_license_file(entry.file)
            and (found := licenses.identify(entry.read().decode(errors="replace")))
        }
        stated = source.license or ("Apache-2.0" if source.location == SAMPLE_SOURCE else None)
        for entry in entries:
            raw, text = b"" if entry.problem else entry.read(), ""
            with suppress(UndecodableError):
                text = decode(raw)
            nearest = next((by_folder[folder] for folder in entry.file.parents if folder in by_folder), None)
            skipped = entry.problem or context.domain.skips(f"{name}/{entry.path}", text)
            file = RawFile(
                source=name,
                path=entry.path,
                license=(not skipped and licenses.identify(text)) or stated or nearest or licenses.UNKNOWN,
                skipped=skipped,
            )
            yield file, raw, file.skipped is None and _is_usable(context, file, text)


def _is_usable(context: Context, file: RawFile, text: str) -> bool:
    try:
        context.domain.read(file, text)
    except UnusableFile:
        return False
    return True


def _source_digests(context: Context) -> dict[str, Any]:
    """A folder is known by its content, wherever it is. A git URL is fetched once, so it is known by URL and ref."""
    described = []
    for name, source in sources.name_sources(context.recipe.collect.sources).items():
        content = sources.without_credentials(source.location)
        if not sources.is_url(source.location):
            if Path(source.location).expanduser().resolve() == context.workdir.resolve():
                raise InputError(f"The source {source.location} is the work folder itself. Choose another --workdir.")
            with suppress(sources.SourceError):  # `run` reports it
                root = sources.local_root(source, context.domain.sample)
                content = sources.content_digest(root, context.recipe.collect.max_file_bytes)
        described.append({**source.model_dump(exclude={"location"}), "name": name, "content": content})
    return {"collect.sources": described}


STAGE = Stage(COLLECT, run, keys=("domain", "collect"), outside=_source_digests)
