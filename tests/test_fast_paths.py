"""Each fast path against the plain one. They run on a GPU where there is one."""

from contextlib import nullcontext

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from peft import LoraConfig, get_peft_model
from torch.utils.flop_counter import FlopCounterMode
from transformers import TrainerCallback

from hopperline.console import log
from hopperline.inference.local_sampler import LocalSampler
from hopperline.inference.prompt_lookup import draft
from hopperline.inference.sampler import Request
from hopperline.models import tree_attention
from hopperline.models.attention import find_disagreement
from hopperline.models.cpu_lora import CpuLora
from hopperline.models.fusion import Fusion
from hopperline.models.loading import device
from hopperline.models.prefix_tree import prefix_tree
from hopperline.recipe.architecture import from_config
from hopperline.train import fast_path, head, pass_trainer
from hopperline.train.flops import pass_flops
from hopperline.train.pass_trainer import PassTrainer

from cpu_flash import flash_on_cpus
from shapes import RATE, block_trainer, example_trainer, group_trainer, tiny_model, uneven_examples, uneven_groups


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(log, "warning", lambda message, *values: said.append(message % values))
    return said


@given(st.lists(st.lists(st.integers(0, 2), min_size=2, max_size=6), min_size=1, max_size=6))
def test_in_a_prefix_tree_a_token_sees_just_what_came_before_it_and_nothing_stands_twice(sequences):
    tree = prefix_tree(sequences)
    for sequence, path in zip(sequences, tree.paths, strict=True):
        assert [tree.targets[node] for node in path] == sequence[1:]
        for position, node in enumerate(path):
            assert [tree.ids[j] for j in range(node + 1) if node < tree.ends[j]] == sequence[: position + 1]
            assert tree.positions[node] == position
    assert len(tree.ids) == len({tuple(each[:n]) for each in sequences for n in range(2, len(each) + 1)})


class Trace(TrainerCallback):
    """The gradients of each step, what the loss was given in each pass, and the tokens that the model read."""

    def __init__(self, folder, model, attention, **options):
        model.save_pretrained(folder / "model")
        trainer = group_trainer(folder, folder / "model", attention, **options)
        self.values, self.tokens = [], 0
        score = trainer.score

        def recorded(*arguments, **keywords):
            result = score(*arguments, **keywords)
            self.values += [each.detach() for each in result if each is not None and not trainer.trial]
            return result

        def count(_, inputs):
            self.tokens += inputs[0].numel() * torch.is_grad_enabled()

        trainer.score = recorded
        trainer.model.get_input_embeddings().register_forward_pre_hook(count)
        trainer.add_callback(self)
        trainer.train()
        self.path = trainer.fast_path.name

    def on_pre_optimizer_step(self, args, state, control, model, **_):
        self.values.append(torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad]))
        assert self.values[-1].abs().max() > 1e-2


def both_paths(folder, model, kernel="sdpa", **options):
    fast, plain = (Trace(folder, model, attention, **options) for attention in (kernel, "plain"))
    torch.testing.assert_close(fast.values, plain.values, atol=1e-4, rtol=0)
    return fast, plain


@pytest.mark.parametrize("architecture", ["llama", "qwen2"])
@pytest.mark.parametrize("options", [{}, {"lora": True, "gradient_checkpointing": True}], ids=["full", "lora"])
def test_a_shared_prompt_gives_the_plain_log_probabilities_and_gradients(tmp_path, warnings, architecture, options):
    fast, plain = both_paths(tmp_path, tiny_model(architecture), **options)
    assert fast.tokens < plain.tokens / 3
    assert not warnings


@pytest.fixture
def flash():
    """A GPU's kernel takes only 16 bits, so there test_gpu_paths.py checks it. Layers are traced, and not compiled."""
    if device().type == "cuda":
        pytest.skip("in float32")
    torch.compiler.reset()
    with flash_on_cpus(), torch.compiler.set_stance(force_backend="aot_eager"):
        yield


