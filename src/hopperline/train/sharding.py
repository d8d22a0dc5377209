"""ZeRO-3 and FSDP2: their configuration, and whole weights out of their shards."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from accelerate import PartialState
from peft import PeftModel
from peft.tuners import lora
from torch.distributed.tensor import DTensor
from trl.models.utils import unwrap_model_for_generation

from hopperline.errors import HopperlineError, InputError
from hopperline.models.loading import device
from hopperline.recipe.training import Training
from hopperline.train.snapshot import Snapshot

_DISTRIBUTED_TYPES = {"zero3": "DEEPSPEED", "fsdp2": "FSDP"}


def zero3_config(settings: Training, bf16: bool, as_if_large: bool) -> dict[str, Any]:
    """transformers fills in each "auto" from its own arguments and the model's width.

    ZeRO-3 keeps a weight gathered if it will be needed again within a billion others, and so a small model never has
    one released and fetched ahead. `as_if_large` makes it.
    """
    to_host = {"device": "cpu", "pin_memory": True}
    return {
        "bf16": {"enabled": bf16},
        # Or gradients are summed over passes and ranks in bfloat16, which drops what is small beside the sum so far.
        "data_types": {"grad_accum_dtype": "fp32"},
        "communication_data_type": "fp32",
        "zero_optimization": {
            "stage": 3,
            "reduce_bucket_size": "auto",
            "stage3_prefetch_bucket_size": "auto",
            "stage3_param_persistence_threshold": "auto",
            **({"stage3_max_reuse_distance": 0} if as_if_large else {}),
            **({"offload_optimizer": to_host} if settings.offload != "none" else {}),
            **({"offload_param": to_host} if settings.offload == "all" else {}),
        },
        # Keeps torch's AdamW when offloading. DeepSpeed's own is compiled on first use, which needs a toolchain.
        "zero_force_ds_cpu_optimizer": False,
        "gradient_accumulation_steps": "auto",
        "gradient_clipping": "auto",
        "train_batch_size": "auto",
        "train_micro_batch_size_per_gpu": "auto",
    }


def sharding_arguments(settings: Training, bf16: bool, as_if_large: bool) -> dict[str, Any]:
    if settings.sharding == "zero3":
        return {"deepspeed": zero3_config(settings, bf16, as_if_large)}
    if settings.sharding == "fsdp2":
        config = {"version": 2, "cpu_offload": settings.offload == "all", "state_dict_type": "SHARDED_STATE_DICT"}
        # Otherwise each rank holds the whole model's gradient until a step's last pass.
        each_pass = {"gradient_accumulation_kwargs": {"sync_each_batch": True}}
        return {"fsdp": True, "fsdp_config": config, "accelerator_config": each_pass}
    return {"ddp_find_unused_parameters": False}


def prepare_process(settings: Training) -> dict[str, Any]:
    """Call before making the trainer's arguments, and add what it returns to them."""
    if torch.cuda.is_available():
        return {}
    if settings.sharding != "zero3":
        return {"use_cpu": True}
    # Accelerate takes `use_cpu` to mean no DeepSpeed, so its state is made here instead.
    os.environ.update(ACCELERATE_USE_DEEPSPEED="true", DS_ACCELERATOR="cpu")
    import deepspeed

    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # it is compiled on first use, and gloo is enough
    PartialState(backend="gloo")
    return {"accelerator_config": {"use_configured_state": True}}


def check_trainer(trainer: Any, settings: Training) -> None:
    """Accelerate falls back to plain data parallelism without a word."""
    wanted, got = _DISTRIBUTED_TYPES.get(settings.sharding), trainer.accelerator.distributed_type.value
    if wanted and got != wanted:
        raise HopperlineError(f"The recipe asks for {settings.sharding}, and accelerate set up {got} instead.")
    for module in trainer.model.modules():
        if isinstance(module, lora.LoraLayer) and not isinstance(module, lora.Linear):
            raise InputError(
                f"LoRA on this model's {type(module).__name__} layers is not supported. Set lora_rank to 0."
            )


def size_of(parameter: Any) -> int:
    return getattr(parameter, "ds_numel", parameter.numel())


def plain_model(model: Any) -> Any:
    return model.get_base_model() if isinstance(model, PeftModel) else model


