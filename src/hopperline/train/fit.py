"""From a ready trainer to saved weights."""

import math
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from hopperline.console import log
from hopperline.data.parallel import set_environment
from hopperline.errors import HopperlineError
from hopperline.models.sizing import CHECKPOINT_BYTES
from hopperline.train import ranks
from hopperline.train.job import Job
from hopperline.train.sharding import check_trainer, plain_model, size_of
from hopperline.train.supervisor import Supervisor
from hopperline.train.watchdog import Watchdog
from hopperline.workdir.files import atomic_folder, copy_contents
from hopperline.workdir.receipts import STALLS, checkpoints_in
from hopperline.workdir.seals import seal


def fit(job: Job, trainer: Any, supervisor: Supervisor, save: Callable[[Any], None] | None = None) -> None:
    """Trains under the supervisor, and saves the last step's model. `save`, if given, chooses what is saved."""
    check_trainer(trainer, job.settings)
    trainer.remove_callback(transformers.PrinterCallback)
    # Before the trackers of `report_to`, so that they get what it adds to the log.
    trainer.callback_handler.callbacks.insert(1, supervisor)
    steps = trainer.args.max_steps
    checkpoint_bytes = CHECKPOINT_BYTES * sum(size_of(p) for p in trainer.model.parameters() if p.requires_grad)
    with supervisor.watch(steps, checkpoint_bytes, lambda: trainer.snapshot):
        ranks.on_first(lambda: _require_room(job, trainer.model, steps, checkpoint_bytes))
        if checkpoint := ranks.on_first(job.checkpoints.latest):
            log.info("%s continues from %s", job.name, checkpoint.name)
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        if supervisor.ending:
            raise supervisor.ending
        if save:
            save(trainer)
        else:
            save_model(job, trainer, job.model_path)


@contextmanager
def training_process(job: Job) -> Iterator[Watchdog]:
    """Wraps all that a worker does."""
    cluster, stacks = job.recipe.cluster, job.out / STALLS / f"rank-{ranks.rank()}.txt"
    logs = os.environ.get("TENSORBOARD_LOGGING_DIR", str(job.out / "tensorboard"))
    torch.backends.cuda.enable_cudnn_sdp(False)  # it makes a new plan for each new length
    plans_memory = job.settings.activation_checkpointing == "auto"
    torch.use_deterministic_algorithms(job.settings.deterministic)
    torch.utils.deterministic.fill_uninitialized_memory = False
    try:
        with (
            set_environment({"TENSORBOARD_LOGGING_DIR": logs}),
            closing(Watchdog(stacks, cluster.stall_minutes * 60, ranks.count() == 1)) as watchdog,
        ):
            if ranks.count() > 1:
                # Loading is the first traffic between nodes. This ends after the wait for vLLM, and before the process
                # group's own timeout, which would show no stack.
                watchdog.reset((cluster.wait_minutes + cluster.stall_minutes / 2) * 60)
            yield watchdog
    except (torch.OutOfMemoryError, MemoryError) as error:
        step = max(checkpoints_in(job.out), default=None)
        raise HopperlineError(
            f"{job.name} ran out of memory ({str(error).partition('. ')[0]}). Lower {job.table}.micro_batch"
            f"{f' and add --resume-from {step}' if step else ''}, or see what else to change with `hopperline plan`."
            + (f" Or set {job.table.partition('.')[0]}.activation_checkpointing = true." if plans_memory else "")
        ) from None


def _require_room(job: Job, model: Any, steps: int, checkpoint_bytes: int) -> None:
    """A new checkpoint is written before an old one goes, so there is one more than is kept."""
    settings = job.settings
    at_once = min(settings.keep_checkpoints + 1, math.ceil(steps / settings.save_every_steps))
    more = max(0, at_once - len(checkpoints_in(job.out)))
    model_bytes = sum(map(size_of, model.parameters())) * getattr(torch, job.recipe.model.precision).itemsize
    if job.name == "grpo" and job.recipe.grpo.val_tasks:
        model_bytes *= 2  # the best so far, and its copy
    job.checkpoints.require_room(more * checkpoint_bytes + model_bytes, f"{more} checkpoints and the model")


def save_model(job: Job, trainer: Any, path: Path) -> None:
    """As plain safetensors with LoRA merged, so that the model loads by its path alone."""
    dtype = getattr(torch, job.recipe.model.precision)
    weights = {name: weight.cpu() for name, weight in trainer.whole_weights(dtype) if ranks.rank() == 0}

    def write(folder: Path) -> None:
        plain = plain_model(trainer.model)
        # Weights go back to their published layout. But MXFP4's way back would lose every expert, and the text part of
        # a multimodal model would get names that vLLM passes over in silence.
        as_published = not job.start.is_mxfp4() and not job.start.is_multimodal
        plain.save_pretrained(folder, state_dict=dict(weights), max_shard_size="5GB", save_original_format=as_published)
        # Training changes the configuration's cache, padding and dtype. The start's is the one to hand on.
        config = job.start.config()
        config.dtype, config.architectures = dtype, plain.config.architectures
        vars(config).pop("quantization_config", None)  # the weights are plain now
        config.save_pretrained(folder)
        job.start.tokenizer().save_pretrained(folder)

    def save() -> None:
        with atomic_folder(path) as folder:
            try:
                write(folder)
            except SafetensorError:  # some FUSE volumes refuse its writer, and accept a plain copy
                with tempfile.TemporaryDirectory(prefix="hopperline-") as local:
                    write(Path(local))
                    copy_contents(Path(local), folder)
            seal(job.out, folder, path.name)

    ranks.on_first(save)
