"""What vLLM is sent and asked, by the path that GPUs take. tests/distributed has a real vLLM, by the CPU's path."""

from types import SimpleNamespace

import pytest
import torch
from trl.generation.vllm_generation import VLLMGeneration

from hopperline.inference.local_sampler import LocalSampler
from hopperline.inference.sampler import Request
from hopperline.inference.vllm_engine import ColocatedEngine
from hopperline.inference.vllm_server import ServerSampler
from hopperline.models.loading import ModelSource
from hopperline.recipe.loading import load_recipe
from hopperline.train.job import Job
from hopperline.train.policy import OwnPolicy, VllmPolicy

from driving import rows, run
from shapes import group_trainer, tiny_model

PROMPT = (5, 6, 7)


@pytest.fixture
def server(monkeypatch):
    """Notes what reaches the server. It stands in for vLLM and for TRL's client, which needs NCCL."""
    seen = SimpleNamespace(syncs=[], routes=[], sampled=[], probes=[])

    def update_named_params(listed, weights):
        seen.syncs.append(SimpleNamespace(listed=[name for name, *_ in listed], weights=dict(weights)))

    def call(_, route, body=None, method="POST"):
        seen.routes.append(route)
        return {"success": seen.routes.count(route) > 1, "weight_version": str(len(seen.syncs) - 1)}

    def sample(_, requests):
        seen.sampled += (samples := LocalSampler(tiny_model(), 4).sample(requests))
        return samples

    def logprobs(_, sequences):
        seen.probes += sequences
        return [[-4.0] * (len(each) - 1) for each in sequences]

    client = SimpleNamespace(update_named_params=update_named_params, reset_prefix_cache=lambda: None)
    monkeypatch.setattr(VLLMGeneration, "_init_vllm", lambda self: setattr(self, "vllm_client", client))
    monkeypatch.setattr(ServerSampler, "wait_until_ready", lambda *_: None)
    for method in (call, sample, logprobs):
        monkeypatch.setattr(ServerSampler, method.__name__, method)
    monkeypatch.setenv("no_proxy", "")  # the engine adds to it
    return seen


def synced_twice(folder, lora=False):
    """A policy whose trainer is in float32, and has trained between the two."""
    tiny_model().save_pretrained(folder / "model")
    recipe, trainer = load_recipe("wordle-server"), group_trainer(folder, folder / "model", "sdpa", lora=lora)
    job = Job("grpo", recipe, recipe.grpo, ModelSource(str(folder / "model")), folder)
    policy = VllmPolicy(job, trainer, PROMPT, "http://vllm.invalid")
    policy.start_sync(0)
    policy.finish_sync()
    trainer.train()
    policy.start_sync(1)
    policy.finish_sync()
    return policy


def test_weights_that_are_trained_in_float32_are_sent_in_the_samplers_bfloat16(server, tmp_path):
    synced_twice(tmp_path)
    assert {weight.dtype for each in server.syncs for weight in each.weights.values()} == {torch.bfloat16}


def test_under_lora_frozen_matrices_are_sent_once_and_each_sync_lists_just_what_it_sends(server, tmp_path):
    synced_twice(tmp_path, lora=True)
    assert ["lm_head.weight" in each.weights for each in server.syncs] == [True, False]
    assert [each.listed for each in server.syncs] == [list(each.weights) for each in server.syncs]


def test_the_probe_is_an_answer_that_the_sampler_wrote(server, tmp_path):
    synced_twice(tmp_path)
    first, second = server.probes
    assert first == second
    assert first in [[*PROMPT, *each.ids] for each in server.sampled]


def test_a_new_version_is_named_only_once_the_server_has_cleared_its_prefix_cache(server, tmp_path):
    synced_twice(tmp_path)
    assert server.routes[:3] == ["/reset_prefix_cache", "/reset_prefix_cache", "/update_weight_version"]


def test_a_sync_measures_the_share_of_weights_that_changed(server, tmp_path):
    assert 0 < synced_twice(tmp_path).weights_changed <= 1


def test_the_share_of_weights_that_changed_is_among_a_steps_metrics(before_grpo, monkeypatch):
    monkeypatch.setattr(OwnPolicy, "weights_changed", 0.25)
    run(before_grpo, "grpo", settings={"grpo.max_steps": 1})
    assert rows(before_grpo / "06-grpo/metrics.jsonl")[0]["weights_changed"] == 0.25


@pytest.mark.slow
def test_colocated_vllm_is_told_to_drop_an_answer_as_soon_as_it_is_complete():
    left = {}

    def step():
        for name in list(left):
            left[name] -= 1
            token = SimpleNamespace(token_ids=[9], logprobs=[{9: SimpleNamespace(logprob=-1.0)}])
            yield SimpleNamespace(request_id=name, outputs=[token], finished=not left[name])

    engine = SimpleNamespace(
        add_request=lambda name, _, options: left.update({name: options.max_tokens}),
        has_unfinished_requests=lambda: any(left.values()),
        abort_request=lambda names: [left.pop(name) for name in names],
        step=step,
    )
    colocated = object.__new__(ColocatedEngine)  # with no vLLM of its own
    colocated._llm = SimpleNamespace(llm_engine=engine)
    requests = [Request(PROMPT, 8, 1.0, 0, lambda ids: len(ids) == 3), Request(PROMPT, 8, 1.0, 0, lambda _: False)]
    assert [len(each.ids) for each in colocated.sample(requests)] == [3, 8]
