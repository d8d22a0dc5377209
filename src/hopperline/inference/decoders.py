"""Two ways to continue prompts a token at a time: one that shares their keys and values, and the model's own."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import torch
from torch.nn.functional import pad, scaled_dot_product_attention

from hopperline.models.attention import one_row_inputs
from hopperline.models.prefix_tree import in_common, prefix_tree
from hopperline.models.tree_attention import tree_inputs

_PREFILL_TOKENS = {"cpu": 1024, "cuda": 16384}  # in one pass
_ALIGNMENT = 16  # of a mask's rows, which a GPU's kernel would otherwise pad in every layer
_SPARE_COLUMNS = 32


class Decoder(Protocol):
    """It has rows, at first one for each prompt. Each method gives the logits of every row's next token."""

    def start(self, prompts: Sequence[Sequence[int]]) -> Any: ...

    def advance(self, parents: list[int], tokens: list[int]) -> Any:
        """Each new row is an old one and a token. An old row may go on in several ways, or in none."""


class PlainDecoder:
    """For any model. Every row has its own copy of the cache."""

    def __init__(self, model: Any) -> None:
        self._model, self._device = model, model.device
        self._cache: Any = None

    def start(self, prompts: Sequence[Sequence[int]]) -> Any:
        width = max(map(len, prompts))
        self._mask = torch.tensor(
            [[0] * (width - len(each)) + [1] * len(each) for each in prompts], device=self._device
        )
        return self._forward([[0] * (width - len(prompt)) + list(prompt) for prompt in prompts])

    def advance(self, parents: list[int], tokens: list[int]) -> Any:
        if parents != list(range(len(self._mask))):
            self._cache.reorder_cache(torch.tensor(parents, device=self._device))
        self._mask = pad(self._mask[parents], (0, 1), value=1)
        return self._forward([[token] for token in tokens])

    def _forward(self, ids: list[list[int]]) -> Any:
        output = self._model(
            input_ids=torch.tensor(ids, device=self._device),
            attention_mask=self._mask,
            position_ids=(self._mask.cumsum(-1) - 1).clamp(min=0)[:, -len(ids[0]) :],
            past_key_values=self._cache,
            use_cache=True,
            logits_to_keep=1,
        )
        self._cache = output.past_key_values
        return output.logits[:, -1].float()


