"""The whole path from a compiler's verdict to the weights, on a model that is small enough to learn in a minute."""

from statistics import fmean

import pytest

from driving import rows, run

SETTINGS = {
    "benchmarks.suites": "perplexity", "cpt.max_steps": 1,
    "rl_prompts.kinds": "exercise", "rl_prompts.exercises": 60, "rl_prompts.exercise_level": 0,
    "grpo.warm.steps": 60, "grpo.warm.batch_size": 16, "grpo.warm.micro_batch": 16, "grpo.warm.learning_rate": 1e-2,
    "grpo.max_steps": 30, "grpo.epochs": 100, "grpo.batch_size": 32, "grpo.group_size": 8, "grpo.micro_batch": 32,
    "grpo.kl": 0, "grpo.temperature": 1, "grpo.save_every_steps": 100,
    # Every task then has the same chance in every step, so that only learning can raise the mean.
    "grpo.focus": "false", "grpo.refills": 0,
}  # fmt: skip


OVERLAP = {"grpo.sampler": "server", "grpo.overlap": "true"}


@pytest.mark.parametrize(
    "mode",
    [
        pytest.param({}, marks=pytest.mark.slow, id="plain"),
        pytest.param(OVERLAP, marks=pytest.mark.rehearsal, id="overlap"),
    ],
)
def test_reward_rises(tmp_path, mode):
    run(tmp_path, "collect", "data-prep", "benchmarks", "cpt", "rl-prompts", "grpo", settings=SETTINGS | mode)
    rewards = [row["reward"] for row in rows(tmp_path / "06-grpo/metrics.jsonl")]
    print(f"mean reward of the first 10 steps {fmean(rewards[:10]):.2f}, and of the last 10 {fmean(rewards[-10:]):.2f}")
    assert fmean(rewards[-10:]) > fmean(rewards[:10]) + 0.1, rewards
