"""Memory and disk, from a model's dimensions.

The weight, gradient and optimizer terms are counted. The rest are estimates.
"""

import math
from dataclasses import dataclass, replace

from hopperline.models.activations import Activations
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import Architecture
from hopperline.recipe.training import Training

FLOAT32 = 4
CHECKPOINT_BYTES = 3 * FLOAT32
"""For each trained value: itself, and Adam's two moments."""
_PROCESS_BYTES = 4e9  # on a GPU: the CUDA context, NCCL's buffers and the allocator's slack
_COLOCATED_BYTES = 2e9
_HOST_PROCESS_BYTES = 4e9
_CPU_PROCESS_BYTES = 1e9
_LEAST_CACHED_SEQUENCES = 4
# How much of a card the plan's own choices fill. Sharding's buffers have their own streams, which strand more memory.
_FILLED = {"none": 0.92, "zero3": 0.85, "fsdp2": 0.85}
_HEAD_BYTES = {"none": (6, 0), "zero3": (8, 2), "fsdp2": (4, 0)}  # trained, and frozen
_OFFLOADS = {"none": ["none"], "zero3": ["none", "optimizer", "all"], "fsdp2": ["none", "all"]}
OFFLOADED = {"none": (), "optimizer": ("optimizer",), "all": ("weights", "gradients", "optimizer", "reference")}
SFT_WORKER = "SFT worker"

Terms = dict[str, float]


@dataclass(frozen=True)
class Process:
    name: str
    table: str
    processes: int
    device: Terms
    """Bytes on each process's GPU. In a recipe without GPUs, the host holds these."""
    host: Terms
    """Bytes of host memory for each process."""
    first_only: float = 0
    """What the first process needs on top of that."""
    allowance: float = 1.0
    """The share of a GPU that it may use."""
    checkpoint: float = 0
    """What each process reads into the host's memory when it resumes."""
    offload: str = "none"
    checkpointed_layers: int | None = None
    """In a trainer's longest pass."""


def _matrices(model: Architecture) -> list[tuple[int, int]]:
    """The shapes, through all the layers, of the matrices that LoRA adapts. It leaves a mixture's experts alone."""
    width, inner, linear = model.hidden_size, model.intermediate_size, model.linear_layers
    queries, keys = (heads * model.head_size for heads in (model.num_attention_heads, model.key_value_heads))
    gate = queries if linear else 0  # Qwen3.5 gates its attention's output
    attention = [(width, queries + gate), (width, keys), (width, keys), (queries, width)]
    (state_keys, values), heads = model.linear_widths, model.linear_num_value_heads or 0
    recurrent = [(width, 2 * state_keys + values), (width, values), (width, heads), (width, heads), (values, width)]
    dense = [] if model.num_local_experts else [(width, inner), (width, inner), (inner, width)]
    return attention * (model.num_hidden_layers - linear) + recurrent * linear + dense * model.num_hidden_layers


def _layer_parameters(model: Architecture) -> float:
    """On average."""
    experts = (model.num_local_experts or 0) * 3 * model.hidden_size * model.intermediate_size
    matrices = sum(inputs * outputs for inputs, outputs in _matrices(model)) / model.num_hidden_layers
    return matrices + experts + 2 * model.hidden_size


def parameters(model: Architecture) -> int:
    """The parameters of a model laid out like Llama, Qwen or gpt-oss, not counting biases."""
    embeddings = model.vocab_size * model.hidden_size * (1 if model.tie_word_embeddings else 2)
    return round(model.num_hidden_layers * _layer_parameters(model)) + embeddings + model.hidden_size


def trained_parameters(model: Architecture, settings: Training) -> int:
    return settings.lora_rank * sum(map(sum, _matrices(model))) or parameters(model)


def value_bytes(recipe: Recipe) -> int:
    return 2 if recipe.model.precision == "bfloat16" else FLOAT32


