"""Sampling with a transformers model in this process.

`model.generate` has one seed for a batch, goes on computing rows that have ended, and reads a prompt once for each
sample. This loop does none of those, and samples that have so far written the same tokens are computed as one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch

from hopperline.console import log
from hopperline.inference.decoders import Decoder, PlainDecoder, SharingDecoder
from hopperline.inference.lean_layers import lean_layers
from hopperline.inference.prompt_lookup import LookupDecoder, draft
from hopperline.inference.sampler import Request, Sample, batching_order
from hopperline.models.attention import attention_window, find_disagreement, install_attention

_CAN_SHARE: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()


@dataclass
class _Generation:
    request: Request
    sample: Sample
    uniforms: list[float]
    """A number from 0 to 1 for each token. They come from the request's seed alone, so no other request matters."""
    row: int = 0

    @property
    def is_running(self) -> bool:
        return len(self.sample.ids) < self.request.max_tokens and not self.request.finished(self.sample.ids)


class LocalSampler:
    def __init__(self, model: Any, batch_size: int) -> None:
        self._model, self._batch_size = model, batch_size
        self._device = next(model.parameters()).device

    @torch.no_grad()
    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        generations = [_Generation(request, Sample([], []), _draw_uniforms(request)) for request in requests]
        by_prompt = sorted(generations, key=lambda each: batching_order(each.request.prompt))
        for start in range(0, len(by_prompt), self._batch_size):
            batch = by_prompt[start : start + self._batch_size]
            longest = max(len(each.request.prompt) + each.request.max_tokens for each in batch)
            if longest > attention_window(self._model) or not self._can_share():
                _generate(batch, PlainDecoder(self._model))
                continue
            with lean_layers(self._model):
                if self._device.type == "cpu" and not any(each.request.temperature for each in batch):
                    _generate_by_lookup(batch, LookupDecoder(self._model))
                else:
                    _generate(batch, SharingDecoder(self._model))
        return [each.sample for each in generations]

    def _can_share(self) -> bool:
        model = self._model
        if model not in _CAN_SHARE:
            fast = lean_layers(model)(lambda: _probe(SharingDecoder(model)))
            fault = install_attention(model) or find_disagreement(model, fast, lambda: _probe(PlainDecoder(model)))
            if fault:
                log.warning("Sampling keeps a copy of the prompt for each sample, which is slower: %s.", fault)
            _CAN_SHARE[model] = not fault
        return _CAN_SHARE[model]

    def logprobs(self, sequences: Sequence[Sequence[int]]) -> list[list[float]]:
        return [token_logprobs(self._model, sequence, self._device) for sequence in sequences]


@torch.no_grad()
def token_logprobs(model: Any, sequence: Sequence[int], device: Any) -> list[float]:
    ids = torch.tensor([list(sequence)], device=device)
    logits = model(input_ids=ids, use_cache=False).logits[0, :-1].float()
    return (-torch.nn.functional.cross_entropy(logits, ids[0, 1:], reduction="none")).tolist()


def _probe(decoder: Decoder) -> Any:
    logits = [decoder.start([range(20, 28), range(30, 35)]), decoder.advance([0, 0, 1], [28, 40, 35])]
    return torch.cat(logits).log_softmax(-1)


def _draw_uniforms(request: Request) -> list[float]:
    generator = torch.Generator().manual_seed(request.seed)
    return torch.rand(request.max_tokens, generator=generator, dtype=torch.float64).tolist()


def _generate(running: list[_Generation], decoder: Decoder) -> None:
    starts: dict[tuple[tuple[int, ...], float], int] = {}
    for each in running:
        each.row = starts.setdefault((each.request.prompt, each.request.temperature), len(starts))
    logits = decoder.start([prompt for prompt, _ in starts])
    while True:
        _extend(running, logits)
        if not (running := [each for each in running if each.is_running]):
            return
        branches: dict[tuple[int, int], int] = {}
        for each in running:
            each.row = branches.setdefault((each.row, each.sample.ids[-1]), len(branches))
        logits = decoder.advance([row for row, _ in branches], [token for _, token in branches])


def _generate_by_lookup(generations: list[_Generation], decoder: LookupDecoder) -> None:
    """For greedy requests. But for rounding, it writes the tokens that `_generate` would."""
    logits = decoder.start([each.request.prompt for each in generations]).split(1)
    guessed: dict[int, list[int]] = {row: [] for row in range(len(generations))}
    while True:
        drafts = {}
        for (row, tokens), scores in zip(guessed.items(), logits, strict=True):
            if _accept(each := generations[row], tokens, scores):
                text = [*each.request.prompt, *each.sample.ids]
                room = each.request.max_tokens - len(each.sample.ids) - 1
                drafts[row] = len(text) - 1, [text[-1], *draft(text, room)]
        if not drafts:
            return
        guessed, logits = {row: tokens[1:] for row, (_, tokens) in drafts.items()}, decoder.check(drafts)


def _accept(generation: _Generation, guessed: Sequence[int], logits: Any) -> bool:
    """Adds the likeliest tokens, up to the first that was not guessed. Returns whether the answer goes on."""
    for guess, scores in zip([*guessed, None], logits, strict=True):
        generation.sample.ids.append(token := int(scores.argmax()))
        generation.sample.logprobs.append(float(scores.log_softmax(-1)[token]))
        if not generation.is_running:
            return False
        if token != guess:
            break
    return True


def _extend(generations: list[_Generation], logits: Any) -> None:
    """Adds a token to each generation, from the logits of its row."""
    temperatures = [0.0] * len(logits)
    uniforms: list[list[float]] = [[] for _ in temperatures]
    places = []
    for each in generations:
        temperatures[each.row] = each.request.temperature
        places.append(len(uniforms[each.row]))
        uniforms[each.row].append(each.uniforms[len(each.sample.ids)])
    if any(temperatures):
        temperature, width = logits.new_tensor(temperatures)[:, None], max(places) + 1
        logprobs = (logits / temperature.where(temperature > 0, 1.0)).log_softmax(-1)
        # By inverting the cumulative sum: one random number a token, and no error on weights that have become NaN.
        cumulative = logprobs.exp().cumsum(-1, dtype=torch.float64)
        points = cumulative.new_tensor([row + [0.0] * (width - len(row)) for row in uniforms]) * cumulative[:, -1:]
        tokens = torch.searchsorted(cumulative, points, right=True).clamp(max=logits.shape[1] - 1)
        if not all(temperatures):
            tokens = tokens.where(temperature > 0, logits.argmax(-1, keepdim=True))
    else:
        logprobs, tokens = logits.log_softmax(-1), logits.argmax(-1, keepdim=True).expand(-1, max(places) + 1)
    chosen, scores = tokens.tolist(), logprobs.gather(1, tokens).tolist()
    for each, place in zip(generations, places, strict=True):
        each.sample.ids.append(chosen[each.row][place])
        each.sample.logprobs.append(scores[each.row][place])
