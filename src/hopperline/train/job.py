"""What CPT, SFT and GRPO share: the trainer's arguments, and the model that it starts from."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import LoraConfig, get_peft_model

from hopperline.domains.registry import load_domain
from hopperline.models import sizing
from hopperline.models.cpu_lora import CpuLora
from hopperline.models.loading import ModelSource
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import RANDOM_MODEL, from_config, without_network
from hopperline.recipe.training import Training
from hopperline.renderers import load_renderer
from hopperline.renderers.chat import Renderer
from hopperline.train.checkpoints import Checkpoints
from hopperline.train.sharding import prepare_process, sharding_arguments
from hopperline.workdir.files import read_growing
from hopperline.workdir.layout import METRICS, SFT_METRICS
from hopperline.workdir.receipts import checkpoints_in


@dataclass(frozen=True)
class Job:
    name: str
    """That of the model that it trains: `cpt`, `warm` (SFT) or `grpo`."""
    recipe: Recipe
    settings: Training
    start: ModelSource
    out: Path

    @property
    def table(self) -> str:
        """Where its keys are in the recipe."""
        return "grpo.warm" if self.name == "warm" else self.name

    @property
    def model_path(self) -> Path:
        return self.out / ("warm" if self.name == "warm" else "model")

    @property
    def metrics_path(self) -> Path:
        return self.out / (SFT_METRICS if self.name == "warm" else METRICS)

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.out, self.settings.keep_checkpoints)

    @cached_property
    def context_tokens(self) -> int:
        """The most that a prompt and its answer may have together, in SFT and GRPO."""
        return self.start.context_tokens(self.recipe.grpo.max_prompt_tokens + self.recipe.grpo.max_new_tokens)

    @cached_property
    def _planned(self) -> sizing.Trainer | None:
        """What `plan` says of this job, if it can size the model."""
        recipe = self.recipe
        if not (model := without_network(self.start.name) or from_config(self.start.config().to_dict())):
            return None
        return sizing.plan_trainer(recipe, model, self.name, self.settings, load_domain(recipe).has_episodes)

    @property
    def offload(self) -> str:
        if self.settings.offload != "auto":
            return self.settings.offload
        if self._planned:
            return self._planned.settings.offload
        return sizing.offloads_to_try(self.recipe, self.settings, is_sized=False)[0]

    def path_options(self) -> dict[str, Any]:
        """For a `PassTrainer`. A run that resumes keeps the path that it chose at its start."""
        settings, saved = self.settings, max(checkpoints_in(self.out), default=0)
        chosen = (row.get("attention") for row in read_growing(self.metrics_path) if row["step"] == saved)
        options = {"attention": (next(chosen, None) or "auto") if settings.attention == "auto" else settings.attention}
        if settings.activation_checkpointing != "auto" or not torch.cuda.is_available() or not self._planned:
            return options
        card = min(torch.cuda.mem_get_info()[1], self.recipe.cluster.gpu_memory_gb * 1e9)
        return options | {"checkpointing": partial(self._planned.checkpointed_layers, card)}

    def arguments(self, steps: int, accumulation: int) -> dict[str, Any]:
        settings, bf16 = self.settings, self.recipe.model.precision == "bfloat16"
        return {
            "output_dir": str(self.checkpoints.scratch),
            "run_name": f"{self.out.parent.name}-{self.name}",
            "seed": self.recipe.seed,
            "max_steps": steps,
            "per_device_train_batch_size": settings.micro_batch,
            "gradient_accumulation_steps": accumulation,
            "learning_rate": settings.learning_rate,
            "warmup_steps": int(settings.warmup * steps),
            "max_grad_norm": settings.max_grad_norm,
            "gradient_checkpointing": bool(settings.activation_checkpointing),
            "gradient_checkpointing_kwargs": {"use_reentrant": False},
            "bf16": bf16,
            "dataloader_pin_memory": torch.cuda.is_available(),
            "remove_unused_columns": False,
            "logging_steps": 1,
            "logging_nan_inf_filter": False,  # it would log a NaN as the mean of the earlier losses
            "save_strategy": "no",  # the supervisor decides
            "disable_tqdm": True,
            "report_to": self.recipe.report_to or "none",
            **sharding_arguments(
                settings.model_copy(update={"offload": self.offload}),
                bf16,
                as_if_large=self.recipe.model.name == RANDOM_MODEL,
            ),
            **prepare_process(settings),
        }

    def supervised_arguments(self, steps: int) -> dict[str, Any]:
        """For CPT and SFT, whose rows are already in the order of training."""
        settings = self.settings
        return {
            **self.arguments(steps, settings.batch_size // (settings.micro_batch * settings.workers)),
            "lr_scheduler_type": "cosine_with_min_lr",
            "lr_scheduler_kwargs": {"min_lr_rate": 0.1},
            "train_sampling_strategy": "sequential",
            "label_names": ["labels"],
        }

    def load_with_lora(self) -> Any:
        model, lora = self.load_model(), self.lora()
        # ZeRO-3 gathers a layer's weights together, so they must share one dtype.
        return get_peft_model(model, lora, autocast_adapter_dtype=self.settings.sharding != "zero3") if lora else model

    def load_model(self) -> Any:
        """Make the trainer's arguments first: under ZeRO-3, they are what makes each rank load only its shard.

        A small update is lost in bfloat16's rounding. ZeRO-3 and FSDP2 keep a float32 copy of what they train, and
        without them the weights themselves must be float32.
        """
        transformers.set_seed(self.recipe.seed)
        has_master_copy = self.settings.lora_rank or self.settings.sharding != "none"
        return self.start.weights(self.recipe.model.precision if has_master_copy else "float32")

    def renderer(self) -> Renderer:
        return load_renderer(self.start, self.recipe.model.thinking)

    def lora(self) -> Any:
        if not (rank := self.settings.lora_rank):
            return None
        config = LoraConfig(task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear")
        if self.settings.sharding == "none" and self.settings.attention == "sdpa" and not torch.cuda.is_available():
            config._register_custom_module({torch.nn.Linear: CpuLora})  # peft's documented way, despite its name
        return config