def trainer_state(recipe: Recipe, model: Architecture, settings: Training) -> Terms:
    """Weights, gradients and optimizer, for each worker."""
    trained, shards = trained_parameters(model, settings), 1 if settings.sharding == "none" else settings.workers
    frozen = parameters(model) * value_bytes(recipe) if settings.lora_rank else 0
    # ZeRO-3 computes in the model's dtype, and keeps a float32 copy with the optimizer. The others train in float32.
    zero3 = settings.sharding == "zero3"
    size = value_bytes(recipe) if zero3 else FLOAT32
    return {
        "weights": (frozen + trained * size) / shards,
        "gradients": trained * FLOAT32 / shards,
        "optimizer": trained * FLOAT32 * (3 if zero3 else 2) / shards,
    }


def _gathered(recipe: Recipe, model: Architecture, settings: Training) -> float:
    """The layer in use and the next. FSDP2 gathers each into a buffer and copies it out, and so the embeddings."""
    layer, embeddings = _layer_parameters(model), model.vocab_size * model.hidden_size
    if settings.sharding == "zero3":
        return 2 * layer * value_bytes(recipe)
    values = 3 * layer + embeddings if model.tie_word_embeddings else max(3 * layer, layer + 2 * embeddings)
    return values * value_bytes(recipe) * (1 if settings.lora_rank else 2)  # with their gradients


def _attention_scores(model: Architecture, rows: int, tokens: int) -> Terms:
    """gpt-oss has no fused attention in transformers, so a layer holds its scores, their softmax and their gradient."""
    scores = 3.0 * FLOAT32 * rows * model.num_attention_heads * tokens**2
    return {"attention scores": scores} if model.model_type == "gpt_oss" else {}


def _cache(recipe: Recipe, model: Architecture, tokens: int) -> float:
    return (
        tokens
        * 2
        * (model.num_hidden_layers - model.linear_layers)
        * model.key_value_heads
        * model.head_size
        * value_bytes(recipe)
    )


def _libraries(recipe: Recipe) -> tuple[Terms, Terms]:
    if recipe.cluster.gpus_per_node:
        return {"libraries": _PROCESS_BYTES}, {"libraries": _HOST_PROCESS_BYTES}
    return {}, {"libraries": _CPU_PROCESS_BYTES}


@dataclass(frozen=True)
class Trainer:
    """A worker of CPT, SFT or GRPO."""

    settings: Training
    """With `offload` decided."""
    fixed: Process
    """All but the activations."""
    activations: Activations
    path: str
    tokens: int
    """Of its longest pass."""

    def checkpointed_layers(self, card_bytes: float, path: str, tokens: int) -> int:
        """The fewest layers that must recompute their activations, for a pass of this many tokens to fit the card."""
        layers = self.activations.model.num_hidden_layers
        if self.settings.activation_checkpointing != "auto" or not self.activations.is_measured:
            return layers if self.settings.activation_checkpointing else 0
        room = _FILLED[self.settings.sharding] * card_bytes - sum(self.fixed.device.values())
        return next((count for count in range(layers) if self.activations.peak(path, tokens, count) <= room), layers)

    def process(self, card_bytes: float) -> Process:
        count = self.checkpointed_layers(card_bytes, self.path, self.tokens)
        device = self.fixed.device | {"activations": self.activations.peak(self.path, self.tokens, count)}
        return replace(self.fixed, device=device, offload=self.settings.offload, checkpointed_layers=count)


