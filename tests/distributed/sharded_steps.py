"""Two steps of each trainer's fast path, sharded. Run by torchrun: `sharded_steps.py FOLDER SHARDING`."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path

import torch
import transformers
from accelerate.state import AcceleratorState

from hopperline.inference.sampler import Request
from hopperline.recipe.training import Training
from hopperline.train import ranks
from hopperline.train.head import TILED_HEAD_DEVICES
from hopperline.train.policy import OwnPolicy
from hopperline.train.sharding import check_trainer, prepare_process, sharding_arguments

from cpu_flash import flash_on_cpus
from cpu_fsdp import allow_fsdp2_on_cpus
from shapes import block_trainer, example_trainer, group_trainer, uneven_groups

# The llama has its output layer tied to its embeddings, and the qwen2 has not.
CASES = {
    "grpo-llama": (group_trainer, "llama", {}),
    "grpo-qwen2-lora": (group_trainer, "qwen2", {"lora": True, "gradient_checkpointing": True}),
    "grpo-qwen2": (group_trainer, "qwen2", {"gradient_checkpointing": True, "replay": 0.3}),
    "sft-llama-lora": (example_trainer, "llama", {"lora": True, "gradient_checkpointing": True}),
    "cpt-llama": (block_trainer, "llama", {}),
    "cpt-qwen2": (block_trainer, "qwen2", {"gradient_checkpointing": True}),
}
# Each run is a case, a size and a path. A large model's weights are released, and its head is tiled as on a GPU. Where
# the path is not `sdpa`, the ranks also differ in how many layers they would checkpoint.
RUNS = [(name, size, "sdpa") for size in ("small", "large") for name in CASES]
if not torch.cuda.is_available():  # a GPU has no flash kernel for float32
    RUNS += [("grpo-qwen2-lora", "large", "auto"), ("cpt-qwen2", "large", "fused")]
RUNS += [("grpo-qwen2", "bfloat16", "auto"), ("cpt-llama", "bfloat16", "fused")]


@torch.no_grad()
def probe(trainer):
    """A pass with no backward pass, like the one that checks vLLM's weights."""
    with trainer.accelerator.autocast():
        trainer.model(input_ids=torch.arange(8, device=trainer.accelerator.device)[None], use_cache=False)


def greedy_answer(trainer):
    """To one request, so that one rank of two makes no pass at all."""
    return OwnPolicy(trainer, 4).sample([Request((5, 6, 7), 4, 0, 0, lambda _: False)])[0].ids


def trained(build, *arguments, **options):
    def after_a_sync(step):
        list(trainer.whole_weights())
        probe(trainer)
        return uneven_groups(step)

    trainer = build(*arguments, **options | ({"groups": after_a_sync} if build is group_trainer else {}))
    trainer.train()
    if build is group_trainer:
        probe(trainer)
    elif build is block_trainer:
        trainer.evaluate(trainer.train_dataset)
    return trainer, {name: weight.cpu() for name, weight in trainer.whole_weights()}


if __name__ == "__main__":
    folder, settings = Path(sys.argv[1]), Training(sharding=sys.argv[2])
    if settings.sharding == "fsdp2" and not torch.cuda.is_available():
        allow_fsdp2_on_cpus()
    if not torch.cuda.is_available():
        torch.compiler.set_stance(force_backend="aot_eager")
        transformers.training_args.is_torch_bf16_gpu_available = lambda: True
    for name, size, path in RUNS:
        if size != "small":
            TILED_HEAD_DEVICES.add("cpu")
        AcceleratorState._reset_state()  # or accelerate refuses a second DeepSpeed trainer in this process
        (build, architecture, changes), bf16 = CASES[name], size == "bfloat16"
        options = changes | sharding_arguments(settings, bf16, as_if_large=size != "small")
        options |= {"use_cpu": False, "bf16": bf16} | prepare_process(settings)
        if build is not group_trainer:
            options["gradient_accumulation_steps"] = 2 // int(os.environ["WORLD_SIZE"])
        if path != "sdpa":
            options["checkpointing"] = lambda path, tokens: 1 - ranks.rank()
        with flash_on_cpus() if path == "fused" else nullcontext():
            trainer, weights = trained(build, folder, folder / architecture, path, **options)
        check_trainer(trainer, settings)
        assert trainer.fast_path.name == path or (path == "auto" and not trainer.fast_path.rivals)
        if build is group_trainer and settings.sharding == "zero3":  # FSDP2 always samples with vLLM
            weights["answer"] = torch.tensor(greedy_answer(trainer))
        if ranks.rank() == 0:
            torch.save(weights, folder / f"{name}-{size}-{path}.pt")