@pytest.mark.parametrize(
    ("architecture", "options"),
    [("qwen2", {"lora": True, "gradient_checkpointing": True}), ("qwen3", {"replay": 0.3})],
)
@pytest.mark.parametrize("path", ["flash", "fused"])
def test_flash_and_fused_layers_give_the_plain_result(tmp_path, warnings, flash, path, architecture, options):
    fast, _ = both_paths(tmp_path, tiny_model(architecture), path, **options)
    assert (fast.path, warnings) == (path, [])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("architecture", "changes", "whole_layers"),
    [
        *((name, {}, False) for name in ("qwen2", "qwen3")),
        *((name, {}, whole) for name in ("llama", "mistral") for whole in (True, False)),
        *(("granite", {"attention_multiplier": 0.4, "residual_multiplier": 0.7}, whole) for whole in (True, False)),
        ("gemma3_text", {"head_dim": 16}, True),
    ],
)
def test_each_family_is_fused_whole_or_part_by_part_as_under_zero3(
    tmp_path, warnings, flash, monkeypatch, architecture, changes, whole_layers
):
    monkeypatch.setattr(pass_trainer, "Fusion", lambda model, _: Fusion(model, whole_layers))
    fast, _ = both_paths(tmp_path, tiny_model(architecture, **changes), "fused", gradient_checkpointing=True)
    assert (fast.path, warnings) == ("fused", [])


@pytest.mark.parametrize(("whole_layers", "compiled"), [(True, 1), (False, 2)])
def test_fused_layers_are_not_compiled_again_for_other_lengths(tmp_path, flash, monkeypatch, whole_layers, compiled):
    monkeypatch.setattr(pass_trainer, "Fusion", lambda model, _: Fusion(model, whole_layers))
    tiny_model().save_pretrained(tmp_path / "model")
    trainer = block_trainer(tmp_path, tmp_path / "model", "fused", per_device_train_batch_size=1)
    torch._dynamo.utils.counters.clear()
    trainer.train()
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == 2 * compiled  # for the first check, and to train


@pytest.mark.parametrize("fault", ["gradients differ", "failed with"])
def test_a_flash_kernel_that_is_absent_or_has_wrong_gradients_gives_way(tmp_path, warnings, fault):
    def of_zeros(grad, query, key, value, *_, **__):
        return 0 * query, 0 * key, 0 * value

    with flash_on_cpus(of_zeros) if fault == "gradients differ" else nullcontext():
        assert both_paths(tmp_path, tiny_model("qwen2"), "fused", max_steps=1)[0].path == "sdpa"
    assert [each.partition(":")[0].partition(" of ")[2] for each in warnings] == ["fused layers", "the flash kernel"]
    assert fault in warnings[0] or device().type == "cuda"


@pytest.mark.parametrize(
    ("architecture", "changes"),
    [("llama", {}), ("granite", {"logits_scaling": 4}), ("gemma2", {"final_logit_softcapping": 2.0, "head_dim": 16})],
)
def test_the_tiled_head_gives_the_result_of_the_models_own_logits(
    tmp_path, warnings, monkeypatch, architecture, changes
):
    model = tiny_model(architecture, **changes)
    monkeypatch.setattr(fast_path, "TILED_HEAD_DEVICES", set())
    own = Trace(tmp_path, model, "plain", replay=0.3)
    monkeypatch.setattr(fast_path, "TILED_HEAD_DEVICES", {device().type})
    monkeypatch.setattr(head, "TILE_WIDTH", 24)
    torch.testing.assert_close(Trace(tmp_path, model, "plain", replay=0.3).values, own.values, atol=1e-4, rtol=0)
    assert not warnings


def test_timing_the_paths_keeps_the_quickest_and_changes_no_gradient(tmp_path, monkeypatch):
    real = PassTrainer._time
    monkeypatch.setattr(PassTrainer, "_time", lambda it, *a: real(it, *a) + 100 * (it.fast_path.name != "sdpa"))
    assert both_paths(tmp_path, tiny_model(), "auto")[0].path == "sdpa"
    monkeypatch.setattr(PassTrainer, "_time", lambda it, *a: real(it, *a) + 100 * (it.fast_path.name != "plain"))
    (trainer := block_trainer(tmp_path, tmp_path / "model", "auto")).train()
    assert trainer.fast_path.name == "plain"


