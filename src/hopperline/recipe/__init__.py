"""The typed configuration. docs/keys describes every key, and a test keeps the two in step."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hopperline.recipe.architecture import Architecture, without_network
from hopperline.recipe.corpus import Collect, DataPrep
from hopperline.recipe.evaluation import Eval
from hopperline.recipe.table import OPERATIONAL, Amount, Count, Name, Positive, Rate, Table, flatten
from hopperline.recipe.tasks import Benchmarks, Code, Environment, Mining, RlPrompts, SandboxSettings
from hopperline.recipe.teacher import TeacherSettings
from hopperline.recipe.training import Alarms, Cpt, Grpo

CPU_INFO = Path("/proc/cpuinfo")


class Model(Table):
    name: Name = "HuggingFaceTB/SmolLM2-135M"
    revision: Name = "main"
    dtype: Literal["float32", "bfloat16", "auto"] = "float32"
    thinking: bool = True

    @property
    def precision(self) -> str:
        """`dtype` as it is on this machine. Without instructions for it, bfloat16 is many times slower than float32."""
        if self.dtype != "auto":
            return self.dtype
        flags = CPU_INFO.read_text().split() if CPU_INFO.exists() else []
        return "bfloat16" if "avx512_bf16" in flags else "float32"


class Cluster(Table):
    nodes: Positive = 1
    gpus_per_node: Count = 0
    gpu_memory_gb: Rate = 80
    gpu_hour_price: Amount = 0.0
    serve_gpus: Count = 0
    max_restarts: Count = 3
    wait_minutes: Rate = 30
    queue_hours: Rate = 72
    stall_minutes: Rate = 30


class Recipe(Table):
    description: str = ""
    domain: Name = "cobol"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    rewards: dict[str, Amount] = {}
    own: dict[str, Any] = {}
    report_to: Annotated[list[Literal["trackio", "tensorboard", "wandb", "mlflow"]], OPERATIONAL] = []
    model: Model = Model()
    cluster: Cluster = Cluster()
    alarms: Alarms = Alarms()
    sandbox: SandboxSettings = SandboxSettings()
    environment: Environment = Environment()
    collect: Collect = Collect()
    data: DataPrep = DataPrep()
    mining: Mining = Mining()
    code: Code = Code()
    teacher: TeacherSettings = TeacherSettings()
    benchmarks: Benchmarks = Benchmarks()
    cpt: Cpt = Cpt()
    rl_prompts: RlPrompts = RlPrompts()
    grpo: Grpo = Grpo()
    eval: Eval = Eval()

    @property
    def needs_ray(self) -> bool:
        """Several workers need Ray. So does vLLM on GPUs, since a card is freed only when its process ends."""
        if self.cluster.gpus_per_node and {self.grpo.sampler, self.eval.sampler} != {"transformers"}:
            return True
        return self.grpo.processes > 1 or self.cpt.workers > 1 or {self.cpt.sharding, self.grpo.sharding} != {"none"}

    def gpus_for(self, processes: int) -> int:
        return processes if self.cluster.gpus_per_node else 0

    @property
    def serving_size(self) -> int:
        return self.cluster.serve_gpus or self.eval.tensor_parallel

    def _tensor_parallel_sizes(self) -> Iterator[tuple[str, int]]:
        yield "grpo.tensor_parallel", self.grpo.tensor_parallel
        yield "eval.tensor_parallel", self.eval.tensor_parallel
        yield "cluster.serve_gpus", self.cluster.serve_gpus or 1

    @model_validator(mode="after")
    def _settle_dtype(self) -> Self:
        """Processes on different machines must agree, so "auto" looks at the processor only if there is one."""
        if self.model.dtype == "auto" and (self.needs_ray or self.cluster.gpus_per_node):
            return self.model_copy(update={"model": self.model.model_copy(update={"dtype": "float32"})})
        return self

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
            offloads = table.offload not in ("none", "auto")
            if table.deterministic and table.attention == "auto":
                yield f'{name}.deterministic rules out timing. Set {name}.attention to a path, such as "fused"'
            if table.sharding == "none" and offloads:
                yield f'{name}.offload needs {name}.sharding to be "zero3" or "fsdp2"'
            if table.sharding == "fsdp2" and table.offload == "optimizer":
                yield f'FSDP2 offloads weights and optimizer together. Set {name}.offload to "all" or "none"'
            if not self.cluster.gpus_per_node and (table.sharding == "fsdp2" or offloads):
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
        for name, size in self._tensor_parallel_sizes():
            if size > per_node:
                yield f"{name} needs {size} GPUs on one node, and cluster.gpus_per_node is {per_node}"

    def model_faults(self, model: Architecture) -> Iterator[str]:
        """What does not suit this model. A Hub model's dimensions are unknown on loading, so stage 04 asks again."""
        for name, size in self._tensor_parallel_sizes():
            if not model.fits_tensor_parallel(size):
                best = max(smaller for smaller in range(1, size) if model.fits_tensor_parallel(smaller))
                yield (
                    f"{name} ({size}) does not divide the attention heads of {self.model.name} "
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
