"""Watches a trainer: records each step, and decides when to save and when to stop.

Each rank forms its own view of a step, and all then act on the union, since a rank that stopped alone would hang the
rest.
"""

import resource
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from hopperline.console import log, progress
from hopperline.errors import AlarmError, Terminated
from hopperline.recipe.training import Training
from hopperline.rollout.prefetcher import run_in_background
from hopperline.train import ranks
from hopperline.train.alarms import Alarm
from hopperline.train.job import Job
from hopperline.train.metrics import Metrics, encode_row, log_line
from hopperline.train.prometheus import serve_metrics
from hopperline.train.snapshot import Snapshot
from hopperline.train.watchdog import Watchdog
from hopperline.workdir.files import atomic_file, read_growing, remove
from hopperline.workdir.receipts import STOP, checkpoints_in

_STEPS_FOR_PACE = 50  # enough to hold a save and a validation
_QUICK_SAVE_SECONDS = 30
_WORK_A_SAVE = 10  # after a slower save, training goes on this many times as long before the next
_SLOWEST_WRITING = 50e6  # bytes a second


@dataclass(frozen=True)
class _RankView:
    alarm: str | None
    healthy: bool
    stop_requested: bool
    save_is_due: bool
    peak_memory_gb: float


class Supervisor(TrainerCallback):
    def __init__(
        self,
        job: Job,
        watchdog: Watchdog,
        alarms: Sequence[Alarm],
        measure: Callable[[Metrics], Metrics],
        save_state: Callable[[Path], None] = lambda _: None,
    ) -> None:
        """`measure` makes a step's own metrics from the trainer's log. `save_state` adds to a checkpoint."""
        self._job, self._alarms, self._measure, self._save_state = job, alarms, measure, save_state
        self._watchdog = watchdog
        self._history: list[Metrics] = []
        self._step_began = self._last_saved = time.monotonic()
        self._step_ends: deque[float] = deque(maxlen=_STEPS_FOR_PACE + 1)
        self._healthy = True
        self._save_began = self._save_seconds = 0.0
        self._writing: Future[None] | None = None
        """A checkpoint that is on its way to the volume."""
        self.ending: BaseException | None = None
        """What to raise once the trainer has returned, if it was stopped early."""

    @contextmanager
    def watch(self, steps: int, checkpoint_bytes: int, snapshot: Callable[[], Snapshot | None]) -> Iterator[None]:
        job, self._checkpoint_bytes, self._snapshot = self._job, checkpoint_bytes, snapshot
        self._history = ranks.on_first(self._rewind)
        served = nullcontext(lambda _: None) if ranks.rank() else serve_metrics(job.out.parent.name, job.name)
        with progress(job.name, steps, len(self._history), lines=False) as self._advance, served as self._publish:
            try:
                yield
            finally:  # a step that fails need not cost the checkpoint before it
                wait([self._writing] if self._writing else [], _QUICK_SAVE_SECONDS)

    def _rewind(self) -> list[Metrics]:
        """Forgets the steps after the last checkpoint, since they will be trained again, and returns the rest."""
        remove(self._job.checkpoints.scratch)
        saved = max(checkpoints_in(self._job.out), default=0)
        rows = [row for row in read_growing(self._job.metrics_path) if row["step"] <= saved]
        with atomic_file(self._job.metrics_path) as file:
            file.writelines(map(encode_row, rows))
        return rows

    def allow_time(self) -> None:
        """Call before work between steps. It may then take as long as a step, before it counts as a stall."""
        self._watchdog.reset()

    def step_seconds(self) -> float:
        return time.monotonic() - self._step_began

    def alarm(self, step: int, cause: str) -> AlarmError:
        job = self._job
        healthy = job.checkpoints.last_healthy()
        way_on = (
            f"The last healthy checkpoint is kept. To go on from it, add --resume-from {healthy}"
            if healthy
            else "There is no healthy checkpoint yet, so it has to start again"
        )
        return AlarmError(f"Alarm: {job.name} stopped at step {step}: {cause}. {way_on}.")

    def on_train_begin(self, args: Any, state: Any, control: Any, lr_scheduler: Any, **_: Any) -> None:
        """A checkpoint brings back its own rate, and the recipe's may have been changed since."""
        groups, step = lr_scheduler.optimizer.param_groups, state.global_step
        lr_scheduler.base_lrs = [args.learning_rate] * len(groups)
        for group, factor in zip(groups, lr_scheduler.lr_lambdas, strict=True):
            group["lr"] = args.learning_rate * factor(step)
        lr_scheduler._last_lr = [group["lr"] for group in groups]
        state.compute_steps(args, state.max_steps)  # it brings back its own schedule of evaluations too
        self._watchdog.reset()
        self._last_saved = time.monotonic()

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._watchdog.reset()
        self._step_began = time.monotonic()

    def on_log(self, args: Any, state: Any, control: Any, logs: Metrics, **_: Any) -> None:
        if "loss" not in logs:
            return
        step = state.global_step
        row = {
            "step": step,
            "loss": logs["loss"],
            "grad_norm": None if logs.get("grad_norm") is None else float(logs["grad_norm"]),
            "learning_rate": logs["learning_rate"],
            "seconds": self.step_seconds(),
            **self._measure(logs),
        }
        self._step_ends.append(now := time.monotonic())
        pace = (now - self._step_ends[0]) / (len(self._step_ends) - 1) if len(self._step_ends) > 1 else row["seconds"]
        row["seconds_left"] = pace * (state.max_steps - step)
        self._history.append(row)
        views = ranks.gather(self._view(step))
        row["peak_memory_gb"] = max(view.peak_memory_gb for view in views)
        logs |= {key: value for key, value in row.items() if isinstance(value, float)}  # for `report_to`
        logs |= {f"{key}/{part}": value for key in ("rewards", "times") for part, value in row.get(key, {}).items()}

        # After the last step the model itself is saved, and a trainer that resumed there would take one step more.
        more_to_do = step < state.max_steps
        self._healthy = all(view.healthy for view in views)
        cause = next((view.alarm for view in views if view.alarm), None)
        if cause or (self._writing and self._writing.done()):
            self._finish_saving()
        if cause:
            self.ending, control.should_save = self.alarm(step, cause), False
        else:
            stopping = more_to_do and any(view.stop_requested for view in views)
            self.ending = Terminated() if stopping else None
            control.should_save = stopping or (more_to_do and any(view.save_is_due for view in views))
        control.should_training_stop |= self.ending is not None
        if not control.should_evaluate:
            self._record(state)
        if control.should_save:
            self._finish_saving()
            self._save_began = time.monotonic()
            self._allow_a_save()
            ranks.on_first(lambda: self._job.checkpoints.require_room(self._checkpoint_bytes, "the next checkpoint"))

    def _view(self, step: int) -> _RankView:
        streaks = [(alarm, streak) for alarm in self._alarms if (streak := alarm.streak(self._history))]
        return _RankView(
            alarm=next((f"{alarm.what}. {alarm.advice}" for alarm, streak in streaks if streak >= alarm.steps), None),
            healthy=not streaks,
            stop_requested=(self._job.out / STOP).exists(),
            save_is_due=save_is_due(self._job.settings, step, *self._since_saving()),
            peak_memory_gb=_peak_memory_bytes() / 1e9,
        )

    def _since_saving(self) -> tuple[float, float]:
        """The seconds since the last save, and those that it held training up. One under way would hold the next."""
        now = time.monotonic()
        return (0, now - self._save_began) if self._writing else (now - self._last_saved, self._save_seconds)

    def _allow_a_save(self) -> None:
        self._watchdog.reset(60 * self._job.recipe.cluster.stall_minutes + self._checkpoint_bytes / _SLOWEST_WRITING)

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Metrics, **_: Any) -> None:
        if state.global_step == 0:
            log.info("%s before training  val_loss %.4f", self._job.name, metrics["eval_loss"])
        else:
            self._history[-1]["val_loss"] = metrics["eval_loss"]
            self._record(state)

    def _record(self, state: Any) -> None:
        if ranks.rank() == 0:
            with self._job.metrics_path.open("ab") as file:
                file.write(encode_row(self._history[-1]))
            log.info("%s", log_line(self._job.name, self._history[-1], state.max_steps))
            self._publish(self._history[-1])
            self._advance(1)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        step, healthy, snapshot = state.global_step, self._healthy, self._snapshot()
        group = self._writers if snapshot else None

        def write() -> None:
            if snapshot:
                snapshot.write()
            ranks.gather(None, group)  # every shard is written
            if ranks.rank() == 0:
                self._job.checkpoints.publish(step, healthy)
            ranks.gather(None, group)

        ranks.gather(None)  # the folder is there
        ranks.on_first(lambda: self._save_state(self._job.checkpoints.unpublished(step)))
        if snapshot:
            self._writing = run_in_background(write)
        else:
            write()
        self._last_saved = time.monotonic()
        self._save_seconds = self._last_saved - self._save_began

    @cached_property
    def _writers(self) -> Any:
        """A group of their own, since the trainer's collective calls go on meanwhile."""
        return ranks.tcp_group()

    def _finish_saving(self) -> None:
        if written := self._writing:
            self._allow_a_save()
            self._writing = None
            written.result()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._finish_saving()
        self._watchdog.reset()  # for saving the model


def save_is_due(settings: Training, step: int, seconds_since: float, last_save_seconds: float) -> bool:
    """A large model's save takes many minutes on a slow volume, and without ZeRO-3 it holds training up."""
    if last_save_seconds > _QUICK_SAVE_SECONDS and seconds_since < _WORK_A_SAVE * last_save_seconds:
        return False
    return step % settings.save_every_steps == 0 or seconds_since >= settings.save_every_minutes * 60


def _peak_memory_bytes() -> int:
    """On a GPU, what torch has held there. On a CPU, the process's resident memory."""
    if torch.cuda.is_available():
        return torch.cuda.max_memory_reserved()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
