import json
import re
import shutil

import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from hopperline.recipe.loading import load_recipe
from hopperline.report.card import TrainedSource, model_card
from hopperline.report.run import read_run
from hopperline.train import validation

from driving import ROOT, hopperline, rows, run


def export(workdir, out, *options, expect=0):
    return hopperline("export", "--workdir", workdir, "--out", out, *options, expect=expect)


def test_an_exported_model_stands_alone_and_gives_its_lora_checkpoints_greedy_output(
    before_grpo, tmp_path, monkeypatch
):
    save_model = validation.save_model

    def with_checkpoint(job, trainer, path):  # a run keeps none of its last step
        trainer.model.save_pretrained(tmp_path / "checkpoint")
        save_model(job, trainer, path)

    monkeypatch.setattr(validation, "save_model", with_checkpoint)
    settings = {"lora_rank": 4, "max_steps": 2, "learning_rate": 0.03, "val_tasks": 0, "warm.steps": 0}
    run(before_grpo, "grpo", settings={f"grpo.{key}": value for key, value in settings.items()})
    assert "no scores" in export(before_grpo, tmp_path / "out").err  # those in the folder are of other weights

    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "out")
    prompts = [row["prompt"] for row in rows(before_grpo / "03-benchmarks/paragraph_completion.jsonl")[:3]]

    def greedy(model):
        inputs = (torch.tensor([tokenizer.encode(prompt)]) for prompt in prompts)
        return [model.generate(input_ids=ids, do_sample=False, max_new_tokens=16)[0].tolist() for ids in inputs]

    start = AutoModelForCausalLM.from_pretrained(before_grpo / "04-cpt/model")
    untrained = greedy(start)
    expected = greedy(PeftModel.from_pretrained(start, tmp_path / "checkpoint"))
    shutil.rmtree(before_grpo)
    assert greedy(AutoModelForCausalLM.from_pretrained(tmp_path / "out")) == expected != untrained
    assert "not been evaluated" in (tmp_path / "out/README.md").read_text()


def test_the_card_has_the_sources_licences_scores_and_a_recipe_that_loads(finished, tmp_path):
    assert export(finished, tmp_path, "--model", "cpt").out == f"{tmp_path}\n"
    assert (tmp_path / "model.safetensors").read_bytes() == (finished / "04-cpt/model/model.safetensors").read_bytes()
    card = (tmp_path / "README.md").read_text()
    assert f"| Apache-2.0 | {len(rows(finished / '02-data-prep/train.jsonl'))} |" in card
    score = read_run(finished).evaluation.summary["suites"]["paragraph_completion"]["scores"]["cpt"]["reward"]
    assert re.search(rf"paragraph_completion: reward .* {score:.3f} ", card)
    (tmp_path / "recipe.toml").write_text(re.search(r"```toml\n(.*)```", card, re.DOTALL)[1])
    tables = ("seed", "model", "cpt", "grpo", "eval")
    assert load_recipe(str(tmp_path / "recipe.toml")).settings(*tables) == load_recipe("smoke").settings(*tables)


def test_the_card_of_a_run_from_a_bundle_names_where_its_model_and_sources_came_from(finished, tmp_path):
    bundle, work = tmp_path / "bundle", tmp_path / "work"
    sample, base = ROOT / "src/hopperline/domains/cobol/sample", finished / "04-cpt/base"
    hopperline("bundle", bundle, "--recipe=smoke", f"--source={sample}", f"--set=model.name={base}")
    origins = json.loads((bundle / "hopperline-bundle.json").read_text())
    origins["model"] = {"name": "owner/tiny", "commit": "f00"}
    origins["sources"]["sample"] |= {"location": "https://example.org/x.git", "commit": "abc123"}
    (bundle / "hopperline-bundle.json").write_text(json.dumps(origins))
    run(work, "collect", "data-prep", "cpt", recipe=bundle / "recipe.toml", settings={"cpt.max_steps": 1})
    shutil.rmtree(bundle)

    export(work, tmp_path / "out", "--model", "cpt")
    card = (tmp_path / "out/README.md").read_text()
    assert 'base_model: "owner/tiny"' in card
    assert "| sample | https://example.org/x.git at abc123 |" in card
    assert str(tmp_path) not in card


def test_the_card_names_a_remote_source_but_no_local_path_and_keeps_names_as_text(finished):
    sources = [
        TrainedSource(name="a|<b>", origin={"location": "/srv/payroll"}, licenses={"unknown": 2}),
        TrainedSource(
            name="public", origin={"location": "https://example.org/x.git", "commit": "abc123"}, licenses={"MIT": 3}
        ),
    ]
    card = model_card(read_run(finished), "grpo", sources)
    assert r"| a\|\<b\> | local files | unknown | 2 |" in card
    assert "| public | https://example.org/x.git at abc123 | MIT | 3 |" in card


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda work, out: (out / "mine.txt").touch(), "not an empty folder"),
        (lambda work, out: (work / "06-grpo/receipt.json").unlink(), "Run that stage first"),
        (lambda work, out: (work / "06-grpo/model/model.safetensors").write_text("x"), "not what training wrote"),
    ],
)
def test_an_export_that_cannot_be_whole_writes_nothing(finished_copy, tmp_path, harm, message):
    (out := tmp_path / "out").mkdir()
    harm(finished_copy, out)
    before = list(out.iterdir())
    assert message in export(finished_copy, out, expect=2).err
    assert list(out.iterdir()) == before
