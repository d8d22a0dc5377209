import json
import math
import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from hopperline.errors import Terminated
from hopperline.evaluate.eval_set import EvalSet, _choose_masked_lines, forgetting_texts
from hopperline.evaluate.measure import score_baselines
from hopperline.evaluate.summary import summarise
from hopperline.evaluate.verdicts import FEWEST_ORIGINS
from hopperline.inference.generation_cache import GenerationCache
from hopperline.inference.local_sampler import LocalSampler
from hopperline.inference.sampler import Request
from hopperline.models.loading import ModelSource
from hopperline.recipe.evaluation import Eval
from hopperline.renderers import make_renderer
from hopperline.report.tables import SummaryView

from driving import rows, run, write_files
from programs import COBOL, FIXED, TEXT_KINDS, document, task_for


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
    for name in suites.keys() - {"perplexity"}:
        scores = suites[name]["scores"]
        mined = {"scripted"} if name in ("complete", "repair", "predict") else set()
        assert set(scores) == {"empty", "reference", "base", "cpt", "grpo", *mined}
        ends = [("reward", 0, 1), ("bleu", 0, 1), ("edit_distance", 1, 0)]
        for metric, floor, ceiling in [*ends, ("structure" if name in TEXT_KINDS else "pass@1", 0, 1)]:
            assert (scores["empty"][metric], scores["reference"][metric]) == (floor, ceiling)
            assert all(0 <= each[metric] <= 1 for each in scores.values())
        assert scores["reference"].get("compile_rate", 1) == 1


def test_the_tasks_mined_from_the_users_code_get_the_headline_apart_from_the_exercises(finished):
    summary = summary_of(finished)
    mined = sum(summary["suites"][name]["tasks"] for name in ("complete", "repair", "predict"))
    headline = SummaryView(summary).headline
    assert (headline["suite"], headline["metric"], headline["tasks"]) == ("mined", "pass@1", mined)
    assert summary["pools"]["all"]["counted"]["pass@1"] == mined + summary["suites"]["exercise"]["tasks"]


def test_cpt_can_be_given_no_tasks_and_its_neighbours_are_then_compared(finished_copy):
    run(finished_copy, "eval", settings={"eval.cpt_tasks": "false"})
    summary = summary_of(finished_copy)
    assert {row["suite"] for row in rows(finished_copy / "07-eval/results.jsonl") if row["model"] == "cpt"} == {
        "perplexity", "forgetting_prose", "forgetting_python", "fill_in_the_middle",
    }  # fmt: skip
    assert [(row["before"], row["after"]) for row in SummaryView(summary).comparisons("all")] == [("base", "grpo")]
    assert "From base to grpo" in (finished_copy / "07-eval/report.html").read_text()


def test_samples_are_saved_and_give_pass_at_k_for_tasks_that_are_run(finished_copy, only_suites):
    only_suites("predict", "copybook_usage")
    run(finished_copy, "eval", settings={"eval.samples": 3})
    for row in rows(finished_copy / "07-eval/results.jsonl"):
        if row["suite"] == "predict" and row["model"] == "grpo":
            assert len({sample["completion"] for sample in row["samples"]}) == 3
            assert row["metrics"]["pass@3"] == any(sample["passed"] for sample in row["samples"])
    suites = summary_of(finished_copy)["suites"]
    assert [suites["predict"]["scores"][name]["pass@3"] for name in ("empty", "reference")] == [0, 1]
    assert "pass@1_sampled" in suites["predict"]["counted"].keys() - suites["copybook_usage"]["counted"].keys()


def test_perplexity_is_the_models_own_loss_on_the_held_out_documents(finished_copy, only_suites):
    only_suites()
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
    domain = COBOL
    results = list(score_baselines(EvalSet({"suite": [sound, broken]}), domain))
    suite = summarise(results, ["empty", "reference"])["suites"]["suite"]
    assert (suite["tasks"], suite["counted"]["compile_rate"], suite["counted"]["bleu"]) == (2, 1, 2)
    assert suite["scores"]["reference"]["compile_rate"] == suite["scores"]["reference"]["reward"] == 1


