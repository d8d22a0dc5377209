import json
import shutil

import pytest
from transformers import AutoTokenizer

from hopperline.domains.registry import resolve
from hopperline.evaluate.summary import choose_best, summarise
from hopperline.records import GAP_MARK, Gap, Origin, Result
from hopperline.renderers import make_renderer
from hopperline.renderers.characters import Characters
from hopperline.report.tables import SummaryView
from hopperline.workdir.files import sha256

from driving import hopperline, rows, run

KINDS = "infill,edit,repair"
SETTINGS = {
    "mining.requests": "true", "benchmarks.suites": KINDS, "rl_prompts.kinds": KINDS, "grpo.max_steps": 1,
    "grpo.val_tasks": 2, "grpo.warm.steps": 2, "grpo.warm.batch_size": 2, "grpo.warm.replay": 0.5,
    "grpo.replay": 0.1,
}  # fmt: skip


@pytest.fixture(scope="module")
def requests(finished, tmp_path_factory):
    workdir = shutil.copytree(finished, tmp_path_factory.mktemp("requests") / "work")
    run(workdir, "--force", settings=SETTINGS)
    return workdir


def results(scores, programs=1):
    return [
        Result(
            model=model,
            suite="s",
            id=str(n),
            origin=Origin(source="s", path=str(n * programs // len(values)), name=str(n)),
            shares_program=True,
            metrics={"pass@1": value, "reward": value},
        )
        for model, values in scores.items()
        for n, value in enumerate(values)
    ]


def test_best_is_compared_with_base_and_with_the_best_script_of_each_kind(requests):
    summary = json.loads((requests / "07-eval/summary.json").read_bytes())
    assert summary["selection"].keys() == {"base", "cpt", "warm", "grpo"}
    assert summary["pools"]["mined"]["suites"] == ["repair", "infill", "edit"]
    pairs = {(row["before"], row["after"]) for row in summary["comparisons"] if row["suite"] == "mined"}
    assert ("scripted", summary["best"]) in pairs
    for suite, rates in summary["scripts"].items():
        assert summary["suites"][suite]["scores"]["scripted"]["pass@1"] == pytest.approx(max(rates.values()))
    assert {row["suite"] for row in rows(requests / "07-eval/results.jsonl")}.isdisjoint({"selection"})


@pytest.mark.parametrize("best", ["warm", "grpo"])
def test_warm_can_be_spared_the_suites_unless_it_is_the_best(requests, tmp_path, monkeypatch, best):
    monkeypatch.setattr("hopperline.evaluate.summary.choose_best", lambda *given: (best, choose_best(*given)[1]))
    run(
        workdir := shutil.copytree(requests, tmp_path / "work"),
        "eval",
        settings=SETTINGS | {"eval.warm_tasks": "false"},
    )
    summary = json.loads((workdir / "07-eval/summary.json").read_bytes())
    assert "warm" in summary["selection"]
    assert "warm" in summary["checks"]["forgetting_prose"]["scores"]
    assert ("warm" in summary["pools"]["mined"]["scores"]) == (best == "warm")
    assert SummaryView(summary).headline["after"] == best


def test_the_link_leads_to_the_best_model_of_its_own_work_folder_even_in_a_copy(finished, tmp_path):
    run(tmp_path, "--from", finished)
    for workdir in (finished, tmp_path):
        assert (workdir / "07-eval/best").resolve() == workdir / "06-grpo/model"


@pytest.mark.parametrize("name", ["cobol-1gpu", "cobol-1node", "cobol-32b"])
def test_the_gpu_recipes_train_and_judge_on_requests(name):
    kinds = resolve(name)[1].task_sets
    asked = {"infill", "edit", "repair", "program"}
    assert {kind for kind, each in kinds.items() if each.is_default_suite} == {*asked, "coboleval"}
    assert {kind for kind, each in kinds.items() if each.trains_by_default} - {"exercise"} == asked


@pytest.mark.parametrize(("best", "folder"), [("warm", "06-grpo/warm"), ("base", None)])
def test_export_takes_the_best_model_and_says_so_if_that_is_base(requests, tmp_path, best, folder):
    workdir = shutil.copytree(requests, tmp_path / "work")
    summary, receipt = workdir / "07-eval/summary.json", workdir / "07-eval/receipt.json"
    before = sha256(summary)
    summary.write_text(json.dumps(json.loads(summary.read_bytes()) | {"best": best}))
    receipt.write_text(receipt.read_text().replace(before, sha256(summary)))
    done = hopperline("export", "--workdir", workdir, "--out", tmp_path / "out", expect=0 if folder else 2)
    if folder:
        assert sha256(tmp_path / "out/model.safetensors") == sha256(workdir / folder / "model.safetensors")
    else:
        assert "did as well as base" in done.err


@pytest.mark.parametrize(
    ("scores", "best"),
    [
        ({"base": [1, 1], "warm": [1, 0], "grpo": [0, 0]}, "base"),
        ({"base": [0], "warm": [1], "grpo": [1]}, "grpo"),
        ({}, "grpo"),
    ],
)
def test_the_best_model_passes_most_and_a_tie_goes_to_the_later(scores, best):
    assert choose_best(results(scores), ["base", "warm", "grpo"])[0] == best


def test_a_gain_that_comes_from_one_program_of_four_is_no_verdict():
    scores = {"base": [0] * 80, "grpo": [1] * 20 + [0] * 60}
    verdicts = [SummaryView(summarise(results(scores, n), list(scores))).headline["verdict"] for n in (80, 4)]
    assert verdicts == ["better", "too few"]


def test_a_gap_is_fill_in_the_middle_for_a_model_that_knows_it_and_a_conversation_for_another(finished):
    gap, own = Gap("IF A\n", "END-IF\n"), make_renderer(AutoTokenizer.from_pretrained(finished / "04-cpt/model"))
    assert [*own.prompt(gap).ids, *own.answer(gap, "B\n")] == [*own.fill_in_the_middle(*gap, "B\n"), own.end]
    (message,) = Characters().read(make_renderer(Characters()).prompt(gap).ids)
    assert f"IF A\n{GAP_MARK}END-IF" in message["content"]
