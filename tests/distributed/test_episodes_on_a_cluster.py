"""Wordle on two ZeRO-3 workers. Some games are won early, so the ranks' episodes end at different turns."""

import json
import re
import signal

import pytest

from hopperline.recipe.architecture import KNOWN, RANDOM_MODEL

from driving import rows, run, write_files
from tiny import TINY
from watching import watched

pytestmark = pytest.mark.rehearsal

TWO_WORKERS = TINY | {
    "grpo.workers": 2, "grpo.sharding": "zero3", "grpo.warm.micro_batch": 4, "grpo.max_steps": 8, "grpo.epochs": 100,
    "grpo.temperature": 0.5, "grpo.save_every_steps": 2, "grpo.val_tasks": 1, "grpo.val_every_steps": 3,
    "environment.spell": "false",
}  # fmt: skip


@pytest.fixture
def ready(tmp_path, monkeypatch):
    """The output layer is tied to the embeddings, as in the models of Wordle's GPU recipes."""
    monkeypatch.setitem(KNOWN, RANDOM_MODEL, KNOWN[RANDOM_MODEL].model_copy(update={"tie_word_embeddings": True}))
    words = write_files(tmp_path, {"words.txt": "\n".join(f"{a}{b}ane" for a in "cpt" for b in "lrh")}) / "words.txt"
    stages = ("collect", "data-prep", "benchmarks", "cpt", "rl-prompts")
    run(tmp_path / "work", *stages, "--source", words, recipe="wordle-cpu", settings=TINY)
    assert json.loads((tmp_path / "work/04-cpt/model/config.json").read_text())["tie_word_embeddings"]
    return tmp_path / "work"


def test_with_the_vllm_server_and_overlap_it_stops_on_sigterm_and_goes_on_a_step_ahead(ready):
    settings = TWO_WORKERS | {"grpo.sampler": "server", "grpo.overlap": "true"}
    with watched(ready, "grpo", recipe="wordle-cpu", settings=settings) as stopped:
        stopped.wait_for("grpo step 2/")
        stopped.process.send_signal(signal.SIGTERM)
        stopped.finish(143)
    assert stopped.beyond_loopback() == set()
    with watched(ready, "grpo", recipe="wordle-cpu", settings=settings) as rest:
        rest.finish(0)
    assert re.search(r"grpo continues from checkpoint-[3-7]", rest.log)
    metrics = rows(ready / "06-grpo/metrics.jsonl")
    assert [(row["step"], row["staleness"]) for row in metrics] == [(1, 0), *((step, 1) for step in range(2, 9))]
    assert all(row["logprob_gap"] < 1e-3 for row in metrics)
    assert max(row["stale_gap"] for row in metrics) > 1e-3
    assert any(0 < row["rewards"]["win"] < 1 for row in metrics)


@pytest.mark.parametrize("sampler", ["transformers", "colocated"])
def test_ranks_whose_episodes_end_early_do_not_hang_the_others(ready, sampler):
    settings = TWO_WORKERS | {"grpo.sampler": sampler, "alarms.sync_tolerance": 0.05, "grpo.max_steps": 4}
    with watched(ready, "grpo", recipe="wordle-cpu", settings=settings) as whole:
        whole.finish(0)
    assert "Traceback" not in whole.log
    assert "connection open" not in whole.log
    metrics = rows(ready / "06-grpo/metrics.jsonl")
    assert all(row["logprob_gap"] < 0.05 for row in metrics)
    assert any(0 < row["rewards"]["win"] < 1 for row in metrics)
