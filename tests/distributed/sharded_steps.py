"""Two steps of each trainer's fast path, sharded. Run by torchrun: `sharded_steps.py FOLDER SHARDING`."""

import sys
from pathlib import Path

import torch
from accelerate.state import AcceleratorState

from hopperline.recipe.training import Training
from hopperline.train import ranks
from hopperline.train.sharding import check_trainer, prepare_process, sharding_arguments, whole_weights

from shapes import block_trainer, group_trainer

CASES = {
    "grpo-llama": (group_trainer, "llama", {}),
    "grpo-qwen2-lora": (group_trainer, "qwen2", {"lora": True, "gradient_checkpointing": True}),
    "grpo-qwen2": (group_trainer, "qwen2", {"gradient_checkpointing": True}),
    "cpt-llama": (block_trainer, "llama", {}),
    "cpt-qwen2": (block_trainer, "qwen2", {"gradient_checkpointing": True}),
}


def trained(trainer):
    trainer.train()
    return {name: weight.cpu() for name, weight in whole_weights(trainer.model)}


if __name__ == "__main__":
    folder, settings = Path(sys.argv[1]), Training(sharding=sys.argv[2])
    for name, (build, architecture, options) in CASES.items():
        AcceleratorState._reset_state()  # or accelerate refuses a second DeepSpeed trainer in this process
        options |= sharding_arguments(settings, bf16=False) | {"use_cpu": False} | prepare_process(settings)
        if build is block_trainer:
            options["gradient_accumulation_steps"] = 2 // ranks.count()
        trainer = build(folder, folder / architecture, "sdpa", **options)
        check_trainer(trainer, settings)
        weights = trained(trainer)
        assert trainer.fast_path.kernel == "sdpa"
        if ranks.rank() == 0:
            torch.save(weights, folder / f"{name}.pt")
