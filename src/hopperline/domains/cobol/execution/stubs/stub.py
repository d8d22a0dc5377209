"""What a stub is made of, and what it must know of the program around it."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from hopperline.domains.cobol.syntax.environment import File
from hopperline.domains.cobol.syntax.tokens import Token, texts, unglue, words

InputKind = Literal["data", "argument", "file", "cics", "sql", "dli", "outcome"]


def key_of(name: str) -> int:
    return zlib.crc32(name.encode()) % 999_999_999 + 1


class Surroundings(BaseModel):
    """What rewriting a paragraph must know of the rest of the program."""

    labels: dict[str, tuple[int, int]]
    """The numbers of the first and last paragraphs that a name stands for."""
    files: dict[str, File]
    blocks: list[str]
    """Which of EIBRESP, EIBRESP2, SQLCODE, DIBSTAT, RETURN-CODE and CURRENT-DATE are the program's own."""
    exact: bool = False
    """False in the tasks of release 0.1, whose tests were recorded with stubs that let any failure pass."""
    ignores_conditions: bool = False
    """Whether the program has CICS's IGNORE CONDITION."""
    mnemonics: list[str] = []
    """The words of SPECIAL-NAMES, some of which may name a printer's channel."""
    whenever: dict[str, str] = {}
    """Where SQL goes on each of its conditions."""
    cursors: dict[str, str] = {}
    shared: list[str] = []
    """GLOBAL and EXTERNAL records, which any program that is called may read and set."""


@dataclass
class Stub:
    code: list[Token] = field(default_factory=list)
    sent: list[Token] = field(default_factory=list)
    """The operands that it reads."""
    received: list[tuple[list[Token], InputKind]] = field(default_factory=list)
    moved: list[Token] = field(default_factory=list)
    """The operands that it sets from others."""
    status: str | None = None
    """The field whose first character chooses among AT END, INVALID KEY and their opposites."""
    performed: list[tuple[int, int]] = field(default_factory=list)
    """The declaratives that it may run."""
    jumps: list[tuple[str, str]] = field(default_factory=list)
    """Each condition on which it goes to a paragraph, and that paragraph."""

    def add(self, text: str) -> None:
        self.code += words(text)

    def record(self, label: str, *values: Sequence[Token]) -> None:
        """Each ? in the label takes a value."""
        label = label.replace('"', "'")
        label = label if len(label) < 120 else f"{label[:100]} {key_of(label)}"
        self.add(f'CALL "hl_out" USING "{label}" BY CONTENT' if values else f'CALL "hl_out" USING "{label}"')
        for value in values:
            shown = words('"an address"') if "ADDRESS" in texts(value) else unglue(value)
            self.code += shown
            self.sent += shown
        self.add("RETURNING OMITTED END-CALL")

    def supply(self, target: Sequence[Token], role: InputKind = "data", whole_area: bool = False) -> None:
        """`whole_area` is for a file's first record. Another of its records may be longer."""
        if target and target[0].text[-1] not in "\"'" and not target[0].is_number and target[0].text != "LENGTH":
            self.add(f'CALL "{"hl_in_area" if whole_area else "hl_in"}" USING "{key_of(target[0].text)}"')
            self.code += [*unglue(target), *words("RETURNING OMITTED END-CALL")]
            self.received.append((unglue(target), role))

    @contextmanager
    def answering(self, status: Sequence[Token], role: InputKind, success: str) -> Iterator[None]:
        """Supplies a status. What is supplied within comes only if the status meets `success`, where there is one."""
        start = len(self.code)
        yield
        within = self.code[start:]
        if status and success and within:
            del self.code[start:]
            self.supply(status, role)
            self.code += [*words("IF"), *unglue(status), *words(success), *within, *words("END-IF")]
        else:
            self.supply(status, role)

    def move(self, source: Sequence[Token], target: Sequence[Token]) -> None:
        if source and target:
            self.code += [*words("MOVE"), *unglue(source), *words("TO"), *unglue(target)]
            self.sent += unglue(source)
            self.moved += unglue(target)

    def end(self, how: str) -> None:
        self.add(f'CALL "hl_end" USING "{how}" RETURN-CODE RETURNING OMITTED END-CALL')
