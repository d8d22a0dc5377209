"""Many sequences as one row of tokens, in which what they start with in common stands once."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Branch:
    """What one sequence adds to the row."""

    context: list[int]
    """The earlier nodes that it follows on from."""
    nodes: range


@dataclass(frozen=True)
class PrefixTree:
    """A node is a token and the token that it is to predict, so sequences part one token before they differ.

    Nodes are in depth-first order: a node is followed by all that follow on from it.
    """

    ids: list[int] = field(default_factory=list)
    targets: list[int] = field(default_factory=list)
    positions: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    """Node `i` attends to node `j` if `j <= i < ends[j]`."""
    branches: list[Branch] = field(default_factory=list)
    paths: list[list[int]] = field(default_factory=list)
    """For each sequence as given, the node that predicts each of its tokens but the first."""


def prefix_tree(sequences: Sequence[Sequence[int]], share: bool = True) -> PrefixTree:
    """Without `share`, the sequences only stand end to end."""
    tree = PrefixTree(paths=[[] for _ in sequences])
    before: Sequence[int] = ()
    path: list[int] = []
    for number, sequence in sorted(enumerate(map(tuple, sequences)), key=lambda pair: pair[1]):
        shared = max(0, in_common(before, sequence) - 1) if share else 0
        start = len(tree.ids)
        for node in path[shared:]:
            tree.ends[node] = start
        nodes = range(start, start + len(sequence) - 1 - shared)
        tree.ids.extend(sequence[shared:-1])
        tree.targets.extend(sequence[shared + 1 :])
        tree.positions.extend(range(shared, len(sequence) - 1))
        tree.ends.extend(nodes)
        if nodes:
            tree.branches.append(Branch(path[:shared], nodes))
        tree.paths[number] = path = [*path[:shared], *nodes]
        before = sequence
    for node in path:
        tree.ends[node] = len(tree.ids)
    return tree


def in_common(first: Sequence[int], second: Sequence[int]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))
