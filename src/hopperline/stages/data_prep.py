"""Stage 02: raw files to clean, deduplicated training and validation documents."""

import json
import shutil
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import IO, Any

from hopperline.console import log, progress
from hopperline.data.decode import UndecodableError, decode
from hopperline.data.decontamination import quotation_finder
from hopperline.data.duplicates import fingerprint
from hopperline.data.following import follow_split
from hopperline.data.parallel import batches, cores, ordered_map
from hopperline.data.problems import split_problems
from hopperline.data.split import Assignment, DocumentSummary, split, with_distinct_names
from hopperline.domains.corpus import Corpus, DocumentRole, TextCorpus, UnusableFile
from hopperline.domains.problems import as_problem, problems_of
from hopperline.errors import InputError
from hopperline.recipe.corpus import SAMPLE_SOURCES
from hopperline.records import Document, Dropped, Problem, RawFile
from hopperline.stages import Context, Counts, Stage, collect
from hopperline.workdir.files import as_line, read_rows, write_rows
from hopperline.workdir.layout import COLLECT, DATA_PREP, PROJECT, read_documents
from hopperline.workdir.previous import read_previous


@dataclass(frozen=True)
class _Prepared:
    outcome: DocumentSummary | Dropped
    row: bytes = b""
    is_include: bool = False
    """An include is kept in includes.jsonl even if it is dropped as training text, since programs refer to it."""
    masked: Mapping[str, int] = field(default_factory=dict)


def run(context: Context) -> Counts:
    if (project := context.workdir / COLLECT / PROJECT).exists():
        shutil.copyfile(project, context.out / PROJECT)
    return _prepare_corpus(context, context.domain.corpus) if context.domain.corpus else _prepare_problems(context)


def _prepare_problems(context: Context) -> Counts:
    read: list[Problem] = []
    dropped: list[Dropped] = []
    faults: list[str] = []
    texts: list[tuple[RawFile, bytes]] = []
    for file, raw in _read_collected(context):
        try:
            if file.skipped:
                dropped.append(_drop(file, file.skipped, file.detail))
            elif getattr(file, "is_text", False):
                texts.append((file, raw))
            else:
                read.append(problems_of(context.domain).read(file, raw.decode()))
        except UnusableFile as reason:
            dropped.append(_drop(file, *reason.args))
            faults.append(f"{file.source}/{file.path}: {': '.join(reason.args)}")
    if faults and not read:
        raise InputError(f"None of the {len(faults)} rows is a problem. The first is {faults[0]}.")
    if faults:
        log.warning("%d rows are left out. The first is %s.", len(faults), faults[0])
    earlier: dict[str, bool] = {}
    if previous := read_previous(context.workdir):
        previous.require_split()
        for side in ("val", "train"):
            problems = map(as_problem, read_documents(previous.folder, side))
            earlier |= {key: side == "val" for each in problems for key in (each.group, each.question)}
    train, val, repeats = split_problems(read, context.recipe.data, context.recipe.seed, earlier)
    if context.domain.pretrains:
        dropped += _prepare_texts(context, texts, val)
    for name, rows in (("train", train), ("val", val), ("includes", []), ("dropped", dropped + repeats)):
        write_rows(context.out / f"{name}.jsonl", rows)
    return {"train": len(train), "val": len(val), "dropped": Counter(row.reason for row in dropped + repeats)}


def _prepare_texts(context: Context, files: list[tuple[RawFile, bytes]], held_out: list[Problem]) -> list[Dropped]:
    """`collect.documents`, for a domain of problems. Returns those that are dropped."""
    corpus, dropped, kept = TextCorpus(context.recipe), list[Dropped](), list[tuple[DocumentSummary, bytes]]()
    find_quoted = quotation_finder({each.id: each.text for each in held_out})
    for file, raw in files:
        if isinstance(outcome := (prepared := _prepare(corpus, file, raw)).outcome, Dropped):
            dropped.append(outcome)
        elif quoted := find_quoted(decode(raw, file.encoding)):
            dropped.append(_drop(file, "quotes a held-out problem", quoted))
        else:
            kept.append((outcome, prepared.row))
    sides = split([summary for summary, _ in kept], context.recipe.data, context.recipe.seed)
    for side in ("train", "val"):
        rows = [
            it[1] for n, it in enumerate(kept) if n not in sides.dropped and (n in sides.held_out) == (side == "val")
        ]
        if not rows:
            raise InputError(
                f"CPT needs two documents that differ, and collect.documents gives {len(kept) - len(sides.dropped)}. "
                f"Dropped: {_tally(Counter(row.reason for row in dropped))}. Check its globs, and --source."
            )
        (context.out / f"{context.domain.text_table(side)}.jsonl").write_bytes(b"".join(rows))
    return dropped + [_drop(kept[number][0], *why) for number, why in sorted(sides.dropped.items())]


