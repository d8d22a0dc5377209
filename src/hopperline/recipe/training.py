"""The keys of stages 04 and 06."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hopperline.recipe.table import OPERATIONAL, Amount, Count, Fraction, Positive, Rate, Share, Table

_SHORTEST_SCALED_BLOCK = 512  # about two paragraphs


class Alarms(Table):
    kl: Rate = 5.0
    kl_steps: Count = 10
    collapse: Annotated[float, Field(gt=0, le=1)] = 0.9
    collapse_steps: Count = 20
    flat_steps: Count = 20  # of zero variance in every group
    sync_tolerance: Rate = 0.001


class Training(Table):
    learning_rate: Rate = 2e-5
    warmup: Annotated[float, Field(ge=0, lt=1)] = 0.05
    max_grad_norm: Rate = 1.0
    epochs: Rate = 1.0
    max_steps: Count = 0
    batch_size: Positive = 8
    micro_batch: Positive = 1
    lora_rank: Count = 0
    workers: Positive = 1
    sharding: Literal["none", "zero3", "fsdp2"] = "none"
    offload: Literal["none", "optimizer", "all", "auto"] = "none"
    attention: Annotated[Literal["auto", "fused", "flash", "sdpa", "flex", "plain"], OPERATIONAL] = "sdpa"
    activation_checkpointing: Annotated[Literal[True, False, "auto"], OPERATIONAL] = False
    deterministic: Annotated[bool, OPERATIONAL] = False
    save_every_steps: Annotated[Positive, OPERATIONAL] = 50
    save_every_minutes: Annotated[Rate, OPERATIONAL] = 30
    keep_checkpoints: Annotated[Positive, OPERATIONAL] = 3

    def steps(self, items: int, items_per_step: int) -> int:
        steps = math.ceil(self.epochs * items / items_per_step)
        return min(steps, self.max_steps or steps)


class Cpt(Training):
    block_tokens: Annotated[int, Field(ge=64)] = 2048
    min_steps: Count = 0
    fim_share: Share = 0.5
    val_every_steps: Annotated[Positive, OPERATIONAL] = 25
    val_blocks: Annotated[Positive, OPERATIONAL] = 64

    def scaled_to(self, tokens: int) -> Self:
        """A corpus that would give fewer than `min_steps` gets smaller batches, and then shorter blocks."""
        batch, block = self.batch_size, self.block_tokens
        while self.epochs * tokens < self.min_steps * batch * block:
            if batch % (2 * self.workers) == 0:
                batch //= 2
            elif block >= 2 * _SHORTEST_SCALED_BLOCK:
                block //= 2
            else:
                break
        micro_batch = math.gcd(self.micro_batch, batch // self.workers)
        return self.model_copy(update={"batch_size": batch, "block_tokens": block, "micro_batch": micro_batch})

    @model_validator(mode="after")
    def _batch_divides(self) -> Self:
        _require_multiple(
            "cpt.batch_size", self.batch_size, "cpt.micro_batch x cpt.workers", self.micro_batch * self.workers
        )
        return self


_Replayed = Annotated[float, Field(ge=0, lt=1)]


class Sft(Table):
    steps: Count = 0
    max_epochs: Amount = 0.0
    batch_size: Positive = 8
    micro_batch: Positive = 1
    learning_rate: Rate = 2e-5
    replay: _Replayed = 0.0
    siblings: Positive = 1
    mix: dict[str, Rate] = {}
    own_answers: Count = 0

    def steps_for(self, tasks: int) -> int:
        if not self.max_epochs:
            return self.steps
        return min(self.steps, math.ceil(self.max_epochs * tasks / (self.batch_size * (1 - self.replay))))


class Grpo(Training):
    learning_rate: Rate = 1e-6
    group_size: Annotated[int, Field(ge=2)] = 4
    temperature: Rate = 0.8
    kl: Amount = 0.05
    max_prompt_tokens: Positive = 3072
    max_new_tokens: Positive = 512
    sampler: Literal["transformers", "server", "colocated"] = "transformers"
    tensor_parallel: Positive = 1
    vllm_memory: Annotated[Fraction, OPERATIONAL] = 0.85
    sync_weights: bool = True
    overlap: bool = False
    sample_every_steps: Annotated[Positive, OPERATIONAL] = 5
    refills: Count = 2
    focus: bool = True  # the curriculum
    shuffle_rewards: bool = False
    replay: _Replayed = 0.0
    val_tasks: Count = 0
    val_every_steps: Positive = 25
    warm: Sft = Sft()

    @property
    def sft_training(self) -> Training:
        """SFT (`grpo.warm`) has its own steps, batch and rate. Its workers, sharding and LoRA are GRPO's."""
        own = self.warm.model_dump(include=set(Training.model_fields)) | {"max_steps": self.warm.steps}
        return Training.model_validate(self.model_dump(include=set(Training.model_fields)) | own)

    @property
    def groups_per_step(self) -> int:
        return self.batch_size // self.group_size

    @property
    def processes(self) -> int:
        """The workers and any vLLM server's processes. Each takes one GPU."""
        return self.workers + (self.tensor_parallel if self.sampler == "server" else 0)

    @model_validator(mode="after")
    def _sampler_fits(self) -> Self:
        if self.sampler == "transformers" and self.tensor_parallel > 1:
            raise ValueError('grpo.tensor_parallel needs vLLM. Set grpo.sampler to "server" or "colocated"')
        if self.sampler == "transformers" and self.sharding == "fsdp2":
            raise ValueError('grpo.sharding "fsdp2" needs vLLM. Set grpo.sampler to "server" or "colocated"')
        if self.overlap and self.sampler != "server":
            raise ValueError('grpo.overlap needs a sampler with GPUs of its own. Set grpo.sampler to "server"')
        if self.sampler == "colocated" and self.workers % self.tensor_parallel:
            raise ValueError(
                f"colocated, grpo.tensor_parallel ({self.tensor_parallel}) must divide grpo.workers ({self.workers})"
            )
        return self

    @model_validator(mode="after")
    def _batches_divide(self) -> Self:
        if self.warm.steps:
            at_once = self.warm.micro_batch * self.workers
            _require_multiple(
                "grpo.warm.batch_size", self.warm.batch_size, "grpo.warm.micro_batch x grpo.workers", at_once
            )
        _require_multiple("grpo.batch_size", self.batch_size, "grpo.group_size", self.group_size)
        if self.micro_batch % self.group_size and self.group_size % self.micro_batch:
            raise ValueError(
                f"grpo.micro_batch ({self.micro_batch}) must divide grpo.group_size ({self.group_size}), or be a "
                f"multiple of it, such as {_nearest_multiple(self.micro_batch, self.group_size)}"
            )
        return self


def _require_multiple(name: str, value: int, unit_name: str, unit: int) -> None:
    if value != (nearest := _nearest_multiple(value, unit)):
        raise ValueError(f"{name} ({value}) must be a multiple of {unit_name} ({unit}). The nearest is {nearest}")


def _nearest_multiple(value: int, unit: int) -> int:
    return max(1, round(value / unit)) * unit
