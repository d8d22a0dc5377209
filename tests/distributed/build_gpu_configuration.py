"""Builds each GPU recipe's configuration with the real libraries, as far as a CPU allows, and prints what they read.

It is a program of its own, because DeepSpeed and accelerate keep their state in the process.
"""

import inspect
import json
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import torch
from accelerate import FullyShardedDataParallelPlugin
from accelerate.utils import GradientAccumulationPlugin
from deepspeed.runtime.config import DeepSpeedConfig
from torch.distributed.fsdp import CPUOffloadPolicy
from transformers import Qwen2Config, TrainingArguments
from trl import GRPOConfig
from trl.generation.vllm_generation import VLLMGeneration
from vllm import AsyncEngineArgs
from vllm.entrypoints.launchers.cli_args import make_arg_parser, validate_parsed_serve_args
from vllm.utils.argparse_utils import FlexibleArgumentParser

from hopperline.inference.vllm_engine import generation_options
from hopperline.inference.vllm_spec import server_spec
from hopperline.launchers.on_ray import OnRay
from hopperline.models.loading import ModelSource
from hopperline.recipe.architecture import KNOWN
from hopperline.recipe.loading import load_recipe
from hopperline.train.cpt import cpt_arguments
from hopperline.train.grpo import grpo_arguments
from hopperline.train.job import Job
from hopperline.train.sharding import sharding_arguments


def trainer(job, config, kind, arguments):
    # Not the job's own, which here has what `prepare_process` adds for a CPU.
    accelerator = sharding_arguments(job.settings, bf16=True, as_if_large=False).get("accelerator_config")
    built = kind(**{**arguments(job, 100), "use_cpu": True, "accelerator_config": accelerator})
    read = {"bf16": built.bf16, "batch": built.per_device_train_batch_size * built.gradient_accumulation_steps}
    if job.settings.sharding == "zero3":
        built.hf_deepspeed_config.trainer_config_finalize(built, SimpleNamespace(config=config), 100)
        zero = DeepSpeedConfig(built.hf_deepspeed_config.config)
        read |= {"zero": zero.zero_optimization_stage, "offload": zero.zero_config.offload_optimizer is not None}
        read["bf16"] &= zero.bfloat16_config.enabled
        read["sums in"] = [zero.grad_accum_dtype, str(zero.communication_data_type)]
    if job.settings.sharding == "fsdp2":
        plugin = FullyShardedDataParallelPlugin(**built.fsdp_plugin_args)
        read |= {"fsdp": plugin.fsdp_version, "offload": isinstance(plugin.cpu_offload, CPUOffloadPolicy)}
        accumulation = GradientAccumulationPlugin(num_steps=2, **built.accelerator_config.gradient_accumulation_kwargs)
        read["shards each pass"] = accumulation.sync_each_batch
    return read


def server(recipe, source, training):
    command = server_spec(recipe, source, 4096, training=training).command
    parsed = make_arg_parser(FlexibleArgumentParser()).parse_args([*command[3:], "--host=127.0.0.1", "--port=1"])
    validate_parsed_serve_args(parsed)
    engine = AsyncEngineArgs.from_cli_args(parsed)
    transfer = engine.weight_transfer_config
    return {"tp": engine.tensor_parallel_size, "dtype": engine.dtype, "transfer": transfer and transfer.backend}


def build(recipe, folder):
    config = Qwen2Config(hidden_size=KNOWN[recipe.model.name].hidden_size)  # DeepSpeed reads no more
    source, known = ModelSource(str(folder)), ModelSource(recipe.model.name)
    url = "http://127.0.0.1:1" if recipe.grpo.sampler == "server" else None
    inspect.signature(VLLMGeneration).bind(None, None, None, **generation_options(recipe, 4096, url))
    with ExitStack() as lifetime:
        scaling = OnRay(recipe.cluster, lifetime, folder).trainer(lambda: None, recipe.cpt.workers).scaling_config
    return {
        "cpt": trainer(Job("cpt", recipe, recipe.cpt, known, folder), config, TrainingArguments, cpt_arguments),
        "grpo": trainer(Job("grpo", recipe, recipe.grpo, known, folder), config, GRPOConfig, grpo_arguments),
        "grpo server": url and server(recipe, source, training=True),
        "eval server": server(recipe, source, training=False),
        "cpt gpus": scaling.total_resources["GPU"],
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", LOCAL_WORLD_SIZE="1", GLOO_SOCKET_IFNAME="lo")
    torch.distributed.init_process_group("gloo", init_method=f"file://{folder}/store", rank=0, world_size=1)
    results = {}
    for case in sys.argv[2:]:
        name, *overrides = case.split()
        results[case] = build(load_recipe(name, overrides), folder)
    (folder / "built.json").write_text(json.dumps(results))
