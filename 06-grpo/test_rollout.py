"""Which tasks a step sees. The rollout runner is scripted, so that each task's rewards are known."""

import json
from collections import Counter

import pytest

from hopperline.recipe.training import Grpo
from hopperline.records import Origin, Score, Task
from hopperline.rollout.trajectory import Trajectory, TrajectoryGroup
from hopperline.train.metrics import summarise
from hopperline.train.task_sampler import TaskSampler
from hopperline.train.validation_slice import split_off_validation

PASSES = {"easy": [1, 1, 1, 1], "hard": [0, 0, 0, 0], "sometimes": [1, 0, 0, 0]}


def task(name, number, prompt="", reference=None):
    origin = Origin(source="s", path="p", name=name)
    return Task(id=f"{name}/{number}", domain="d", kind="k", prompt=prompt, reference=reference, origin=origin)


def tasks_named(*names, each=10):
    return [task(name, number) for name in names for number in range(each)]


class ByOrigin:
    def play(self, tasks, seed, weights_version):
        def attempt(number, passed):
            score = Score(reward=passed, passed=bool(passed), reason="", answer=str(number), parts={}, metrics={})
            return Trajectory([number], [1], [0.0], "", score)

        return [
            TrajectoryGroup(
                each.id, (0,), [attempt(*pair) for pair in enumerate(PASSES[each.origin.name])], weights_version
            )
            for each in tasks
        ]


def sampler_of(tasks, **settings):
    return TaskSampler(tasks, ByOrigin(), 1, Grpo(**{"refills": 0, "focus": False} | settings))


def ids(groups):
    return [group.task_id for group in groups]


def test_a_plain_rollout_draws_every_task_once_an_epoch_and_keeps_groups_of_zero_variance():
    tasks = tasks_named(*PASSES)
    rollout = sampler_of(tasks)
    first, second = (ids(rollout.next_batch(len(tasks), step).kept) for step in range(2))
    assert sorted(first) == sorted(second) == sorted(each.id for each in tasks)
    assert first != second


def test_groups_of_zero_variance_are_replaced_and_still_counted():
    batch = sampler_of(tasks_named(*PASSES), refills=50).next_batch(6, 0)
    assert [name.partition("/")[0] for name in ids(batch.kept)] == ["sometimes"] * 6
    assert summarise(batch)["zero_variance"] == pytest.approx(1 - 6 / len(batch.played))
    assert len(batch.played) > 6


def test_replacing_ends_at_its_budget_with_what_the_alarm_looks_for():
    batch = sampler_of(tasks_named("easy", "hard"), refills=2, focus=True).next_batch(4, 0)
    assert (len(batch.played), len(batch.kept), summarise(batch)["zero_variance"]) == (12, 1, 1)


def test_the_curriculum_favours_unseen_tasks_of_an_origin_that_is_sometimes_solved_and_gives_none_up():
    rollout = sampler_of(tasks_named(*PASSES, each=2000), focus=True)
    drawn = [name for step in range(100) for name in ids(rollout.next_batch(4, step).played)]
    late = Counter(name.partition("/")[0] for name in drawn[100:])
    assert len(set(drawn)) == 400
    assert late["sometimes"] > 0.75 * 300
    assert min(late["easy"], late["hard"]) > 0


def test_a_rollout_goes_on_from_its_saved_state():
    unbroken, restored = (sampler_of(tasks_named(*PASSES), refills=1, focus=True) for _ in range(2))
    unbroken.next_batch(12, 0)
    restored.restore(json.loads(json.dumps(unbroken.state())))
    assert restored.next_batch(12, 1) == unbroken.next_batch(12, 1)


def test_the_control_gives_a_groups_rewards_to_any_of_its_trajectories_and_logs_the_true_ones():
    batch = sampler_of(tasks_named("sometimes"), shuffle_rewards=True).next_batch(400, 0)
    assert all(group.rewards == PASSES["sometimes"] for group in batch.played)
    winners = Counter(each.ids[0] for group in batch.kept for each in group.trajectories if each.score.reward)
    assert winners.total() == 400
    assert all(70 < winners[number] < 130 for number in range(4))


def test_no_task_that_shows_a_validation_answer_is_trained_on():
    tasks = [
        task(f"paragraph-{n}", kind, prompt, reference)
        for n in range(40)
        for kind, prompt, reference in [("complete", "?", f"ADD {n}."), ("predict", f"ADD {n}. gives?", f"={n}")]
    ]
    sides = split_off_validation(tasks, 1000, seed=0)
    assert len(sides.val) == len(tasks) - len(sides.train) == 16
    assert not any(held.reference in each.prompt + each.reference for held in sides.val for each in sides.train
                   if each.origin == held.origin)  # fmt: skip
    few = split_off_validation(tasks, 6, seed=0)
    assert len(few.val) == 6
    assert few.leaking
    assert len(few.val) + len(few.leaking) + len(few.train) == len(tasks)
