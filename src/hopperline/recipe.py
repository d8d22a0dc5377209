"""The typed configuration. docs/recipes.md describes every key, and a test keeps the two in step."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hopperline.architecture import Architecture, without_network

SAMPLE_SOURCE = "hopperline:sample"

Positive = Annotated[int, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Amount = Annotated[float, Field(ge=0)]
Name = Annotated[str, Field(min_length=1)]

OPERATIONAL = "operational"
"""Marks a key that cannot change a stage's output, so that changing it does not run the stage again."""


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)


class Source(Table):
    location: Name
    name: Annotated[str, Field(pattern=r"^(\w[\w.-]*)?$")] = ""
    ref: str = ""
    license: str = ""
    required: bool = True


class Model(Table):
    name: Name = "HuggingFaceTB/SmolLM2-135M"
    revision: Name = "main"
    dtype: Literal["float32", "bfloat16"] = "float32"


class Cluster(Table):
    nodes: Positive = 1
    gpus_per_node: Count = 0
    gpu_memory_gb: Rate = 80
    max_restarts: Count = 3
    wait_minutes: Rate = 30
    stall_minutes: Rate = 30


class Alarms(Table):
    kl: Rate = 5.0
    kl_steps: Count = 10
    collapse: Annotated[float, Field(gt=0, le=1)] = 0.9
    collapse_steps: Count = 20
    flat_steps: Count = 20
    sync_tolerance: Rate = 0.001


class Collect(Table):
    sources: Annotated[list[Source], Field(min_length=1)] = [Source(location=SAMPLE_SOURCE)]
    max_file_bytes: Positive = 5_000_000


class Data(Table):
    min_lines: Positive = 5
    duplicate_similarity: Annotated[float, Field(ge=0.4, le=1)] = 0.8
    related_similarity: Annotated[float, Field(ge=0.4, le=1)] = 0.5
    val_fraction: Fraction = 0.1
    min_held_out: Positive = 8

    @model_validator(mode="after")
    def _duplicates_are_related(self) -> Self:
        if self.related_similarity > self.duplicate_similarity:
            raise ValueError(
                f"data.related_similarity can be at most data.duplicate_similarity, {self.duplicate_similarity}"
            )
        return self


class TaskLimits(Table):
    max_tasks: Positive = 200
    max_tasks_per_document: Positive = 20
    max_prompt_chars: Annotated[int, Field(ge=300)] = 6000
    max_answer_chars: Annotated[int, Field(ge=80)] = 1500


class Benchmarks(TaskLimits):
    suites: list[str] = []


class RlPrompts(TaskLimits):
    max_tasks: Positive = 20_000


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
    offload: Literal["none", "optimizer", "all"] = "none"
    activation_checkpointing: Annotated[bool, OPERATIONAL] = False
    save_every_steps: Annotated[Positive, OPERATIONAL] = 50
    save_every_minutes: Annotated[Rate, OPERATIONAL] = 30
    keep_checkpoints: Annotated[Positive, OPERATIONAL] = 3

    def steps(self, items: int, items_per_step: int) -> int:
        steps = math.ceil(self.epochs * items / items_per_step)
        return min(steps, self.max_steps or steps)


class Cpt(Training):
    block_tokens: Annotated[int, Field(ge=64)] = 2048
    fim_share: Share = 0.5
    val_every_steps: Annotated[Positive, OPERATIONAL] = 25
    val_blocks: Annotated[Positive, OPERATIONAL] = 64

    @model_validator(mode="after")
    def _batch_divides(self) -> Self:
        if self.batch_size % (at_once := self.micro_batch * self.workers):
            raise ValueError(
                f"cpt.batch_size ({self.batch_size}) must be a multiple of cpt.micro_batch x cpt.workers ({at_once}). "
                f"The nearest is {_nearest_multiple(self.batch_size, at_once)}"
            )
        return self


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
    sample_every_steps: Annotated[Positive, OPERATIONAL] = 5

    @property
    def groups_per_step(self) -> int:
        return self.batch_size // self.group_size

    @property
    def processes(self) -> int:
        """Each takes one GPU."""
        return self.workers + (self.tensor_parallel if self.sampler == "server" else 0)

    @model_validator(mode="after")
    def _sampler_fits(self) -> Self:
        if self.sampler == "transformers" and self.tensor_parallel > 1:
            raise ValueError('grpo.tensor_parallel needs vLLM. Set grpo.sampler to "server" or "colocated"')
        if self.sampler == "transformers" and self.sharding == "fsdp2":
            raise ValueError('grpo.sharding "fsdp2" needs vLLM. Set grpo.sampler to "server" or "colocated"')
        if self.sampler == "colocated" and self.workers % self.tensor_parallel:
            raise ValueError(
                f"colocated, grpo.tensor_parallel ({self.tensor_parallel}) must divide grpo.workers ({self.workers})"
            )
        return self

    @model_validator(mode="after")
    def _groups_are_whole(self) -> Self:
        if self.batch_size % self.group_size:
            raise ValueError(
                f"grpo.batch_size ({self.batch_size}) must be a multiple of grpo.group_size ({self.group_size}). "
                f"The nearest is {_nearest_multiple(self.batch_size, self.group_size)}"
            )
        if self.micro_batch % self.group_size and self.group_size % self.micro_batch:
            raise ValueError(
                f"grpo.micro_batch ({self.micro_batch}) must divide grpo.group_size ({self.group_size}), or be a "
                f"multiple of it, such as {_nearest_multiple(self.micro_batch, self.group_size)}"
            )
        return self


