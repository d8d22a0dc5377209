"""Watches a trainer: records each step, and decides when to save and when to stop."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from hopperline.artifacts.files import remove
from hopperline.console import log, progress
from hopperline.errors import AlarmError, Terminated
from hopperline.recipe import Training
from hopperline.train.checkpoints import Checkpoints, step_of
from hopperline.train.metrics import Metrics, MetricsFile, log_line


class Supervisor(TrainerCallback):
    def __init__(
        self,
        name: str,
        settings: Training,
        checkpoints: Checkpoints,
        measure: Callable[[Metrics], Metrics],
        save_state: Callable[[Path], None] = lambda _: None,
    ) -> None:
        """`measure` makes a step's own metrics from the trainer's log. `save_state` adds to a checkpoint."""
        self._name, self._settings, self._checkpoints = name, settings, checkpoints
        self._measure, self._save_state = measure, save_state
        self._file = MetricsFile(checkpoints.out)
        self._advance: Callable[[int], None] = lambda _: None
        self._row: Metrics = {}
        self._step_began = 0.0
        self._terminated = False
        self._alarm: str | None = None

    @contextmanager
    def watching(self, checkpoint: Path | None, steps: int) -> Iterator[None]:
        done = step_of(checkpoint) if checkpoint else 0
        self._file.rewind(done)
        remove(self._checkpoints.scratch)
        previous = signal.signal(signal.SIGTERM, self._on_sigterm)
        try:
            with progress(self._name, steps, done, lines=False) as self._advance:
                yield
        finally:
            signal.signal(signal.SIGTERM, previous)
        if self._alarm:
            raise AlarmError(self._alarm)
        if self._terminated:
            raise Terminated

    def _on_sigterm(self, *_: object) -> None:
        self._terminated = True

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._step_began = time.monotonic()

    def on_log(self, args: Any, state: Any, control: Any, logs: Metrics, **_: Any) -> None:
        if "loss" not in logs:
            return
        step = state.global_step
        self._row = {
            "step": step,
            "loss": logs["loss"],
            "grad_norm": logs.get("grad_norm"),
            "learning_rate": logs["learning_rate"],
            "seconds": time.monotonic() - self._step_began,
            **self._measure(logs),
        }
        if not math.isfinite(logs["loss"]):
            self._alarm = f"{self._name} stopped at step {step}: the loss is not finite. Lower its learning_rate."
        control.should_training_stop |= self._terminated or self._alarm is not None
        due = step % self._settings.save_every_steps == 0 or self._terminated
        # The model is saved after the last step anyway, and a trainer that resumed there would take one step more.
        control.should_save = due and not self._alarm and step < state.max_steps
        self._terminated &= step < state.max_steps
        if not control.should_evaluate:
            self._record(state)

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Metrics, **_: Any) -> None:
        if state.global_step == 0:
            log.info("%s before training  val_loss %.4f", self._name, metrics["eval_loss"])
        else:
            self._row["val_loss"] = metrics["eval_loss"]
            self._record(state)

    def _record(self, state: Any) -> None:
        self._file.append(self._row)
        log.info("%s", log_line(self._name, self._row, state.max_steps))
        self._advance(1)

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._save_state(self._checkpoints.unpublished(state.global_step))
        self._checkpoints.publish(state.global_step)
