import shutil
from itertools import groupby

import pytest
import torch
from transformers import AutoTokenizer

from hopperline.domains.registry import resolve
from hopperline.inference.sampler import Sample
from hopperline.recipe.training import Sft
from hopperline.renderers import make_renderer
from hopperline.rollout.runner import RolloutRunner, tokenize_reference
from hopperline.train import sft, validation
from hopperline.train.group_trainer import GroupTrainer
from hopperline.train.replay import Replay
from hopperline.train.supervisor import Supervisor

from driving import hopperline, receipt, rows, run, weight_gap
from programs import COBOL, FIXED, task_for

SETTINGS = {
    "grpo.warm.steps": 4, "grpo.warm.batch_size": 4, "grpo.warm.micro_batch": 2, "grpo.warm.learning_rate": 1e-3,
    "grpo.lora_rank": 4, "grpo.max_steps": 4, "grpo.batch_size": 4, "grpo.max_new_tokens": 12,
    "grpo.val_tasks": 3, "grpo.val_every_steps": 1, "grpo.save_every_steps": 1,
}  # fmt: skip


@pytest.fixture(scope="module")
def warmed(finished, tmp_path_factory):
    workdir = shutil.copytree(finished, tmp_path_factory.mktemp("warmed") / "work")
    run(workdir, "grpo", "--force", settings=SETTINGS)
    return workdir


@pytest.fixture(scope="module")
def renderer(finished):
    return make_renderer(AutoTokenizer.from_pretrained(finished / "04-cpt/model"))


def stop_at(monkeypatch, *moments):
    """Leaves the file that SIGTERM would, during each of these (job, step)."""

    def view(self, step, view=Supervisor._view):
        if (self._job.name, step) in moments:
            (self._job.out / ".stop").touch()
        return view(self, step)

    monkeypatch.setattr(Supervisor, "_view", view)


def test_the_receipt_counts_the_sft_steps_that_the_cap_on_epochs_left(finished, tmp_path):
    workdir = shutil.copytree(finished, tmp_path / "work")
    run(workdir, "grpo", "--force", settings=SETTINGS | {"grpo.warm.max_epochs": 0.001, "grpo.max_steps": 1})
    assert receipt(workdir, "06-grpo")["counts"]["warm_steps"] == len(rows(workdir / "06-grpo/warm_metrics.jsonl")) == 1


def test_a_demonstration_is_an_attempt_that_earns_the_full_reward_and_stops(renderer):
    task = task_for(FIXED, "200-TAX")
    tokens, written = tokenize_reference(task, renderer, COBOL.task_set(task))
    prompt, ids = tuple(tokens[: written.index(1)]), tokens[written.index(1) :]
    babble = [*ids, *renderer.encode("           DISPLAY 'MORE'.\n")]
    domain = COBOL
    [group] = RolloutRunner(lambda _: [Sample(babble, [0.0] * len(babble))], renderer, domain, 200).play([task])
    assert (group.prompt_ids, group.trajectories[0].ids, group.rewards) == (prompt, ids, [1])


@pytest.mark.parametrize("siblings", [1, 3])
def test_sft_draws_each_paragraph_in_turn_with_its_siblings_and_scores_the_answers_alone(renderer, siblings):
    names = ["200-TAX", "300-TOTAL"]
    tasks = [task_for(FIXED, name).model_copy(update={"id": f"{name}:{n}"}) for name in names for n in range(6)]
    domain = resolve("smoke", [f"grpo.warm.siblings={siblings}"])[1]
    drawn = sft.draw_examples(tasks, renderer, domain, 2048, 2 * siblings, seed=0)
    assert [len(list(run)) for _, run in groupby(each.ids for each in drawn)] == [siblings] * 2
    answers = {renderer.decode([each.ids[position + 1] for position in each.scored]).strip() for each in drawn}
    assert answers == {task.reference.strip() for task in tasks}


def test_grpo_and_its_reference_start_from_the_warm_model(warmed):
    stage = warmed / "06-grpo"
    assert [row["step"] for row in rows(stage / "warm_metrics.jsonl")] == [1, 2, 3, 4]
    assert weight_gap(stage / "warm", warmed / "04-cpt/model") > 1e-4
    assert rows(stage / "metrics.jsonl")[0]["kl"] == pytest.approx(0, abs=1e-6)
    printed = hopperline(
        "plan", "--recipe=smoke", "--workdir", warmed, *(f"--set={k}={v}" for k, v in SETTINGS.items())
    )
    assert all(words in printed.out for words in ("SFT worker", "warm  4 steps", "3 more for validation"))


