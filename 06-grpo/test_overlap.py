"""Playing a step ahead. tests/distributed has the same with a real vLLM server."""

import math
import os
import random
import sys
import threading
from contextlib import ExitStack, closing
from functools import partial

import cloudpickle
import psutil
import pytest

from hopperline.console import log
from hopperline.errors import RestartableError
from hopperline.inference.sampler import Sample
from hopperline.models.loading import ModelSource
from hopperline.recipe.loading import load_recipe
from hopperline.rollout.runner import make_runner
from hopperline.rollout.stopwatch import Stopwatch
from hopperline.train.feed import BatchFeed
from hopperline.train.job import Job

from programs import COBOL
from shapes import group_trainer, tiny_model, uneven_groups


def drawn(requests):
    """Lines of tokens that depend on the seed alone."""
    log.warning("sampled by %d", os.getpid())
    return [Sample(random.Random(each.seed).choices(range(10, 99), k=8), [0.0] * 8) for each in requests]


@pytest.fixture
def feed(finished, tmp_path):
    recipe = load_recipe("smoke", ["grpo.sampler=server", "grpo.overlap=true", "grpo.batch_size=4"])
    job = Job("grpo", recipe, recipe.grpo, ModelSource(str(finished / "04-cpt/model")), tmp_path)
    tasks = list(COBOL.read_tasks(finished / "05-rl-prompts/prompts.jsonl"))
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with ExitStack() as feeds:
        yield lambda sample=drawn: feeds.enter_context(
            closing(BatchFeed(job, tasks, partial(make_runner, recipe, job.start, 4096, None, sample), 4, Stopwatch()))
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


def test_a_step_gets_its_batch_while_the_server_loads_weights_and_the_next_is_played_only_afterwards(feed, monkeypatch):
    said, loaded = [], threading.Event()
    monkeypatch.setattr(log, "handle", lambda _: said.append("sampled"))
    (playing := feed()).next_batch(0)
    playing.wait_until_idle()
    said.clear()
    assert playing.next_batch(1, lambda: (loaded.wait(60), said.append("loaded"))).kept
    assert not said
    loaded.set()
    playing.wait_until_idle()
    assert said[:2] == ["loaded", "sampled"]


def test_batches_are_played_in_another_process_whose_warnings_and_failures_reach_the_trainer(feed, monkeypatch):
    said, calls = [], iter([drawn] * 3)
    monkeypatch.setattr(log, "handle", lambda record: said.append(record.getMessage()))

    def lost_later(requests):
        if not (sample := next(calls, None)):
            raise RestartableError("the server has gone")
        return sample(requests)

    failing = feed(lost_later)
    with pytest.raises(RestartableError, match="has gone"):
        for step in range(4):
            failing.next_batch(step)
    player = psutil.Process(int(said[0].split()[-1]))
    assert player.ppid() == os.getpid()
    failing.close()
    assert not player.is_running()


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