class Eval(Table):
    context_tokens: Annotated[int, Field(ge=16)] = 4096
    max_new_tokens: Positive = 512
    perplexity_windows: Count = 0
    batch_size: Positive = 8
    sampler: Literal["transformers", "server"] = "transformers"
    tensor_parallel: Positive = 1
    vllm_memory: Annotated[Fraction, OPERATIONAL] = 0.85

    @model_validator(mode="after")
    def _sampler_fits(self) -> Self:
        if self.sampler == "transformers" and self.tensor_parallel > 1:
            raise ValueError('eval.tensor_parallel needs vLLM. Set eval.sampler to "server"')
        return self


class Recipe(Table):
    description: str = ""
    domain: str = "cobol"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    rewards: dict[str, Amount] = {}
    report_to: Annotated[list[Literal["trackio", "tensorboard", "wandb", "mlflow"]], OPERATIONAL] = []
    model: Model = Model()
    cluster: Cluster = Cluster()
    alarms: Alarms = Alarms()
    collect: Collect = Collect()
    data: Data = Data()
    benchmarks: Benchmarks = Benchmarks()
    cpt: Cpt = Cpt()
    rl_prompts: RlPrompts = RlPrompts()
    grpo: Grpo = Grpo()
    eval: Eval = Eval()

    @property
    def needs_ray(self) -> bool:
        """On GPUs, vLLM needs it too: only the end of a worker's process gives the card back for the next stage."""
        if self.cluster.gpus_per_node and {self.grpo.sampler, self.eval.sampler} != {"transformers"}:
            return True
        return self.grpo.processes > 1 or self.cpt.workers > 1 or {self.cpt.sharding, self.grpo.sharding} != {"none"}

    @model_validator(mode="after")
    def _job_can_run(self) -> Self:
        faults = [*self._sharding_faults(), *self._gpu_faults()]
        if self.grpo.sampler == "colocated" and self.alarms.sync_tolerance < 0.01:
            faults.append("colocated vLLM always computes in 16 bits, so set alarms.sync_tolerance to 0.02 or more")
        if architecture := without_network(self.model.name):
            faults += self.model_faults(architecture)
        if faults:
            raise ValueError(".\n  ".join(faults))
        return self

    def _sharding_faults(self) -> Iterator[str]:
        for name, table in (("cpt", self.cpt), ("grpo", self.grpo)):
            if table.sharding == "none" and table.offload != "none":
                yield f'{name}.offload needs {name}.sharding to be "zero3" or "fsdp2"'
            if table.sharding == "fsdp2" and table.offload == "optimizer":
                yield f'FSDP2 offloads weights and optimizer together. Set {name}.offload to "all" or "none"'
            if not self.cluster.gpus_per_node and (table.sharding == "fsdp2" or table.offload != "none"):
                yield f"FSDP2 and {name}.offload need GPUs, and cluster.gpus_per_node is 0"

    def _gpu_faults(self) -> Iterator[str]:
        if not (per_node := self.cluster.gpus_per_node):
            return
        total = per_node * self.cluster.nodes
        have = f"cluster.nodes x cluster.gpus_per_node is {total}"
        if self.cpt.workers > total:
            yield f"cpt.workers needs {self.cpt.workers} GPUs, and {have}"
        if self.grpo.processes > total:
            yield f"grpo.workers, with any vLLM server, needs {self.grpo.processes} GPUs, and {have}"
        for name, size in (("grpo", self.grpo.tensor_parallel), ("eval", self.eval.tensor_parallel)):
            if size > per_node:
                yield f"{name}.tensor_parallel needs {size} GPUs on one node, and cluster.gpus_per_node is {per_node}"

    def model_faults(self, model: Architecture) -> Iterator[str]:
        """A model on the Hub is not known on loading, so this is asked again before a run."""
        for name, size in (("grpo", self.grpo.tensor_parallel), ("eval", self.eval.tensor_parallel)):
            if not model.fits_tensor_parallel(size):
                best = max(smaller for smaller in range(1, size) if model.fits_tensor_parallel(smaller))
                yield (
                    f"{name}.tensor_parallel ({size}) does not divide the attention heads of {self.model.name} "
                    f"({model.num_attention_heads}, and {model.key_value_heads} for keys). The nearest is {best}"
                )
        if self.cpt.block_tokens > (context := model.max_position_embeddings):
            yield f"cpt.block_tokens is {self.cpt.block_tokens}, and the context of {self.model.name} is {context}"

    def settings(self, *prefixes: str) -> dict[str, Any]:
        """The dotted keys under these tables or names that can change a stage's output, as JSON values."""
        return {
            key: value
            for key, value, operational in flatten(self)
            if not operational and (not prefixes or any(f"{key}.".startswith(f"{prefix}.") for prefix in prefixes))
        }


def flatten(table: Table, prefix: str = "") -> Iterator[tuple[str, Any, bool]]:
    """Each dotted key, its value, and whether it is operational."""
    values = table.model_dump(mode="json")
    for name, field in type(table).model_fields.items():
        if isinstance(inner := getattr(table, name), Table):
            yield from flatten(inner, f"{prefix}{name}.")
        else:
            yield prefix + name, values[name], OPERATIONAL in field.metadata


def _nearest_multiple(value: int, unit: int) -> int:
    return max(1, round(value / unit)) * unit
