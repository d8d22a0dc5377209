"""`hopperline plan`: what a recipe needs, and what to change if that does not fit."""

import json
from collections.abc import Iterator
from pathlib import Path

from hopperline.commands.workload import count_workload
from hopperline.domains.interface import Domain
from hopperline.domains.teacher.asking import describe_cost
from hopperline.endpoints import CHARS_A_TOKEN
from hopperline.errors import InputError
from hopperline.models import sizing
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import Architecture, from_config, without_network
from hopperline.workdir.layout import DATA_PREP
from hopperline.workdir.receipts import RECEIPT, read_receipt

_FEW_STEPS = 100
_TIGHT = 0.95  # of a card
_SLOW_PATH = ['For speed on a GPU, set cpt.attention and grpo.attention to "auto".']


def make_plan(recipe: Recipe, domain: Domain, workdir: Path | None) -> tuple[list[str], bool]:
    """The lines to print, and whether the recipe fits its GPUs."""
    model, cluster = find_architecture(recipe), recipe.cluster
    if faults := list(recipe.model_faults(model)):
        raise InputError(f"{'. '.join(faults)}.")
    machine = f"{cluster.nodes} x {cluster.gpus_per_node} GPUs of {cluster.gpu_memory_gb:g} GB"
    lines = [
        f"{recipe.model.name}: {sizing.parameters(model) / 1e9:.3g} billion parameters in {recipe.model.precision}, on "
        f"{machine if cluster.gpus_per_node else 'CPUs'}"
    ]
    fits = True
    for process in sizing.processes_of(recipe, model, pretrains=domain.pretrains, episodes=domain.has_episodes):
        lines += ["", f"{process.name} x {process.processes}", *_describe_memory(recipe, process)]
        if cluster.gpus_per_node and process.checkpointed_layers is not None:
            layers = f"{process.checkpointed_layers} of {model.num_hidden_layers} layers"
            lines.append(f"  offloads {process.offload}, and checkpoints {layers} in its longest pass")
        if cluster.gpus_per_node and not _fits(recipe, process):
            fits = False
            lines += ["  DOES NOT FIT. Try:", *(f"    {change}" for change in _suggest_changes(recipe, process))]
        elif cluster.gpus_per_node and sum(process.device.values()) > _TIGHT * cluster.gpu_memory_gb * 1e9:
            lines.append("  warning: the margin is smaller than this estimate's error, so it may not fit")
    lines += [
        "",
        f"disk  {_format_terms(sizing.disk(recipe, model, pretrains=domain.pretrains))}",
        "",
        *_describe_steps(recipe, domain, workdir),
        *(_SLOW_PATH if cluster.gpus_per_node and recipe.grpo.attention == "sdpa" else []),
        *([describe_cost(recipe)] if recipe.teacher.url else []),
        "",
    ]
    return [*lines, "Weights, gradients and optimizer are counted. The rest is an estimate."], fits


def find_architecture(recipe: Recipe) -> Architecture:
    name = recipe.model.name
    if not (model := without_network(name)) and not Path(name).expanduser().is_dir():
        try:
            from huggingface_hub import hf_hub_download

            config = Path(hf_hub_download(name, "config.json", revision=recipe.model.revision)).read_bytes()
        except (ImportError, OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"Cannot read the configuration of {name}: {cause}. Check model.name.") from None
        model = from_config(json.loads(config))
    if model is None:
        raise InputError(f"{name} has no config.json laid out like Llama's or Qwen's, and plan can size only those.")
    return model


def _format_terms(terms: sizing.Terms) -> str:
    parts = ", ".join(f"{name} {size / 1e9:.1f}" for name, size in terms.items())
    return f"{sum(terms.values()) / 1e9:.1f} GB ({parts})"


def _describe_memory(recipe: Recipe, process: sizing.Process) -> Iterator[str]:
    cluster = recipe.cluster
    on_node = min(process.processes, cluster.gpus_per_node or process.processes)
    host = process.host if cluster.gpus_per_node else {**process.device, **process.host}
    node = {name: size * on_node for name, size in host.items()}
    if cluster.gpus_per_node:
        yield f"  each GPU   {_format_terms(process.device)}, of {process.allowance * cluster.gpu_memory_gb:.1f}"
    saving = node | ({"saving the model": process.first_only} if process.first_only else {})
    resuming = {name: size for name, size in node.items() if name not in ("gradient copy", "loading")}
    resuming["a checkpoint, on resuming"] = process.checkpoint * on_node
    yield f"  each host  {_format_terms(max(saving, resuming, key=lambda terms: sum(terms.values())))}"


def _fits(recipe: Recipe, process: sizing.Process) -> bool:
    return sum(process.device.values()) <= process.allowance * recipe.cluster.gpu_memory_gb * 1e9


def _suggest_changes(recipe: Recipe, process: sizing.Process) -> Iterator[str]:
    """Changes that would make the process fit. Those that do not alter the trained model come first."""
    table = process.table
    if process.name.endswith("vLLM"):
        yield f"raise {table}.vllm_memory or {table}.tensor_parallel"
    elif table == "eval":
        yield 'lower eval.batch_size or eval.context_tokens, or set eval.sampler = "server" with eval.tensor_parallel'
    else:
        settings = recipe.cpt if table == "cpt" else recipe.grpo
        batch, batch_table = (recipe.grpo.warm, "grpo.warm") if process.name == sizing.SFT_WORKER else (settings, table)
        options = {
            f'set {table}.activation_checkpointing = "auto"': not settings.activation_checkpointing,
            f"lower {batch_table}.micro_batch": batch.micro_batch > 1,
            f'set {table}.sharding = "zero3"': settings.sharding == "none",
            f'set {table}.offload = "auto"': settings.offload in ("none", "optimizer"),
            'lower grpo.vllm_memory, or set grpo.sampler = "server"': "vLLM's share" in process.device,
            "set grpo.kl = 0, which needs no reference model": "reference" in process.device,
            f"set {table}.lora_rank = 32": not settings.lora_rank,
        }
        yield from (change for change, applies in options.items() if applies)
    yield "use more GPUs, or a smaller model"


def _describe_steps(recipe: Recipe, domain: Domain, workdir: Path | None) -> Iterator[str]:
    if workdir is None or not read_receipt(workdir / DATA_PREP / RECEIPT):
        yield "For the number of steps, run collect, data-prep, benchmarks and rl-prompts, and pass their --workdir."
        return
    work, warm = count_workload(recipe, domain, workdir), recipe.grpo.warm
    steps, tasks = dict(work.steps), len(work.tasks)
    if "cpt" in steps:
        corpus = f"{work.corpus_tokens:,} tokens at {CHARS_A_TOKEN} characters each"
        yield f"cpt   about {steps['cpt']} steps, for about {corpus}"
    if sft_steps := steps.pop("warm", 0):
        shown = round(sft_steps * warm.batch_size * (1 - warm.replay))
        yield f"warm  {sft_steps} steps, which show {shown:,} references: {shown / tasks:.2g} of each prompt"
    if "grpo" in steps:
        apart = f", with {work.val_tasks:,} more for validation" if work.val_tasks else ""
        yield f"grpo  {steps['grpo']} steps, for {tasks:,} prompts{apart}"
    for table, count in steps.items():
        if count < _FEW_STEPS:
            capped = count == getattr(recipe, table).max_steps
            fix = (
                f"Raise {table}.max_steps"
                if capped
                else f"Add sources, lower {table}.batch_size or raise {table}.epochs"
            )
            yield f"warning: {count} steps of {table} are too few to learn much from. {fix}, to reach {_FEW_STEPS}."
