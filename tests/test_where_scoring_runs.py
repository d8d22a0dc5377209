"""Scoring fills every core that it sees. So one rank of a pod does it, and a cluster's small head does none."""

import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from hopperline.domains.interface import Domain
from hopperline.inference.vllm_server import ServerSampler
from hopperline.launchers.interface import InProcess
from hopperline.launchers.sampling import run_with_model
from hopperline.models.loading import ModelSource
from hopperline.recipe.loading import load_recipe
from hopperline.train import ranks

from driving import run


@pytest.fixture
def inside(monkeypatch):
    """The names of the watched calls that are under way."""
    names = []

    def watch(owner, name):
        call = getattr(owner, name)

        def watched(*arguments):
            names.append(name)
            try:
                return call(*arguments)
            finally:
                names.pop()

        monkeypatch.setattr(owner, name, watched)

    for owner, name in ((ranks, "on_first"), (InProcess, "run"), (InProcess, "start")):
        watch(owner, name)
    return names


@pytest.fixture
def scored_in(inside, monkeypatch):
    """The innermost of those calls, each time that answers are scored."""
    places, score_all = set(), Domain.score_all

    def noted(*arguments):
        places.add(inside[-1] if inside else "the driver")
        return score_all(*arguments)

    monkeypatch.setattr(Domain, "score_all", noted)
    return places


def test_in_grpo_the_first_rank_scores_for_all(before_grpo, scored_in):
    run(before_grpo, "grpo", settings={"grpo.max_steps": 1})
    assert scored_in == {"on_first"}


def test_evaluation_hands_all_its_scoring_to_the_launcher(finished_copy, only_suites, scored_in):
    only_suites("paragraph_completion")
    shutil.rmtree(finished_copy / "07-eval")
    run(finished_copy, "eval")
    assert scored_in == {"start", "run"}


def test_the_answers_of_a_served_model_are_scored_by_the_launcher_too(inside, monkeypatch):
    @contextmanager
    def serve(*_):
        yield SimpleNamespace(url="http://vllm.invalid", check=None)

    monkeypatch.setattr(InProcess, "serve", serve)
    monkeypatch.setattr(ServerSampler, "wait_until_ready", lambda *_: None)
    recipe, places = load_recipe("cobol-32b"), []

    def work(open_sampler):
        places.append(list(inside))
        return open_sampler().url

    assert run_with_model(InProcess(), recipe, ModelSource("unread"), 64, work) == "http://vllm.invalid"
    assert places == [["start"], ["start"]]  # first with the saved answers alone
