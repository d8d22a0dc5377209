"""Speed and memory on one GPU, on a model of real shape with random weights. It needs no network."""

import argparse
import gc
import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

import torch
import training
import transformers

from hopperline.models.loading import ModelSource
from hopperline.models.random_model import build_random_model
from hopperline.recipe.architecture import KNOWN, Architecture

_7B = KNOWN["Qwen/Qwen2.5-Coder-7B"]


def _smaller(width: int, inner: int, layers: int, heads: int) -> Architecture:
    shape = {"hidden_size": width, "intermediate_size": inner, "num_hidden_layers": layers}
    shape |= {"num_attention_heads": heads, "num_key_value_heads": 2, "vocab_size": 151936, "tie_word_embeddings": True}
    return _7B.model_copy(update=shape)


SHAPES = {"0.5B": _smaller(896, 4864, 24, 14), "1.5B": _smaller(1536, 8960, 28, 12), "7B": _7B}
# Each piece of work, and the sides that do it. The last side is what the others are compared with.
WORK = {
    "cpt": (
        partial(training.cpt_trainer, block_tokens=4096, micro_batch=2, passes=2),
        ["sdpa", "flash", "flex", "stock"],
    ),
    "grpo_update": (
        partial(training.grpo_trainer, prompt_tokens=3072, new_tokens=512, sample=False),
        ["sdpa", "flash", "flex", "plain"],
    ),
    "grpo_step": (partial(training.grpo_trainer, prompt_tokens=3072, new_tokens=48), ["sdpa", "stock"]),
}


def build(size: str, folder: Path) -> ModelSource:
    """Qwen2.5-Coder's dimensions, with a small tokenizer learnt from the sample programs."""
    build_random_model(folder, [training.COBOL], seed=0)
    (folder / "model.safetensors").unlink()
    config = transformers.Qwen2Config(**SHAPES[size].model_dump(exclude_none=True), eos_token_id=0)
    with torch.device("cuda"):
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    return ModelSource(str(folder))


def measure(trainer, side: str, steps: int) -> dict:
    """The first two steps are left out: they compile kernels, check the fast path and allocate the optimizer."""
    step = training.OneStep(trainer)
    seconds = [step() for _ in range(2)]
    meter = getattr(trainer, "meter", None)
    if meter:
        meter.mfu(sum(seconds))
        if trainer.fast_path.kernel != side:
            raise SystemExit(f"The trainer fell back from {side}, so there is nothing to measure.")
    seconds = [step() for _ in range(steps)]
    tokens = sum(len(block.get("input_ids", ())) for block in trainer.train_dataset)
    return {
        "seconds": seconds,
        "tokens_per_second": tokens / statistics.median(seconds) or None,
        "flop_utilisation": meter.mfu(sum(seconds)) if meter else None,
        "peak_gb": torch.cuda.max_memory_allocated() / 1e9,
    }


def line(name: str, side: str, result: dict) -> str:
    seconds = result["seconds"]
    words = f"{name:<12}{side:<6}{statistics.median(seconds):7.3f} s ({min(seconds):.3f} to {max(seconds):.3f})"
    words += f"  peak {result['peak_gb']:.1f} GB"
    words += f"  {result['tokens_per_second']:,.0f} tokens/s" if result["tokens_per_second"] else ""
    return words + (f"  {result['flop_utilisation']:.1%} of peak FLOPs" if result["flop_utilisation"] else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SHAPES, default="1.5B")
    parser.add_argument("--lora-rank", type=int, default=0)
    parser.add_argument("--work", choices=WORK, nargs="+", default=list(WORK))
    parser.add_argument("--steps", type=int, choices=range(1, 101), metavar="N", default=3)
    parser.add_argument("--out", type=Path, default=Path("runs/perf-gpu.json"))
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch sees no GPU. For the benchmarks on a CPU, run `make perf`")
    results = {"gpu": torch.cuda.get_device_name(), "torch": torch.__version__, "size": options.size}
    results["lora_rank"] = options.lora_rank
    print(", ".join(f"{key} {value}" for key, value in results.items()), flush=True)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        setup = training.Setup(folder, build(options.size, Path(folder) / "model"), True, options.lora_rank)
        for name in options.work:
            make, sides = WORK[name]
            for side in sides:
                gc.collect()  # the trainer before, which would count in this one's memory
                torch.cuda.empty_cache()
                torch.cuda.reset_peak_memory_stats()
                try:
                    results.setdefault(name, {})[side] = result = measure(make(setup, side), side, options.steps)
                except torch.OutOfMemoryError:
                    print(f"{name:<12}{side:<6}out of memory", flush=True)
                    continue
                print(line(name, side, result), flush=True)
                options.out.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
