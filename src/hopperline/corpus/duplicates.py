"""Exact and near duplicates, and the families of documents that must stay on one side of the split."""

import hashlib
from dataclasses import dataclass

from rensa import RMinHash, RMinHashLSH

_SHINGLE_WORDS = 5
_PERMUTATIONS = 384
# Bands of three find 99.9% of the pairs at a similarity of 0.4, the lowest that a recipe allows.
_BANDS = 128


@dataclass(frozen=True)
class Duplicate:
    of: str
    exact: bool


class DuplicateIndex:
    """Takes documents one at a time, and keeps only their signatures."""

    def __init__(self, duplicate_similarity: float, related_similarity: float) -> None:
        self._duplicate, self._related = duplicate_similarity, related_similarity
        self._index = RMinHashLSH(threshold=related_similarity, num_perm=_PERMUTATIONS, num_bands=_BANDS)
        self._kept: list[tuple[str, RMinHash]] = []
        self._digests: dict[bytes, str] = {}
        self._parent: dict[str, str] = {}

    def add(self, name: str, lines: list[str]) -> Duplicate | None:
        """Keeps the document, unless it repeats one that is kept."""
        digest = hashlib.sha256("\n".join(lines).encode()).digest()
        if digest in self._digests:
            return Duplicate(self._digests[digest], exact=True)
        signature = _signature(lines)
        candidates = (self._kept[number] for number in self._index.query(signature))
        similar = sorted(((signature.jaccard(other), kept) for kept, other in candidates), reverse=True)
        if similar and similar[0][0] >= self._duplicate:
            return Duplicate(similar[0][1], exact=False)
        self._index.insert(len(self._kept), signature)
        self._kept.append((name, signature))
        self._digests[digest] = self._parent[name] = name
        for similarity, other in similar:
            if similarity >= self._related:
                first, second = sorted((self.family(name), self.family(other)))
                self._parent[second] = first
        return None

    def family(self, name: str) -> str:
        """The first name among the documents that this one resembles, directly or through others."""
        while (parent := self._parent[name]) != name:
            self._parent[name] = self._parent[parent]
            name = parent
        return name


def _signature(lines: list[str]) -> RMinHash:
    words = " ".join(lines).split()
    starts = range(max(1, len(words) - _SHINGLE_WORDS + 1))
    signature = RMinHash(num_perm=_PERMUTATIONS, seed=0)
    signature.update([" ".join(words[start : start + _SHINGLE_WORDS]) for start in starts])
    return signature
