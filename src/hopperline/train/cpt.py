"""Continued pretraining, with transformers' Trainer."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from transformers import TrainingArguments

from hopperline.console import log
from hopperline.models.attention import recurrent_layers
from hopperline.train.alarms import not_finite
from hopperline.train.block_trainer import BlockTrainer
from hopperline.train.fit import fit, training_process
from hopperline.train.job import Job
from hopperline.train.metrics import Metrics
from hopperline.train.packing import Packed, pack, shuffle_blocks
from hopperline.train.supervisor import Supervisor
from hopperline.workdir.files import read_growing
from hopperline.workdir.layout import read_documents


def cpt_arguments(job: Job, steps: int) -> dict[str, Any]:
    settings = job.recipe.cpt
    return {
        **job.supervised_arguments(steps),
        "eval_strategy": "steps",
        "eval_steps": min(settings.val_every_steps, steps),
        "eval_on_start": job.checkpoints.latest() is None,
        "per_device_eval_batch_size": 1,
        "prediction_loss_only": True,
    }


def train(job: Job, workdir: Path, tables: tuple[str, str]) -> dict[str, Any]:
    """Runs on every worker. `tables` are the training side's and the validation side's."""
    wanted, seed, renderer = job.recipe.cpt, job.recipe.seed, job.renderer()
    apart = bool(recurrent_layers(job.start.config()))

    def packed_side(side: str, block_tokens: int, fim_share: float) -> Packed:
        return pack(read_documents(workdir, side), renderer, block_tokens, fim_share, seed, apart)

    packed = packed_side(tables[0], wanted.block_tokens, wanted.fim_share)
    job = replace(job, settings=(settings := wanted.scaled_to(packed.tokens)))
    if settings.block_tokens < wanted.block_tokens:
        packed = packed_side(tables[0], settings.block_tokens, settings.fim_share)
    held_out = packed_side(tables[1], settings.block_tokens, 0).blocks
    steps = settings.steps(len(packed.blocks), settings.batch_size)
    log.info(
        "cpt: %d tokens in %d blocks, %d documents as fill-in-the-middle; %d steps of %d blocks of %d",
        packed.tokens,
        len(packed.blocks),
        packed.fim_documents,
        steps,
        settings.batch_size,
        settings.block_tokens,
    )
    with training_process(job) as watchdog:
        arguments = TrainingArguments(**cpt_arguments(job, steps))
        trainer = BlockTrainer(
            settings.block_tokens,
            **job.path_options(),
            model=job.load_with_lora(),
            args=arguments,
            train_dataset=shuffle_blocks(packed.blocks, steps * settings.batch_size, seed),
            eval_dataset=shuffle_blocks(held_out, min(len(held_out), settings.val_blocks), seed),
        )

        def measure(_: Metrics) -> Metrics:
            return {"val_loss": None, **trainer.measure_speed(supervisor.step_seconds())}

        supervisor = Supervisor(job, watchdog, [not_finite("cpt")], measure)
        fit(job, trainer, supervisor)
    return {
        "tokens": packed.tokens,
        "blocks": len(packed.blocks),
        "fim_documents": packed.fim_documents,
        "steps": steps,
        "val_loss": read_growing(job.metrics_path)[-1]["val_loss"],
    }
