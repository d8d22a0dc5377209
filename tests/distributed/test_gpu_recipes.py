"""A renamed argument must fail here, and not on 16 GPUs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from hopperline.recipe.loading import load_recipe, shipped_recipes

pytestmark = pytest.mark.slow

FSDP2 = "cobol-1node cpt.sharding=fsdp2 cpt.offload=all grpo.sharding=fsdp2 grpo.offload=all"
CASES = [*(name for name in shipped_recipes() if load_recipe(name).cluster.gpus_per_node), FSDP2]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    program = Path(__file__).with_name("build_gpu_configuration.py")
    subprocess.run([sys.executable, program, folder, *CASES], env={**os.environ, "HF_HUB_OFFLINE": "1"}, check=True)
    return json.loads((folder / "built.json").read_text())


@pytest.mark.parametrize("case", CASES)
def test_trl_deepspeed_vllm_and_ray_read_what_the_recipe_says(built, case):
    name, *overrides = case.split()
    recipe, read = load_recipe(name, overrides), built[case]
    for table, settings in (("cpt", recipe.cpt), ("grpo", recipe.grpo)):
        assert read[table]["bf16"]
        replay_pass = settings.micro_batch if table == "grpo" and settings.replay else 0
        assert (read[table]["batch"] - replay_pass) * settings.workers == settings.batch_size
        assert (read[table].get("zero"), read[table].get("fsdp")) == {
            "none": (None, None),
            "zero3": (3, None),
            "fsdp2": (None, 2),
        }[settings.sharding]
        assert read[table].get("offload", False) == (
            settings.offload not in ("none", "auto") or (name, table) == ("cobol-1node", "grpo")
        )
        assert settings.sharding != "fsdp2" or read[table]["shards each pass"]
        assert settings.sharding != "zero3" or read[table]["sums in"] == ["fp32", "torch.float32"]
    assert read["cpt gpus"] == recipe.cpt.workers
    assert read["eval server"] == {"tp": recipe.eval.tensor_parallel, "dtype": "bfloat16", "transfer": None}
    if recipe.grpo.sampler == "server":
        assert read["grpo server"] == {"tp": recipe.grpo.tensor_parallel, "dtype": "bfloat16", "transfer": "nccl"}
