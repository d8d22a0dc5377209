"""From files to COBOL documents."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, cast

from hopperline.domains.cobol.corpus import documents, library, private_data, views
from hopperline.domains.cobol.syntax.copybooks import member
from hopperline.domains.cobol.syntax.source import Format, line_end, normal_lines, upper
from hopperline.domains.corpus import OTHER_KIND, TEXT, DocumentRole, TextCorpus, UnusableFile
from hopperline.recipe.corpus import DAIRY_SOURCE
from hopperline.records import Document, RawFile

_PROGRAM_ID = re.compile(r"""PROGRAM-ID[. ]+['"]?([^\s.'"]+)""")
_ROLES = {
    "program": DocumentRole.TASKS,
    "copybook": DocumentRole.INCLUDE,
    "jcl": DocumentRole.TEXT,
    TEXT: DocumentRole.TEXT,
}


class CobolCorpus(TextCorpus):
    sample = Path(__file__).parents[1] / "sample"
    other_samples: ClassVar[Mapping[str, Path]] = {DAIRY_SOURCE: sample.with_name("dairy")}
    members = staticmethod(documents.members)
    is_name = staticmethod(documents.is_name)
    find_unexpandable = staticmethod(library.find_unexpandable)

    def skip_reason(self, path: str, text: str) -> str | None:
        reason = documents.skip_reason(path, text)
        return super().skip_reason(path, text) if reason == OTHER_KIND else reason

    def read(self, file: RawFile, text: str) -> Document:
        if super().skip_reason(f"{file.source}/{file.path}", text):
            return documents.read(file, text)
        try:
            if documents.skip_reason(file.path, text) != OTHER_KIND:
                return documents.read(file, text)
        except UnusableFile as why:
            if why.args[0] != documents.NOT_COBOL:
                raise
        return super().read(file, text)

    def role(self, document: Document) -> DocumentRole:
        return _ROLES[document.kind]

    def name_of(self, document: Document) -> str:
        text, format = document.text, cast(Format, document.format)
        if document.kind == "program":
            for part in (text[: line_end(text, upper(text).find("PROGRAM-ID"))], text):  # the first usually does
                if found := _PROGRAM_ID.search(" ".join(normal_lines(part, format))):
                    return f"program {found[1]}"
        return f"{document.kind} {member(document.path)}"

    def mask_private_data(self, document: Document) -> tuple[Document, Mapping[str, int]]:
        if document.kind == TEXT:
            return super().mask_private_data(document)
        return private_data.mask_private_data(document, self.recipe.data.private_patterns)

    def normalized_lines(self, document: Document) -> list[str]:
        if self.role(document) is DocumentRole.TEXT:
            cards = (" ".join(card.upper().split()) for card in document.text.split("\n"))
            return [card for card in cards if card and not card.startswith("//*")]
        return normal_lines(document.text, cast(Format, document.format))

    def normalized_views(self, documents: Iterable[Document], includes: Sequence[Document]) -> Iterator[list[str]]:
        books = library.Library(includes)
        for document in (each for each in documents if each.kind != "jcl"):
            if document.kind == TEXT:  # it may quote a program, in either format
                yield from (normal_lines(document.text, "free"), normal_lines(document.text, "fixed"))
                continue
            format = cast(Format, document.format)
            yield from views.normalized_views(document.text, format, books.used_by(document, format))

    def skeletons(self, document: Document) -> set[Hashable]:
        is_cobol = self.role(document) is not DocumentRole.TEXT
        return set(views.skeletons(document.text, cast(Format, document.format)) if is_cobol else ())
