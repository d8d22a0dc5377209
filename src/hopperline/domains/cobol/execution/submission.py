"""An answer in its harness, with the paragraphs and working fields of its own that it uses."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

from hopperline.domains.cobol.execution.harness import Harness
from hopperline.domains.cobol.execution.rewriting import TICK, rewrite
from hopperline.domains.cobol.syntax.outline import (
    Entry,
    Paragraph,
    division_starts,
    entries,
    is_boundary,
    paragraphs,
    sentence_end,
)
from hopperline.domains.cobol.syntax.statements import targets
from hopperline.domains.cobol.syntax.tokens import Token, as_source, texts, words

_NOT_KEPT = {"CONSTANT", "OCCURS", "REDEFINES"}
_FIRST_HELPER = 900_000
_ENTRY = re.compile(r"(?m)^ ?\d\d? ([^\s.]+)")
_SHARED = {"EXTERNAL", "BASED", "GLOBAL"}


class Submission:
    def __init__(self, harness: Harness, body: list[Token], beside: Sequence[list[Token]]) -> None:
        self._harness, self._body = harness, body
        offered = {each.name: each.body for code in beside for each in _paragraphs_in(code)}
        self._helpers = helpers_used(body, offered, harness.surroundings.labels)
        code = [token for each in (body, *self._helpers.values()) for token in each]
        declared = set(_ENTRY.findall(harness.head)) | set(harness.slots)
        records = {record[0].name: record for each in beside for record in _new_records(each, declared)}
        used = set(texts(code))
        self._records = [
            record for record in records.values() if any(not used.isdisjoint(_names(each)) for each in record)
        ]
        self.tokens = code + [token for record in self._records for entry in record for token in entry.tokens]

    def source(self) -> str:
        """The helpers stand apart from the program's paragraphs, so none of those falls into one."""
        numbers = dict(zip(self._helpers, count(_FIRST_HELPER)))
        labels = self._harness.surroundings.labels | {name: (number, number) for name, number in numbers.items()}
        around = self._harness.surroundings.model_copy(update={"labels": labels})
        code = rewrite(self._body, around).code + f"HL-H. GO TO HL-E{self._harness.number}.\n" * bool(numbers)
        for name, number in numbers.items():
            code += f"HL-P{number}.\n{TICK}{rewrite(self._helpers[name], around).code}HL-E{number}. CONTINUE.\n"
        fields = "".join(
            as_source([*words("01"), *entry.tokens[1:]] if entry is record[0] and entry.level != 78 else entry.tokens)
            for record in self._records
            for entry in record
        )
        kept = (
            record[0].name
            for record in self._records
            if record[0].level != 78 and record[0].name != "FILLER" and not _NOT_KEPT & {*texts(record[0].tokens)}
        )
        return self._harness.source(
            [code], fields, "".join(f'CALL "hl_keep" USING {name} RETURNING OMITTED\n' for name in kept)
        )


def helpers_used(
    body: Sequence[Token], offered: Mapping[str, list[Token]], known: Collection[str]
) -> dict[str, list[Token]]:
    """In the order of their text. A paragraph that the program has is never replaced."""
    used: set[str] = set()
    waiting = list(targets(body))
    while waiting:
        if (name := waiting.pop()) in offered and name not in known and name not in used:
            used.add(name)
            waiting += targets(offered[name])
    return {name: code for name, code in offered.items() if name in used}


def _paragraphs_in(code: list[Token]) -> list[Paragraph]:
    at = division_starts(code).get("PROCEDURE")
    end = next((at for at, token in enumerate(code) if token.text == "END" and is_boundary(code, at)), len(code))
    return paragraphs(code[0 if at is None else sentence_end(code, at) : end], by_area=True)[1:]


def _names(entry: Entry) -> list[str]:
    names = texts(entry.tokens)
    return [entry.name, *(names[names.index("INDEXED") :] if "INDEXED" in names else ())]


def _new_records(code: list[Token], declared: Collection[str]) -> Iterator[list[Entry]]:
    """Each entry that the program lacks, with those under it. One that is added to a record becomes a record."""
    record: list[Entry] = []
    for entry in (each for each in entries(code) if each.level > 0 and not _SHARED & {*texts(each.tokens)}):
        if record and (entry.level == 88 or (entry.level not in (77, 78) and entry.level > record[0].level)):
            record.append(entry)
        else:
            yield from [record] if record else []
            record = [] if entry.name in declared or entry.level == 88 else [entry]
    yield from [record] if record else []
