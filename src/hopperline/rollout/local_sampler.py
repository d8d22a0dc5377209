"""Sampling with a transformers model in this process.

`model.generate` has one seed for a batch, goes on computing rows that have ended, and reads a prompt once for each
attempt. This loop does none of those.
"""

from collections.abc import Sequence
from typing import Any

import torch

from hopperline.rollout.sampler import Request, Sample


class LocalSampler:
    def __init__(self, model: Any, batch_size: int) -> None:
        self._model, self._batch_size = model, batch_size
        self._device = next(model.parameters()).device

    @torch.no_grad()
    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        batches = (requests[start : start + self._batch_size] for start in range(0, len(requests), self._batch_size))
        return [sample for batch in batches for sample in self._sample_batch(batch)]

    def _sample_batch(self, requests: Sequence[Request]) -> list[Sample]:
        prompts = list(dict.fromkeys(request.prompt for request in requests))
        width = max(map(len, prompts))
        ids = self._tensor([[0] * (width - len(prompt)) + list(prompt) for prompt in prompts])
        mask = self._tensor([[0] * (width - len(prompt)) + [1] * len(prompt) for prompt in prompts])
        logits, cache = self._forward(ids, mask, None)
        rows = self._tensor([prompts.index(request.prompt) for request in requests])
        cache.batch_select_indices(rows)
        logits, mask = logits[rows], mask[rows]

        samples = [Sample([], []) for _ in requests]
        generators = [torch.Generator(self._device).manual_seed(request.seed) for request in requests]
        running = list(zip(requests, samples, generators, strict=True))
        while True:
            for (request, sample, generator), row in zip(running, logits, strict=True):
                _extend(sample, row, request.temperature, generator)
            going = [
                row
                for row, (request, sample, _) in enumerate(running)
                if len(sample.ids) < request.max_tokens and not request.finished(sample.ids)
            ]
            if not going:
                return samples
            if len(going) < len(running):
                running, mask = [running[row] for row in going], mask[going]
                cache.batch_select_indices(self._tensor(going))
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)
            logits, cache = self._forward(self._tensor([sample.ids[-1:] for _, sample, _ in running]), mask, cache)

    def _forward(self, ids: Any, mask: Any, cache: Any) -> tuple[Any, Any]:
        positions = (mask.cumsum(-1) - 1).clamp(min=0)[:, -ids.shape[1] :]
        output = self._model(
            input_ids=ids,
            attention_mask=mask,
            position_ids=positions,
            past_key_values=cache,
            use_cache=True,
            logits_to_keep=1,
        )
        return output.logits[:, -1].float(), output.past_key_values

    @torch.no_grad()
    def logprobs(self, sequences: Sequence[Sequence[int]]) -> list[list[float]]:
        results = []
        for sequence in sequences:
            ids = self._tensor([list(sequence)])
            logits = self._model(input_ids=ids, use_cache=False).logits[0, :-1].float()
            results.append((-torch.nn.functional.cross_entropy(logits, ids[0, 1:], reduction="none")).tolist())
        return results

    def _tensor(self, values: object) -> Any:
        return torch.tensor(values, device=self._device)


def _extend(sample: Sample, logits: Any, temperature: float, generator: Any) -> None:
    logprobs = torch.log_softmax(logits / (temperature or 1.0), dim=-1)
    if temperature:
        # By inverting the cumulative sum: one random number a token, and no error on weights that have become NaN.
        cumulative = logprobs.double().exp().cumsum(0)
        point = torch.rand(1, generator=generator, device=logits.device, dtype=torch.float64) * cumulative[-1]
        token = min(int(torch.searchsorted(cumulative, point, right=True)), len(logits) - 1)
    else:
        token = int(logprobs.argmax())
    sample.ids.append(token)
    sample.logprobs.append(float(logprobs[token]))
