import json
import math
import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from hopperline.domain import Scorer
from hopperline.evaluate.exam import Exam
from hopperline.evaluate.measure import baselines
from hopperline.evaluate.summary import summarise
from hopperline.rollout.models import ModelSource

from driving import rows, run, write_files
from programs import COBOL, FIXED, task_for


def summary_of(workdir):
    return json.loads((workdir / "07-eval/summary.json").read_text())


@pytest.fixture
def no_weights(monkeypatch):
    monkeypatch.setattr(ModelSource, "weights", lambda *_: pytest.fail("a model was loaded"))


def test_every_suite_that_was_built_is_scored_for_every_model_beside_the_baselines(finished):
    suites = summary_of(finished)["suites"]
    assert set(suites) == {path.stem for path in (finished / "03-benchmarks").glob("*.jsonl")}
    perplexity = suites["perplexity"]["scores"]
    assert list(perplexity) == ["base", "cpt", "grpo"]
    assert perplexity["cpt"]["perplexity"] < perplexity["base"]["perplexity"] / 2
    for name in COBOL.suites:
        scores = suites[name]["scores"]
        assert set(scores) == {"empty", "reference", "base", "cpt", "grpo"}
        for metric, floor, ceiling in [("reward", 0, 1), ("bleu", 0, 1), ("structure", 0, 1), ("edit_distance", 1, 0)]:
            assert (scores["empty"][metric], scores["reference"][metric]) == (floor, ceiling)
            assert all(0 <= each[metric] <= 1 for each in scores.values())
        assert scores["reference"]["compile_rate"] == 1


def test_perplexity_is_the_models_own_loss_on_the_held_out_documents(finished_copy):
    run(finished_copy, "eval", settings={"eval.perplexity_windows": 0, "eval.context_tokens": 2048})
    path = finished_copy / "04-cpt/model"
    model, tokenizer = AutoModelForCausalLM.from_pretrained(path), AutoTokenizer.from_pretrained(path)
    texts = [torch.tensor([tokenizer.encode(row["text"])]) for row in rows(finished_copy / "02-data-prep/val.jsonl")]
    with torch.no_grad():
        loss = sum(float(model(ids, labels=ids).loss) * (ids.numel() - 1) for ids in texts)
    expected = math.exp(loss / sum(ids.numel() - 1 for ids in texts))
    assert summary_of(finished_copy)["suites"]["perplexity"]["scores"]["cpt"]["perplexity"] == pytest.approx(
        expected, rel=1e-4
    )


def test_evaluating_again_gives_the_same_figures_and_prints_them(finished, finished_copy):
    shutil.rmtree(finished_copy / "07-eval")
    shutil.rmtree(finished_copy / ".cache/eval")
    printed = run(finished_copy, "eval").out
    assert summary_of(finished_copy) == summary_of(finished)
    assert all(word in printed for word in ("perplexity", "compile_rate", "empty", "reference", "cpt to grpo"))


def test_the_compile_rate_counts_only_tasks_whose_reference_compiles():
    sound = task_for(FIXED, "300-TOTAL")
    broken = task_for(FIXED.replace("RATES.", "LOST."), "400-SHOW")
    with Scorer(COBOL) as scorer:
        results = list(baselines(Exam({"suite": [sound, broken]}), scorer))
    suite = summarise(results, ["empty", "reference"])["suites"]["suite"]
    assert (suite["tasks"], suite["counted"]["compile_rate"], suite["counted"]["bleu"]) == (2, 1, 2)
    assert suite["scores"]["reference"]["compile_rate"] == suite["scores"]["reference"]["reward"] == 1


def test_a_prompt_that_does_not_fit_with_its_answer_is_set_aside_and_listed(finished_copy):
    run(finished_copy, "eval", settings={"eval.context_tokens": 380})
    summary, set_aside = summary_of(finished_copy), rows(finished_copy / "07-eval/set_aside.jsonl")
    assert set_aside
    assert summary["set_aside"] == [row["id"] for row in set_aside]
    assert sum(summary["suites"][name]["tasks"] for name in COBOL.suites) == 32 - len(set_aside)
    assert not set(summary["set_aside"]) & {row["id"] for row in rows(finished_copy / "07-eval/results.jsonl")}


def test_a_suite_left_empty_is_an_error_before_any_model_loads(finished, finished_copy, no_weights):
    failed = run(finished_copy, "eval", settings={"eval.context_tokens": 40}, expect=2)
    assert "paragraph_completion is left with no tasks" in failed.err
    assert summary_of(finished_copy) == summary_of(finished)


def test_an_emptied_suite_file_is_an_error_before_any_model_loads(finished_copy, no_weights):
    (finished_copy / "03-benchmarks/copybook_usage.jsonl").write_text("")
    assert "copybook_usage.jsonl has changed" in run(finished_copy, "eval", expect=2).err


@pytest.mark.parametrize(
    ("files", "message"), [({}, "not on PATH"), ({"cobc": "#!/bin/sh\n"}, "accepts a wrong program")]
)
def test_a_missing_or_broken_compiler_is_an_error_and_not_skipped_samples(
    finished_copy, tmp_path, monkeypatch, no_weights, files, message
):
    shutil.rmtree(finished_copy / "07-eval")
    for name in files:
        (write_files(tmp_path, files) / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    failed = run(finished_copy, "eval", expect=2)
    assert message in failed.err
    assert "gnucobol" in failed.err
    assert not (finished_copy / "07-eval").exists()
