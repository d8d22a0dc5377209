"""Stage 01: sources to raw files, each with its origin and licence."""

import hashlib
import json
import tarfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import tee
from pathlib import Path, PurePosixPath
from typing import IO, Any

from hopperline.console import log
from hopperline.data import archives, licenses, sources
from hopperline.data.bundled import first_origin
from hopperline.data.decode import LFS_POINTER, Decoded, UndecodableError, detect_and_decode
from hopperline.data.folders import TOO_LARGE, SourceError, content_digest
from hopperline.data.parallel import batches, cores, ordered_map
from hopperline.data.problems import as_json, read_problem_rows
from hopperline.data.project import pack_project
from hopperline.data.sources import Loaded, load
from hopperline.domains.corpus import Corpus, UnusableFile
from hopperline.domains.problems import problems_of
from hopperline.errors import InputError
from hopperline.recipe.corpus import (
    SAMPLE_LICENSE,
    SAMPLE_SOURCE,
    SAMPLE_SOURCES,
    Collect,
    Source,
    is_url,
    without_credentials,
)
from hopperline.records import RawFile
from hopperline.stages import Context, Counts, Stage
from hopperline.workdir.files import as_line, write_json
from hopperline.workdir.layout import COLLECT, PROJECT

DOWNLOADS = ".downloads"
_WORKERS_START = 0.5  # about as many seconds as they take to start, which is more than most sources need
BATCH_BYTES = 3_000_000
BYTES_PER_FILE = 2000
"""Added to each file's size when batches are made, so that a batch of tiny files still has a limit."""
_UNLICENSED = "licence is not permissive"


@dataclass
class _Tally:
    licenses: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)
    doubtful: list[RawFile] = field(default_factory=list)
    usable: bool = False


def run(context: Context) -> Counts:
    origins: dict[str, dict[str, Any]] = {}
    tallies: dict[str, _Tally] = {}
    failures: list[str] = []
    with (context.out / "files.tar").open("wb") as archive, (context.out / "files.jsonl").open("wb") as table:
        for name, source in sources.name_sources(context.recipe.collect.sources).items():
            origin = origins.setdefault(name, {"location": without_credentials(source.location)})
            if not is_url(source.location) and (bundled := first_origin(source.location)):
                origin["bundled_from"] = bundled
            starts = {file: file.tell() for file in (archive, table)}
            try:
                tallies[name] = _store(_classify_files(context, name, source, origin), archive, table)
                origin["files"] = tallies[name].licenses.total()
            except SourceError as error:
                origin["error"] = str(error)
                failures += [name] if source.required else []
                for file, start in starts.items():  # a source that failed partway is left out whole
                    file.truncate(file.seek(start))
        archive.write(bytes(2 * tarfile.BLOCKSIZE))

    def listing(names: list[str]) -> str:
        return "".join(
            f"\n  {origins[n]['location']}: {origins[n].get('error') or _explain_unusable(tallies[n])}" for n in names
        )

    if failures:
        raise InputError(f"Required sources failed. Mend them, or set `required = false`:{listing(failures)}")
    unusable = [name for name in origins if name not in tallies or not tallies[name].usable]
    if len(unusable) == len(origins):
        raise InputError(
            f"Nothing usable was found for the domain {context.domain.name}. Check --source, or collect.sources:"
            f"{listing(unusable)}"
        )
    if unusable:
        log.warning("Going on without these sources:%s", listing(unusable))
    write_json(context.out / "sources.json", origins)
    if (corpus := context.domain.corpus) and corpus.is_project:
        pack_project(context.recipe, corpus.samples, context.workdir / DOWNLOADS, context.out / PROJECT)
    return _total_tallies(list(tallies.values())) | {"failed_sources": len(origins) - len(tallies)}


