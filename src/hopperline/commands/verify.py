"""`hopperline verify`: reads two versions of some code, and says where the new one behaves differently."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hopperline.console import log, printable
from hopperline.data.decode import LFS_POINTER, UndecodableError, decode
from hopperline.data.folders import Entry, SourceError, list_entries
from hopperline.domains.corpus import Corpus, DocumentRole, UnusableFile
from hopperline.domains.interface import Domain
from hopperline.domains.verification import Change, Equivalence
from hopperline.errors import InputError
from hopperline.records import Document, RawFile
from hopperline.workdir.files import sha256

DIFFERS, UNCHECKED = 4, 5


@dataclass
class _Version:
    documents: list[Document] = field(default_factory=list)
    unread: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By path, why a file of code gave no document, and a digest of it."""


def verify_change(old: Path, new: Path, sources: Sequence[Path], domain: Domain) -> Iterator[Equivalence]:
    if not domain.verifier or not (corpus := domain.corpus):
        raise InputError(f"The domain {domain.name} cannot verify a change.")
    for root in (old, new, *sources):
        if not root.exists():
            raise InputError(f"There is no file or folder {root}.")
    if old.is_dir() != new.is_dir():
        raise InputError(
            f"Give two files or two folders: {old if old.is_dir() else new} is a folder, and the other is not."
        )
    before, after = (_read(root, name, corpus, new.name) for root, name in ((old, "old"), (new, "new")))
    for root, version in ((old, before), (new, after)):
        if not any(corpus.role(each) is DocumentRole.TASKS for each in version.documents):
            causes = "".join(f" {path}: {why}." for path, (why, _) in list(version.unread.items())[:3])
            advice = "To check a copybook, give two folders that hold it and its programs."
            raise InputError(f"{root} holds no program. {causes.strip() or advice}")
    domain.check_tools()
    unread = {path for path, _ in before.unread.items() ^ after.unread.items()}
    for path in sorted(unread):
        why, _ = after.unread.get(path) or before.unread[path]
        yield Equivalence(path=path, paragraph="", verdict="unchecked", reason=f"it cannot be read: {why}")
    more = [
        each for number, root in enumerate(sources) for each in _read(root, str(number), corpus, root.name).documents
    ]
    first, second = ([each for each in version.documents if each.path not in unread] for version in (before, after))
    yield from domain.verifier(Change(first, second, more))


def _read(root: Path, source: str, corpus: Corpus, file_name: str) -> _Version:
    """`file_name` stands for the root's own, if that is one file."""
    version = _Version()
    try:
        entries = list_entries(root, corpus.recipe.collect.max_file_bytes)
    except SourceError as error:
        raise InputError(f"{root}: {error}.") from None
    for entry in entries:
        whole = entry.path if root.is_dir() else file_name
        text, problem = _text_of(entry, corpus)
        parts = [(f"{whole}/{name}", part) for name, part in corpus.members(text)] or [(whole, text)]
        for path, part in parts:
            if root.is_dir() and problem != LFS_POINTER and corpus.skip_reason(Path(path).name, part):
                continue
            try:
                if problem:
                    raise UnusableFile(problem)
                version.documents.append(corpus.read(RawFile(source=source, path=path, license=""), part))
            except UnusableFile as error:
                version.unread[path] = error.args[0], sha256(entry.file) if entry.size else ""
    return version


def _text_of(entry: Entry, corpus: Corpus) -> tuple[str, str | None]:
    try:
        return (
            ("", entry.problem)
            if entry.problem
            else (decode(entry.file.read_bytes(), corpus.recipe.collect.encoding), None)
        )
    except UndecodableError as error:
        return "", error.args[0]


def print_verdicts(rows: Iterator[Equivalence], as_json: bool) -> int:
    """Returns the exit code."""
    counts: Counter[str] = Counter()
    for row in rows:
        counts[row.verdict] += 1
        print(row.model_dump_json(exclude_none=True) if as_json else _in_words(row), flush=True)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
    log.info("%s.", tally or "No paragraph was changed")
    return DIFFERS if counts["differs"] else UNCHECKED if counts["unchecked"] else 0


def _in_words(row: Equivalence) -> str:
    lines = [f"{row.verdict:<10}{row.path} {row.paragraph}{f', {row.tests:,} tests' * bool(row.tests)}"]
    lines += [f"    {row.reason}"] if row.reason else []
    for title, values in (("input", row.input), ("old", row.old), ("new", row.new)):
        for number, (name, value) in enumerate((values or {}).items()):
            lines.append(f"    {'' if number else title:<6}{name} = {value}")
    return "\n".join(map(printable, lines))
