"""The model in training, as a sampler.

Every rank must call `start_sync` and `finish_sync`. With a server, the first rank samples alone. Otherwise every rank
runs the same rollout, and each gets the whole result.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import torch

from hopperline.inference.local_sampler import LocalSampler, token_logprobs
from hopperline.inference.sampler import Request, Sample, Sampler
from hopperline.inference.vllm_server import ServerSampler
from hopperline.rollout.prefetcher import run_in_background
from hopperline.train import ranks
from hopperline.train.job import Job
from hopperline.train.sync_check import ChangeMeter, SyncCheck

_PROBE_TRIES = 4


def _sample_across_ranks(sampler: Sampler, requests: Sequence[Request], team_size: int) -> list[Sample]:
    """Each team of ranks takes a run of the requests, so that a group's samples stay together and share a prompt."""
    teams, team = ranks.count() // team_size, ranks.rank() // team_size
    mine = requests[len(requests) * team // teams : len(requests) * (team + 1) // teams]
    shares = ranks.gather(sampler.sample(mine) if mine else [])
    return [sample for share in shares[::team_size] for sample in share]


class OwnPolicy:
    """The trainer's own model generates, so there is nothing to bring up to date."""

    probe_gap: float | None = None
    weights_changed: float | None = None

    def __init__(self, trainer: Any, batch_size: int) -> None:
        self._trainer, self._batch_size = trainer, batch_size

    def start_sync(self, version: int) -> None: ...

    def wait_for_sync(self) -> str | None:
        return None

    finish_sync = wait_for_sync

    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        with self._trainer.whole_model() as model:
            return _sample_across_ranks(LocalSampler(model, self._batch_size), requests, 1)


class VllmPolicy:
    def __init__(self, job: Job, trainer: Any, prompt: Sequence[int], url: str | None) -> None:
        from hopperline.inference.vllm_engine import ColocatedEngine, ServedEngine, generation_options

        self._recipe, self._trainer, self._prompt, self._served = job.recipe, trainer, tuple(prompt), url is not None
        self._probe: list[int] = []
        self._check, self._meter = SyncCheck(job.recipe.alarms.sync_tolerance), ChangeMeter()
        self.weights_changed: float | None = None
        self.wait_for_sync: Callable[[], str | None] = lambda: None
        """With a server it makes no collective call, so the thread that prefetches a batch may wait so."""
        cluster, weights = job.recipe.cluster, self._weights
        options = {
            "model": trainer.model, "accelerator": trainer.accelerator, "processing_class": trainer.processing_class,
            **generation_options(job.recipe, job.context_tokens, url),
        }  # fmt: skip
        folder = job.checkpoints.scratch / f"sync-{ranks.rank()}"
        self.engine: ServedEngine | ColocatedEngine
        if url:
            server = ServerSampler(url, cluster.stall_minutes * 120)  # the watchdog comes first
            server.wait_until_ready(cluster.wait_minutes * 60)
            self.engine = ServedEngine(server, weights, folder, bool(cluster.gpus_per_node), **options)
        else:
            self.engine = ColocatedEngine(weights, folder, bool(cluster.gpus_per_node), **options)

    @property
    def probe_gap(self) -> float | None:
        """Between the sampler's log-probabilities and the trainer's, at the last sync. The first rank has it."""
        return self._check.gap

    def _weights(self) -> Iterator[tuple[str, Any]]:
        """As the sampler holds them. An unsharded trainer's are float32, which would be twice as much to send.

        Frozen matrices are sent only at the first sync, after which there is a probe.
        """
        dtype = getattr(torch, self._recipe.model.precision)
        return self._meter.watch(self._trainer.whole_weights(dtype, frozen_too=not self._probe))

    def start_sync(self, version: int) -> None:
        """Sends the trainer's weights. A server then takes them up, and is checked, while the trainer goes on."""
        if sends := self._recipe.grpo.sync_weights or not self._probe:
            self.engine.push()
            self.weights_changed = self._meter.share()
        adopt = cache(lambda: self.engine.adopt(version) if sends else None)

        def first_probe() -> list[int]:
            adopt()
            return self._sample_probe()

        if not self._probe:
            self._probe = ranks.on_first(first_probe) if self._served else first_probe()
        with self._trainer.accelerator.autocast():
            ours = token_logprobs(self._trainer.model, self._probe, self._trainer.accelerator.device)

        def fault() -> str | None:
            adopt()
            theirs, first = self.engine.logprobs([self._probe])[0], len(self._prompt) - 1
            return self._check.fault(version, self.engine.version(), ours[first:], theirs[first:], self.weights_changed)

        if not self._served:
            self.wait_for_sync = cache(fault)
        elif ranks.rank() == 0:
            self.wait_for_sync = run_in_background(fault).result

    def finish_sync(self) -> str | None:
        """What is wrong, if the sampler cannot prove that it has the trainer's weights."""
        return next(filter(None, ranks.gather(self.wait_for_sync())), None)

    def _sample_probe(self) -> list[int]:
        """Two kernels agree far better on tokens that the model would write than on a prompt's."""
        length = min(self._recipe.grpo.max_new_tokens, 64)
        requests = [Request(self._prompt, length, 1.0, seed, lambda _: False) for seed in range(_PROBE_TRIES)]
        return [*self._prompt, *max((each.ids for each in self.sample(requests)), key=len)]

    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        if self._served:  # for the probe. Rollouts reach the server by themselves
            return self.engine.sample(requests)
        return _sample_across_ranks(self.engine, requests, self._recipe.grpo.tensor_parallel)
