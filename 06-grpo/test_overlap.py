"""Playing a step ahead. tests/distributed has the same with a real vLLM server."""

import math
import threading
from concurrent.futures import CancelledError

import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from hopperline.errors import RestartableError
from hopperline.inference.local_sampler import LocalSampler
from hopperline.inference.sampler import Request
from hopperline.models.loading import ModelSource
from hopperline.recipe.loading import load_recipe
from hopperline.renderers import make_renderer
from hopperline.rollout.prefetcher import Prefetcher
from hopperline.rollout.runner import RolloutRunner
from hopperline.rollout.stopwatch import Stopwatch
from hopperline.train.feed import BatchFeed
from hopperline.train.job import Job

from programs import COBOL
from shapes import group_trainer, tiny_model, uneven_groups


@pytest.fixture
def feed(finished, tmp_path):
    recipe = load_recipe("smoke", ["grpo.sampler=server", "grpo.overlap=true", "grpo.batch_size=4"])
    path, job = finished / "04-cpt/model", Job("grpo", recipe, recipe.grpo, ModelSource(""), tmp_path)
    tasks = list(COBOL.read_tasks(finished / "05-rl-prompts/prompts.jsonl"))
    renderer, sampler = (
        make_renderer(AutoTokenizer.from_pretrained(path)),
        LocalSampler(AutoModelForCausalLM.from_pretrained(path), 8),
    )
    domain = COBOL
    yield lambda sample=sampler.sample: BatchFeed(
        job, tasks, RolloutRunner(sample, renderer, domain, 8), 4, Stopwatch()
    )


def test_a_batch_is_at_most_a_step_old_and_a_resumed_run_gets_the_same_ones(feed, tmp_path):
    unbroken = feed()
    batches = [unbroken.next_batch(0), unbroken.next_batch(1)]
    (checkpoint := tmp_path / "checkpoints/checkpoint-2").mkdir(parents=True)
    unbroken.save(checkpoint)
    batches += [unbroken.next_batch(2), unbroken.next_batch(3)]
    assert [batch.kept[0].weights_version for batch in batches] == [0, 0, 1, 2]
    assert unbroken.overlapped.keys() == {"generation", "reward"}
    resumed = feed()
    assert [resumed.next_batch(2), resumed.next_batch(3)] == batches[2:]


def test_a_failure_ahead_is_raised_in_the_trainer():
    def lost(requests):
        raise RestartableError("the server has gone")

    (ahead := Prefetcher()).start(lambda: lost([]))
    with pytest.raises(RestartableError, match="has gone"):
        ahead.wait()


def test_closing_ends_a_generation_that_is_under_way():
    ahead, began = Prefetcher(), threading.Event()

    def for_ever(requests):
        while not requests[0].finished([0]):
            began.set()

    ahead.start(lambda: ahead.make_interruptible(for_ever)([Request((0,), 1, 0, 0, lambda _: False)]))
    began.wait()
    ahead.close()
    with pytest.raises(CancelledError):
        ahead.wait()


def test_a_token_that_the_older_weights_found_twice_as_likely_counts_half(tmp_path):
    tiny_model().save_pretrained(tmp_path / "model")

    def update(logprob):
        def groups(step):
            drawn = uneven_groups(step)
            for attempt in (attempt for group in drawn for attempt in group.trajectories):
                attempt.logprobs[:] = [logprob] * len(attempt.ids)
            return drawn

        settings = {"max_steps": 1, "beta": 0}
        trainer = group_trainer(tmp_path, tmp_path / "model", "sdpa", groups=groups, corrects_sampler=True, **settings)
        before = trainer.model.lm_head.weight.detach().clone()
        trainer.train()
        return trainer.model.lm_head.weight.detach() - before

    once, twice = update(math.log(0.5)), update(0.0)
    assert once.abs().max() > 1e-5
    assert (once - 2 * twice).abs().max() < once.abs().max() / 100
