"""Keeps each document on the side of the split that it, or what it came from, had in an earlier run."""

from collections import defaultdict
from collections.abc import Sequence

from hopperline.data.duplicates import Resemblance
from hopperline.data.split import Assignment, DocumentSummary
from hopperline.recipe.corpus import DataPrep


def follow_split(
    documents: Sequence[DocumentSummary],
    drawn: Assignment,
    trained: Sequence[DocumentSummary],
    held_out: Sequence[DocumentSummary],
    settings: DataPrep,
) -> Assignment:
    """Only code that is like nothing earlier keeps the side that it drew.

    A document that was held out, and now resembles training code, can be on neither side.
    """
    everything = [*documents, *trained, *held_out]
    similarities = settings.duplicate_similarity, settings.related_similarity
    family = Resemblance([each.fingerprint for each in everything], *similarities).families([0] * len(everything))
    trained_names, held_names = ({each.name for each in side} for side in (trained, held_out))
    earlier: dict[int, set[str]] = defaultdict(set)
    for number, each in enumerate(everything):
        if each.name in trained_names or each.is_include:
            earlier[family[number]].add("train")
        elif each.name in held_names:
            earlier[family[number]].add("val")
    held, dropped = set(), dict(drawn.dropped)
    for number, each in enumerate(documents):
        sides = earlier[family[number]]
        if number in dropped:
            continue
        if "train" in sides and each.name in held_names - trained_names:
            dropped[number] = "was held out, and now resembles training code", ""
        elif sides == {"val"} or (not sides and number in drawn.held_out):
            held.add(number)
    return Assignment(held, dropped)
