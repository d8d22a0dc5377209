"""Documents to blocks of tokens in which no document attends to another."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from trl import pack_dataset

from hopperline.records import Document, seeded_uniform
from hopperline.renderers.chat import Renderer

# Room in a piece for the three markers, and for the tokens that cutting a word in two adds.
_FIM_SLACK = 16


def cut_into_pieces(
    document: Document, renderer: Renderer, block_tokens: int, fim: bool, seed: int
) -> Iterator[list[int]]:
    """A long document is cut into pieces that each fit a block."""
    ids = renderer.encode(document.text)
    room = block_tokens - len(renderer.start)
    if not fim:
        ids.append(renderer.end)
        yield from (renderer.start + ids[start : start + room] for start in range(0, len(ids), room))
        return
    for start in range(0, len(ids), room - _FIM_SLACK):
        piece = ids[start : start + room - _FIM_SLACK]
        text = renderer.decode(piece)
        # Cut between characters and not between tokens, as an editor's cursor does.
        first, second = sorted(
            int(seeded_uniform(seed, "cut", document.id, start, n) * (len(text) + 1)) for n in range(2)
        )
        marked = renderer.fill_in_the_middle(text[:first], text[second:], text[first:second])
        yield [*marked, renderer.end] if len(marked) < block_tokens else renderer.start + piece


@dataclass(frozen=True)
class Packed:
    blocks: Any
    """A data set with the columns `input_ids` and `seq_lengths`."""
    tokens: int
    fim_documents: int


def pack(
    documents: Iterable[Document],
    renderer: Renderer,
    block_tokens: int,
    fim_share: float,
    seed: int,
    apart: bool = False,
) -> Packed:
    """With `apart`, a block has only one piece of one document."""
    ids, ends = array("i"), array("q", [0])  # a list would take 36 bytes a token, on every worker
    fim_documents = 0
    for document in documents:
        fim = renderer.fim is not None and seeded_uniform(seed, "fim", document.id) < fim_share
        fim_documents += fim
        for piece in cut_into_pieces(document, renderer, block_tokens, fim, seed):
            if len(piece) > 1:
                ids.extend(piece)
                ends.append(len(ids))
    datasets.disable_progress_bars()
    pieces = pa.LargeListArray.from_arrays(np.asarray(ends), np.asarray(ids))
    if apart:
        lengths = np.diff(ends)[:, None].tolist()
        return Packed(
            datasets.Dataset(pa.table({"input_ids": pieces, "seq_lengths": lengths})), len(ids), fim_documents
        )
    blocks = pack_dataset(datasets.Dataset(pa.table({"input_ids": pieces})), block_tokens, strategy="bfd")
    return Packed(blocks, len(ids), fim_documents)


def shuffle_blocks(blocks: Any, count: int, seed: int) -> Any:
    """`count` blocks, in a new order each epoch. No batch size or number of workers changes that order."""
    order: list[int] = []
    while len(order) < count:
        epoch = len(order)
        order += sorted(range(len(blocks)), key=lambda block: seeded_uniform(seed, "block", epoch, block))
    return blocks.select(order[:count])
