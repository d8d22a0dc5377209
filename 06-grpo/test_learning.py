"""The whole path from a reward to the weights, on a model and a task that are small enough to learn in a minute."""

from statistics import fmean

import pytest

from driving import rows, run, write_files

# What earns the reward depends on the prompt, so an answer that is credited to the wrong one teaches nothing.
DOMAIN = """
def problems():
    for number in range(40):
        yield {"prompt": f"{number} capitals", "wanted": "isupper"}
        yield {"prompt": f"{number} figures", "wanted": "isdigit"}

def reward(problem, completion):
    return sum(getattr(each, problem["wanted"])() for each in completion) / max(1, len(completion))
"""
SETTINGS = {
    "model.name": "random", "grpo.warm.steps": 0, "grpo.lora_rank": 0, "grpo.learning_rate": 3e-3,
    "grpo.max_steps": 40, "grpo.epochs": 100, "grpo.batch_size": 64, "grpo.micro_batch": 64, "grpo.max_new_tokens": 2,
    "grpo.temperature": 1, "grpo.save_every_steps": 100, "grpo.val_tasks": 0, "alarms.collapse_steps": 0,
    # Every task then has the same chance in every step, so that only learning can raise the mean.
    "grpo.focus": "false", "model.dtype": "float32", "grpo.refills": 0,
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
    settings = {"domain": write_files(tmp_path, {"mine.py": DOMAIN}) / "mine.py", **SETTINGS, **mode}
    stages = ("collect", "data-prep", "benchmarks", "cpt", "rl-prompts", "grpo")
    run(tmp_path / "w", *stages, recipe="language-cpu", settings=settings)
    rewards = [row["reward"] for row in rows(tmp_path / "w/06-grpo/metrics.jsonl")]
    first, last = fmean(rewards[:5]), fmean(rewards[-5:])
    print(f"mean reward of the first 5 steps {first:.2f}, and of the last 5 {last:.2f}")
    assert first < 0.2 and last > 0.6, rewards  # one that ignored the prompt would earn at most 0.5
