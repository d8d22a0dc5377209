"""Each family through CPT, SFT, GRPO, export and reload, in full and with LoRA."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText

from hopperline.models.loading import ModelSource
from hopperline.train.block_trainer import collate

from driving import CPU_STAGES, ROOT, hopperline, rows, run
from families import FAMILIES, REQUESTS, WITH_TORCHVISION, publish

pytestmark = pytest.mark.slow
SHORT = REQUESTS | {"cpt.max_steps": 2, "grpo.max_steps": 2, "grpo.warm.steps": 2, "grpo.max_new_tokens": 64}
PROBE = torch.arange(10, 40)[None]


@pytest.fixture(scope="module")
def requests(tmp_path_factory):
    run(workdir := tmp_path_factory.mktemp("requests"), *CPU_STAGES, settings=SHORT)
    return workdir


@pytest.fixture(scope="module")
def exports():
    return {}


@pytest.mark.parametrize("rank", [0, 4], ids=["full", "lora"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_trained_on_the_tokens_that_it_sampled_and_its_export_loads(
    family, rank, requests, finished, exports, tmp_path
):
    start, workdir = publish(family, finished / "04-cpt/base", tmp_path / "start"), tmp_path / "work"
    shutil.copytree(requests, workdir)
    settings = SHORT | {"model.name": start, "cpt.lora_rank": rank, "grpo.lora_rank": rank, "grpo.refills": 0}
    said = run(workdir, "cpt", "grpo", settings=settings).err
    assert ("which is slower" in said) == (family not in ("qwen2.5", "qwen3", "gemma4"))
    assert all(row["logprob_gap"] < 1e-4 for row in rows(workdir / "06-grpo/metrics.jsonl"))
    hopperline("export", "--workdir", workdir, "--out", out := tmp_path / "export")
    model, loaded = AutoModelForCausalLM.from_pretrained(out, output_loading_info=True)
    assert (list(loaded["missing_keys"]), list(loaded["unexpected_keys"])) == ([], [])
    assert ModelSource(str(out)).end_tokens() == ModelSource(str(start)).end_tokens()
    before = ModelSource(str(start)).weights("float32")
    assert not torch.equal(model(PROBE).logits, before(PROBE).logits)
    assert all(map(torch.equal, model.buffers(), before.buffers()))
    exports[family] = out


@pytest.mark.parametrize("family", [name for name, each in FAMILIES.items() if each.vision])
def test_the_text_part_of_a_model_that_also_sees_is_loaded_whole(family, finished, tmp_path):
    publish(family, finished / "04-cpt/base", tmp_path)
    whole, text = AutoModelForImageTextToText.from_pretrained(tmp_path), ModelSource(str(tmp_path)).weights("float32")
    assert text.num_parameters() < whole.num_parameters()
    torch.testing.assert_close(text(PROBE).logits, whole(PROBE).logits)


@pytest.mark.parametrize("family", ["qwen3.8", "granite4"])
def test_no_document_follows_another_in_a_row_where_a_layer_carries_state(
    family, requests, finished, tmp_path, monkeypatch
):
    blocks = []
    monkeypatch.setattr("hopperline.train.block_trainer.collate", lambda some: blocks.extend(some) or collate(some))
    start = publish(family, finished / "04-cpt/base", tmp_path / "start")
    run(shutil.copytree(requests, tmp_path / "work"), "cpt", settings=SHORT | {"model.name": start, "cpt.max_steps": 9})
    assert min(len(each["input_ids"]) for each in blocks) < 200
    assert {len(each["seq_lengths"]) for each in blocks} == {1}


@pytest.mark.parametrize("family", ["qwen3", "qwen3.5-moe", "qwen3.8", "gemma4", "granite4", "gpt-oss"])
def test_vllm_gives_the_exports_greedy_output(family, exports):
    command = [sys.executable, ROOT / "tests/vllm_greedy.py", exports[family], json.dumps(PROBE[0].tolist())]
    path = os.pathsep.join(filter(None, [str(WITH_TORCHVISION), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:] + done.stdout[-3000:]
    written = json.loads(done.stdout.splitlines()[-1])
    logits = AutoModelForCausalLM.from_pretrained(exports[family])(torch.tensor([[*PROBE[0], *written]])).logits[0]
    logits = logits[PROBE.shape[1] - 1 : -1]
    # Each is the likeliest token, or ties with it to within the rounding of bfloat16.
    assert (logits.max(-1).values - logits[range(len(written)), written]).max() < 0.02 * logits.abs().max()
