"""The model in training, as a sampler.

Every rank must call `sync`. With a server, the first rank samples alone. Otherwise every rank runs the same rollout,
and each gets the whole result.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from hopperline.inference.local_sampler import LocalSampler, token_logprobs
from hopperline.inference.sampler import Request, Sample, Sampler
from hopperline.inference.vllm_server import ServerSampler
from hopperline.train import ranks
from hopperline.train.job import Job


def _sample_across_ranks(sampler: Sampler, requests: Sequence[Request], team_size: int) -> list[Sample]:
    """Each team of ranks takes a run of the requests, so that a group's samples stay together and share a prompt."""
    teams, team = ranks.count() // team_size, ranks.rank() // team_size
    mine = requests[len(requests) * team // teams : len(requests) * (team + 1) // teams]
    shares = ranks.gather(sampler.sample(mine) if mine else [])
    return [sample for share in shares[::team_size] for sample in share]


class OwnPolicy:
    """The trainer's own model generates, so there is nothing to bring up to date."""

    probe_gap: float | None = None

    def __init__(self, trainer: Any, batch_size: int) -> None:
        self._trainer, self._batch_size = trainer, batch_size

    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        with self._trainer.whole_model() as model:
            return _sample_across_ranks(LocalSampler(model, self._batch_size), requests, 1)


class VllmPolicy:
    def __init__(self, job: Job, trainer: Any, probe: Sequence[int], url: str | None) -> None:
        from hopperline.inference.vllm_engine import ColocatedEngine, ServedEngine, generation_options

        self._recipe, self._trainer, self._probe, self._served = job.recipe, trainer, list(probe), url is not None
        self._pushed = False
        self.probe_gap: float | None = None
        """Between the sampler's log-probabilities and the trainer's, at the last sync. The first rank has it."""
        cluster, weights = job.recipe.cluster, trainer.whole_weights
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

    def sync(self, version: int) -> str | None:
        """Brings the sampler up to the trainer's weights, and says what is wrong if it cannot prove that it has."""
        if self._recipe.grpo.sync_weights or not self._pushed:
            self.engine.push(version)
            self._pushed = True
        return self.verify(version)

    def verify(self, version: int) -> str | None:
        """The version shows a sync that was missed, however small the update. The probe shows one that went wrong."""
        with self._trainer.accelerator.autocast():
            ours = token_logprobs(self._trainer.model, self._probe, self._trainer.accelerator.device)

        def fault() -> str | None:
            theirs, held = self.engine.logprobs([self._probe])[0], self.engine.version()
            self.probe_gap = gap = fmean(abs(a - b) for a, b in zip(ours, theirs, strict=True))
            limit = self._recipe.alarms.sync_tolerance
            if held == str(version) and gap <= limit:
                return None
            return (
                f"the sampler's weights have parted from the trainer's. It has version {held} and should have "
                f"{version}, and on a fixed probe their log-probabilities differ by {gap:.2g} (alarms.sync_tolerance "
                f"is {limit:g}). Check grpo.sync_weights and vLLM's log. If the versions agree and the gap is small, "
                "raise the tolerance"
            )

        return ranks.on_first(fault) if self._served else next(filter(None, ranks.gather(fault())), None)

    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        if self._served:
            return self.engine.sample(requests)
        return _sample_across_ranks(self.engine, requests, self._recipe.grpo.tensor_parallel)
