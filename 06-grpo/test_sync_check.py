import httpx
import pytest
import torch
from peft import LoraConfig, get_peft_model

from hopperline.inference.vllm_server import ServerSampler
from hopperline.inference.vllm_spec import server_spec
from hopperline.models.loading import ModelSource
from hopperline.recipe.loading import load_recipe
from hopperline.train.sharding import whole_weights
from hopperline.train.supervisor import save_is_due
from hopperline.train.sync_check import ChangeMeter, SyncCheck

from shapes import tiny_model


def first_fault(readings, changed=0.2):
    """Each reading is the trainer's log-probability and the sampler's."""
    check = SyncCheck(0.1)
    faults = (check.fault(n, str(n), [ours], [theirs], changed) for n, (ours, theirs) in enumerate(readings))
    return next(((step, fault) for step, fault in enumerate(faults) if fault), None)


def test_a_sampler_that_loads_nothing_is_found_although_it_is_well_within_the_tolerance():
    step, fault = first_fault([(-1 + 0.003 * n, -1.0) for n in range(10)])
    assert step == 3
    assert "loads nothing" in fault


def test_an_update_that_bfloat16_rounds_away_is_not_the_samplers_fault():
    assert first_fault([(-1 + 0.003 * n, -1.0) for n in range(10)], changed=0.0) is None


def test_noise_over_the_tolerance_is_borne_unless_it_lasts_or_is_gross():
    def with_gaps(*gaps):
        return first_fault([(-1 - n / 100, -1 - n / 100 - gap) for n, gap in enumerate(gaps)])

    assert with_gaps(0.06, 0.12, 0.11, 0.07, 0.13, 0.05) is None
    assert with_gaps(0.06, 0.12, 0.11, 0.13)[0] == 3
    assert with_gaps(3.0)[0] == with_gaps(float("nan"))[0] == 0


def test_the_share_of_weights_that_changed_is_measured_after_rounding():
    meter, weights = ChangeMeter(), torch.ones(2000, 4000)

    def share(sent):
        list(meter.watch([("weight", sent.bfloat16())]))
        return meter.share()

    assert share(weights) is None
    assert share(weights + 5e-7) == 0
    weights[:500] = 2
    assert share(weights) == pytest.approx(0.25, abs=0.01)


def test_a_training_server_on_gpus_starts_with_no_weights_and_streams_many_tokens_an_event():
    training, serving = (
        server_spec(load_recipe("cobol-32b"), ModelSource("m"), 64, training=each).command for each in (True, False)
    )
    assert {"--load-format=dummy", "--stream-interval=16"} <= set(training)
    assert "--load-format=dummy" not in serving


def test_clearing_the_prefix_cache_is_asked_for_until_it_succeeds():
    answers, server = [False, False, True], ServerSampler("http://127.0.0.1:1", 1)
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json={"success": answers.pop(0)}))
    server._http = httpx.Client(base_url=server.url, transport=transport)
    server.reset_prefix_cache()
    assert answers == []


def test_a_slow_save_makes_the_next_wait_and_a_quick_one_does_not():
    settings = load_recipe("cobol-32b").grpo
    assert save_is_due(settings, settings.save_every_steps, 1, last_save_seconds=5)
    assert not save_is_due(settings, settings.save_every_steps, 3600, last_save_seconds=900)
    assert save_is_due(settings, 7, 9001, last_save_seconds=900)


def test_under_lora_a_later_sync_leaves_out_frozen_matrices_and_sends_no_module_in_part():
    experts = {"num_local_experts": 4, "num_experts_per_tok": 2, "head_dim": 16}
    model = get_peft_model(tiny_model("gpt_oss", **experts), LoraConfig(r=2, target_modules=["q_proj", "o_proj"]))
    first, later = (dict(whole_weights(model, frozen_too)) for frozen_too in (True, False))
    assert {name.split(".")[-2] for name, weight in later.items() if weight.dim() > 1} == {"q_proj", "o_proj"}
    modules = {name.rpartition(".")[0] for name in later}
    assert later.keys() == {name for name in first if name.rpartition(".")[0] in modules}
    assert len(dict(whole_weights(tiny_model(), frozen_too=False))) == len(tiny_model().state_dict())
