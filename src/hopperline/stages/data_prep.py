"""Stage 02: raw files to clean, deduplicated training and validation documents."""

import tarfile
from collections import Counter
from collections.abc import Iterator

from hopperline.artifacts.files import read_rows, write_rows
from hopperline.corpus.decode import UndecodableError, decode
from hopperline.corpus.duplicates import DuplicateIndex
from hopperline.corpus.split import held_out_families
from hopperline.domain import Role, UnusableFile
from hopperline.errors import InputError
from hopperline.records import Document, Dropped, RawFile
from hopperline.stages.stage import COLLECT, DATA_PREP, Context, Counts, Stage


def run(context: Context) -> Counts:
    settings, domain = context.recipe.data, context.domain
    index = DuplicateIndex(settings.duplicate_similarity, settings.related_similarity)
    kept: list[Document] = []
    includes: list[Document] = []
    dropped: list[Dropped] = []
    for item in _read(context):
        if isinstance(item, Dropped):
            dropped.append(item)
            continue
        if domain.role(item) is Role.INCLUDE:
            includes.append(item)  # even if it is dropped as training text, programs still refer to it by name
        lines = domain.lines(item)
        if item.stands_for:
            dropped.append(_drop(item, "only its generated include is used", ", ".join(item.stands_for)))
        elif len(lines) < settings.min_lines:
            dropped.append(_drop(item, "too short", f"{len(lines)} lines of code, under data.min_lines"))
        elif duplicate := index.add(item.id, lines):
            dropped.append(_drop(item, "exact duplicate" if duplicate.exact else "near duplicate", duplicate.of))
        else:
            kept.append(item)

    reasons = Counter(row.reason for row in dropped)
    held_out = _held_out(context, kept, index)
    val = [document for document in kept if index.family(document.id) in held_out]
    train = [document for document in kept if index.family(document.id) not in held_out]
    if not any(domain.role(document) is Role.TASKS for document in val):
        raise InputError(
            f"Too little is left to split: training and validation each need a document that yields tasks, and the "
            f"two must not resemble each other. Kept: {_tally(Counter(document.kind for document in kept))}. "
            f"Dropped: {_tally(reasons)}. Add a source."
        )
    for name, documents in {"train": train, "val": val, "includes": includes}.items():
        write_rows(context.out / f"{name}.jsonl", documents)
    write_rows(context.out / "dropped.jsonl", dropped)
    return {
        "train": Counter(document.kind for document in train),
        "val": Counter(document.kind for document in val),
        "dropped": reasons,
    }


def _read(context: Context) -> Iterator[Document | Dropped]:
    with tarfile.open(context.workdir / COLLECT / "files.tar") as archive:
        contents = (stream.read() for member in archive if (stream := archive.extractfile(member)))
        for file in read_rows(context.workdir / COLLECT / "files.jsonl", RawFile):
            try:
                yield _drop(file, file.skipped) if file.skipped else context.domain.read(file, decode(next(contents)))
            except (UndecodableError, UnusableFile) as reason:
                yield _drop(file, *reason.args)


def _held_out(context: Context, documents: list[Document], index: DuplicateIndex) -> set[str]:
    task_documents: Counter[str] = Counter()
    for document in documents:
        task_documents[index.family(document.id)] += context.domain.role(document) is Role.TASKS
    for document in documents:
        if context.domain.role(document) is Role.INCLUDE:
            del task_documents[index.family(document.id)]
    settings = context.recipe.data
    return held_out_families(task_documents, context.recipe.seed, settings.val_fraction, settings.min_held_out)


def _drop(file: RawFile | Document, reason: str, detail: str = "") -> Dropped:
    return Dropped(source=file.source, path=file.path, reason=reason, detail=detail)


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "nothing"


STAGE = Stage(DATA_PREP, run, keys=("domain", "seed", "data"), reads={COLLECT: ("files.",)})
