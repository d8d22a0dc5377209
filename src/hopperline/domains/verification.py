"""What `hopperline verify` asks of a domain, and what it gets back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from hopperline.records import Document, Row


class Equivalence(Row):
    """Whether one paragraph still does what it did."""

    path: str
    paragraph: str
    verdict: Literal["same", "differs", "unchecked"]
    tests: int = 0
    input: dict[str, str] | None = None
    old: dict[str, str] | None = None
    new: dict[str, str] | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Change:
    """Two versions of some code. The two versions of a document have the same `path`."""

    old: Sequence[Document]
    new: Sequence[Document]
    includes: Sequence[Document]
    """More that both versions may refer to."""


Verifier = Callable[[Change], Iterator[Equivalence]]