def _total_tallies(tallies: list[_Tally]) -> Counts:
    kept = sum((tally.licenses for tally in tallies), Counter[str]())
    skipped = sum((tally.skipped for tally in tallies), Counter[str]())
    if doubtful := [file for tally in tallies for file in tally.doubtful]:
        log.warning(
            "The encoding of %d files is ambiguous. %s/%s was %s. Settle it with collect.encoding, or a source's own "
            "`encoding`. %s/files.jsonl has the `detail` of each.",
            *(len(doubtful), doubtful[0].source, doubtful[0].path, doubtful[0].detail, COLLECT),
        )
    if skipped[TOO_LARGE]:
        log.warning("%d files are left out as %s.", skipped[TOO_LARGE], TOO_LARGE)
    return {
        "files": kept.total(),
        "skipped": skipped.total(),
        "licenses": kept,
        "not_permissive": skipped[_UNLICENSED],
        "ambiguous_encoding": len(doubtful),
    }


def _explain_unusable(tally: _Tally) -> str:
    reasons = tally.skipped + Counter({"collected, but not readable as source code": tally.licenses.total()})
    said = "no usable file" + "".join(f"\n    {count} of its files: {reason}" for reason, count in reasons.items())
    if reasons[_UNLICENSED]:
        said += (
            "\n    If the code is yours, give the source `own = true`. To take any licence, set collect.licenses=all."
        )
    return said


_Classified = tuple[RawFile, bytes, bool]
"""A file's row, its bytes, and whether it was found to be usable."""


def _store(files: Iterator[_Classified], archive: IO[bytes], table: IO[bytes]) -> _Tally:
    tally = _Tally()
    for file, raw, usable in files:
        table.write(as_line(file))
        tally.usable |= usable
        if file.skipped:
            tally.skipped[file.skipped] += 1
            continue
        tally.licenses[file.license] += 1
        tally.doubtful += [file] if file.detail else []
        header = tarfile.TarInfo(f"{file.source}/{file.path}")
        header.size = len(raw)
        archive.writelines([header.tobuf(), raw, bytes(-len(raw) % tarfile.BLOCKSIZE)])
    return tally


def _classify_files(context: Context, name: str, source: Source, origin: dict[str, Any]) -> Iterator[_Classified]:
    settings, corpus = context.recipe.collect, context.domain.corpus
    if corpus is None:
        for file, raw in _problem_rows(context, name, source, origin):
            if not file.skipped and not _may_collect(source, settings, file.license):
                file = file.model_copy(update={"skipped": _UNLICENSED, "detail": file.license})
            yield file, raw, not file.skipped
        return
    members, by_folder = sources.open_source(source, corpus.samples, context.workdir / DOWNLOADS, settings, origin)
    files = load(members, settings, lambda text: bool(corpus.members(text)))
    sent, held = tee(batches(files, lambda file: len(file.raw) + BYTES_PER_FILE, BATCH_BYTES))
    classified = ordered_map(_Classifier(corpus, name, source, by_folder), sent, cores(), alone_seconds=_WORKERS_START)
    for batch, verdicts in zip(held, classified, strict=True):
        for loaded, parts in zip(batch, verdicts, strict=True):
            yield from ((file, raw or loaded.raw, usable) for file, raw, usable in parts)


def _problem_rows(
    context: Context, name: str, source: Source, origin: dict[str, Any]
) -> Iterator[tuple[RawFile, bytes]]:
    if source.location != SAMPLE_SOURCE:
        yield from read_problem_rows(name, source, context.recipe.collect, context.workdir / DOWNLOADS, origin)
        return
    tasks, number = problems_of(context.domain), 0
    for number, row in enumerate(tasks.sample_rows(), 1):
        yield (
            RawFile(source=name, path=str(number), license=source.license or tasks.sample_license, own=source.own),
            as_json(row),
        )
    if not number:
        raise SourceError("the domain has no problems of its own, so name a file of them with --source")


def _may_collect(source: Source, settings: Collect, license: str) -> bool:
    return source.own or source.benchmark or settings.licenses == "all" or licenses.is_permissive(license)


