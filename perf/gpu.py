"""Our trainers beside the stock ones on one GPU, on models of real shape with random weights. It needs no network.

Each side has a process of its own. They compile together, and are then timed one at a time.
"""

import argparse
import gc
import json
import multiprocessing
import statistics
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import torch
import training
import transformers
from real_shapes import SHAPES, config_of

from hopperline.models import sizing
from hopperline.models.loading import ModelSource, device
from hopperline.models.random_model import build_random_model
from hopperline.recipe.loading import load_recipe

WORK = {
    "cpt": lambda setup, side, rows: training.cpt_trainer(setup, side, 4096, rows, passes=4 // rows),
    "grpo": lambda setup, side, rows: training.grpo_trainer(setup, side, 3072, 512, sample=False, stock_rows=rows),
}
# Rows a pass, and whether it recomputes activations. A stock side takes the first that fits, which is the quickest.
_STOCK_SETTINGS = [(2, False), (1, False), (2, True)]
STOCK = {"cpt": ["stock+flash", "stock+flash+liger"], "grpo": ["stock", "stock+liger"]}
_UNTIMED = 2  # steps, which check the fast path and allocate the optimizer


@dataclass(frozen=True)
class Side:
    size: str
    work: str
    name: str
    folder: Path

    @property
    def is_ours(self) -> bool:
        return not self.name.startswith("stock")

    def trainer(self, steps: int, layers: int | None = None, rows: int = 2, stock_checkpoints: bool = False):
        """Weights are float32 under autocast, or bfloat16 under LoRA, as `Job.load_model` has them."""
        shape, rank = SHAPES[self.size]
        shape = shape.model_copy(update={"num_hidden_layers": layers or shape.num_hidden_layers})
        recipe = load_recipe("cobol-1gpu", [f"{self.work}.lora_rank={rank}", "grpo.sampler=transformers"])
        plan = sizing.plan_trainer(recipe, shape, self.work, getattr(recipe, self.work), episodes=False)
        card = torch.cuda.mem_get_info()[1] if torch.cuda.is_available() else 80e9
        model = partial(self._model, shape, torch.bfloat16 if rank else torch.float32)
        more = {"bf16": True, "max_steps": steps, "gradient_checkpointing": self.is_ours or stock_checkpoints}
        source = ModelSource(str(self.folder / "tokenizer"))
        setup = training.Setup(str(self.folder), source, model, rank, more, partial(plan.checkpointed_layers, card))
        return WORK[self.work](setup, self.name, rows)

    def _model(self, shape, dtype):
        with device():
            model = transformers.AutoModelForCausalLM.from_config(config_of(shape), dtype=dtype)
        if self.work == "grpo" and dtype == torch.float32:  # TRL loads the reference from the model's folder
            model.config.name_or_path = folder = self.folder / f"{self.size}-{shape.num_hidden_layers}-{self.name}"
            if not folder.exists():
                model.save_pretrained(folder)
        return model


class _Meters(transformers.TrainerCallback):
    def __init__(self, trainer, profile: Path | None) -> None:
        self._trainer, self._path, self.flops = trainer, profile, 0.0
        trainer.add_callback(self)

    def on_step_begin(self, args, state, control, **_) -> None:
        if state.global_step == _UNTIMED and hasattr(self._trainer, "meter"):
            self._trainer.meter.mfu(1)
        if self._path and state.global_step == _UNTIMED - 1:
            self._profiler = torch.profiler.profile().__enter__()

    def on_step_end(self, args, state, control, **_) -> None:
        if self._path and state.global_step == _UNTIMED:
            self._profiler.__exit__(None, None, None)
            events = self._profiler.key_averages()
            orders = "self_device_time_total", "self_cpu_time_total"
            self._path.write_text("\n".join(events.table(sort_by=each, row_limit=60) for each in orders))


def _free_memory() -> None:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def _time(side: Side, steps: int, profiles: Path | None, rows: int, stock_checkpoints: bool) -> dict:
    trainer = side.trainer(_UNTIMED + steps, rows=rows, stock_checkpoints=stock_checkpoints)
    timer = training.StepTimer(trainer)
    _Meters(trainer, profiles and profiles / f"{side.size}-{side.work}-{side.name}.txt")
    timer()
    result = {
        "seconds": timer.seconds[_UNTIMED:],
        "rows": rows,
        "checkpointed_layers": "all" if stock_checkpoints else 0,
    }
    if side.is_ours:
        result |= {"path": trainer.fast_path.name, "checkpointed_layers": trainer.checkpointed_layers}
        result["mfu"] = trainer.meter.mfu(sum(result["seconds"]))
    return result | {"peak_gb": torch.cuda.max_memory_allocated() / 1e9 if torch.cuda.is_available() else 0}


def measure(side: Side, steps: int, profiles: Path | None, compiled, turn) -> dict:
    transformers.logging.disable_progress_bar()
    try:
        if side.name in ("auto", "fused") and torch.cuda.is_available():
            training.StepTimer(side.trainer(1, layers=2))()
            _free_memory()
    finally:
        compiled.wait()
    with turn:
        for settings in _STOCK_SETTINGS:
            try:
                result = _time(side, steps, profiles, *settings)
            except Exception:
                result = {"failed": traceback.format_exc()}
            _free_memory()
            if side.is_ours or "OutOfMemoryError" not in result.get("failed", ""):
                break
        return result


def line(side: Side, result: dict, best_stock: float | None) -> str:
    words = f"{side.size:<8}{side.work:<5}{side.name:<18}"
    if "failed" in result:
        return words + result["failed"].splitlines()[-1][:200]
    seconds = result["seconds"]
    words += f"{statistics.median(seconds):6.3f} s ({min(seconds):.3f} to {max(seconds):.3f})"
    words += f"  peak {result['peak_gb']:5.1f} GB  rows {result['rows']}  checkpointed {result['checkpointed_layers']}"
    if side.is_ours:
        words += f"  {result['path']}  MFU {result['mfu'] or 0:.1%}"
        words += f"  {best_stock / statistics.median(seconds):.2f}x the best stock" if best_stock else ""
    return words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=list(SHAPES)[:-1], nargs="+", default=["1.5B", "7B-lora"])
    parser.add_argument("--work", choices=WORK, nargs="+", default=list(WORK))
    parser.add_argument("--attention", nargs="+", default=["auto"], help="our paths to time")
    parser.add_argument("--stock", nargs="*", help="such as stock+liger or stock+flash+compile")
    parser.add_argument("--steps", type=int, choices=range(1, 101), metavar="N", default=6)
    parser.add_argument("--profiles", type=Path, help="a folder for a table of each side's kernels")
    parser.add_argument("--out", type=Path, default=Path("runs/perf-gpu.json"))
    options = parser.parse_args()
    if not torch.cuda.is_available() and options.size != ["tiny"]:
        parser.error("torch sees no GPU. For the benchmarks on a CPU, run `make perf`")
    results = {"gpu": torch.cuda.is_available() and torch.cuda.get_device_name(), "torch": torch.__version__}
    print(*results.values(), "" if find_spec("liger_kernel") else "Install liger-kernel, for stock's best.", flush=True)
    for folder in filter(None, [options.out.parent, options.profiles]):
        folder.mkdir(parents=True, exist_ok=True)
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch, spawn.Manager() as shared:
        build_random_model(Path(scratch) / "tokenizer", [training.COBOL], seed=0)
        sides = [
            Side(size, work, name, Path(scratch))
            for size in options.size
            for work in options.work
            for name in (*(STOCK[work] if options.stock is None else options.stock), *options.attention)
            if "liger" not in name or find_spec("liger_kernel")
        ]
        run = partial(measure, steps=options.steps, profiles=options.profiles)
        with ProcessPoolExecutor(len(sides), spawn, max_tasks_per_child=1) as pool:
            outcomes = pool.map(partial(run, compiled=shared.Barrier(len(sides)), turn=shared.Lock()), sides)
            stock_seconds = {}
            for side, result in zip(sides, outcomes, strict=True):
                rivals = stock_seconds.setdefault(replace(side, name=""), [])
                if not side.is_ours and "seconds" in result:
                    rivals.append(statistics.median(result["seconds"]))
                print(line(side, result, min(rivals, default=None)), flush=True)
                results[f"{side.size} {side.work} {side.name}"] = result
                options.out.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