def test_flex_attention_gives_the_plain_result_on_a_gpu_and_gives_way_on_a_cpu(tmp_path, warnings):
    fast, plain = both_paths(tmp_path, tiny_model("qwen2"), "flex")
    assert fast.tokens < plain.tokens / 3
    assert ["in place of FlexAttention" in each for each in warnings] == ([] if device().type == "cuda" else [True])


@pytest.mark.parametrize(
    ("architecture", "changes", "cause"),
    [
        ("mistral", {"sliding_window": 64}, "window of 64 tokens"),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, "conv layers"),
        ("bloom", {}, "attention cannot be replaced"),
    ],
)
def test_a_model_that_cannot_share_a_prompt_takes_the_plain_path_and_says_so(
    tmp_path, warnings, architecture, changes, cause
):
    both_paths(tmp_path, tiny_model(architecture, **changes), max_steps=1)
    assert [cause in each for each in warnings] == [True]


def test_a_fast_path_that_gives_another_result_is_caught_on_first_use(tmp_path, warnings, monkeypatch):
    attend = torch.nn.functional.scaled_dot_product_attention
    monkeypatch.setattr(tree_attention, "scaled_dot_product_attention", lambda q, k, v, *_, **__: attend(q, k, v))
    both_paths(tmp_path, tiny_model(), max_steps=1)
    check_samples(tiny_model())
    assert ["differ from the plain path's" in each for each in warnings] == [True, True]


@pytest.mark.parametrize(
    ("architecture", "changes", "options"),
    [
        ("llama", {}, {}),
        ("qwen2", {}, {"lora": True, "gradient_checkpointing": True}),
        ("mistral", {"sliding_window": 64}, {}),
    ],
)
def test_blocks_in_one_row_train_as_padded_blocks_do(tmp_path, warnings, architecture, changes, options):
    tiny_model(architecture, **changes).save_pretrained(tmp_path / "model")
    trainers = [block_trainer(tmp_path, tmp_path / "model", attention, **options) for attention in ("sdpa", "plain")]
    fast, plain = ([trainer.train().training_loss, trainer.model.state_dict()] for trainer in trainers)
    torch.testing.assert_close(fast, plain, atol=1e-4 * RATE, rtol=0)
    padded = (255 + 229 + 217 + 16) / (2 * 255 + 2 * 217)
    assert [each.measure_speed(1)["real_tokens"] for each in trainers] == [padded if changes else 1, padded]
    assert len(warnings) == len(changes)


@pytest.mark.parametrize("attention", ["sdpa", "plain"])
def test_sft_descends_the_mean_loss_of_a_steps_answers_and_reads_a_shared_prompt_once(tmp_path, warnings, attention):
    (model := tiny_model()).save_pretrained(tmp_path / "model")
    trainer, read = example_trainer(tmp_path, tmp_path / "model", attention, max_steps=1), []
    trainer.model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: read.append(ids[0].numel()))
    logged, losses = trainer.train().training_loss, []
    for each in uneven_examples()[:8]:
        ids = torch.tensor(each.ids)
        every = torch.nn.functional.cross_entropy(model(ids[None, :-1]).logits[0], ids[1:], reduction="none")
        losses.append(every[torch.tensor(each.loss_mask[1:]) == 1])
    (loss := torch.cat(losses).mean()).backward()
    assert logged == pytest.approx(loss.item(), abs=1e-4)
    expected = [weight - RATE * weight.grad for weight in model.parameters()]
    torch.testing.assert_close([each.cpu() for each in trainer.model.parameters()], expected, atol=1e-4 * RATE, rtol=0)
    assert (sum(read[-2:]) < 500, warnings) == (attention == "sdpa", [])