def _prepare_corpus(context: Context, corpus: Corpus) -> Counts:
    out = context.out
    reasons: Counter[str] = Counter()
    masked: Counter[str] = Counter()
    spans: dict[str, tuple[int, int]] = {}
    candidates: list[DocumentSummary] = []
    # Texts wait on disk until the split is known.
    with tempfile.TemporaryFile(dir=out) as waiting, (out / "dropped.jsonl").open("wb") as dropped:

        def drop(row: Dropped) -> None:
            reasons[row.reason] += 1
            dropped.write(as_line(row))

        with (out / "includes.jsonl").open("wb") as includes:
            for item in _prepare_files(context, corpus):
                masked.update(item.masked)
                includes.write(item.row if item.is_include else b"")
                if isinstance(item.outcome, Dropped):
                    drop(item.outcome)
                else:
                    candidates.append(item.outcome)
                    spans[item.outcome.id] = waiting.tell(), waiting.write(item.row)
        if refused := corpus.find_unexpandable(read_rows(out / "includes.jsonl", Document)):
            first, (reason, detail) = next(iter(refused.items()))
            log.warning("%d includes cannot be expanded. %s: %s, %s", len(refused), first, reason, detail)
        for candidate in candidates:
            if candidate.id in refused:
                drop(_drop(candidate, *refused[candidate.id]))
        candidates = _sort_by_path([candidate for candidate in candidates if candidate.id not in refused])
        sides = _split(context, corpus, candidates)
        for number, why in sorted(sides.dropped.items()):
            drop(_drop(candidates[number], *why))
        train, val = _require_both_sides(context, candidates, sides, reasons)
        for name, side in (("train", train), ("val", val)):
            with (out / f"{name}.jsonl").open("wb") as table:
                table.writelines(_read_at(waiting, *spans[candidate.id]) for candidate in side)
    characters: Counter[str] = Counter()
    for candidate in train:
        characters[candidate.source] += candidate.size
    return {
        "train": Counter(candidate.kind for candidate in train),
        "val": Counter(candidate.kind for candidate in val),
        "dropped": reasons,
        "masked": masked,
        "train_characters": characters,
    }


def _read_collected(context: Context) -> Iterator[tuple[RawFile, bytes]]:
    folder = context.workdir / COLLECT
    with tarfile.open(folder / "files.tar") as archive:

        def content() -> bytes:
            member = archive.next()
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            stream = archive.extractfile(member) if member else None
            assert stream
            return stream.read()

        yield from ((file, b"" if file.skipped else content()) for file in read_rows(folder / "files.jsonl", RawFile))


def _prepare_files(context: Context, corpus: Corpus) -> Iterator[_Prepared]:
    with (context.workdir / COLLECT / "files.jsonl").open("rb") as table:
        total = sum(1 for _ in table)
    with progress("files", total) as advance:
        work = batches(
            _read_collected(context), lambda file: len(file[1]) + collect.BYTES_PER_FILE, collect.BATCH_BYTES
        )
        for batch in ordered_map(lambda files: [_prepare(corpus, *file) for file in files], work, cores()):
            yield from batch
            advance(len(batch))


