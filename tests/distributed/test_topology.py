"""One pass of the cluster's topology: Ray, two ZeRO-3 workers and a vLLM server actor."""

import json
import re
import shutil

import pytest
from transformers import AutoModelForCausalLM

from driving import rows, run, weight_gap
from watching import watched

pytestmark = pytest.mark.slow

ONE_WORKER = {"cpt.workers": 1, "cpt.sharding": "none", "grpo.workers": 1, "grpo.sharding": "none"}
ONE_PROCESS = {**ONE_WORKER, "grpo.sampler": "transformers", "eval.sampler": "transformers"}


@pytest.fixture(scope="module")
def topology(tmp_path_factory):
    with watched(tmp_path_factory.mktemp("topology") / "work", settings={"report_to": "tensorboard"}) as whole:
        whole.finish(0)
    return whole


def test_the_sampler_has_the_trainers_weights_on_every_step_as_they_change(topology):
    metrics = rows(topology.workdir / "06-grpo/metrics.jsonl")
    assert [row["step"] for row in metrics] == [1, 2, 3, 4]
    assert all(row["logprob_gap"] < 1e-3 for row in metrics)
    assert metrics[-1]["kl"] > 1e-3
    assert weight_gap(topology.workdir / "06-grpo/model", topology.workdir / "04-cpt/model") > 1e-3
    assert AutoModelForCausalLM.from_pretrained(topology.workdir / "06-grpo/model").config.use_cache


def test_each_reward_line_reaches_the_driver_once_and_the_tracker_too(topology):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    assert re.findall(r"grpo step (\d)/4  reward .* peak_memory \d", topology.log) == list("1234")
    tracked = EventAccumulator(str(topology.workdir / "06-grpo/tensorboard")).Reload()
    for key in ("reward", "logprob_gap", "peak_memory_gb"):
        expected = [row[key] for row in rows(topology.workdir / "06-grpo/metrics.jsonl")]
        assert [event.value for event in tracked.Scalars(f"train/{key}")] == pytest.approx(expected)


def test_nothing_listens_or_connects_beyond_loopback(topology):
    assert topology.addresses
    assert topology.beyond_loopback() == set()


def test_two_workers_give_the_cpt_loss_of_one(topology, prepared_copy):
    run(prepared_copy, "cpt", recipe="smoke-distributed", settings=ONE_PROCESS)
    one, two = (
        [row["loss"] for row in rows(each / "04-cpt/metrics.jsonl")] for each in (prepared_copy, topology.workdir)
    )
    print(f"largest difference in loss: {max(abs(a - b) for a, b in zip(one, two, strict=True)):.1e}")
    assert one == pytest.approx(two, abs=1e-4)


def test_vllm_evaluates_as_transformers_does(topology, tmp_path):
    copy = shutil.copytree(topology.workdir, tmp_path / "work")
    run(copy, "eval", recipe="smoke-distributed", settings=ONE_PROCESS)
    ours, served = (
        json.loads((each / "07-eval/summary.json").read_text())["suites"] for each in (copy, topology.workdir)
    )
    for model, score in ours["perplexity"]["scores"].items():
        assert served["perplexity"]["scores"][model] == pytest.approx(score, rel=1e-4)
    answers = [[row["completion"] for row in rows(each / "07-eval/results.jsonl")] for each in (copy, topology.workdir)]
    assert sum(a != b for a, b in zip(*answers, strict=True)) <= 2  # two tokens can tie to within rounding
