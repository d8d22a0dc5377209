"""What CPT and GRPO share: the trainer's arguments, the model, and the way from a start to saved weights."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, PeftModel

from hopperline.artifacts.files import atomic_folder
from hopperline.console import log
from hopperline.recipe import Recipe, Training
from hopperline.rollout.models import ModelSource
from hopperline.train.checkpoints import Checkpoints
from hopperline.train.supervisor import Supervisor

MODEL = "model"


@dataclass(frozen=True)
class Job:
    name: str
    recipe: Recipe
    settings: Training
    start: ModelSource
    out: Path

    def steps(self, items: int, items_per_step: int) -> int:
        steps = math.ceil(self.settings.epochs * items / items_per_step)
        return min(steps, self.settings.max_steps or steps)

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.out, self.settings.keep_checkpoints)

    def arguments(self, steps: int, accumulation: int) -> dict[str, Any]:
        settings = self.settings
        return {
            "output_dir": str(self.checkpoints.scratch),
            "seed": self.recipe.seed,
            "max_steps": steps,
            "per_device_train_batch_size": settings.micro_batch,
            "gradient_accumulation_steps": accumulation,
            "learning_rate": settings.learning_rate,
            "warmup_steps": int(settings.warmup * steps),
            "max_grad_norm": settings.max_grad_norm,
            "gradient_checkpointing": settings.activation_checkpointing,
            "gradient_checkpointing_kwargs": {"use_reentrant": False},
            "bf16": self.recipe.model.dtype == "bfloat16",
            "use_cpu": not torch.cuda.is_available(),
            "dataloader_pin_memory": torch.cuda.is_available(),
            "remove_unused_columns": False,
            "logging_steps": 1,
            "logging_nan_inf_filter": False,  # it would log a NaN as the mean of the earlier losses
            "save_strategy": "no",  # the supervisor decides
            "disable_tqdm": True,
            "report_to": "none",
        }

    def load_model(self) -> Any:
        """Weights that are trained stay in float32, since a small update is lost in bfloat16's rounding."""
        transformers.set_seed(self.recipe.seed)
        return self.start.weights(self.recipe.model.dtype if self.settings.lora_rank else "float32")

    def lora(self) -> Any:
        if not (rank := self.settings.lora_rank):
            return None
        return LoraConfig(task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear")

    def fit(self, trainer: Any, supervisor: Supervisor) -> None:
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.add_callback(supervisor)
        if checkpoint := self.checkpoints.latest():
            log.info("%s continues from %s", self.name, checkpoint.name)
        with supervisor.watching(checkpoint, trainer.args.max_steps):
            trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        self._save(trainer)

    def _save(self, trainer: Any) -> None:
        """LoRA is merged, so that the model loads by its path alone."""
        model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
        if isinstance(model, PeftModel):
            model = model.merge_and_unload()
        model.config.use_cache = True
        with atomic_folder(self.out / MODEL) as folder:
            model.to(getattr(torch, self.recipe.model.dtype)).save_pretrained(folder, max_shard_size="5GB")
            self.start.tokenizer().save_pretrained(folder)
