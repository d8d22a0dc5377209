"""Each GPU recipe on a tiny model of its architecture, with its own sharding, LoRA, sampler and precision."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM

from hopperline.models.loading import ModelSource
from hopperline.recipe.loading import load_recipe, shipped_recipes

from driving import CPU_STAGES, ROOT, hopperline, rows, run
from families import REQUESTS, WITH_TORCHVISION, family_of, publish, quantise_experts
from watching import watched

pytestmark = pytest.mark.rehearsal
RECIPES = [name for name in shipped_recipes() if "@" not in name and load_recipe(name).cluster.gpus_per_node]
STEPS, ROUNDING = 4, 0.02
PROBE = torch.arange(10, 74)[None]


def shrink(recipe, model):
    """Only sizes change, and the rates, so that a step moves the model by much more than bfloat16 rounds it."""
    settings = {
        "model.name": model, "cluster.gpus_per_node": 0, "cluster.serve_gpus": 0, "cluster.max_restarts": 0,
        "alarms.sync_tolerance": ROUNDING, "collect.sources": '["hopperline:sample"]', "benchmarks.max_tasks": 4,
        "cpt.block_tokens": 128, "cpt.val_blocks": 2, "grpo.group_size": 4, "grpo.tensor_parallel": 1,
        "grpo.max_prompt_tokens": 960, "grpo.max_new_tokens": 2 if recipe.domain == "wordle" else 24,
        "grpo.val_tasks": 2, "grpo.refills": 0, "grpo.save_every_steps": 1, "eval.tensor_parallel": 1,
        "grpo.replay": 0.05,  # a gradient even where every answer earns nothing
        "grpo.warm.steps": min(recipe.grpo.warm.steps, 2), "grpo.warm.batch_size": 4, "grpo.warm.micro_batch": 1,
        "grpo.warm.own_answers": min(recipe.grpo.warm.own_answers, 2), "grpo.warm.learning_rate": 3e-3,
    }  # fmt: skip
    for name, table in (("cpt", recipe.cpt), ("grpo", recipe.grpo)):
        own = {"workers": min(table.workers, 2), "max_steps": STEPS, "batch_size": 8, "micro_batch": 2, "warmup": 0}
        settings |= {f"{name}.{key}": value for key, value in (own | {"learning_rate": 3e-3}).items()}
    return settings | ({"grpo.max_new_tokens": 96} if recipe.domain == "cobol" else {})


def as_on_gpus(workdir, *arguments, **options):
    path = os.pathsep.join(filter(None, [str(WITH_TORCHVISION), str(ROOT / "tests"), os.environ.get("PYTHONPATH")]))
    program = ["env", f"PYTHONPATH={path}", sys.executable, Path(__file__).with_name("as_on_gpus.py")]
    return watched(workdir, *arguments, program=program, **options)


@pytest.fixture(scope="module")
def requests(tmp_path_factory):
    """With a kind of text among them, for which even noise earns some reward."""
    settings = REQUESTS | {"rl_prompts.kinds": "edit,infill,paragraph_completion"}
    run(workdir := tmp_path_factory.mktemp("requests"), *CPU_STAGES, settings=settings)
    return workdir


@pytest.mark.parametrize("name", RECIPES)
def test_a_gpu_recipe_trains_syncs_saves_reloads_and_exports(name, requests, finished, tmp_path):
    recipe, workdir = load_recipe(name), tmp_path / "work"
    start = publish(family := family_of(recipe.model.name), finished / "04-cpt/base", tmp_path / "start")
    if family == "gpt-oss":
        quantise_experts(start)
    options = {"recipe": name, "settings": shrink(recipe, start)}
    if recipe.domain == "cobol":
        shutil.copytree(requests, workdir)
    stages = (*(() if workdir.exists() else CPU_STAGES), "cpt", "grpo")
    if is_resumed := recipe.grpo.sharding == "fsdp2":  # test_drills.py resumes under ZeRO-3
        with as_on_gpus(workdir, *stages, **options) as stopped:
            stopped.wait_for("grpo step 1/")
            stopped.process.send_signal(signal.SIGTERM)
            stopped.finish(143)
    with as_on_gpus(workdir, *stages, **options) as whole:
        whole.finish(0)
    assert ("grpo continues from checkpoint-" in whole.log) == is_resumed

    metrics = rows(workdir / "06-grpo/metrics.jsonl")
    assert [row["step"] for row in metrics] == list(range(1, STEPS + 1))
    assert max(row["logprob_gap"] for row in metrics) < ROUNDING
    assert max(row.get("weights_changed", 0) for row in metrics) > 0

    hopperline("export", "--workdir", workdir, "--model", "grpo", "--out", out := tmp_path / "export")
    model, loaded = AutoModelForCausalLM.from_pretrained(out, dtype="float32", output_loading_info=True)
    assert (list(loaded["missing_keys"]), list(loaded["unexpected_keys"])) == ([], [])
    before_grpo = ModelSource(str(workdir / ("06-grpo/warm" if recipe.grpo.warm.steps else "04-cpt/model")))
    ours, earlier = (each(PROBE).logits.log_softmax(-1) for each in (model, before_grpo.weights("float32")))
    moved, gap = float((ours - earlier).abs().mean()), max(row["logprob_gap"] for row in metrics)
    print(f"{name}: GRPO moved the log-probabilities by {moved:.4f}, and vLLM's were within {gap:.4f}")
    assert moved > 3 * gap, "a sampler that kept its first weights would have been as close"