def _prepare(corpus: Corpus, file: RawFile, raw: bytes) -> _Prepared:
    if file.skipped:
        return _Prepared(_drop(file, file.skipped, file.detail))
    try:
        document = corpus.read(file, decode(raw, file.encoding))
    except (UndecodableError, UnusableFile) as reason:
        return _Prepared(_drop(file, *reason.args))
    lines, role = corpus.normalized_lines(document), corpus.role(document)
    document, masked = corpus.mask_private_data(document)
    outcome: DocumentSummary | Dropped
    if document.stands_for:
        outcome = _drop(file, "only its generated include is used", ", ".join(document.stands_for))
    elif len(lines) < corpus.recipe.data.min_lines:
        outcome = _drop(file, "too short", f"{len(lines)} lines of code, under data.min_lines")
    else:
        outcome = _summarise(corpus, document, lines, file)
    return _Prepared(outcome, as_line(document), role is DocumentRole.INCLUDE and not file.benchmark, masked)


def _summarise(corpus: Corpus, document: Document, lines: list[str], file: RawFile) -> DocumentSummary:
    role = corpus.role(document)
    return DocumentSummary(
        id=document.id,
        name=corpus.name_of(document),
        source=file.source,
        path=file.path,
        repository=file.repository,
        kind=document.kind,
        size=len(document.text),
        yields_tasks=role is DocumentRole.TASKS,
        is_include=role is DocumentRole.INCLUDE,
        own=file.own,
        benchmark=file.benchmark,
        fingerprint=fingerprint(lines, corpus.is_name if role is DocumentRole.TASKS else None),
    )


def _split(context: Context, corpus: Corpus, documents: list[DocumentSummary]) -> Assignment:
    """Release 0.1 drew by path. Its work folders keep that, and so do the shipped samples, which cannot be renamed."""
    settings, named = context.recipe.data, with_distinct_names(documents)
    sources = json.loads((context.workdir / COLLECT / "sources.json").read_bytes())
    by_path = {name for name, it in sources.items() if context.release == "0.1" or it["location"] in SAMPLE_SOURCES}
    drawn = split(
        [replace(it, name=it.id) if it.source in by_path else it for it in named], settings, context.recipe.seed
    )
    if not (previous := read_previous(context.workdir)):
        return drawn
    previous.require_split()

    def summarise(document: Document) -> DocumentSummary:
        file = RawFile(source=document.source, path=document.path, license="")
        return _summarise(corpus, document, corpus.normalized_lines(document), file)

    trained, held_out = (list(map(summarise, read_documents(previous.folder, side))) for side in ("train", "val"))
    earlier = with_distinct_names([*trained, *held_out])
    return follow_split(named, drawn, earlier[: len(trained)], earlier[len(trained) :], settings)


def _sort_by_path(candidates: list[DocumentSummary]) -> list[DocumentSummary]:
    """By source and path, so that an archive gives what its folder would, whatever the order of its entries."""
    order = {source: place for place, source in enumerate(dict.fromkeys(each.source for each in candidates))}
    return sorted(candidates, key=lambda each: (order[each.source], each.path.split("/")))


def _require_both_sides(
    context: Context, candidates: Sequence[DocumentSummary], sides: Assignment, reasons: Counter[str]
) -> tuple[list[DocumentSummary], list[DocumentSummary]]:
    train = [each for n, each in enumerate(candidates) if n not in sides.held_out and n not in sides.dropped]
    val = [candidates[number] for number in sorted(sides.held_out)]
    if not all(any(candidate.yields_tasks for candidate in side) for side in (train, val)):
        by_repository = context.recipe.data.split_by == "repository"
        raise InputError(
            "Too little is left to split: training and validation each need a document that yields tasks, and the "
            f"two must not resemble each other. Kept: {_tally(Counter(each.kind for each in train + val))}. "
            f"Dropped: {_tally(reasons)}. Add a source{', or set data.split_by=file' if by_repository else ''}."
        )
    return train, val


def _read_at(file: IO[bytes], start: int, length: int) -> bytes:
    file.seek(start)
    return file.read(length)


def _drop(file: RawFile | DocumentSummary, reason: str, detail: str = "") -> Dropped:
    return Dropped(source=file.source, path=file.path, reason=reason, detail=detail)


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "nothing"


def _previous_split(context: Context) -> dict[str, Any]:
    return {"previous": previous.split} if (previous := read_previous(context.workdir)) else {}


STAGE = Stage(
    DATA_PREP,
    run,
    keys=("domain", "seed", "data", "code.language_for", "environment.instructions"),
    outside=_previous_split,
)
