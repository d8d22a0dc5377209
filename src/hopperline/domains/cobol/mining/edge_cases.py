"""Tests for the faults that no mutant stands for, such as a branch that mishandles a zero or a full field."""

import heapq
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cache

from hopperline.domains.cobol.execution.harness import Input
from hopperline.domains.cobol.execution.values import Slot
from hopperline.domains.cobol.mining.inputs import Inputs, copy_of
from hopperline.domains.cobol.mining.observed import ObservedFields
from hopperline.domains.cobol.mining.search import Case

_MOST_FIELDS, _MOST_INPUTS = 40, 96


def _edge(slot: Slot, content: bytes) -> str:
    value = slot.decode(content)
    if isinstance(value, Decimal):
        is_full = abs(value) >= 10 ** Decimal(slot.digits - slot.scale - 1)
        return "zero" if not value else f"{'full' if is_full else 'small'} {'negative' if value < 0 else 'positive'}"
    if not content.strip(content[:1]) and content[:1] in b" \x000":
        return f"all {content[0]}"
    return "indented" if content[:1] == b" " else "short" if content[-1:] == b" " else "full"


def _names_read(observed: ObservedFields) -> list[str]:
    read = dict.fromkeys(name for uses in observed.own.steps for use in uses.read for name in observed.names(use))
    return sorted(read, key=lambda name: observed.fields[name] not in observed.own.deciding)[:_MOST_FIELDS]


def at_edges(observed: ObservedFields, inputs: Inputs, parents: Sequence[Case], rng: random.Random) -> Iterator[Input]:
    """Each is a parent with one field at an edge, and some of those that decide nothing, so that it keeps its path."""
    edges = {
        name: list({_edge(observed.slots[name], each.encode("latin-1")): each for each in extremes}.values())
        for name in _names_read(observed)
        if name in inputs.free and observed.slots[name].usage != "group" and (extremes := inputs.pools[name].extreme)
    }
    idle = [name for name in edges if observed.fields[name] not in observed.deciding]
    plans = [(parent, name, content) for parent in parents for name in edges for content in edges[name]]
    for parent, name, content in rng.sample(plans, min(len(plans), _MOST_INPUTS)):
        child, others = copy_of(parent.input), idle if len(plans) > _MOST_INPUTS else []
        changes = {each: rng.choice(edges[each]) for each in others if rng.random() < 0.5} | {name: content}
        child.given |= changes
        for turns in child.supplied.values():
            turns[0] = turns[0] | {each: changes[each] for each in changes if each in turns[0]}
        yield child


def most_varied(observed: ObservedFields, chosen: Sequence[Case], spare: Sequence[Case], count: int) -> list[Case]:
    """The spare cases that bring the most statements together with a kind of value that `chosen` does not."""
    names = set(_names_read(observed))
    edge = cache(lambda name, content: (name, _edge(observed.slots[name], content.encode("latin-1"))))
    bits = cache(lambda path: sum(1 << step for step in path))
    met: dict[tuple[str, str], int] = defaultdict(int)

    @cache
    def edges(case: Case) -> list[tuple[str, str]]:
        contents = dict(case.input.given)
        for turns in case.input.supplied.values():
            contents |= turns[0]
        return [edge(name, contents[name]) for name in names & contents.keys()]

    def news(case: Case) -> int:
        return sum((bits(case.path) & ~met[each]).bit_count() for each in edges(case))

    def take(case: Case) -> Case:
        for each in edges(case):
            met[each] |= bits(case.path)
        return case

    for case in chosen:
        take(case)
    waiting, found = sorted((-news(case), at) for at, case in enumerate(spare)), list[Case]()
    while waiting and len(found) < count:
        before, at = heapq.heappop(waiting)
        if (now := -news(spare[at])) == before:  # news only ever lessens, so no other can have more
            found.append(take(spare[at]))
        else:
            heapq.heappush(waiting, (now, at))
    return found
