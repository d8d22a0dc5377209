"""GPU hours for a recipe on prepared data, as a range. No run on GPUs has tested these assumptions."""

from pathlib import Path
from statistics import fmean
from typing import Any

from hopperline.commands.plan import find_architecture
from hopperline.commands.workload import count_workload
from hopperline.domains.interface import Domain
from hopperline.endpoints import CHARS_A_TOKEN
from hopperline.models import sizing
from hopperline.recipe import Recipe
from hopperline.recipe.training import Training
from hopperline.records import Task
from hopperline.workdir.files import read_rows
from hopperline.workdir.layout import suite_files

_PEAK = 989e12  # an H100's or an H200's FLOPs a second, in bfloat16
# Each pair is for the low estimate and the high.
_TRAINING, _SAMPLING = (0.4, 0.15), (0.1, 0.02)  # shares of the peak
_WAITING = 1.2, 2.0  # GRPO's GPUs wait for each other, and for scoring
_START_MINUTES = 5, 20
_MODELS = 4


def estimate_gpu_hours(recipe: Recipe, domain: Domain, workdir: Path) -> dict[str, Any]:
    size, work, grpo = (
        sizing.parameters(find_architecture(recipe)),
        count_workload(recipe, domain, workdir),
        recipe.grpo,
    )
    prompt = fmean([len(task.prompt_text) for task in work.tasks] or [0]) / CHARS_A_TOKEN
    reference = fmean([len(task.reference or "") for task in work.tasks] or [0]) / CHARS_A_TOKEN
    answers = min(reference, grpo.max_new_tokens), max(reference, grpo.max_new_tokens / 2)
    asked = (
        _MODELS
        * (1 + recipe.eval.samples)
        * sum(1 for it in suite_files(workdir).values() for _ in read_rows(it, Task))
    )
    gpus = max(3, recipe.gpus_for(recipe.cpt.workers + grpo.processes + recipe.eval.tensor_parallel))

    def training(tokens: float, settings: Training, end: int) -> float:
        passes = (2 if settings.lora_rank else 3) + bool(settings.activation_checkpointing)
        return 2 * size * passes * tokens / (_PEAK * _TRAINING[end])

    def hours(end: int) -> float:
        answer, rows = answers[end], work.steps.get("grpo", 0) * grpo.batch_size
        a_sampled_token = 2 * size / (_PEAK * _SAMPLING[end])
        sampled = (rows * (1 + end * grpo.refills) + grpo.warm.own_answers) * answer
        seconds = training(work.cpt_tokens, recipe.cpt, end) + asked * answer * a_sampled_token
        seconds += training(work.steps.get("warm", 0) * grpo.warm.batch_size * (prompt + answer), grpo, end)
        seconds += _WAITING[end] * (
            training(rows * (prompt / grpo.group_size + answer), grpo, end) + sampled * a_sampled_token
        )
        return (seconds + 60 * _START_MINUTES[end] * gpus) / 3600

    assumptions = [
        f"{size / 1e9:.3g} billion parameters. Steps: "
        + ", ".join(f"{count:,} of {name}" for name, count in work.steps.items()),
        f"Prompts of {prompt:,.0f} tokens, and answers of {answers[0]:,.0f} to {answers[1]:,.0f}",
        f"H100s or H200s, at {_TRAINING[1]:.0%} to {_TRAINING[0]:.0%} of their peak in training, and "
        f"{_SAMPLING[1]:.0%} to {_SAMPLING[0]:.0%} in sampling",
        f"{_START_MINUTES[0]} to {_START_MINUTES[1]} minutes to start each stage, and no restart",
        "No run on GPUs has tested these figures. The preflight, with --train, measures yours",
    ]
    if not recipe.cluster.gpus_per_node:
        assumptions.insert(0, "This recipe uses no GPU. These are its hours if it had one")
    low, high, price = hours(0), hours(1), recipe.cluster.gpu_hour_price
    money = {"low": low * price, "high": high * price} if price else None
    return {"low": low, "high": high, "money": money, "assumptions": assumptions}
