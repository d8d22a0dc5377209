"""Prompt-lookup decoding: a greedy answer's next tokens are guessed from its own text, and checked in one pass.

An answer about code mostly quotes that code. On a CPU, a pass over a few tokens costs little more than a pass over one.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

from hopperline.inference.decoders import SharingDecoder
from hopperline.models.attention import one_row_inputs

_LONGEST_MATCH = 12


def draft(ids: Sequence[int], most: int) -> list[int]:
    """What followed the last time that the text ended as it does now. The longer that match, the longer the draft."""
    text = np.asarray(ids)
    ends, matched = np.arange(len(text) - 1), 0
    while matched < min(_LONGEST_MATCH, len(text)):
        inside = ends[ends >= matched]
        if not len(longer := inside[text[inside - matched] == text[-1 - matched]]):
            break
        ends, matched = longer, matched + 1
    return np.resize(text[ends[-1] + 1 :], min(matched - 1, most)).tolist() if matched else []


class LookupDecoder(SharingDecoder):
    """Each prompt has one row, which goes on by several tokens at once, and may then take some of them back."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._moved: dict[int, int] = {}
        """Each row's slot, which changes when those of ended rows are dropped."""

    def check(self, drafts: Mapping[int, tuple[int, Sequence[int]]]) -> Sequence[Any]:
        """`drafts` has, for a row, a position and the tokens from there. Gives the logits that follow each token."""
        self._slots = [self._moved.get(row, row) for row in drafts]
        self._drop_ended_slots()
        self._moved = dict(zip(drafts, self._slots, strict=True))
        spans = {self._moved[row]: range(start, start + len(tokens)) for row, (start, tokens) in drafts.items()}
        places = [(slot, column) for slot, span in spans.items() for column in span]
        slots, columns = self._tensor(places).T
        sizes = list(map(len, spans.values()))
        self._make_room(max(span.stop for span in spans.values()))
        masks: dict[tuple[int, int], Any] = {}

        def attend(layer: Any, query: Any, key: Any, value: Any, scale: float | None, dropout: float) -> Any:
            keys, values = self._store(layer, slots, columns, key, value)
            # The heads that share a key head become more queries of it, so no key is repeated.
            heads, sharing = key.shape[1], query.shape[1] // key.shape[1]
            queries = query.unflatten(1, (heads, sharing)).transpose(2, 3).flatten(2, 3)
            outputs = []
            for (slot, span), end in zip(spans.items(), accumulate(sizes), strict=True):
                if (slot, sharing) not in masks:
                    mask = query.new_full((len(span), span.stop), -torch.inf).triu(span.start + 1)
                    masks[slot, sharing] = mask.repeat_interleave(sharing, dim=0)
                seen = (each[slot : slot + 1, :, : span.stop] for each in (keys, values))
                asking = queries[:, :, (end - len(span)) * sharing : end * sharing]
                outputs.append(scaled_dot_product_attention(asking, *seen, masks[slot, sharing], scale=scale))
            return torch.cat(outputs, 2).unflatten(2, (-1, sharing)).transpose(1, 2).flatten(2, 3)

        ids = [token for _, tokens in drafts.values() for token in tokens]
        inputs = one_row_inputs(ids, [column for _, column in places], attend, self._device)
        return self._model(**inputs).logits[0].float().split(sizes)
