import json
import re

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, TrainerCallback

from hopperline.models import sizing
from hopperline.recipe.architecture import KNOWN, without_network
from hopperline.recipe.loading import load_recipe, shipped_recipes
from hopperline.train import cpt

from driving import hopperline, receipt, run


def size(tensors):
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


@pytest.mark.parametrize("name", shipped_recipes())
def test_every_shipped_recipe_fits_its_own_machines(name):
    printed = hopperline("plan", "--recipe", name).out
    assert all(word in printed for word in ("grpo worker", "eval", "each host", "disk", "estimate"))
    assert "may not fit" not in printed
    assert ("cpt worker" in printed) == name.startswith(("cobol", "code", "smoke"))


def test_a_recipe_that_does_not_fit_says_what_to_change():
    printed = hopperline("plan", "--recipe", "cobol-1gpu", "--set", "cpt.lora_rank=0", expect=2).out
    assert printed.count("DOES NOT FIT") == 1
    assert "set cpt.lora_rank" in printed


def test_the_32b_trainers_keep_their_optimizer_on_the_gpu_and_fit():
    recipe = load_recipe("cobol-32b")
    trainers = [each for each in sizing.processes_of(recipe, KNOWN[recipe.model.name]) if "worker" in each.name]
    assert len(trainers) == 3
    assert all("optimizer" in each.device and sum(each.device.values()) < 0.9 * 141e9 for each in trainers)


def test_offloading_moves_memory_from_the_gpu_to_the_host():
    model = KNOWN["Qwen/Qwen2.5-Coder-32B"]
    kept, moved = (
        sizing.processes_of(load_recipe("cobol-32b", [f"cpt.offload={how}"]), model)[0] for how in ("none", "optimizer")
    )
    assert kept.device["optimizer"] == moved.host["optimizer"] == 12 * sizing.parameters(model) / 16
    assert "optimizer" not in moved.device


@pytest.mark.parametrize("name", [name for name in KNOWN if "Qwen" in name])
def test_the_count_of_parameters_is_the_real_architectures(name):
    with torch.device("meta"):
        kind = "qwen3_5_text" if KNOWN[name].linear_layers else "qwen2"
        model = AutoModelForCausalLM.from_config(
            AutoConfig.for_model(kind, **KNOWN[name].model_dump(exclude_none=True))
        )
    assert sizing.parameters(KNOWN[name]) == pytest.approx(model.num_parameters(), rel=2e-4)


@pytest.mark.parametrize("settings", [{}, {"cpt.lora_rank": 4}, {"cpt.lora_rank": 4, "model.dtype": "bfloat16"}])
def test_weights_gradients_and_optimizer_are_those_of_a_real_run(prepared_copy, monkeypatch, settings):
    measured = {}

    class Measure(TrainerCallback):
        def on_optimizer_step(self, args, state, control, model, optimizer, **_):
            measured["weights"] = size(model.parameters())
            measured["gradients"] = size(p.grad for p in model.parameters() if p.grad is not None)
            measured["optimizer"] = size(t for each in optimizer.state.values() for t in each.values() if t.dim())

    def fit(job, trainer, supervisor, fit=cpt.fit):
        trainer.add_callback(Measure())
        fit(job, trainer, supervisor)

    monkeypatch.setattr(cpt, "fit", fit)
    run(prepared_copy, "cpt", settings={**settings, "cpt.max_steps": 1})
    recipe = load_recipe("smoke", [f"{key}={value}" for key, value in settings.items()])
    assert sizing.trainer_state(recipe, without_network(str(prepared_copy / "04-cpt/model")), recipe.cpt) == measured


def test_prepared_data_gives_the_steps_and_a_warning_if_they_are_too_few(finished):
    printed = hopperline("plan", "--recipe", "smoke", "--workdir", finished).out
    assert f"grpo  {receipt(finished, '06-grpo')['counts']['steps']} steps" in printed
    assert "6 steps of grpo are too few" in printed
    longer = [f"--set={table}.{key}" for table in ("cpt", "grpo") for key in ("max_steps=0", "epochs=50")]
    assert "too few" not in hopperline("plan", "--recipe", "smoke", "--workdir", finished, *longer).out


def test_a_model_in_a_folder_is_checked_against_the_recipe_on_loading(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(KNOWN["HuggingFaceTB/SmolLM2-135M"].model_dump()))
    failed = hopperline("recipes", "cobol-32b", "--set", f"model.name={tmp_path}", expect=2)
    assert "attention heads" in failed.err


def test_the_host_is_sized_for_resuming():
    printed = hopperline("plan", "--recipe", "cobol-32b", "--set", "grpo.offload=optimizer").out
    assert 780 < float(re.search(r"grpo worker x 8\n.*\n  each host  (\S+)", printed)[1]) < 830


def test_only_as_much_is_offloaded_and_checkpointed_as_the_card_needs():
    def grpo_on(gigabytes):
        recipe = load_recipe("cobol-1node", [f"cluster.gpu_memory_gb={gigabytes}"])
        return sizing.plan_trainer(recipe, KNOWN[recipe.model.name], "grpo", recipe.grpo, episodes=False)

    assert [grpo_on(each).settings.offload for each in (40, 80, 141)] == ["all", "optimizer", "none"]
    layers = [grpo_on(80).checkpointed_layers(80e9, "fused", tokens) for tokens in (500, 4000, 11000, 99000)]
    assert 0 == layers[0] < layers[1] < layers[2] < layers[3] == 48


def test_the_20b_recipe_of_0_1_is_found_to_be_too_tight():
    assert "may not fit" in hopperline("plan", "--recipe", "language-20b@0.1").out


def test_a_model_whose_experts_are_not_counted_is_offloaded_and_checkpointed_whole():
    recipe, model = load_recipe("cobol-1node"), KNOWN["Qwen/Qwen3-1.7B"].model_copy(update={"num_experts": 128})
    process = sizing.plan_trainer(recipe, model, "grpo", recipe.grpo, episodes=False).process(80e9)
    assert (process.offload, process.checkpointed_layers) == ("optimizer", 28)
