"""The typed configuration. docs/recipes.md describes every key, and a test keeps the two in step."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

RANDOM_MODEL = "random"
RANDOM_ARCHITECTURE: dict[str, Any] = {
    "vocab_size": 1024,
    "hidden_size": 64,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "tie_word_embeddings": True,
}
SAMPLE_SOURCE = "hopperline:sample"

Positive = Annotated[int, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0)]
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


class Collect(Table):
    sources: Annotated[list[Source], Field(min_length=1)] = [Source(location=SAMPLE_SOURCE)]
    max_file_bytes: Positive = 5_000_000


class Data(Table):
    min_lines: Positive = 5
    duplicate_similarity: Annotated[float, Field(ge=0.4, le=1)] = 0.8
    related_similarity: Annotated[float, Field(ge=0.4, le=1)] = 0.5
    val_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.1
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
    activation_checkpointing: Annotated[bool, OPERATIONAL] = False
    save_every_steps: Annotated[Positive, OPERATIONAL] = 50
    keep_checkpoints: Annotated[Positive, OPERATIONAL] = 3


class Cpt(Training):
    block_tokens: Annotated[int, Field(ge=64)] = 2048
    fim_share: Share = 0.5
    val_every_steps: Annotated[Positive, OPERATIONAL] = 25
    val_blocks: Annotated[Positive, OPERATIONAL] = 64

    @model_validator(mode="after")
    def _batch_divides(self) -> Self:
        if self.batch_size % self.micro_batch:
            raise ValueError(
                f"cpt.batch_size ({self.batch_size}) must be a multiple of cpt.micro_batch ({self.micro_batch}). "
                f"The nearest is {_nearest_multiple(self.batch_size, self.micro_batch)}"
            )
        return self


class Grpo(Training):
    learning_rate: Rate = 1e-6
    group_size: Annotated[int, Field(ge=2)] = 4
    temperature: Rate = 0.8
    kl: Amount = 0.05
    max_prompt_tokens: Positive = 3072
    max_new_tokens: Positive = 512
    sample_every_steps: Annotated[Positive, OPERATIONAL] = 5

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


class Recipe(Table):
    description: str = ""
    domain: str = "cobol"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    rewards: dict[str, Amount] = {}
    model: Model = Model()
    collect: Collect = Collect()
    data: Data = Data()
    benchmarks: Benchmarks = Benchmarks()
    cpt: Cpt = Cpt()
    rl_prompts: RlPrompts = RlPrompts()
    grpo: Grpo = Grpo()
    eval: Eval = Eval()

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