class SharingDecoder:
    """Each prompt has one slot in the cache. Its tokens come first, then those of all its rows as they are written.

    A row is only a mask over its slot's columns, so rows part and end without a copy, and a step reads a prompt's keys
    once for all its rows.
    """

    def __init__(self, model: Any) -> None:
        self._model, self._device = model, model.device
        self._cache: dict[Any, list[Any]] = {}
        """For each layer, keys and values of (slots, heads, columns, width)."""

    def start(self, prompts: Sequence[Sequence[int]]) -> Any:
        self._slots = list(range(len(prompts)))  # of each row
        self._lengths = [len(prompt) for prompt in prompts]  # of each row
        self._filled = list(self._lengths)  # of each slot
        columns = _align(max(self._filled) + _SPARE_COLUMNS)
        self._sees = torch.arange(columns, device=self._device) < self._tensor(self._lengths)[:, None]
        runs = _runs(prompts, _PREFILL_TOKENS[self._device.type])
        return torch.cat([self._prefill(prompts[run], run.start) for run in runs])

    def _prefill(self, prompts: Sequence[Sequence[int]], first_slot: int) -> Any:
        tree = prefix_tree([(*prompt, 0) for prompt in prompts])
        inputs = tree_inputs(tree, self._device)
        over_tree = inputs["attend"]
        places = [(slot, *place) for slot, path in enumerate(tree.paths, first_slot) for place in enumerate(path)]
        slots, columns, nodes = self._tensor(places).T

        def attend(layer: Any, query: Any, key: Any, value: Any, scale: float | None, dropout: float) -> Any:
            self._store(layer, slots, columns, key[:, :, nodes], value[:, :, nodes])
            return over_tree(layer, query, key, value, scale, dropout)

        last = self._tensor([path[-1] for path in tree.paths])
        return self._model(**inputs | {"attend": attend}, logits_to_keep=last).logits[0].float()

    def advance(self, parents: list[int], tokens: list[int]) -> Any:
        positions = [self._lengths[parent] for parent in parents]
        self._lengths = [position + 1 for position in positions]
        self._slots = [self._slots[parent] for parent in parents]
        self._drop_ended_slots()
        before, places = list(self._filled), []
        for row, slot in enumerate(self._slots):
            places.append((row, parents[row], slot, self._filled[slot], self._filled[slot] - before[slot]))
            self._filled[slot] += 1
        rows, old_rows, slots, columns, seats = self._tensor(places).T
        width = _align(max(self._filled))
        self._make_room(width)
        self._sees = self._sees[old_rows]
        self._sees[rows, columns] = True
        # A slot's rows are its queries. An empty seat sees everything, since one that saw nothing would give NaN.
        hidden = self._sees.new_zeros((len(before), 1 + max(place[-1] for place in places), width))
        hidden[slots, seats] = ~self._sees[:, :width]
        masks: dict[int, Any] = {}

        def attend(layer: Any, query: Any, key: Any, value: Any, scale: float | None, dropout: float) -> Any:
            keys, values = (each[:, :, :width] for each in self._store(layer, slots, columns, key, value))
            # The heads that share a key head become more queries of it, so no key is repeated.
            heads, sharing = key.shape[1], query.shape[1] // key.shape[1]
            if sharing not in masks:
                mask = torch.zeros_like(hidden, dtype=query.dtype).masked_fill_(hidden, -torch.inf)
                masks[sharing] = mask.repeat_interleave(sharing, dim=1)[:, None]
            seated = query.new_zeros((len(hidden), heads, hidden.shape[1], sharing, query.shape[-1]))
            seated[slots, :, seats] = query[0].transpose(0, 1).unflatten(1, (heads, sharing))
            output = scaled_dot_product_attention(seated.flatten(2, 3), keys, values, masks[sharing], scale=scale)
            return output.unflatten(2, (-1, sharing))[slots, :, seats].flatten(1, 2)[None]

        return self._model(**one_row_inputs(tokens, positions, attend, self._device)).logits[0].float()

    def _store(self, layer: Any, slots: Any, columns: Any, *states: Any) -> list[Any]:
        if layer not in self._cache:
            self._cache[layer] = [
                each.new_zeros((len(self._filled), each.shape[1], self._sees.shape[1], each.shape[3]))
                for each in states
            ]
        for stored, each in zip(self._cache[layer], states, strict=True):
            stored[slots, :, columns] = each[0].transpose(0, 1)
        return self._cache[layer]

    def _drop_ended_slots(self) -> None:
        """It copies the cache, so it waits until a quarter of them have ended."""
        live = {slot: number for number, slot in enumerate(sorted(set(self._slots)))}
        if len(live) > 0.75 * len(self._filled):
            return
        self._slots, self._filled = [live[slot] for slot in self._slots], [self._filled[slot] for slot in live]
        kept = self._tensor(list(live))
        for states in self._cache.values():
            states[:] = (each[kept] for each in states)

    def _make_room(self, width: int) -> None:
        if width <= self._sees.shape[1]:
            return
        more = _align(width + max(width // 4, _SPARE_COLUMNS)) - self._sees.shape[1]
        self._sees = pad(self._sees, (0, more))
        for states in self._cache.values():
            states[:] = (pad(each, (0, 0, 0, more)) for each in states)

    def _tensor(self, values: object) -> Any:
        return torch.tensor(values, device=self._device)


def _align(columns: int) -> int:
    return columns + -columns % _ALIGNMENT


def _runs(prompts: Sequence[Sequence[int]], tokens: int) -> Iterator[slice]:
    """Each has about that many tokens to compute. It may have twice as many, to keep like prompts together."""
    start = total = 0
    for number, prompt in enumerate(prompts):
        new = len(prompt) - (in_common(prompts[number - 1], prompt) if number else 0)
        if total and total + new > tokens * (2 if 4 * new < 3 * len(prompt) else 1):
            yield slice(start, number)
            start, total, new = number, 0, len(prompt)
        total += new
    yield slice(start, len(prompts))
