"""Supplies each GRPO step's groups. They are rolled out then, or with `grpo.overlap` during the step before."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from hopperline.records import Task
from hopperline.rollout.prefetcher import Prefetcher
from hopperline.rollout.process import RolloutProcess
from hopperline.rollout.runner import RolloutRunner
from hopperline.rollout.stopwatch import Stopwatch
from hopperline.rollout.trajectory import Batch, TrajectoryGroup
from hopperline.train import ranks
from hopperline.train.job import Job
from hopperline.train.task_sampler import TaskSampler
from hopperline.workdir.files import atomic_file, write_json

T = TypeVar("T")

ROLLOUT_STATE = "rollout.json"
_BATCH_AHEAD = "ahead.json"
_BATCH = TypeAdapter(Batch)


class BatchFeed:
    """Every rank must make each call but `save`. With a server, the first rank plays alone and hands the result on."""

    def __init__(
        self,
        job: Job,
        tasks: Sequence[Task],
        make_runner: Callable[[], RolloutRunner],
        steps: int,
        stopwatch: Stopwatch,
    ) -> None:
        """The runner gives one greedy trajectory for each task. `stopwatch` gets the seconds that a step spends here.

        With overlap, `make_runner` is sent to the process that plays the batches.
        """
        runner = make_runner()
        self._settings = settings = job.recipe.grpo
        self._steps, self._served = steps, settings.sampler == "server"
        self._stopwatch, self._rollout_stopwatch = stopwatch, Stopwatch()
        self._greedy = runner if self._served else replace(runner, once=ranks.on_first)
        self.overlapped: dict[str, float] = {}
        """The seconds that the last batch took, if they passed during the step before."""
        checkpoint = job.checkpoints.latest()
        saved = checkpoint and checkpoint / _BATCH_AHEAD
        self._prefetcher = Prefetcher(_BATCH.validate_json(saved.read_bytes()) if saved and saved.exists() else None)
        options: dict[str, Any] = {"temperature": settings.temperature, "group_size": settings.group_size}
        self._process = RolloutProcess(lambda: replace(make_runner(), **options), self._rollout_stopwatch)
        here = replace(self._greedy, stopwatch=self._rollout_stopwatch, **options)
        sampling = self._process if settings.overlap else here
        self._task_sampler = TaskSampler(tasks, sampling, job.recipe.seed, settings)
        if checkpoint:
            self._task_sampler.restore(json.loads((checkpoint / ROLLOUT_STATE).read_text()))

    def _on_every_rank(self, work: Callable[[], T]) -> T:
        return ranks.on_first(work) if self._served else work()

    def wait_until_idle(self) -> None:
        """Call before the sampler is given new weights, so that no answer has tokens of two versions."""
        if self._settings.overlap:
            with self._stopwatch.timing("waiting"):
                ranks.on_first(lambda: bool(self._prefetcher.wait()))

    def next_batch(self, step: int, wait_for_sync: Callable[[], object] = lambda: None) -> Batch:
        """The sampler must be idle. Once `wait_for_sync` has returned, it must have the weights of `step`."""
        batch, lap, prefetched = self._on_every_rank(partial(self._take_or_play, step, wait_for_sync))
        self.overlapped = lap if prefetched else {}
        for part, seconds in {} if prefetched else lap.items():
            self._stopwatch.add(part, seconds)
        return batch

    def _take_or_play(self, step: int, wait_for_sync: Callable[[], object]) -> tuple[Batch, dict[str, float], bool]:
        def play() -> Batch:
            wait_for_sync()
            return self._task_sampler.next_batch(self._settings.groups_per_step, weights_version=step)

        ready = self._prefetcher.take()
        batch, lap = ready or play(), dict(self._rollout_stopwatch.lap())
        if self._settings.overlap and step + 1 < self._steps:
            self._prefetcher.start(play)
        return batch, lap, ready is not None

    def play_greedily(self, tasks: Sequence[Task]) -> list[TrajectoryGroup]:
        """One greedy trajectory for each task, as in stage 07. The sampler must be idle."""
        return self._on_every_rank(lambda: self._greedy.play(tasks))

    def save(self, checkpoint: Path) -> None:
        """Call on the first rank. A prefetched batch is saved too, so that a resumed run matches an unbroken one."""
        if batch := self._prefetcher.wait():
            with atomic_file(checkpoint / _BATCH_AHEAD) as file:
                file.write(_BATCH.dump_json(batch, by_alias=True))
        write_json(checkpoint / ROLLOUT_STATE, self._task_sampler.state())

    def close(self) -> None:
        self._process.close()
