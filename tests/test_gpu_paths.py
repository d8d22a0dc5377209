"""The paths that only a GPU has, in bfloat16. Each is held to the plain path in float32."""

import pytest
import torch
from transformers import TrainerCallback

from shapes import block_trainer, example_trainer, group_trainer, tiny_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
WIDE = {"hidden_size": 256, "intermediate_size": 512, "head_dim": 64, "initializer_range": 0.04}
CASES = {
    "llama-cpt": ("llama", {}, block_trainer, {}),
    "qwen2-grpo-lora": ("qwen2", {}, group_trainer, {"lora": True, "gradient_checkpointing": True}),
    "qwen3-grpo": ("qwen3", {}, group_trainer, {"replay": 0.3}),
    "granite-sft": ("granite", {"logits_scaling": 2, "attention_multiplier": 0.1}, example_trainer, {}),
    "mistral-sft-lora": ("mistral", {}, example_trainer, {"lora": True}),
    "gemma3-cpt": ("gemma3_text", {"query_pre_attn_scalar": 64}, block_trainer, {"gradient_checkpointing": True}),
}


class Gradients(TrainerCallback):
    def __init__(self, trainer):
        self.steps = []
        trainer.add_callback(self)
        trainer.train()

    def on_pre_optimizer_step(self, args, state, control, model, **_):
        self.steps.append(torch.cat([each.grad.flatten() for each in model.parameters() if each.requires_grad]))


def trainer_of(case, folder, path, **more):
    architecture, changes, build, options = CASES[case]
    tiny_model(architecture, **WIDE | changes).save_pretrained(folder / "model")
    return build(folder, folder / "model", path, learning_rate=1e-3, **options | more)


@pytest.mark.parametrize("case", CASES)
def test_each_path_is_about_as_near_the_float32_gradient_as_the_plain_one(tmp_path, case):
    exact, errors = torch.cat(Gradients(trainer_of(case, tmp_path, "plain")).steps), {}
    for path in ("plain", "sdpa", "flash", "fused"):
        ours = torch.cat(Gradients(trainer := trainer_of(case, tmp_path, path, bf16=True)).steps)
        assert (trainer.fast_path.name, trainer.fast_path.tiled) == (path, True)
        errors[path] = float((ours - exact).norm() / exact.norm())
    print(case, errors)
    assert max(errors.values()) < min(0.05, 1.5 * errors["plain"])


@pytest.mark.parametrize("case", ["llama-cpt", "qwen2-grpo-lora"])
@pytest.mark.parametrize("path", ["flash", "fused"])
def test_the_host_never_waits_within_a_pass(tmp_path, case, path):
    trainer, watched = trainer_of(case, tmp_path, path, bf16=True, logging_nan_inf_filter=False), []
    step = trainer.training_step

    def without_waiting(*arguments):
        watched.append(trainer.state.global_step > 0)
        torch.cuda.set_sync_debug_mode("error" if watched[-1] else "default")
        try:
            return step(*arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    trainer.training_step = without_waiting
    trainer.train()
    assert any(watched)


@pytest.mark.parametrize("path", ["flash", "fused"])
def test_a_deterministic_run_repeats_to_the_byte(tmp_path, path):
    torch.use_deterministic_algorithms(True)
    try:
        runs = [Gradients(trainer_of("qwen3-grpo", tmp_path, path, bf16=True)).steps for _ in range(3)]
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(torch.equal(*pair) for again in runs[1:] for pair in zip(runs[0], again, strict=True))
