"""gpt-oss, tiny, with its experts in MXFP4 as they are published."""

import shutil
from pathlib import Path

import pytest
import torch
import transformers
import trl
from safetensors.torch import load_file, save_file

from hopperline.errors import InputError
from hopperline.models.loading import ModelSource
from hopperline.renderers import make_renderer
from hopperline.workdir.layout import MODELS

from driving import rows, run
from families import quantise_experts


@pytest.fixture(scope="module")
def published(tmp_path_factory, finished):
    folder = tmp_path_factory.mktemp("gpt-oss")
    tokenizer = ModelSource(str(finished / MODELS["base"])).tokenizer()
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 32, "intermediate_size": 32, "head_dim": 16, "num_hidden_layers": 2}
    counts = {"num_attention_heads": 2, "num_key_value_heads": 1, "num_local_experts": 4, "num_experts_per_tok": 2}
    torch.manual_seed(0)
    config = transformers.GptOssConfig(vocab_size=len(tokenizer), router_aux_loss_coef=0.9, **sizes, **counts)
    transformers.GptOssForCausalLM(config).save_pretrained(folder)
    return quantise_experts(folder)


def test_training_keeps_the_experts_and_leaves_their_balancing_out_of_the_loss(published, prepared_copy):
    lora = {"cpt.lora_rank": 2, "cpt.max_steps": 1, "grpo.lora_rank": 2, "grpo.max_steps": 1, "grpo.warm.steps": 1}
    run(prepared_copy, "cpt", "grpo", settings={"model.name": published, "model.dtype": "bfloat16", **lora})
    start = ModelSource(str(published)).weights("bfloat16").state_dict()
    end = ModelSource(str(prepared_copy / MODELS["grpo"])).weights("bfloat16").state_dict()
    experts = [name for name in start if name.endswith(("gate_up_proj", "down_proj"))]
    assert len(experts) == 4
    assert all(torch.equal(start[name], end[name]) for name in experts)
    # The balancing loss is at least 2, the number of experts that a token goes to.
    assert abs(rows(prepared_copy / "06-grpo/metrics.jsonl")[0]["loss"]) < 0.9


def test_a_model_that_lacks_a_weight_is_refused(published, tmp_path):
    file = shutil.copytree(published, tmp_path / "model") / "model.safetensors"
    save_file({name: weight for name, weight in load_file(file).items() if "0.mlp.router.bias" not in name}, file)
    with pytest.raises(InputError, match=r"lacks 1 of its weights, such as model\.layers\.0\.mlp\.router\.bias"):
        ModelSource(str(file.parent)).weights("bfloat16")


def test_the_date_in_its_template_does_not_move(published):
    tokenizer = ModelSource(str(published)).tokenizer()
    tokenizer.chat_template = (Path(trl.__file__).parent / "chat_templates/gptoss.jinja").read_text()
    prompt = make_renderer(tokenizer, False).prompt([{"role": "user", "content": "Hello"}])
    assert "Current date: 2026-01-01" in tokenizer.decode(prompt.ids)
