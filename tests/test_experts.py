"""Mixtures of experts whose weights transformers rearranges on loading. test_gpt_oss.py has the quantised one."""

from safetensors.torch import load_file

from hopperline.models.loading import ModelSource
from hopperline.workdir.layout import MODELS

from driving import run
from shapes import tiny_model


def test_a_mixture_that_was_not_quantised_is_saved_with_its_experts_as_they_were_published(
    finished, prepared_copy, tmp_path
):
    tokenizer = ModelSource(str(finished / MODELS["base"])).tokenizer()
    experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
    tiny_model("qwen3_moe", vocab_size=len(tokenizer), **experts).save_pretrained(start := tmp_path / "start")
    tokenizer.save_pretrained(start)
    run(prepared_copy, "cpt", settings={"model.name": start, "cpt.max_steps": 1})
    before, after = (load_file(each / "model.safetensors").keys() for each in (start, prepared_copy / MODELS["cpt"]))
    assert "model.layers.0.mlp.experts.3.up_proj.weight" in before
    assert after == before
