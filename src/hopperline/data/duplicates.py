"""Exact and near duplicates, and the families of documents that must stay on one side of the split.

A document has two MinHash signatures. One is of its words. The other is of its shape, in which each name is replaced by
the distance back to its last use, and so is the same whatever the names are.
"""

import hashlib
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash

_WORDS_IN_A_RUN = 5
_SHAPES_IN_A_RUN = 10
_FURTHEST_USE = 16
"""An edit changes every distance that spans it, so only short ones are told apart."""
_BAND, _BANDS = 3, 85  # they find 99.6% of the pairs at a similarity of 0.4, the lowest that a recipe allows
_PERMUTATIONS = _BAND * _BANDS
_NEIGHBOURS = 3
_PAIRS_AT_ONCE = 20_000
_LEADING_NUMBER = re.compile(r"\n\d+ ")
_PUNCTUATION = "(),;:"
_MIXER = np.uint64(0x9E3779B97F4A7C15)

Numbers = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Fingerprint:
    digest: bytes
    words: bytes
    shape: bytes
    """Empty for a document that is not compared by shape."""


@dataclass(frozen=True)
class Duplicate:
    of: int
    exact: bool


def fingerprint(lines: list[str], is_name: Callable[[str], bool] | None) -> Fingerprint:
    text = "\n".join(lines)
    digest = hashlib.sha256(text.encode()).digest()[:16]
    text = _LEADING_NUMBER.sub(" ", "\n" + text)
    for mark in _PUNCTUATION:
        text = text.replace(mark, " ")
    words = text.replace(". ", " ").split() or [""]
    vocabulary = {word: number for number, word in enumerate(dict.fromkeys(words))}
    numbers = np.fromiter(map(vocabulary.__getitem__, words), np.int64, len(words))
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, vocabulary)), np.uint64, len(vocabulary))[numbers]
    shape = b""
    if is_name:
        names = np.fromiter(map(is_name, vocabulary), np.bool_, len(vocabulary))[numbers]
        shape = _signature(np.where(names, _distances(numbers), hashes), _SHAPES_IN_A_RUN)
    return Fingerprint(digest, _signature(hashes, _WORDS_IN_A_RUN), shape)


def _distances(numbers: Numbers) -> NDArray[np.uint64]:
    distances = np.zeros(len(numbers), np.uint64)
    for back in range(_FURTHEST_USE, 0, -1):
        distances[back:][numbers[back:] == numbers[:-back]] = back
    return distances


def _signature(hashes: NDArray[np.uint64], run: int) -> bytes:
    count = max(1, len(hashes) - run + 1)
    runs = np.zeros(count, np.uint64)
    for start in range(min(run, len(hashes))):
        runs += hashes[start : start + count]
        runs *= _MIXER
    runs ^= runs >> np.uint64(32)
    rows = RMinHash.digest_matrix_from_flat_token_hashes(runs, np.array([0, count], np.uint64), _PERMUTATIONS, 0)
    return np.array(rows.to_rows()[0], np.uint32).astype("<u2").tobytes()  # two that differ agree once in 65,536


def _similar_pairs(signatures: Sequence[bytes], least: float) -> tuple[Numbers, Numbers, NDArray[np.float64]]:
    """The earlier and the later of each pair, sorted by the later, and their similarity.

    Of the documents that share a band, each is compared with the first and with a few before it. Boilerplate puts
    thousands in one band, and comparing them all would take quadratic time. A true pair shares rarer bands too.
    """
    owners = np.flatnonzero([bool(signature) for signature in signatures])
    matrix = np.frombuffer(b"".join(signatures), "<u2").reshape(len(owners), _PERMUTATIONS)
    count = len(owners)
    found = np.zeros(0, np.int64)
    for band in range(_BANDS if count else 0):
        keys = matrix[:, _BAND * band : _BAND * (band + 1)].astype(np.int64) @ (1 << 16 * np.arange(_BAND))
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        first = np.maximum.accumulate(np.where(np.r_[True, keys[1:] != keys[:-1]], np.arange(count), 0))
        place = np.arange(count) - first
        near = [(at := np.flatnonzero(place >= back), at - back) for back in range(1, _NEIGHBOURS + 1)]
        near.append((at := np.flatnonzero(place > _NEIGHBOURS), first[at]))
        pairs = np.concatenate([order[later] * count + order[earlier] for later, earlier in near])
        if len(found):
            pairs = pairs[found[np.searchsorted(found, pairs).clip(max=len(found) - 1)] != pairs]
        new = np.sort(pairs[_agreement(matrix, pairs) >= least])
        found = np.insert(found, np.searchsorted(found, new), new)
    later, earlier = np.divmod(found, max(1, count))
    return owners[earlier], owners[later], _agreement(matrix, found)


def _agreement(matrix: NDArray[np.uint16], pairs: Numbers) -> NDArray[np.float64]:
    shares = np.zeros(len(pairs))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        one, other = np.divmod(pairs[start : start + _PAIRS_AT_ONCE], len(matrix))
        shares[start : start + len(one)] = (matrix[one] == matrix[other]).view(np.uint8).sum(axis=1, dtype=np.uint8)
    return shares / _PERMUTATIONS


class Resemblance:
    """Documents are known by their place in the list. Of two duplicates, the earlier is kept."""

    def __init__(self, prints: Sequence[Fingerprint], duplicate_similarity: float, related_similarity: float) -> None:
        self._digests = [each.digest for each in prints]
        earlier, later, similarity = _similar_pairs([each.words for each in prints], related_similarity)
        close = np.flatnonzero(similarity >= duplicate_similarity)
        close = close[np.lexsort((-similarity[close], later[close]))]
        self._close = earlier[close], later[close]
        # Unrelated programs are more alike in shape than in words, so more is asked of the shape.
        shaped = _similar_pairs([each.shape for each in prints], (duplicate_similarity + related_similarity) / 2)
        self._related = np.r_[earlier, shaped[0]], np.r_[later, shaped[1]]

    def duplicates(self, groups: Sequence[int]) -> dict[int, Duplicate]:
        """Those that repeat a kept document of their own group. A document whose group is negative is left out."""
        earlier, later = _within(self._close, groups)
        bounds = np.searchsorted(later, np.arange(len(groups) + 1)).tolist()
        found: dict[int, Duplicate] = {}
        firsts: dict[tuple[int, bytes], int] = {}
        for number, (group, digest) in enumerate(zip(groups, self._digests, strict=True)):
            if group >= 0 and (first := firsts.setdefault((group, digest), number)) != number:
                found[number] = found.get(first, Duplicate(first, exact=True))
            elif kept := [each for each in earlier[bounds[number] : bounds[number + 1]].tolist() if each not in found]:
                found[number] = Duplicate(kept[0], exact=False)
        return found

    def families(self, groups: Sequence[int]) -> list[int]:
        """For each document, the first of its group that it resembles, directly or through others."""
        earlier, later = _within(self._related, groups)
        family = np.arange(len(groups))
        while (apart := family[earlier] != family[later]).any():
            earlier, later = earlier[apart], later[apart]
            one, other = family[earlier], family[later]
            np.minimum.at(family, np.maximum(one, other), np.minimum(one, other))
            while (family[family] != family).any():
                family = family[family]
        return family.tolist()


def _within(pairs: tuple[Numbers, Numbers], groups: Sequence[int]) -> tuple[Numbers, Numbers]:
    (earlier, later), group = pairs, np.array(groups, np.int64)
    same = (group[earlier] == group[later]) & (group[later] >= 0)
    return earlier[same], later[same]
