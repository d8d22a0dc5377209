"""How to start a vLLM server."""

import json
import sys
from dataclasses import dataclass

from hopperline.models.loading import ModelSource
from hopperline.recipe import Recipe

SERVED_NAME = "policy"
_TOKENS_AN_EVENT = 16  # parsing one takes 0.2 ms
_CPU_BATCH_TOKENS = 2048


@dataclass(frozen=True)
class ServerSpec:
    """A launcher adds `--host` and `--port` to the command."""

    name: str
    command: list[str]
    environment: dict[str, str]
    gpus: int


def server_spec(recipe: Recipe, source: ModelSource, context_tokens: int, *, training: bool) -> ServerSpec:
    settings = recipe.grpo if training else recipe.eval
    options: dict[str, object] = {
        "model": source.name,
        "served-model-name": SERVED_NAME,
        "revision": source.revision,
        "dtype": recipe.model.precision,
        "max-model-len": context_tokens,
        "tensor-parallel-size": settings.tensor_parallel,
        # Inside a Ray actor it would otherwise ask Ray for GPUs of its own.
        "distributed-executor-backend": "mp" if settings.tensor_parallel > 1 else "uni",
        "logprobs-mode": "processed_logprobs",  # at the temperature that the trainer uses too
        "generation-config": "vllm",  # not the model's own top-k or penalties
        "seed": recipe.seed,
        "stream-interval": _TOKENS_AN_EVENT,
        "uvicorn-log-level": "warning",
    }
    environment = {"VLLM_NO_USAGE_STATS": "1", "VLLM_LOGGING_LEVEL": "WARNING"}
    flags = ["--no-use-tqdm-on-load"]
    if training:
        environment["VLLM_SERVER_DEV_MODE"] = "1"  # the routes that update weights
    if recipe.cluster.gpus_per_node:
        options["gpu-memory-utilization"] = settings.vllm_memory
        if training:
            options["weight-transfer-config"] = json.dumps({"backend": "nccl"})
            options["load-format"] = "dummy"  # so that a first sync that misses any weight cannot pass
    else:
        environment |= CPU_ENVIRONMENT
        environment["TORCHDYNAMO_DISABLE"] = "1"  # its sampler would need a C++ compiler, even in eager mode
        # Its CPU build dies when a request with a seed is prefilled in chunks. Caching a recurrent state needs those.
        flags += ["--enforce-eager", "--no-enable-chunked-prefill"]
        options["max-num-batched-tokens"] = max(context_tokens, _CPU_BATCH_TOKENS)
        if source.has_recurrent_layers():
            flags.append("--no-enable-prefix-caching")
    flags += [f"--{name}={value}" for name, value in options.items()]
    # What `vllm serve` runs. That command itself fails in a build that is distributed under another name.
    command = [sys.executable, "-m", "vllm.entrypoints.launchers.api_server.entry", *flags]
    return ServerSpec("vLLM", command, environment, settings.tensor_parallel)


CPU_ENVIRONMENT = {
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
}
