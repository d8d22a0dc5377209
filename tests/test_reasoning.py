"""Reasoning and end tokens, with the real chat templates."""

import pytest

from hopperline.domains.answers import split_reasoning
from hopperline.domains.problems import ProblemTask, problems_of
from hopperline.domains.registry import resolve
from hopperline.models.loading import ModelSource
from hopperline.records import Origin
from hopperline.renderers import load_renderer, make_renderer
from hopperline.rollout.runner import tokenize_reference

from families import family_tokenizer, publish

ASKED = [{"role": "user", "content": "What is it?"}]
REASONERS = ("qwen3", "qwen3.8", "gemma4", "gpt-oss")
TASKS = problems_of(resolve("language-cpu")[1])


@pytest.fixture(scope="module")
def words(finished):
    return finished / "04-cpt/base"


def shown(renderer, reference):
    """What SFT gives the model, and what it scores."""
    origin = Origin(source="", path="", name="")
    task = ProblemTask(id="t", domain="", kind="", prompt=ASKED, reference=reference, origin=origin)
    ids, mask = tokenize_reference(task, renderer, TASKS)
    return [renderer.tokenizer.decode([id for id, on in zip(ids, mask, strict=True) if on == want]) for want in (0, 1)]


@pytest.mark.parametrize("family", REASONERS)
def test_a_reference_with_reasoning_is_shown_as_the_template_would_write_it_and_read_back(family, words):
    renderer = make_renderer(tokenizer := family_tokenizer(family, words))
    reply = {"role": "assistant", "content": "Seven."} | dict.fromkeys(("reasoning_content", "thinking"), "Add them.")
    own = tokenizer.apply_chat_template([*ASKED, reply], tokenize=False, enable_thinking=True)
    given, scored = shown(renderer, "<think>Add them.</think>Seven.")
    assert (given + scored).partition("What is it?")[2] == own.partition("What is it?")[2].rstrip()
    written = renderer.completion(renderer.prompt(ASKED), renderer.answer(ASKED, "<think>Add them.</think>Seven."))
    assert [part.strip() for part in split_reasoning(written)] == ["Add them.", "Seven."]


@pytest.mark.parametrize("family", REASONERS)
def test_a_reference_with_no_reasoning_does_not_teach_the_model_to_pass_over_it(family, words):
    renderer = make_renderer(family_tokenizer(family, words))
    given, scored = shown(renderer, "Seven.")
    assert scored == "Seven." + renderer.tokenizer.eos_token
    assert given.endswith(("</think>\n\n", "<channel|>", "final<|message|>"))


def test_a_template_that_always_opens_the_reasoning_has_it_closed_outside_the_loss(words):
    tokenizer = family_tokenizer("qwen3.8", words)
    tokenizer.chat_template = "{% set enable_thinking = true %}" + tokenizer.chat_template
    given, scored = shown(make_renderer(tokenizer), "Seven.")
    assert scored == "Seven." + tokenizer.eos_token
    assert given.endswith("<think>\n\n</think>\n\n")


@pytest.mark.parametrize("family", REASONERS)
def test_reasoning_that_is_cut_off_is_no_answer(family, words):
    renderer = make_renderer(family_tokenizer(family, words))
    ids = renderer.answer(ASKED, f"<think>{'Perhaps seven. ' * 20}</think>Eight.")
    assert split_reasoning(renderer.completion(renderer.prompt(ASKED), ids[: len(ids) // 2]))[1] == ""


def test_every_end_token_of_the_generation_config_ends_an_answer(words, tmp_path):
    renderer = load_renderer(ModelSource(str(publish("qwen3", words, tmp_path))), True)
    assert renderer.end != 0
    assert renderer.stops(renderer.prompt("MOVE"), 0)


def test_a_model_with_no_template_still_gets_its_first_token(words):
    tokenizer = ModelSource(str(words)).tokenizer()
    tokenizer.bos_token, tokenizer.add_bos_token = "<|fim_middle|>", True
    assert make_renderer(tokenizer).prompt(ASKED).ids[0] == tokenizer.bos_token_id
