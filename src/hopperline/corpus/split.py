"""Chooses the validation side."""

from collections.abc import Mapping

from hopperline.records import lottery


def held_out_families(task_documents: Mapping[str, int], seed: int, fraction: float, minimum: int) -> set[str]:
    """`task_documents` counts, for each family, the documents that yield tasks.

    Each family draws its own lot, so one family's side does not depend on the others. The exceptions are for small
    corpora: the next lots are added until `minimum` such documents, or a third of them, are held out; and the last
    lot always trains.
    """
    lots = {family: lottery(seed, "split", family) for family in task_documents}
    held_out = {family for family, lot in lots.items() if lot < fraction}
    with_tasks = sorted((family for family, count in task_documents.items() if count), key=lots.__getitem__)
    wanted = min(minimum, max(1, sum(task_documents.values()) // 3))
    count = 0
    for family in with_tasks:
        if count >= wanted:
            break
        held_out.add(family)
        count += task_documents[family]
    return held_out - set(with_tasks[-1:])
