"""Keeps all that a model has written, so that nothing is generated twice, in this command or a later one.

Only the model's work is kept. Scores are always computed afresh, so a change of reward or compiler shows.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from hopperline.inference.sampler import Request, Sample, Sampler
from hopperline.records import digest
from hopperline.workdir.journal import Journal


class GenerationCache:
    """Wraps a sampler, which is opened only if an answer is missing. The file grows a batch at a time."""

    def __init__(self, path: Path, open_sampler: Callable[[], Sampler], batch_size: int) -> None:
        self._journal, self._sampler, self._batch_size = Journal(path), cache(open_sampler), batch_size
        self._rows = self._journal.rows
        self.found = len(self._rows)

    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        """The samples have no log-probabilities: evaluation needs none."""
        keys = list(map(_key, requests))
        missing = list(zip(keys, requests, strict=True))
        # Tasks with one prompt may end at different points. Then the longer answer serves both.
        while missing := [(key, request) for key, request in missing if not self._answers(key, request)]:
            batch = dict(list(dict(missing).items())[: self._batch_size])
            samples = self._sampler().sample(list(batch.values()))
            self._journal.add(
                {
                    key: {"ids": sample.ids, "cut": bool(sample.ids) and request.finished(sample.ids)}
                    for (key, request), sample in zip(batch.items(), samples, strict=True)
                }
            )
            missing = [(key, request) for key, request in missing if batch.get(key) is not request]
        return [Sample(self._rows[key]["ids"], []) for key in keys]

    def losses(self, sequences: Sequence[Sequence[int]]) -> list[float]:
        """Each sequence's mean loss over all its tokens but the first."""
        keys = [digest("loss", list(sequence)) for sequence in sequences]
        if missing := {key: ids for key, ids in zip(keys, sequences, strict=True) if key not in self._rows}:
            found = zip(missing, self._sampler().logprobs(list(missing.values())), strict=True)
            self._journal.add({key: {"loss": -math.fsum(each) / len(each)} for key, each in found})
        return [self._rows[key]["loss"] for key in keys]

    def _answers(self, key: str, request: Request) -> bool:
        if (row := self._rows.get(key)) is None:
            return False
        return not row["cut"] or any(request.finished(row["ids"][:end]) for end in range(len(row["ids"]), 0, -1))


def _key(request: Request) -> str:
    chance = [request.temperature, request.seed] if request.temperature else None
    return digest("sample", request.prompt, request.max_tokens, chance)
