"""From files to COBOL documents."""

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, cast

from hopperline.domains.cobol.corpus import documents, library, private_data, views
from hopperline.domains.cobol.syntax.copybooks import member
from hopperline.domains.cobol.syntax.source import Format, normal_lines
from hopperline.domains.corpus import Corpus, DocumentRole
from hopperline.recipe.corpus import DAIRY_SOURCE
from hopperline.records import Document

_PROGRAM_ID = re.compile(r"""PROGRAM-ID[. ]+['"]?([^\s.'"]+)""")
_ROLES = {"program": DocumentRole.TASKS, "copybook": DocumentRole.INCLUDE, "jcl": DocumentRole.TEXT}


class CobolCorpus(Corpus):
    sample = Path(__file__).parents[1] / "sample"
    other_samples: ClassVar[Mapping[str, Path]] = {DAIRY_SOURCE: sample.with_name("dairy")}
    skip_reason = staticmethod(documents.skip_reason)
    read = staticmethod(documents.read)
    members = staticmethod(documents.members)
    is_name = staticmethod(documents.is_name)
    find_unexpandable = staticmethod(library.find_unexpandable)

    def role(self, document: Document) -> DocumentRole:
        return _ROLES[document.kind]

    def name_of(self, document: Document) -> str:
        code = " ".join(self.normalized_lines(document)) if document.kind == "program" else ""
        return f"{document.kind} {found[1] if (found := _PROGRAM_ID.search(code)) else member(document.path)}"

    def mask_private_data(self, document: Document) -> tuple[Document, Mapping[str, int]]:
        return private_data.mask_private_data(document, self.recipe.data.private_patterns)

    def normalized_lines(self, document: Document) -> list[str]:
        if document.kind == "jcl":
            cards = (" ".join(card.upper().split()) for card in document.text.split("\n"))
            return [card for card in cards if card and not card.startswith("//*")]
        return normal_lines(document.text, cast(Format, document.format))

    def normalized_views(self, documents: Iterable[Document], includes: Sequence[Document]) -> Iterator[list[str]]:
        books = library.Library(includes)
        for document in (each for each in documents if each.kind != "jcl"):
            format = cast(Format, document.format)
            yield from views.normalized_views(document.text, format, books.used_by(document, format))

    def skeletons(self, document: Document) -> set[Hashable]:
        return set(views.skeletons(document.text, cast(Format, document.format)) if document.kind != "jcl" else ())
