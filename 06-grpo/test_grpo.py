import re

import pytest
import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from hopperline.inference.local_sampler import LocalSampler
from hopperline.inference.sampler import Request, Sample
from hopperline.records import Score
from hopperline.renderers import make_renderer
from hopperline.rollout.runner import RolloutRunner
from hopperline.rollout.trajectory import Trajectory, TrajectoryGroup
from hopperline.train.group_trainer import GroupTrainer

from driving import receipt, rows, run, weight_gap
from programs import COBOL, FIXED, task_for


@pytest.fixture(scope="module")
def model_path(finished):
    return str(finished / "04-cpt/model")


@pytest.fixture(scope="module")
def renderer(model_path):
    return make_renderer(AutoTokenizer.from_pretrained(model_path))


def test_rewards_differ_within_groups_and_move_the_weights(finished):
    metrics = rows(finished / "06-grpo/metrics.jsonl")
    assert [row["step"] for row in metrics] == [1, 2, 3, 4, 5, 6]
    assert all(row["zero_variance"] < 1 and row["grad_norm"] > 0 and row["logprob_gap"] < 1e-4 for row in metrics)
    assert metrics[0]["kl"] == pytest.approx(0, abs=1e-6)
    assert metrics[-1]["kl"] > 1e-4
    assert weight_gap(finished / "06-grpo/model", finished / "04-cpt/model") > 1e-3


def test_one_line_a_step_gives_each_reward_kl_length_and_time_with_a_sample_now_and_then(finished_copy):
    settings = {"grpo.max_steps": 3, "grpo.sample_every_steps": 2, "grpo.lora_rank": 4}
    log = run(finished_copy, "grpo", "--force", settings=settings).err
    lines = re.findall(r"grpo step .*", log)
    assert len(lines) == 3
    for word in ("reward", "compile", "structure", "similarity", "kl", "length", "peak_memory", "time"):
        assert all(re.search(rf" {word} -?\d", line) for line in lines)
    assert log.count("sample completion") == 2
    assert rows(finished_copy / "06-grpo/metrics.jsonl")[-1]["kl"] > 0


def test_a_prompt_that_is_too_long_is_set_aside_and_never_cut(finished_copy):
    assert (
        "None of the 52" in run(finished_copy, "grpo", "--force", settings={"grpo.max_prompt_tokens": 9}, expect=2).err
    )
    assert (finished_copy / "06-grpo/model/model.safetensors").exists()
    run(finished_copy, "grpo", "--force", settings={"grpo.max_prompt_tokens": 230, "grpo.max_steps": 1, "grpo.kl": 0})
    counts = receipt(finished_copy, "06-grpo")["counts"]
    assert 0 < counts["set_aside"] == len(rows(finished_copy / "06-grpo/set_aside.jsonl")) == 52 - counts["tasks"]
    assert rows(finished_copy / "06-grpo/metrics.jsonl")[0]["kl"] is None


class Gradients(TrainerCallback):
    def __init__(self):
        self.steps = []

    def on_pre_optimizer_step(self, args, state, control, model, **_):
        self.steps.append(torch.cat([p.grad.flatten() for p in model.parameters() if p.requires_grad]))


