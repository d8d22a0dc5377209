"""The part of a domain that turns files into documents, to pretrain on and to cut tasks from."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import ClassVar

from hopperline.data import private
from hopperline.data.folders import matches_globs
from hopperline.recipe import Recipe
from hopperline.recipe.corpus import SAMPLE_SOURCE
from hopperline.records import Document, RawFile

TEXT, OTHER_KIND = "text", "another kind of file"
"""The kind of a document that `collect.documents` names, and why a file is skipped that nothing names."""


class DocumentRole(Enum):
    TASKS = auto()
    """Tasks are made from it."""
    INCLUDE = auto()
    """Documents on both sides of the split refer to it, so it is never held out."""
    TEXT = auto()
    """It is only read."""


class UnusableFile(Exception):  # its arguments are the reason in dropped.jsonl, and any detail
    pass


def plain_lines(text: str) -> list[str]:
    """Those that are not blank, in one spelling of case and spacing."""
    return [" ".join(line.casefold().split()) for line in text.split("\n") if line.strip()]


class Corpus(ABC):
    sample: ClassVar[Path]
    """A small corpus that ships with the package."""
    other_samples: ClassVar[Mapping[str, Path]] = {}
    """Any more that do, by their locations in `SAMPLE_SOURCES`."""
    is_project = False
    """Whether scoring needs every file of the first source, as they are."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe

    @property
    def samples(self) -> Mapping[str, Path]:
        return {SAMPLE_SOURCE: self.sample, **self.other_samples}

    @abstractmethod
    def skip_reason(self, path: str, text: str) -> str | None:
        """Why this file is not to be collected. `path` starts with the source; undecodable `text` is empty."""

    @abstractmethod
    def read(self, file: RawFile, text: str) -> Document:
        """Raises UnusableFile if the text is not a document."""

    def role(self, document: Document) -> DocumentRole:
        return DocumentRole.TASKS

    def name_of(self, document: Document) -> str:
        """What it would still be called after an edit, or a move of its folder. The split follows this."""
        return document.path

    def members(self, text: str) -> list[tuple[str, str]]:
        """If the file is a library of other files, the name and text of each."""
        return []

    def mask_private_data(self, document: Document) -> tuple[Document, Mapping[str, int]]:
        """The document with its private data masked, and how much of each kind there was."""
        return document, {}

    def find_unexpandable(self, includes: Iterable[Document]) -> Mapping[str, tuple[str, str]]:
        """By id, the includes that cannot be expanded, each with a reason and its detail."""
        return {}

    def is_name(self, word: str) -> bool:
        """Whether the author chose this word, so that a renamed copy has another."""
        return False

    def normalized_lines(self, document: Document) -> list[str]:
        """What deduplication and decontamination compare: no comments, and one spelling of case and spacing."""
        return plain_lines(document.text)

    def normalized_views(self, documents: Iterable[Document], includes: Sequence[Document]) -> Iterator[list[str]]:
        """Each document's normalized lines, and any other forms of it in which an answer could be recognised."""
        return map(self.normalized_lines, documents)

    def skeletons(self, document: Document) -> set[Hashable]:
        """`TaskSet.skeleton` for each part of the document."""
        return set()


class TextCorpus(Corpus):
    """The files that `collect.documents` names. They are read by CPT, and give no tasks."""

    def skip_reason(self, path: str, text: str) -> str | None:
        return None if matches_globs(path.partition("/")[2] or path, self.recipe.collect.documents) else OTHER_KIND

    def read(self, file: RawFile, text: str) -> Document:
        if not text.strip():
            raise UnusableFile("empty")
        return Document.of(file, text="\n".join(map(str.rstrip, text.splitlines())) + "\n", kind=TEXT, format="")

    def mask_private_data(self, document: Document) -> tuple[Document, Mapping[str, int]]:
        found = private.anywhere(document.text, self.recipe.data.private_patterns)
        text, counts = private.mask(document.text, found, self.maskable(document))
        return document.model_copy(update={"text": text}), counts

    def maskable(self, document: Document) -> str:
        """The text, in the form that `private.mask` takes."""
        return "~" * len(document.text)