def test_the_count_of_flops_is_torchs_own():
    model = tiny_model()
    model.set_attn_implementation("eager")  # it computes every pair, masked or not
    with FlopCounterMode(display=False) as counter:
        model(torch.ones((1, 50), dtype=torch.long), logits_to_keep=20).logits.sum().backward()
    ours = pass_flops(from_config(model.config.to_dict()), tokens=50, pairs=50 * 50, scored=20, trains="all")
    assert ours == pytest.approx(counter.get_total_flops(), rel=0.01)


def requests():
    """They part and end at different times, outgrow the cache, and mix temperatures on one prompt."""
    prompts = [group.prompt_ids for step in range(2) for group in uneven_groups(step)]
    return [
        Request(prompt, 45 if n < 2 else 3 * n, temperature, 10 * n + seed, lambda ids: ids[-1] == 7)
        for n, prompt in enumerate(prompts)
        for seed, temperature in enumerate([0, 0.3, 0.3, 0.3, 1])
    ]


def test_prompts_that_start_alike_are_read_together_whatever_their_lengths():
    model, read = tiny_model(), []
    sampler = LocalSampler(model, 4)
    sampler.sample(requests()[:1])  # the first use has a probe too
    model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: read.append(ids[0].numel()))
    prompts = [(*[code] * 600, *[request] * request) for code in (2, 3) for request in range(10, 14)]
    sampler.sample([Request(prompt, 1, 0, 0, lambda _: False) for prompt in prompts])
    assert sum(read) < 2 * (600 + 50)


def check_samples(model):
    """Each token and its log-probability against a pass over the whole text, with no cache."""
    model = model.to(device())
    samples = LocalSampler(model, 64).sample(requests())
    for request, sample in zip(requests(), samples, strict=True):
        assert len(sample.ids) == request.max_tokens or sample.ids[-1] == 7
        assert 7 not in sample.ids[:-1]
        with torch.no_grad():
            ids = torch.tensor([[*request.prompt, *sample.ids[:-1]]], device=device())
            logits = model(input_ids=ids).logits[0, -len(sample.ids) :]
        logprobs = (logits / (request.temperature or 1)).log_softmax(-1)
        assert sample.logprobs == pytest.approx(logprobs[range(len(logits)), sample.ids].tolist(), abs=1e-4)
        assert request.temperature or sample.ids == logits.argmax(-1).tolist()
    return samples


@pytest.mark.parametrize("architecture", ["llama", "qwen2"])
@pytest.mark.parametrize("lora", [False, True])
def test_the_sampler_gives_the_log_probabilities_of_a_plain_pass(warnings, architecture, lora):
    model = tiny_model(architecture)
    if lora:
        model = get_peft_model(model, LoraConfig(r=4, target_modules="all-linear", init_lora_weights=False))
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    check_samples(model)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0, check_device=False)
    assert not warnings


def test_the_sampler_keeps_to_a_sliding_window():
    check_samples(tiny_model("mistral", sliding_window=16))


def test_what_a_request_draws_does_not_depend_on_the_rest_of_its_batch():
    model = tiny_model().to(device())
    together, apart = (LocalSampler(model, size).sample(requests()) for size in (64, 3))
    assert [sample.ids for sample in together] == [sample.ids for sample in apart]
    assert len({tuple(sample.ids) for sample in together[:5]}) > 2


def test_reference_passes_and_sampling_leave_no_hooks_behind(tmp_path):
    tiny_model().save_pretrained(tmp_path / "model")
    trainer = group_trainer(tmp_path, tmp_path / "model", "sdpa", lora=True, gradient_checkpointing=True)
    trainer.train()
    for _ in range(5):
        with trainer.whole_model():
            pass
    assert len(trainer.model.get_input_embeddings()._forward_hooks) <= 3