def test_a_prompt_that_does_not_fit_with_its_answer_is_set_aside_and_listed(finished_copy, only_suites):
    only_suites(*TEXT_KINDS)
    run(finished_copy, "eval", settings={"eval.context_tokens": 380})
    summary, set_aside = summary_of(finished_copy), rows(finished_copy / "07-eval/set_aside.jsonl")
    assert set_aside
    assert summary["set_aside"] == [row["id"] for row in set_aside]
    assert sum(summary["suites"][name]["tasks"] for name in TEXT_KINDS) == 32 - len(set_aside)
    assert not set(summary["set_aside"]) & {row["id"] for row in rows(finished_copy / "07-eval/results.jsonl")}


def test_a_suite_left_empty_is_an_error_before_any_model_loads(finished, finished_copy, no_weights):
    failed = run(finished_copy, "eval", settings={"eval.context_tokens": 40}, expect=2)
    assert "complete is left with no tasks" in failed.err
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


def test_an_interrupted_evaluation_continues_and_generates_no_prompt_twice(
    finished, finished_copy, monkeypatch, only_suites
):
    only_suites("predict", "paragraph_completion")
    shutil.rmtree(finished_copy / "07-eval")
    saved = min((finished_copy / ".cache/eval").iterdir())
    saved.write_text(saved.read_text()[:100])  # it ends within a line, as a kill can leave it
    asked, stopped, sample = [], [], LocalSampler.sample

    def stopping(self, requests):
        if asked and not stopped:
            stopped.append(True)
            raise Terminated
        asked.extend(request.prompt for request in requests)
        return sample(self, requests)

    monkeypatch.setattr(LocalSampler, "sample", stopping)
    run(finished_copy, "eval", settings={"eval.batch_size": 4}, expect=143)
    assert 0 < len(asked) <= 4
    run(finished_copy, "eval", settings={"eval.batch_size": 4})
    assert len(asked) == len(set(asked)) > 4
    again, first = (summary_of(workdir)["suites"] for workdir in (finished_copy, finished))
    assert again == {name: first[name] for name in again}


def test_one_answer_serves_the_tasks_that_share_a_prompt_unless_it_ended_too_soon_for_one(finished, tmp_path):
    sampler = LocalSampler(AutoModelForCausalLM.from_pretrained(finished / "04-cpt/model"), 8)
    short, long = (Request((5, 6, 7), 16, 0.0, n, lambda ids, n=n: len(ids) == n) for n in (3, 9))
    (expected,) = sampler.sample([long])
    assert GenerationCache(tmp_path / "saved", lambda: sampler, 8).sample([long, short])[0].ids == expected.ids
    assert GenerationCache(tmp_path / "saved", pytest.fail, 8).sample([short])[0].ids[:3] == expected.ids[:3]


def test_forgetting_and_filling_in_the_middle_are_checked_apart_from_the_pools(finished):
    summary = summary_of(finished)
    assert set(summary["checks"]) == {"forgetting_prose", "forgetting_python", "fill_in_the_middle"}
    middle = summary["checks"]["fill_in_the_middle"]["scores"]
    assert (middle["empty"]["exact_match"], middle["reference"]["exact_match"]) == (0, 1)
    assert not {"exact_match", "perplexity"} & set(summary["pools"]["all"]["counted"])
    assert all(len(texts) >= FEWEST_ORIGINS for texts in forgetting_texts(Eval().forgetting_texts).values())


def test_a_gap_is_a_line_of_code_in_the_form_that_cpt_trains_on_and_needs_a_model_that_knows_it(finished):
    renderer = make_renderer(AutoTokenizer.from_pretrained(finished / "04-cpt/model"))
    found = _choose_masked_lines([document(FIXED)], COBOL.corpus, renderer, 1000)
    assert len(found) > 10
    for gap in found:
        assert gap.before + gap.line + gap.after in FIXED
        assert gap.line[6] == " "
        text = renderer.tokenizer.decode(renderer.fill_in_the_middle(gap.before, gap.after))
        assert text == f"<|fim_prefix|>{gap.before}<|fim_suffix|>{gap.after}<|fim_middle|>"
    renderer.fim = None
    assert _choose_masked_lines([document(FIXED)], COBOL.corpus, renderer, 1000) == []