@dataclass(frozen=True)
class _Classifier:
    corpus: Corpus
    name: str
    source: Source
    by_folder: Mapping[str, str]

    def __call__(self, batch: list[Loaded]) -> list[list[_Classified]]:
        """For each file, its own row, or one for each member if it is a library. Only a member's bytes are returned."""
        verdicts: list[list[_Classified]] = []
        usable = False
        for loaded in batch:
            verdicts.append([])
            for file, text, raw in self._parts(loaded):
                usable = usable or (not file.skipped and self._is_usable(file, text))  # stage 02 reads the rest
                verdicts[-1].append((file, raw, usable))
        return verdicts

    def _parts(self, loaded: Loaded) -> Iterator[tuple[RawFile, str, bytes]]:
        settings = self.corpus.recipe.collect
        try:
            found, fault = detect_and_decode(loaded.raw, self.source.encoding or settings.encoding), None
        except UndecodableError as error:
            found, fault = Decoded(""), error.args[0]
        if not (members := self.corpus.members(found.text)):
            is_lost_code = fault == LFS_POINTER or (fault and not PurePosixPath(loaded.path).suffix)
            problem = loaded.problem or (fault if is_lost_code else None)
            yield self._row(loaded, loaded.path, found, problem), found.text, b""
        names: Counter[str] = Counter()
        for name, text in members:
            names[name] += 1
            path = f"{loaded.path}/{name}" if names[name] == 1 else f"{loaded.path}/{names[name]}/{name}"
            problem = TOO_LARGE if len(text) > settings.max_file_bytes else None
            yield self._row(loaded, path, Decoded(text, found.doubt), problem), text, text.encode() or b"\n"

    def _row(self, loaded: Loaded, path: str, found: Decoded, problem: str | None) -> RawFile:
        source, settings = self.source, self.corpus.recipe.collect
        # A benchmark's own files must not be skipped for their folder's name: they are needed to find their copies.
        skipped = problem or self.corpus.skip_reason(
            PurePosixPath(path).name if source.benchmark else f"{self.name}/{path}", found.text
        )
        if skipped and not problem and path.lower().endswith(archives.SUFFIXES):
            skipped = "archive that is not a source of its own"
        stated = source.license or (SAMPLE_LICENSE if source.location in SAMPLE_SOURCES else "")
        header = None if skipped else licenses.identify(found.text)
        license = header or loaded.license or licenses.license_of(path, self.by_folder, stated)
        allowed = _may_collect(source, settings, license)
        return RawFile(
            source=self.name,
            path=path,
            license=license,
            skipped=skipped or (None if allowed else _UNLICENSED),
            detail="" if skipped else found.doubt if allowed else license,
            encoding=source.encoding or settings.encoding,
            repository=loaded.repository,
            own=source.own,
            benchmark=source.benchmark,
        )

    def _is_usable(self, file: RawFile, text: str) -> bool:
        try:
            self.corpus.read(file, text)
        except UnusableFile:
            return False
        return True


def _source_digests(context: Context) -> dict[str, Any]:
    """A local source is identified by its content, so it may move. A remote one is identified by its URL and pin."""
    described, corpus = [], context.domain.corpus
    for name, source in sources.name_sources(context.recipe.collect.sources).items():
        content = without_credentials(source.location)
        if source.location == SAMPLE_SOURCE and not corpus:
            content = hashlib.sha256(
                json.dumps(list(problems_of(context.domain).sample_rows()), default=str).encode()
            ).hexdigest()
        elif not is_url(source.location):
            if Path(source.location).expanduser().resolve() == context.workdir.resolve():
                raise InputError(f"The source {source.location} is the work folder itself. Choose another --workdir.")
            with suppress(SourceError):  # `run` reports it
                root = sources.local_root(source, corpus.samples if corpus else {})
                content = content_digest(root, context.recipe.collect.max_library_bytes)
        described.append({**source.model_dump(exclude={"location"}), "name": name, "content": content})
    return {"collect.sources": described}


STAGE = Stage(COLLECT, run, keys=("domain", "collect", "code.files", "environment.seeds"), outside=_source_digests)
