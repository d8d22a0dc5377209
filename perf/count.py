"""Counts a pass's kernels, bytes, attention calls, host syncs and graph breaks, at real shapes. It needs no GPU."""

import argparse
import json
from dataclasses import replace

from hollow_steps import trace
from real_shapes import SHAPES

from hopperline.models import sizing
from hopperline.recipe.loading import load_recipe

RECIPES = {"1.5B": "cobol-1gpu", "7B-lora": "cobol-1gpu", "32B": "cobol-32b"}
CASES = [f"{work}-{size}" for size in RECIPES for work in ("cpt", "grpo")]


def count(case: str, attention: str, all_checkpointed: bool) -> dict:
    """About 8,000 tokens: two blocks of four documents, or a prompt of 3,072 with eight answers of 512."""
    work, _, size = case.partition("-")
    shape, rank = SHAPES[size]
    recipe = load_recipe(RECIPES[size], [f"{work}.lora_rank={rank}", "cpt.micro_batch=2", "grpo.max_new_tokens=512"])
    plan = sizing.plan_trainer(recipe, shape, work, getattr(recipe, work), episodes=False)
    layers, card = shape.num_hidden_layers, recipe.cluster.gpu_memory_gb * 1e9
    checkpointed = layers if all_checkpointed else plan.checkpointed_layers(card, attention, plan.tokens)
    steps = 1 if plan.settings.sharding == "none" else 2  # ZeRO-3 sets itself up in the first
    counts = trace(recipe, replace(plan, path=attention), work, checkpointed, steps).counts
    return {
        "kernels": counts["kernels"],
        "bytes": counts["bytes"],
        "attention_calls_per_layer": counts["attention_calls"] / layers,
        "host_syncs": counts["host_syncs"],
        "graph_breaks": counts["graph_breaks"],
        "checkpointed_layers": checkpointed,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=CASES, nargs="+", default=CASES)
    parser.add_argument("--attention", choices=["fused", "flash", "sdpa"], default="fused")
    parser.add_argument("--checkpoint-all", action="store_true", help="every layer, and not only those that plan asks")
    parser.add_argument("--json", action="store_true")
    options, results = parser.parse_args(), {}
    for case in options.case:
        results[case] = counts = count(case, options.attention, options.checkpoint_all)
        if not options.json:
            print(f"{case:<14}" + "  ".join(f"{name} {value:,.0f}" for name, value in counts.items()), flush=True)
    if options.json:
        print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
