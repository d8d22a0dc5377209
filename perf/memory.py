"""What `hopperline plan` says of each GPU recipe's trainers, beside the traced peak of two steps. It needs no GPU."""

import argparse
import sys

from hollow_steps import trace

from hopperline.domains.registry import load_domain
from hopperline.models import sizing
from hopperline.recipe.architecture import KNOWN
from hopperline.recipe.loading import load_recipe, shipped_recipes

GPU_RECIPES = [name for name in shipped_recipes() if load_recipe(name).cluster.gpus_per_node]
_NOT_TRACED = {"libraries", "vLLM's share"}
_TOLERANCE = 0.1


def planned(plan: sizing.Trainer, card: float) -> float:
    process = plan.process(card)
    terms = {term: size for term, size in process.host.items() if term in sizing.OFFLOADED[process.offload]}
    return sum(size for term, size in (terms | process.device).items() if term not in _NOT_TRACED)


def compare(name: str, job: str) -> tuple[float, float] | None:
    """Planned and traced bytes, in the longest pass. What a recipe offloads is on the GPU on both sides.

    Linear attention takes too many operations to trace whole. Four layers are, and the others' state is counted.
    """
    recipe = load_recipe(name)
    domain, card = load_domain(recipe), recipe.cluster.gpu_memory_gb * 1e9
    if not (settings := sizing.training_jobs(recipe, domain.pretrains).get(job)):
        return None
    model = KNOWN[recipe.model.name]
    plan = traced = sizing.plan_trainer(recipe, model, job, settings, domain.has_episodes)
    if model.linear_layers:
        model = model.model_copy(update={"num_hidden_layers": 4, "layer_types": model.layer_types[:4]})
        traced = sizing.plan_trainer(recipe, model, job, plan.settings, domain.has_episodes)
    peak = trace(recipe, traced, job, traced.process(card).checkpointed_layers, 2, domain.has_episodes).peak_bytes
    return planned(plan, card), peak + planned(plan, card) - planned(traced, card)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", nargs="+", choices=GPU_RECIPES, default=GPU_RECIPES)
    parser.add_argument("--job", nargs="+", choices=["cpt", "warm", "grpo"], default=["cpt", "warm", "grpo"])
    options, errors = parser.parse_args(), []
    for name in options.recipe:
        for job in options.job:
            if sizes := compare(name, job):
                planned, traced = (each / 1e9 for each in sizes)
                errors.append(planned / traced - 1)
                print(
                    f"{name:<15}{job:<5} plan {planned:6.1f} GB  traced {traced:6.1f} GB  {errors[-1]:+.1%}", flush=True
                )
    sys.exit(any(abs(each) > _TOLERANCE for each in errors))


if __name__ == "__main__":
    main()