def test_validation_tasks_are_from_the_training_side_and_never_drawn(warmed):
    held = {row["id"] for row in rows(warmed / "06-grpo/set_aside.jsonl") if row["reason"] == "for validation"}
    metrics = rows(warmed / "06-grpo/metrics.jsonl")
    assert len(held) == 3
    assert held < {row["id"] for row in rows(warmed / "05-rl-prompts/prompts.jsonl")}
    assert not held & {name for row in metrics for name in row["tasks"]}
    assert receipt(warmed, "06-grpo")["counts"]["val_reward"] == max(row["val_reward"] for row in metrics)


def test_a_steps_time_is_split_into_parts_that_add_up(warmed):
    for row in rows(warmed / "06-grpo/metrics.jsonl"):
        assert list(row["times"]) == ["generation", "reward", "update", "sync", "waiting"]
        assert sum(row["times"].values()) == pytest.approx(row["seconds"])
        assert min(row["times"].values()) >= 0
        assert min(row["times"]["generation"], row["times"]["reward"], row["tokens_per_second"]) > 0


def test_stops_in_sft_at_its_end_and_in_grpo_lead_to_the_same_models(warmed, before_grpo, monkeypatch):
    stop_at(monkeypatch, ("warm", 2), ("warm", 4), ("grpo", 2))
    run(before_grpo, "grpo", settings=SETTINGS, expect=143)
    assert "warm continues from checkpoint-2" in run(before_grpo, "grpo", settings=SETTINGS, expect=143).err
    assert "warm step" not in run(before_grpo, "grpo", settings=SETTINGS, expect=143).err
    late = {**SETTINGS, "grpo.warm.learning_rate": 1e-4}
    assert "SFT has finished" in run(before_grpo, "grpo", "--resume-from", 1, settings=late, expect=2).err
    assert "grpo continues from checkpoint-2" in run(before_grpo, "grpo", settings=SETTINGS).err
    for model in ("06-grpo/warm", "06-grpo/model"):
        assert weight_gap(before_grpo / model, warmed / model) < 1e-6


def test_running_out_of_memory_before_the_first_checkpoint_keeps_the_sft_model(warmed, before_grpo, monkeypatch):
    def too_large(*_):
        raise torch.OutOfMemoryError("no room")

    with monkeypatch.context() as patch:
        patch.setattr(GroupTrainer, "_prepare_inputs", too_large)
        assert "Lower grpo.micro_batch" in run(before_grpo, "grpo", settings=SETTINGS, expect=1).err
    assert "--force" in run(before_grpo, "grpo", settings=SETTINGS | {"grpo.warm.micro_batch": 1}, expect=2).err
    again = run(before_grpo, "grpo", settings=SETTINGS | {"grpo.micro_batch": 2})
    assert "warm step" not in again.err
    assert receipt(before_grpo, "06-grpo")["settings"]["grpo.micro_batch"] == 2
    assert weight_gap(before_grpo / "06-grpo/warm", warmed / "06-grpo/warm") == 0


def test_the_best_step_is_the_model_even_after_going_back_to_an_earlier_checkpoint(before_grpo, monkeypatch, tmp_path):
    rewards = {0: 0.1, 1: 0.5, 2: 0.4, 3: 0.9, 4: 0.2}
    steps = iter([0, 1, 2, 3, 3, 4])
    monkeypatch.setattr(validation.Validation, "measure", lambda _: {"val_reward": rewards[next(steps)]})
    settings, stage = {**SETTINGS, "grpo.warm.steps": 0}, before_grpo / "06-grpo"
    stop_at(monkeypatch, ("grpo", 3))
    run(before_grpo, "grpo", settings=settings, expect=143)
    first = shutil.copytree(stage / "checkpoints/best-1", tmp_path / "first")
    assert weight_gap(first, stage / "checkpoints/best-3") > 0
    rewards[3] = 0.3
    run(before_grpo, "grpo", "--resume-from", 2, settings=settings, expect=143)
    assert "grpo keeps step 1" in run(before_grpo, "grpo", settings=settings).err
    assert weight_gap(stage / "model", first) == 0


def test_replay_draws_one_window_in_three_from_the_corpus(renderer):
    drawn = [renderer.decode(ids) for ids in map(Replay([FIXED * 9], renderer, 40, seed=0).window, range(9))]
    assert sum(text in FIXED * 9 for text in drawn) == 3


@pytest.mark.parametrize(("epochs", "tasks", "steps"), [(0, 10, 100), (1, 60, 10), (2, 61, 21), (1, 6000, 100)])
def test_a_small_estate_gets_fewer_steps_of_sft(epochs, tasks, steps):
    assert Sft(steps=100, batch_size=8, replay=0.25, max_epochs=epochs).steps_for(tasks) == steps
