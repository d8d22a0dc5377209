"""From the files that `code.files` names to documents."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hopperline.data.folders import matches_globs
from hopperline.domains.code.language import language_of, tokenise, without_comments
from hopperline.domains.corpus import TEXT, DocumentRole, TextCorpus, plain_lines
from hopperline.records import Document, RawFile

SOURCE = "source"


def normal_lines(text: str, language: str) -> list[str]:
    return plain_lines(without_comments(text, language))


class CodeCorpus(TextCorpus):
    sample = Path(__file__).with_name("sample")
    is_project = True

    def skip_reason(self, path: str, text: str) -> str | None:
        is_source = matches_globs(path.partition("/")[2] or path, self.recipe.code.files)
        return None if is_source or not super().skip_reason(path, text) else "not among code.files"

    def read(self, file: RawFile, text: str) -> Document:
        document = super().read(file, text)
        if not matches_globs(file.path, self.recipe.code.files):
            return document
        language = language_of(file.path, self.recipe.code.language_for)
        return document.model_copy(update={"kind": SOURCE, "format": language})

    def role(self, document: Document) -> DocumentRole:
        return DocumentRole.TEXT if document.kind == TEXT else DocumentRole.TASKS

    def maskable(self, document: Document) -> str:
        """Only comments and strings, so that the code still compiles."""
        if document.kind == TEXT:
            return super().maskable(document)
        allowed = ["!"] * len(document.text)
        for kind, text, start in tokenise(document.text, document.format):
            if kind in ("comment", "string"):
                allowed[start : start + len(text)] = " " * len(text)
        return "".join(allowed)

    def normalized_lines(self, document: Document) -> list[str]:
        return plain_lines(document.text) if document.kind == TEXT else normal_lines(document.text, document.format)

    def normalized_views(self, documents: Iterable[Document], includes: Sequence[Document]) -> Iterator[list[str]]:
        """With its comments too, since they may quote code, as a manual may."""
        for document in documents:
            yield from (self.normalized_lines(document), plain_lines(document.text))
