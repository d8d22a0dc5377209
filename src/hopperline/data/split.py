"""Decides what becomes of each document: training, validation, or a reason to drop it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from hopperline.data.duplicates import Fingerprint, Resemblance
from hopperline.recipe.corpus import DataPrep
from hopperline.records import seeded_uniform

# Among few sources, a small share would cut each one down to the size of the smallest.
_TIMES_AN_EVEN_SHARE = 1.5


@dataclass(frozen=True, slots=True)
class DocumentSummary:
    """All that is held in memory of a document."""

    id: str
    name: str
    """What its draw depends on. It stays the same when the file is edited or moved."""
    source: str
    path: str
    repository: str
    kind: str
    size: int
    yields_tasks: bool
    is_include: bool
    own: bool
    benchmark: bool
    fingerprint: Fingerprint


@dataclass(frozen=True)
class Assignment:
    """Documents are given by their index in the list. Those in neither field go to the training side."""

    held_out: set[int]
    dropped: dict[int, tuple[str, str]]
    """A reason and its detail."""


def with_distinct_names(documents: Sequence[DocumentSummary]) -> list[DocumentSummary]:
    """Where several of one source have one name, such as MAIN, their paths tell them apart."""
    counts = Counter((each.source, each.name) for each in documents)
    return [replace(it, name=f"{it.name} {it.path}") if counts[it.source, it.name] > 1 else it for it in documents]


def split(documents: Sequence[DocumentSummary], settings: DataPrep, seed: int) -> Assignment:
    """Each source is first split by itself, so that adding one moves no file that it does not resemble."""
    resemblance = Resemblance(
        [each.fingerprint for each in documents], settings.duplicate_similarity, settings.related_similarity
    )
    family = resemblance.families([0] * len(documents))
    benchmarks = {family[number]: each.id for number, each in enumerate(documents) if each.benchmark}
    dropped = {n: ("public benchmark", benchmarks[first]) for n, first in enumerate(family) if first in benchmarks}
    order = {source: place for place, source in enumerate(dict.fromkeys(each.source for each in documents))}
    sources = [-1 if number in dropped else order[each.source] for number, each in enumerate(documents)]
    repeats = resemblance.duplicates(sources)
    unique_in_source = [number for number, source in enumerate(sources) if source >= 0 and number not in repeats]
    repeats |= resemblance.duplicates([-1 if n in repeats else min(0, source) for n, source in enumerate(sources)])
    for number, repeat in repeats.items():
        dropped[number] = "exact duplicate" if repeat.exact else "near duplicate", documents[repeat.of].id
    kept = [number for number in unique_in_source if number not in repeats]

    if settings.split_by == "repository":
        repositories = {number: documents[number].repository or documents[number].source for number in kept}
        held_out = _draw_held_out(documents, repositories, seed, settings.val_fraction, 1)
        trains = {family[number]: number for number in reversed(kept) if number not in held_out}
        for number in held_out:
            if family[number] in trains:
                dropped[number] = "resembles a file of a training repository", documents[trains[family[number]]].id
    else:
        alone = _by_source(documents, unique_in_source, resemblance.families(sources), settings, seed)
        shared = {family[number] for number, each in enumerate(documents) if each.is_include}
        held_out = {number for number in kept if family[number] in alone and family[number] not in shared}
        if len({number in held_out for number in kept if documents[number].yields_tasks}) < 2:
            held_out = _by_family(documents, kept, family, shared, settings, seed)

    for side in (False, True):
        left = {n: documents[n] for n in kept if n not in dropped and (n in held_out) == side}
        sizes = {number: (each.source, each.size) for number, each in left.items()}
        # The order is random, except that each source first keeps one document that yields tasks.
        draws = sorted(left, key=lambda number: seeded_uniform(seed, "mix", documents[number].name))
        firsts = {left[number].source: number for number in reversed(draws) if left[number].yields_tasks}
        exempt = {each.source for each in left.values() if each.own}
        ranked = {number: sizes[number] for number in (*firsts.values(), *draws)}
        for number in beyond_share(ranked, exempt, settings.max_source_share):
            dropped[number] = "beyond data.max_source_share", ""
    return Assignment(held_out - dropped.keys(), dropped)


def _by_source(
    documents: Sequence[DocumentSummary], numbers: Iterable[int], family: Sequence[int], settings: DataPrep, seed: int
) -> set[int]:
    shared = {family[number] for number, each in enumerate(documents) if each.is_include}
    by_source = defaultdict(list)
    for number in numbers:
        by_source[documents[number].source].append(number)
    held_out: set[int] = set()
    for members in by_source.values():
        if len({family[number] for number in members if documents[number].yields_tasks} - shared) > 1:
            held_out |= _by_family(documents, members, family, shared, settings, seed)
        else:
            draws = {number: seeded_uniform(seed, "split", documents[family[number]].name) for number in members}
            held_out |= {number for number, draw in draws.items() if draw < settings.val_fraction}
    return held_out


def _by_family(
    documents: Sequence[DocumentSummary],
    numbers: Iterable[int],
    family: Sequence[int],
    shared: set[int],
    settings: DataPrep,
    seed: int,
) -> set[int]:
    """A `shared` family has an include, which both sides refer to, so it is never held out."""
    names = {number: documents[family[number]].name for number in numbers if family[number] not in shared}
    return _draw_held_out(documents, names, seed, settings.val_fraction, settings.min_held_out)


def _draw_held_out(
    documents: Sequence[DocumentSummary], names: Mapping[int, str], seed: int, fraction: float, minimum: int
) -> set[int]:
    task_documents: Counter[str] = Counter()
    for number, name in names.items():
        task_documents[name] += documents[number].yields_tasks
    held_out = held_out_families(task_documents, seed, fraction, minimum)
    return {number for number, name in names.items() if name in held_out}


def held_out_families(task_documents: Mapping[str, int], seed: int, fraction: float, minimum: int) -> set[str]:
    """`task_documents` counts, for each family, the documents that yield tasks.

    Each family draws its own random number, so its side does not depend on the others. There are two exceptions, for
    small corpora. The next lowest draws are added until `minimum` such documents, or a third of them, are held out.
    And the family with the highest draw always trains.
    """
    draws = {family: seeded_uniform(seed, "split", family) for family in task_documents}
    held_out = {family for family, draw in draws.items() if draw < fraction}
    with_tasks = sorted((family for family, count in task_documents.items() if count), key=draws.__getitem__)
    wanted = min(minimum, max(1, sum(task_documents.values()) // 3))
    count = 0
    for family in with_tasks:
        if count >= wanted:
            break
        held_out.add(family)
        count += task_documents[family]
    return held_out - set(with_tasks[-1:])


def beyond_share(documents: Mapping[int, tuple[str, int]], exempt: Collection[str], share: float) -> list[int]:
    """The documents to drop, so that no source is more than `share` of what is left.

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
