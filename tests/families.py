"""A tiny model of each family that users start from, saved as its makers publish it, with its real chat template."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import torch
import transformers
import trl
from safetensors.torch import load_file, save_file

TEMPLATES = Path(trl.__file__).parent / "chat_templates"
WITH_TORCHVISION = Path(__file__).with_name("with_torchvision")
GRANITE = "ibm-granite/granite-4.0-350m"
REQUESTS = {
    "collect.sources": '["hopperline:dairy"]', "mining.requests": "true", "mining.max_prompt_chars": 900,
    "mining.max_programs": 2, "benchmarks.suites": "perplexity,edit,infill", "rl_prompts.kinds": "edit,infill",
    "benchmarks.max_tasks": 2,
}  # fmt: skip
"""Settings with which `smoke` has conversations and gaps."""
_SHAPE = {
    "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2,
    "num_key_value_heads": 2, "max_position_embeddings": 2048, "pad_token_id": 0, "bos_token_id": None,
}  # fmt: skip
_CHATML = ("<|im_end|>", "<|im_start|>")
_DELTA_NET = {
    "head_dim": 64, "layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2,
    "linear_num_value_heads": 2, "linear_key_head_dim": 128, "linear_value_head_dim": 128,
}  # fmt: skip
_QWEN_EYES = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 1, "out_hidden_size": 64}
_GEMMA_EYES = {
    "num_hidden_layers": 1, "hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 1,
    "num_key_value_heads": 1, "head_dim": 16, "position_embedding_size": 16,
}  # fmt: skip
_EXPERTS = {
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 32,
    "shared_expert_intermediate_size": 32,
}


@dataclass(frozen=True)
class Family:
    model_type: str
    template: str
    special: tuple
    """The first ends a turn."""
    shape: dict = field(default_factory=dict)
    vision: dict | None = None


FAMILIES = {
    "qwen2.5": Family("qwen2", "qwen2_5", _CHATML),
    "qwen3": Family("qwen3", "qwen3", _CHATML, {"head_dim": 32, "tie_word_embeddings": True}),
    "qwen3.5-moe": Family(
        "qwen3_5_moe", "qwen3_5_think", _CHATML, _DELTA_NET | _EXPERTS, _QWEN_EYES
    ),
    "qwen3.8": Family("qwen3_5", "qwen3_8", _CHATML, _DELTA_NET, _QWEN_EYES),
    "gemma4": Family(
        "gemma4",
        "gemma4_v10",
        ("<turn|>", "<|turn>", "<|channel>", "<channel|>", "<|think|>"),
        {
            "head_dim": 32, "global_head_dim": 64, "layer_types": ["sliding_attention", "full_attention"],
            "sliding_window": 1024, "hidden_size_per_layer_input": 0, "final_logit_softcapping": 30.0,
            "attention_k_eq_v": True, "num_global_key_value_heads": 1,
        },
        _GEMMA_EYES,
    ),
    "granite4": Family(
        "granitemoehybrid",
        GRANITE,
        ("<|end_of_text|>", "<|start_of_role|>", "<|end_of_role|>"),
        {
            "layer_types": ["mamba", "attention"], "num_local_experts": 0, "shared_intermediate_size": 64,
            "mamba_n_heads": 4, "mamba_d_state": 16, "mamba_chunk_size": 32, "logits_scaling": 4.0,
        },
    ),
    "gpt-oss": Family(
        "gpt_oss",
        "gptoss",
        ("<|return|>", "<|start|>", "<|channel|>", "<|message|>", "<|end|>"),
        {"head_dim": 32, "num_local_experts": 4, "num_experts_per_tok": 2},
    ),
}  # fmt: skip


def family_of(model):
    """The family that a model of the Hub, such as Qwen/Qwen3.5-9B, belongs to. The dense Qwen3.5 is built as 3.8 is."""
    name = model.partition("/")[2].lower().replace("qwen3.5", "qwen3.8")
    return next(family for family in FAMILIES if name.startswith(f"{family}-"))


def family_tokenizer(name, words):
    """`words` is a folder with a tokenizer, whose own end token stays as a second one."""
    family, tokenizer = FAMILIES[name], transformers.AutoTokenizer.from_pretrained(words)
    tokenizer.add_special_tokens({"eos_token": family.special[0], "extra_special_tokens": list(family.special[1:])})
    if family.special == _CHATML:
        tokenizer.add_tokens(["<think>", "</think>"])
    if family.template == GRANITE:
        tokenizer.chat_template = transformers.AutoTokenizer.from_pretrained(GRANITE).chat_template
    else:
        tokenizer.chat_template = (TEMPLATES / f"{family.template}.jinja").read_text()
    return tokenizer


def publish(name, words, folder):
    family, tokenizer = FAMILIES[name], family_tokenizer(name, words)
    shape = _SHAPE | family.shape | {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
    torch.manual_seed(0)
    if family.vision:
        config = transformers.AutoConfig.for_model(family.model_type, text_config=shape, vision_config=family.vision)
        model = transformers.AutoModelForImageTextToText.from_config(config)
    else:
        model = transformers.AutoModelForCausalLM.from_config(
            transformers.AutoConfig.for_model(family.model_type, **shape)
        )
    for buffer_name, buffer in model.named_buffers():
        if buffer_name.endswith("layer_scalar"):
            buffer.fill_(0.75)
    model.generation_config.eos_token_id = [tokenizer.eos_token_id, 0]
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def quantise_experts(folder):
    """gpt-oss is published with its experts in MXFP4."""
    weights = load_file(folder / "model.safetensors")
    for name in [name for name in weights if name.endswith(("gate_up_proj", "down_proj"))]:
        experts, inputs, outputs = weights.pop(name).shape
        weights[f"{name}_blocks"] = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
        weights[f"{name}_scales"] = torch.full((experts, outputs, inputs // 32), 120, dtype=torch.uint8)
    save_file(weights, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text()) | {"quantization_config": {"quant_method": "mxfp4"}}
    (folder / "config.json").write_text(json.dumps(config))
    return folder