@pytest.mark.parametrize("lora", [False, True])
def test_the_subclass_has_the_stock_trainers_gradient_on_the_same_completions(model_path, renderer, tmp_path, lora):
    """Over two steps, so that the second has a KL term. Ours also makes one pass of padding alone."""
    steps = [[], []]

    def trainer_options(micro_batch, passes):
        torch.manual_seed(0)
        arguments = GRPOConfig(
            output_dir=tmp_path, use_cpu=True, bf16=False, max_steps=2, num_generations=4, max_completion_length=12,
            per_device_train_batch_size=micro_batch, gradient_accumulation_steps=passes, beta=0.5, temperature=0.8,
            optim="sgd", learning_rate=0.5, max_grad_norm=0, gradient_checkpointing=False, save_strategy="no",
        )  # fmt: skip
        return {
            "model": AutoModelForCausalLM.from_pretrained(model_path),
            "args": arguments,
            "processing_class": AutoTokenizer.from_pretrained(model_path),
            "peft_config": LoraConfig(r=4, target_modules="all-linear") if lora else None,
        }

    def generate(prompts, trainer):
        lengths = [3, 12, 7, 5, 9, 2, 11, 6]
        completions = [torch.randint(10, 1000, (length,)).tolist() for length in lengths]
        return {"prompt_ids": list(map(renderer.encode, prompts)), "completion_ids": completions, "logprobs": None}

    def reward(prompts, completion_ids, trainer_state, **_):
        rewards = [sum(ids) % 7 / 7 for ids in completion_ids]
        trajectories = [
            Trajectory(
                ids, [1] * len(ids), [0.0] * len(ids), "", Score(reward=r, reason="", answer="", parts={}, metrics={})
            )
            for ids, r in zip(completion_ids, rewards, strict=True)
        ]
        steps[trainer_state.global_step] = [
            TrajectoryGroup("task", tuple(renderer.encode(prompts[n])), trajectories[n : n + 4], 0) for n in (0, 4)
        ]
        return rewards

    stock, ours = Gradients(), Gradients()
    data = Dataset.from_dict({"prompt": ["MOVE A TO", "       PROCEDURE DIVISION.\n       100-MAIN."]})
    with pytest.warns(UserWarning, match="rollout_func"):
        GRPOTrainer(
            reward_funcs=reward, rollout_func=generate, train_dataset=data, callbacks=[stock], **trainer_options(8, 1)
        ).train()
    GroupTrainer(steps.__getitem__, callbacks=[ours], **trainer_options(4, 3)).train()
    for expected, actual in zip(stock.steps, ours.steps, strict=True):
        assert expected.abs().max() > 1e-3
        torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-3)


def test_the_sampler_is_greedy_like_generate_in_a_batch_of_uneven_rows(model_path, renderer):
    model = AutoModelForCausalLM.from_pretrained(model_path)
    prompts = [tuple(renderer.encode(FIXED[:length])) for length in (300, 40, 300, 150)]
    limits = [4, 12, 9, 7]
    requests = [Request(prompt, n, 0, 0, lambda _: False) for prompt, n in zip(prompts, limits, strict=True)]
    for prompt, limit, sample in zip(prompts, limits, LocalSampler(model, 4).sample(requests), strict=True):
        expected = model.generate(torch.tensor([prompt]), max_new_tokens=limit, do_sample=False, pad_token_id=0)
        assert sample.ids == expected[0, len(prompt) :].tolist()
        assert sample.logprobs == pytest.approx(
            LocalSampler(model, 1).logprobs([[*prompt, *sample.ids]])[0][-limit:], abs=1e-4
        )


def test_tokens_are_drawn_as_often_as_their_log_probabilities_say(model_path, renderer):
    sampler = LocalSampler(AutoModelForCausalLM.from_pretrained(model_path), 2000)
    samples = sampler.sample(
        [Request(tuple(renderer.encode("MOVE A")), 1, 0.6, n, lambda _: False) for n in range(2000)]
    )
    likeliest = max(samples, key=lambda sample: sample.logprobs)
    share = sum(sample.ids == likeliest.ids for sample in samples) / 2000
    assert share == pytest.approx(float(torch.tensor(likeliest.logprobs[0]).exp()), abs=0.04)


def test_a_prompt_is_tokenised_as_it_would_be_with_its_answer_after_it(renderer):
    task = task_for(FIXED, "200-TAX")
    prompt, together = renderer.prompt(task.prompt), renderer.encode(task.prompt + task.reference)
    assert together[: len(prompt.ids)] == list(prompt.ids)
    assert renderer.completion(prompt, together[len(prompt.ids) :]) == task.reference


def test_tokens_after_the_next_header_are_not_trained_on(renderer):
    task = task_for(FIXED, "300-TOTAL")
    ids = renderer.encode("\n" + task.reference + "       NEXT-ONE.\n" + "           DISPLAY 'MORE'.\n" * 5)
    domain = COBOL
    [group] = RolloutRunner(lambda _: [Sample(ids, [0.0] * len(ids))], renderer, domain, 200).play([task])
    [attempt] = group.trajectories
    assert attempt.score.reward == 1
    assert attempt.text.rstrip().endswith("NEXT-ONE.")
    assert len(attempt.ids) == len(attempt.loss_mask) == len(attempt.logprobs) < len(ids)
