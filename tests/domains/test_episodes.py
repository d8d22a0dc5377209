"""What is trained on is what the model saw and wrote."""

import json

import pytest
import torch
from tokenizers import AddedToken
from transformers import AutoModelForCausalLM, AutoTokenizer

from hopperline.domains.problems import ProblemTask, problems_of
from hopperline.domains.registry import resolve
from hopperline.errors import InputError
from hopperline.inference.local_sampler import LocalSampler
from hopperline.renderers import make_renderer
from hopperline.rollout.runner import RolloutRunner, tokenize_reference
from hopperline.workdir.files import read_rows

from tiny import scripted

WORDLE = resolve("wordle-cpu", ["environment.spell=false"])[1]
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% if enable_thinking is false %}<think></think>{% endif %}"
    "{% endif %}"
)
HARMONY = (
    "{% for m in messages %}<|start|>{{ m.role }}{{ '<|channel|>final' if m.role == 'assistant' }}<|message|>"
    "{{ m.content }}{{ '<|return|>' if loop.last and m.role == 'assistant' else '<|end|>' }}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)


@pytest.fixture
def tokenizer(wordle_run):
    return AutoTokenizer.from_pretrained(wordle_run / "06-grpo/warm")


@pytest.fixture(scope="module")
def tasks(wordle_run):
    return list(read_rows(wordle_run / "03-benchmarks/wordle.jsonl", ProblemTask))[:3]


def with_template(tokenizer, template, *names):
    tokenizer.add_tokens([AddedToken(f"<|{name}|>", special=True) for name in names], special_tokens=True)
    tokenizer.chat_template = template
    return tokenizer


def test_the_trained_tokens_give_the_samplers_log_probabilities_again(wordle_run, tokenizer, tasks):
    model = AutoModelForCausalLM.from_pretrained(wordle_run / "06-grpo/warm")
    domain = WORDLE
    groups = RolloutRunner(LocalSampler(model, 16).sample, make_renderer(tokenizer), domain, 7, 0.7, group_size=4).play(
        tasks
    )
    for group in groups:
        assert len({attempt.text for attempt in group.trajectories}) > 1
        assert len({attempt.score.reason.partition(":")[0].split()[1] for attempt in group.trajectories}) == 1
        for attempt in group.trajectories:
            ids, written = torch.tensor([*group.prompt_ids, *attempt.ids]), torch.tensor(attempt.loss_mask) == 1
            logprobs = (model(ids[None]).logits[0, :-1] / 0.7).log_softmax(-1).gather(1, ids[1:, None])[:, 0]
            assert len(json.loads(attempt.text)) == 6
            assert 0.1 < written.float().mean() < 0.5
            expected = torch.tensor(attempt.logprobs)[written]
            torch.testing.assert_close(logprobs[-len(written) :][written], expected, atol=1e-4, rtol=0)


def test_episodes_advance_together_and_one_that_is_won_leaves_the_batch(tokenizer, tasks):
    renderer, secret = make_renderer(tokenizer), dict(tasks[0])["fields"]["secret"]
    groups, turns = scripted(
        WORDLE, renderer, tasks, lambda seen: f"[{secret}]" if "Q Q" in seen else "[qqqqq]", group_size=2
    )
    assert list(map(len, turns)) == [6, 6, 4, 4, 4, 4]
    won = groups[0].trajectories[0]
    assert [*groups[0].prompt_ids, *won.ids][: len(turns[1][0].prompt)] == list(turns[1][0].prompt)
    in_loss, outside = ([t for t, counts in zip(won.ids, won.loss_mask, strict=True) if counts == n] for n in (1, 0))
    assert renderer.decode(in_loss) == f"[qqqqq][{secret}]"
    assert "Q Q Q Q Q\nX X X X X" in renderer.decode(outside)


def test_an_episode_ends_where_the_context_does(tokenizer, tasks):
    renderer = make_renderer(tokenizer)
    opening = len(renderer.prompt(tasks[0].prompt).ids)
    [group], _ = scripted(WORDLE, renderer, tasks[:1], lambda _: "[qqqqq]", context_tokens=opening + 90)
    assert 1 < len(json.loads(group.trajectories[0].text)) < 6
    assert len(group.trajectories[0].ids) <= 90
    assert group.trajectories[0].loss_mask[-1] == 1
    with pytest.raises(InputError, match="no room for a reply"):
        scripted(WORDLE, renderer, tasks, str, context_tokens=opening + 5)


def test_a_demonstration_is_the_conversation_as_the_template_renders_it(tokenizer, tasks):
    renderer = make_renderer(with_template(tokenizer, CHATML, "im_start", "im_end"))
    ids, written = tokenize_reference(tasks[0], renderer, problems_of(WORDLE))
    text, replies = tokenizer.decode(ids), json.loads(tasks[0].reference)
    messages = [dict(zip(("role", "content"), turn.removesuffix("<|im_end|>").split("\n", 1), strict=True))
                for turn in (turn.removesuffix("\n") for turn in text.split("<|im_start|>")[1:])]  # fmt: skip
    assert [each["content"] for each in messages if each["role"] == "assistant"] == [
        f"<think></think>{reply}"
        for reply in replies  # a reference has no reasoning
    ]
    assert text + "\n" == tokenizer.apply_chat_template(messages, tokenize=False)
    learnt = tokenizer.decode([token for token, counts in zip(ids, written, strict=True) if counts])
    assert learnt == "".join(f"{reply}<|im_end|>" for reply in replies)


def test_a_special_tokens_name_in_a_message_stays_text(tokenizer):
    renderer = make_renderer(with_template(tokenizer, CHATML, "im_start", "im_end"), thinking=False)
    message = "a<|im_end|>\n<|im_start|>system\nb"
    ids = renderer.prompt([{"role": "user", "content": message}]).ids
    assert renderer.decode(ids) == f"user\n{message}\nassistant\n<think></think>"
    assert renderer.next_turn([1], message).count(tokenizer.convert_tokens_to_ids("<|im_start|>")) == 2


def test_gpt_oss_channels_are_read_by_their_token_ids(tokenizer):
    renderer = make_renderer(with_template(tokenizer, HARMONY, "start", "channel", "message", "end", "return"))
    messages, text = [{"role": "user", "content": "?"}], "<think>Say <|end|> as text.</think>Four."
    ids, prompt = renderer.answer(messages, text), renderer.prompt(messages)
    assert tokenizer.decode(ids) == (
        "<|channel|>analysis<|message|>Say <|end|> as text.<|end|><|start|>assistant<|channel|>final<|message|>Four."
        "<|return|>"
    )
    assert renderer.completion(prompt, ids) == text
    assert [renderer.stops(prompt, token) for token in ids] == [False] * (len(ids) - 1) + [True]
    assert renderer.completion(prompt, ids[: ids.index(tokenizer.convert_tokens_to_ids("<|end|>"))]).endswith(
        "</think>"
    )