def test_a_path_that_fails_while_it_is_timed_is_passed_over(tmp_path, monkeypatch, warnings):
    def too_large_unless_plain(trainer, *_):
        if trainer.fast_path.name != "plain":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return 1.0

    tiny_model().save_pretrained(tmp_path / "model")
    monkeypatch.setattr(PassTrainer, "_time", too_large_unless_plain)
    (trainer := block_trainer(tmp_path, tmp_path / "model", "auto")).train()
    assert (trainer.fast_path.name, ['"sdpa" failed' in each for each in warnings]) == ("plain", [True])


@pytest.mark.parametrize(("gap", "agrees"), [(0.19, True), (1.1, False)])
def test_rounding_in_bfloat16_is_told_from_a_leak_between_sequences(gap, agrees):
    """The most that rounding gave on granite-4.0-350m after SFT, and the least that a leak gave on SmolLM2."""
    plain = torch.full((100,), -9.5)
    assert (find_disagreement(tiny_model(), lambda: plain + gap, lambda: plain, bf16=True) is None) == agrees


def test_weights_in_float32_keep_the_fast_path_when_they_compute_in_bfloat16(tmp_path, warnings):
    tiny_model().save_pretrained(tmp_path / "model")
    (trainer := block_trainer(tmp_path, tmp_path / "model", "sdpa", bf16=True, use_cpu=True)).train()
    assert (trainer.model.dtype, trainer.fast_path.name, warnings) == (torch.float32, "sdpa", [])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_lora_for_a_cpu_gives_pefts_loss_and_gradients(dtype):
    def gradients(layers):
        config = LoraConfig(r=4, lora_alpha=12, target_modules="all-linear", init_lora_weights=False)
        config._register_custom_module(layers)
        torch.manual_seed(0)
        model, ids = get_peft_model(tiny_model("qwen2").to(dtype), config), torch.arange(24).view(2, 12)
        assert {type(each) for each in model.modules()} >= set(layers.values())
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            loss = model(ids, labels=ids).loss
        loss.backward()
        with model.disable_adapter():
            reference = model(ids, labels=ids).loss
        return [loss, reference, *(each.grad for each in model.parameters() if each.requires_grad)]

    for ours, pefts in zip(gradients({torch.nn.Linear: CpuLora}), gradients({}), strict=True):
        if dtype == torch.float32:
            torch.testing.assert_close(ours, pefts)
        else:  # the two round at different places
            assert (ours - pefts).norm() <= 0.1 * pefts.norm()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ([1], []),
        ([1, 2, 3], []),
        ([1, 2, 3, 4, 5, 9, 3, 8, 1, 2, 3], [4, 5]),  # the longest match, and not the latest
        ([1, 2, 7, 1, 2, 8, 1, 2], [8]),
        ([4] * 30, [4] * 6),
    ],
)
def test_a_draft_is_what_followed_the_same_words_before(text, expected):
    assert draft(text, 6) == expected


@pytest.mark.parametrize("architecture", ["llama", "qwen2"])
def test_greedy_answers_are_the_same_whether_their_drafts_are_right_or_wrong(monkeypatch, architecture):
    model = tiny_model(architecture)
    asked = [each for each in requests() if not each.temperature]
    expected = LocalSampler(model, 64).sample([*asked, requests()[1]])[:-1]  # one that is not greedy turns drafts off
    texts = [[*request.prompt, *sample.ids] for request, sample in zip(asked, expected, strict=True)]

    def partly_right(ids, most):
        whole = max((text for text in texts if text[: len(ids)] == ids), key=len)
        return [*whole[len(ids) :][: len(ids) % 4], 11, 12][:most]

    passes = []
    model.get_input_embeddings().register_forward_pre_hook(lambda *_: passes.append(1))
    for drafting in (draft, partly_right):
        monkeypatch.setattr("hopperline.inference.local_sampler.draft", drafting)
        passes.clear()
        for found, wanted in zip(LocalSampler(model, 64).sample(asked), expected, strict=True):
            assert found.ids == wanted.ids
            assert found.logprobs == pytest.approx(wanted.logprobs, abs=1e-4)
    assert len(passes) < 0.6 * max(len(each.ids) for each in expected)