def plan_trainer(recipe: Recipe, model: Architecture, name: str, settings: Training, episodes: bool) -> Trainer:
    """`name` is `cpt`, `warm` or `grpo`. With `offload = "auto"`, it offloads the least that lets it fit."""
    if settings.offload == "auto":
        card, is_sized = recipe.cluster.gpu_memory_gb * 1e9, model.num_local_experts or not model.has_experts
        for offload in offloads_to_try(recipe, settings, bool(is_sized)):
            trainer = plan_trainer(recipe, model, name, settings.model_copy(update={"offload": offload}), episodes)
            if sum(trainer.process(card).device.values()) <= _FILLED[settings.sharding] * card:
                break
        return trainer
    path = _likely_path(recipe, model, settings)
    tokens, more = _longest_pass(recipe, model, name, settings, episodes or path == "plain")
    activations = Activations(
        model,
        value_bytes(recipe),
        casts=value_bytes(recipe) < FLOAT32 and settings.sharding == "none" and not settings.lora_rank,
        head_bytes=_HEAD_BYTES[settings.sharding][bool(settings.lora_rank)],
        layer_parameters=_layer_parameters(model),
        gradient_bytes=2 * value_bytes(recipe) if settings.sharding == "zero3" and not settings.lora_rank else 0,
        sharers=1 if name == "cpt" else settings.micro_batch,
        longest=recipe.grpo.max_prompt_tokens + recipe.grpo.max_new_tokens,
    )
    return Trainer(settings, _fixed(recipe, model, name, settings, more), activations, path, tokens)


def offloads_to_try(recipe: Recipe, settings: Training, is_sized: bool) -> list[str]:
    """Least first. A model whose size is not known gets the least that is more than none."""
    offloads = _OFFLOADS[settings.sharding if recipe.cluster.gpus_per_node else "none"]
    return offloads if is_sized else offloads[1:2] or offloads


def _likely_path(recipe: Recipe, model: Architecture, settings: Training) -> str:
    if model.linear_layers or model.model_type == "gpt_oss" or "sliding_attention" in (model.layer_types or ()):
        return "plain"
    flash = recipe.cluster.gpus_per_node and value_bytes(recipe) < FLOAT32
    return {"auto": "fused" if flash else "sdpa"}.get(settings.attention, settings.attention)