@torch.no_grad()
def whole_weights(model: Any, frozen_too: bool = True) -> Iterator[tuple[str, Any]]:
    """Each weight, with LoRA merged in, gathered one at a time. Every rank must go through them all."""
    left_out = set() if frozen_too or not isinstance(model, PeftModel) else _frozen_modules(plain_model(model))
    model = plain_model(model)
    for name, parameter in model.named_parameters():
        if ".lora_" in name or name.rpartition(".")[0] in left_out:
            continue
        path, adapted, _ = name.partition(".base_layer.weight")
        layer = model.get_submodule(path) if adapted else None
        factors = [layer.lora_B["default"].weight, layer.lora_A["default"].weight] if layer else []
        with _gather_zero3([parameter, *factors]):
            weight, *pair = (_unshard(tensor) for tensor in (parameter, *factors))
            if layer:
                delta = layer.scaling["default"] * pair[0].float() @ pair[1].float()
                weight = (weight.float() + (delta.T if layer.fan_in_fan_out else delta)).to(weight.dtype)
            weight = weight.clone()  # ZeRO-3 frees the gathered storage on the way out
        yield name.replace(".base_layer", ""), weight
    for path, module in model.named_modules():  # Gemma 4 keeps a scale for each layer so, and some routers a bias
        for name, buffer in module.named_buffers(path, recurse=False):
            if name.rpartition(".")[2] not in module._non_persistent_buffers_set:
                yield name, buffer


def _frozen_modules(model: Any) -> set[str]:
    """Such as embeddings and experts. vLLM keeps a module that is left out whole, but not one that is sent in part."""
    return {
        name.rpartition(".")[0]
        for name, weight in model.named_parameters(remove_duplicate=False)
        if len(getattr(weight, "ds_shape", weight.shape)) > 1 and ".base_layer." not in name
    }


def _gather_zero3(parameters: list[Any]) -> AbstractContextManager[Any]:
    if not hasattr(parameters[0], "ds_id"):
        return nullcontext()
    import deepspeed

    return deepspeed.zero.GatheredParameters(parameters)


def _unshard(tensor: Any) -> Any:
    return tensor.to(device()).full_tensor() if isinstance(tensor, DTensor) else tensor.data


@contextmanager
def _without_pass_hook(offload: Any) -> Iterator[None]:
    """TRL takes off ZeRO-3's hooks but for the one that starts a pass, which waits for every rank to start one too."""
    hook = offload.module._forward_pre_hooks[offload.fwd_pre_hook.id]
    offload.fwd_pre_hook.remove()
    try:
        yield
    finally:
        offload.fwd_pre_hook = offload.module.register_forward_pre_hook(hook)


class Sharded:
    """What a Trainer needs under ZeRO-3.

    ZeRO-3 fetches weights ahead, in the order of an earlier pass. A pass that does less than that one leaves some in
    flight, and those cannot be gathered.
    """

    accelerator: Any
    args: Any
    is_deepspeed_enabled: bool
    model: Any
    model_wrapped: Any
    snapshot: Snapshot | None = None
    """Under ZeRO-3, what the last checkpoint has yet to write."""

    def whole_weights(self, dtype: Any = None, frozen_too: bool = True) -> Iterator[tuple[str, Any]]:
        """The last pass may have been a probe or an evaluation, with no backward pass to use what it fetched."""
        if self._in_zero3:
            self.model_wrapped.optimizer.empty_partition_cache()
        weights = whole_weights(self.model, frozen_too)
        return ((name, each.to(dtype) if dtype and each.is_floating_point() else each) for name, each in weights)

    @contextmanager
    def whole_model(self) -> Iterator[Any]:
        """Every rank must enter. Inside, each may make any number of passes, or none."""
        engine, checkpointing = self.model_wrapped, self.args.gradient_checkpointing_kwargs
        if self.args.gradient_checkpointing:  # TRL turns it off and on again, which adds this hook once more
            plain_model(self.model).disable_input_require_grads()
        with (
            unwrap_model_for_generation(engine, self.accelerator, gradient_checkpointing_kwargs=checkpointing) as model,
            _without_pass_hook(engine.optimizer.parameter_offload) if self._in_zero3 else nullcontext(),
            self.accelerator.autocast(),
        ):
            yield model

    @property
    def _in_zero3(self) -> bool:
        """DeepSpeed takes the model over only when training starts."""
        return self.is_deepspeed_enabled and self.model_wrapped is not self.model

    def _save_checkpoint(self, *arguments: Any, **options: Any) -> None:
        if self.is_deepspeed_enabled and not self.snapshot:
            self.snapshot = self.model_wrapped.checkpoint_engine = Snapshot(self.model_wrapped.checkpoint_engine)
        super()._save_checkpoint(*arguments, **options)  # type: ignore[misc]

    def save_model(self, output_dir: str, _internal_call: bool = False) -> None:
        """DeepSpeed's shards hold the weights, so a checkpoint needs no gathered copy beside them."""
        if not self.is_deepspeed_enabled:
            super().save_model(output_dir, _internal_call)  # type: ignore[misc]
