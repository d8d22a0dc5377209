"""The split follows a program's name, so every way to write it must give the same one."""

import pytest

from hopperline.domains.cobol.corpus import CobolCorpus
from hopperline.recipe import Recipe
from hopperline.records import RawFile


@pytest.mark.parametrize(
    "opening",
    [
        "       PROGRAM-ID. PAYDAY.",
        "       program-id. 'payday'.",
        "       PROGRAM-ID.\n           PAYDAY.",
        "      *PROGRAM-ID. EARLIER.\n       PROGRAM-ID. PAYDAY.",
    ],
)
def test_a_program_is_named_by_its_program_id_wherever_that_stands(opening):
    corpus = CobolCorpus(Recipe())
    text = f"       IDENTIFICATION DIVISION.\n{opening}\n       PROCEDURE DIVISION.\n           GOBACK.\n"
    assert corpus.name_of(corpus.read(RawFile(source="s", path="a.cbl", license=""), text)) == "program PAYDAY"