def _longest_pass(
    recipe: Recipe, model: Architecture, name: str, settings: Training, unshared: bool
) -> tuple[int, Terms]:
    """Its tokens, and what it needs beside activations. In an episode, each conversation is its own."""
    grpo, rows = recipe.grpo, settings.micro_batch
    length = recipe.cpt.block_tokens if name == "cpt" else grpo.max_prompt_tokens + grpo.max_new_tokens
    tokens, more = rows * length, _attention_scores(model, rows, length)
    if not recipe.cluster.gpus_per_node:  # a GPU's head is tiled. Here the logits are held three times over
        more["logits"] = 3.0 * FLOAT32 * (tokens if name == "cpt" else rows * grpo.max_new_tokens) * model.vocab_size
    if name != "grpo":
        return tokens, more
    whole = parameters(model) * value_bytes(recipe)
    if grpo.kl and not grpo.lora_rank:
        more["reference"] = trainer_state(recipe, model, grpo)["weights"]
        if grpo.sharding == "fsdp2":  # TRL shards it as one unit
            more["gathered reference"] = whole
    if grpo.sampler == "transformers":
        gathered = whole if grpo.sharding != "none" else 0
        more["sampling"] = gathered + _cache(recipe, model, length * grpo.batch_size // grpo.workers)
    elif grpo.sampler == "colocated" and recipe.cluster.gpus_per_node:
        more["vLLM's share"] = grpo.vllm_memory * recipe.cluster.gpu_memory_gb * 1e9
    prompts = rows if unshared else math.ceil(rows / grpo.group_size)
    return prompts * grpo.max_prompt_tokens + rows * grpo.max_new_tokens, more


def _fixed(recipe: Recipe, model: Architecture, name: str, settings: Training, more: Terms) -> Process:
    device, host = _libraries(recipe)
    trained = trained_parameters(model, settings)
    for term, size in {**trainer_state(recipe, model, settings), **more}.items():
        (host if term in OFFLOADED[settings.offload] else device)[term] = size
    if settings.offload != "none":
        host["gradient copy"] = trained * FLOAT32 / settings.workers
    whole = parameters(model) * value_bytes(recipe)
    if settings.sharding != "none":
        device["gathered layers"] = _gathered(recipe, model, settings)
    elif settings.workers > 1:
        device["gradient buckets"] = trained * FLOAT32
    if settings.sharding == "fsdp2":
        # Every worker loads it all, and what is trained becomes float32 before it is sharded.
        host["loading"] = max(whole, trained * FLOAT32)
    checkpoint = CHECKPOINT_BYTES * trained / (1 if settings.sharding == "none" else settings.workers)
    title, table = (SFT_WORKER, "grpo") if name == "warm" else (f"{name} worker", name)
    # The first worker gathers the model, to save it.
    return Process(title, table, settings.workers, device, host, first_only=whole, checkpoint=checkpoint)


def _vllm(recipe: Recipe, model: Architecture, table: str, tokens: int) -> Process:
    settings = recipe.grpo if table == "grpo" else recipe.eval
    colocated, size = settings.sampler == "colocated", settings.tensor_parallel
    device, host = _libraries(recipe)
    if colocated and device:  # it is in the trainer's process
        device["libraries"] = _COLOCATED_BYTES
    device["weights"] = parameters(model) * value_bytes(recipe) / size
    device["least cache"] = _cache(recipe, model, _LEAST_CACHED_SEQUENCES * tokens) / min(size, model.key_value_heads)
    processes = recipe.grpo.workers if colocated else size
    return Process(f"{table} vLLM", table, processes, device, host, allowance=settings.vllm_memory)


def training_jobs(recipe: Recipe, pretrains: bool) -> dict[str, Training]:
    jobs = {"cpt": recipe.cpt, "warm": recipe.grpo.sft_training, "grpo": recipe.grpo}
    skipped = {"cpt": not pretrains, "warm": not recipe.grpo.warm.steps}
    return {name: settings for name, settings in jobs.items() if not skipped.get(name)}


def processes_of(
    recipe: Recipe, model: Architecture, *, pretrains: bool = True, episodes: bool = False
) -> list[Process]:
    grpo, evaluation, card = recipe.grpo, recipe.eval, recipe.cluster.gpu_memory_gb * 1e9
    whole, tokens = parameters(model) * value_bytes(recipe), grpo.max_prompt_tokens + grpo.max_new_tokens
    jobs = training_jobs(recipe, pretrains)
    found = [plan_trainer(recipe, model, name, settings, episodes).process(card) for name, settings in jobs.items()]
    if grpo.sampler != "transformers":
        found.append(_vllm(recipe, model, "grpo", tokens))
    if evaluation.sampler != "transformers":
        return [*found, _vllm(recipe, model, "eval", evaluation.context_tokens)]
    device, host = _libraries(recipe)
    device |= {"weights": whole, "cache": _cache(recipe, model, evaluation.batch_size * evaluation.context_tokens)}
    device["logits"] = 2.0 * FLOAT32 * evaluation.context_tokens * model.vocab_size
    return [*found, Process("eval", "eval", 1, device, host)]


def disk(recipe: Recipe, model: Architecture, *, pretrains: bool = True) -> Terms:
    """The most that a run needs. A finished stage keeps no checkpoints, and a save briefly adds one to those kept."""
    whole = parameters(model) * value_bytes(recipe)
    checkpoints = max(
        (settings.keep_checkpoints + 1) * CHECKPOINT_BYTES * trained_parameters(model, settings)
        for settings in ([recipe.cpt, recipe.grpo] if pretrains else [recipe.grpo])
    )
    terms: Terms = {"base model": whole, "trained models": (3 if recipe.grpo.warm.steps else 2) * whole}
    if recipe.grpo.val_tasks:  # at worst, each checkpoint has a best of its own, and there is a newer one
        terms["best so far"] = (recipe.grpo.keep_checkpoints + 1) * whole
    return terms | {"checkpoints": checkpoints}
