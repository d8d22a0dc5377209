"""Keeps one source from swamping the others."""

from collections import Counter
from collections.abc import Collection, Mapping

# Among few sources, a small share would cut each one down to the size of the smallest.
_TIMES_AN_EVEN_SHARE = 1.5


def beyond_share(documents: Mapping[int, tuple[str, int]], exempt: Collection[str], share: float) -> list[int]:
    """Those to drop, so that no source is more than `share` of what is left.

    `documents` has each one's source and size, with those that are most wanted first. A source's first always stays.
    """
    totals: Counter[str] = Counter()
    for source, size in documents.values():
        totals[source] += size
    share = max(share, _TIMES_AN_EVEN_SHARE / max(1, len(totals)))
    if share >= 1:
        return []
    most = max(totals.values())
    while (allowed := int(share * sum(n if name in exempt else min(n, most) for name, n in totals.items()))) < most:
        most = allowed
    taken: Counter[str] = Counter()
    beyond = []
    for number, (source, size) in documents.items():
        if source in exempt or not taken[source] or taken[source] + size <= most:
            taken[source] += size
        else:
            beyond.append(number)
    return beyond
