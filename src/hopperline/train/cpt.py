"""Continued pretraining, with transformers' Trainer."""

from dataclasses import replace
from typing import Any

from transformers import TrainingArguments

from hopperline.console import log
from hopperline.train.alarms import not_finite
from hopperline.train.block_trainer import BlockTrainer
from hopperline.train.fit import fit, training_process
from hopperline.train.job import Job
from hopperline.train.metrics import Metrics
from hopperline.train.packing import shuffle_blocks
from hopperline.train.supervisor import Supervisor
from hopperline.train.tokenized import CorpusSize, TokenizedCorpus
from hopperline.workdir.files import read_growing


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


def train(job: Job, corpus: TokenizedCorpus, size: CorpusSize) -> dict[str, Any]:
    """Runs on every worker."""
    seed, blocks, held_out = job.recipe.seed, corpus.blocks("train"), corpus.blocks("val")
    job = replace(job, settings=(settings := job.recipe.cpt.scaled_to(size.tokens)))
    steps = settings.steps(len(blocks), settings.batch_size)
    log.info(
        "cpt: %d tokens in %d blocks, %d documents as fill-in-the-middle; %d steps of %d blocks of %d",
        size.packed_tokens,
        len(blocks),
        size.fim_documents,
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
            train_dataset=shuffle_blocks(blocks, steps * settings.batch_size, seed),
            eval_dataset=shuffle_blocks(held_out, min(len(held_out), settings.val_blocks), seed),
        )

        def measure(_: Metrics) -> Metrics:
            return {"val_loss": None, **trainer.measure_speed(supervisor.step_seconds())}

        supervisor = Supervisor(job, watchdog, [not_finite("cpt")], measure)
        fit(job, trainer, supervisor)
    return {
        "tokens": size.packed_tokens,
        "blocks": len(blocks),
        "fim_documents": size.fim_documents,
        "steps": steps,
        "val_loss": read_growing(job.metrics_path)[-1]["val_loss"],
    }
