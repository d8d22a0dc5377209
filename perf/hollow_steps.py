"""Steps of a recipe's real trainer at its real shapes, on hollow tensors, as one rank of a made-up cluster."""

import multiprocessing
import os
import random
import sys
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import torch
import transformers
from real_shapes import config_of
from tokenizers import Tokenizer, models
from torch.testing._internal.distributed.fake_pg import FakeStore
from tracing import as_on_a_gpu
from trl import GRPOConfig

from hopperline.models import sizing
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import Architecture
from hopperline.records import Score
from hopperline.rollout.trajectory import Trajectory, TrajectoryGroup
from hopperline.train import fast_path, ranks
from hopperline.train.block_trainer import BlockTrainer
from hopperline.train.example_trainer import ExampleTrainer, SftExample
from hopperline.train.group_trainer import GroupTrainer
from hopperline.train.job import Job

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from cpu_fsdp import allow_fsdp2_on_cpus

_PASSES = 2  # the second adds its gradients to the first's


@dataclass(frozen=True)
class Trace:
    counts: Counter
    """Of the last pass."""
    peak_bytes: int


@dataclass(frozen=True)
class _Shape:
    """In place of a `ModelSource`."""

    shape: Architecture

    def weights(self, dtype: str):
        return transformers.AutoModelForCausalLM.from_config(config_of(self.shape), dtype=getattr(torch, dtype))


def longest_groups(recipe: Recipe, count: int, shared: bool = True) -> list[TrajectoryGroup]:
    """Unless `shared`, the trajectories of a group part at once, as episodes do."""
    grpo, tokens = recipe.grpo, partial(random.Random(0).choices, range(1000))
    prompt = grpo.max_prompt_tokens if shared else 1
    length, idle = grpo.max_new_tokens, grpo.max_prompt_tokens - prompt
    scores = [Score(reward=n, reason="", answer="", parts={}, metrics={}) for n in range(grpo.group_size)]

    def trajectory(score: Score) -> Trajectory:
        return Trajectory(tokens(k=idle + length), [0] * idle + [1] * length, [0.0] * (idle + length), "", score)

    return [TrajectoryGroup("task", tuple(tokens(k=prompt)), list(map(trajectory, scores)), 0) for _ in range(count)]


def _trainer(job: Job, plan: sizing.Trainer, checkpointed: int, steps: int, episodes: bool):
    recipe, rows, draw = job.recipe, job.settings.micro_batch, partial(random.Random(0).choices, range(1000))
    arguments, count = job.arguments(steps, _PASSES), steps * _PASSES * rows * job.settings.workers
    arguments |= {"use_cpu": job.settings.sharding == "none", "warmup_steps": 0}
    options = {"attention": job.settings.attention, "checkpointing": lambda *_: checkpointed}
    if job.name == "grpo":
        words = Tokenizer(models.WordLevel({"0": 0}, "0"))
        tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="0", pad_token="0")
        options |= {"args": GRPOConfig(**arguments, num_generations=2, beta=recipe.grpo.kl)}
        groups = longest_groups(recipe, _PASSES, not episodes)
        with patch("trl.trainer.grpo_trainer.create_model_from_path", lambda *_, **__: job.load_model()):
            options |= {"model": job.load_model(), "processing_class": tokenizer, "peft_config": job.lora()}
            return GroupTrainer(
                lambda _: [each for each in groups for _ in range(job.settings.workers)], True, **options
            )
    options |= {"args": transformers.TrainingArguments(**arguments), "model": job.load_with_lora()}
    length = plan.tokens // rows
    if job.name == "warm":
        mask = [0] * recipe.grpo.max_prompt_tokens + [1] * recipe.grpo.max_new_tokens
        return ExampleTrainer(length, train_dataset=[SftExample(draw(k=length), mask) for _ in range(count)], **options)
    documents = 1 if plan.activations.model.linear_layers else 4
    blocks = [{"input_ids": draw(k=length), "seq_lengths": [length // documents] * documents} for _ in range(count)]
    return BlockTrainer(length, train_dataset=blocks, **options)


def _join_a_made_up_cluster(workers: int, sharding: str) -> None:
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE=str(workers), LOCAL_WORLD_SIZE="1", MASTER_ADDR="127.0.0.1")
    torch.distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=workers)
    ranks.gather, ranks.tcp_group = lambda value, *_: [value] * workers, lambda: None
    if sharding == "fsdp2":
        allow_fsdp2_on_cpus()


def _trace(recipe: Recipe, plan: sizing.Trainer, name: str, checkpointed: int, steps: int, episodes: bool) -> Trace:
    settings = plan.settings.model_copy(update={"attention": plan.path, "offload": "none"})
    if settings.sharding != "none":
        _join_a_made_up_cluster(settings.workers, settings.sharding)
    # The checks on first use compare values, and there are none.
    fast_path.find_disagreement = fast_path.find_gradient_fault = lambda *_: None
    transformers.training_args.is_torch_bf16_gpu_available = lambda: True
    warnings.simplefilter("ignore", FutureWarning)
    transformers.logging.set_verbosity_error()
    fast_path.TILED_HEAD_DEVICES.add("cpu")
    os.dup2(2, 1)  # DeepSpeed logs to the standard output
    with tempfile.TemporaryDirectory() as folder, as_on_a_gpu() as tally:
        job = Job(name, recipe, settings, _Shape(plan.activations.model), Path(folder))
        trainer = _trainer(job, plan, checkpointed, steps, episodes)
        trainer.remove_callback(transformers.PrinterCallback)
        loss_of, backward, last = trainer.compute_loss, trainer.accelerator.backward, Counter()

        def counted_loss(*arguments, **options):
            if not last:
                tally.peak_bytes = 0  # loading is on the host
            tally.counts.clear()
            loss = loss_of(*arguments, **options)
            tally.counts["attention_calls"] = tally.counts["attention_forward"] / (
                1 + bool(getattr(trainer, "beta", 0))
            )
            return loss

        def counted_backward(*arguments, **options):
            backward(*arguments, **options)
            if (
                not trainer.accelerator.sync_gradients or not trainer.is_deepspeed_enabled
            ):  # there it takes the step too
                last.clear()
                last.update(tally.counts)

        trainer.compute_loss, trainer.accelerator.backward = counted_loss, counted_backward
        trainer.train()
    last["graph_breaks"] = torch._dynamo.utils.counters["graph_break"].total()
    return Trace(last, tally.peak_bytes)


def trace(recipe: Recipe, plan: sizing.Trainer, name: str, checkpointed: int, steps: int = 1, episodes=False) -> Trace:
    """`name` is "cpt", "warm" or "grpo". Nothing is offloaded. The libraries keep state, so it takes a process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(_trace, recipe, plan, name, checkpointed, steps, episodes).result()
