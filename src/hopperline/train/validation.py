"""Evaluation during GRPO, on a slice of the training side, and the best model that it has found."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from hopperline.console import log
from hopperline.records import Task
from hopperline.rollout.trajectory import TrajectoryGroup, pass_rate
from hopperline.train import ranks
from hopperline.train.fit import save_model
from hopperline.train.job import Job
from hopperline.train.metrics import Metrics
from hopperline.workdir.files import atomic_folder, copy_contents, read_growing, remove
from hopperline.workdir.receipts import CHECKPOINTS, checkpoints_in


class Validation:
    """Every rank must make each call.

    A model that is the best so far is saved beside the checkpoints, as `best-STEP`. So the best as of any step is the
    last one saved by then, whichever checkpoint the run goes on from.
    """

    def __init__(
        self, job: Job, tasks: Sequence[Task], play: Callable[[Sequence[Task]], list[TrajectoryGroup]], steps: int
    ) -> None:
        self._job, self._play, self._steps = job, play, steps
        self._tasks = sorted(tasks, key=lambda task: len(task.prompt_text))
        self._best_step, self._best_reward = ranks.on_first(self._rewind)

    def _saved(self) -> dict[int, Path]:
        return {int(path.name.partition("-")[2]): path for path in (self._job.out / CHECKPOINTS).glob("best-*")}

    def _rewind(self) -> tuple[int, float]:
        resumed = max(checkpoints_in(self._job.out), default=0)
        for step, path in self._saved().items():
            if step > resumed:
                remove(path)
        rewards = {row["step"]: row.get("val_reward") for row in read_growing(self._job.metrics_path)}
        best = max(self._saved(), default=0)
        return best, float("-inf") if (reward := rewards.get(best)) is None else reward

    def is_due(self, step: int) -> bool:
        return bool(self._tasks) and (step % self._job.recipe.grpo.val_every_steps == 0 or step == self._steps)

    def measure(self) -> Metrics:
        groups = self._play(self._tasks)
        return {"val_reward": fmean(group.rewards[0] for group in groups), "val_pass_rate": pass_rate(groups)}

    def offer(self, step: int, reward: float, trainer: Any) -> None:
        """Keeps this step's model if it is the best so far. A tie goes to the later, which has had more training."""
        if reward < self._best_reward:
            return
        self._best_step, self._best_reward = step, reward
        if step < self._steps:
            save_model(self._job, trainer, self._job.out / CHECKPOINTS / f"best-{step}")
            ranks.on_first(self._prune)

    def _prune(self) -> None:
        saved = self._saved()
        moments = [*self._job.checkpoints.unpublished_steps(), *checkpoints_in(self._job.out), self._steps]
        needed = {max((step for step in saved if step <= moment), default=0) for moment in moments}
        for step in saved.keys() - needed:
            remove(saved[step])

    @property
    def chosen_step(self) -> int:
        return self._best_step or self._steps

    def save_chosen(self, trainer: Any) -> None:
        def copy() -> None:  # and not a move: until the receipt is written, a kill goes back to a checkpoint
            with atomic_folder(self._job.model_path) as folder:
                copy_contents(self._saved()[self._best_step], folder)

        if self._tasks:
            log.info("grpo keeps step %d, which has the best val_reward: %.3f", self._best_step, self._best_reward)
        if self.chosen_step == self._steps:
            save_model(self._job, trainer, self._job.model_path)
        else:
            ranks.on_first(copy)
