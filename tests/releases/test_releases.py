"""What each release wrote, as record.py kept it, opened by today's code."""

import json
import shutil
import subprocess
import tarfile
import tomllib
from pathlib import Path

import pytest
from transformers import AutoModelForCausalLM

from hopperline import RELEASE
from hopperline.kubernetes.manifests import render
from hopperline.recipe import loading

from cluster.terminal import MANIFESTS, PATH
from driving import hopperline, receipt, rows, run, weight_gap

HERE = Path(__file__).parent
RELEASES = sorted(path.parent.name for path in HERE.glob("*/recorded.tar.xz"))


@pytest.fixture(params=RELEASES)
def release(request, tmp_path, monkeypatch):
    """Unpacks it into the current folder."""
    with tarfile.open(HERE / request.param / "recorded.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return request.param


def options(name):
    return json.loads(Path("options.json").read_text())[name]


def go_on(name, *more):
    return hopperline("run", *more, "--workdir", name, *options(name))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).glob("0*/**/*") if path.is_file()}


def holds(table, part):
    """Whether every key of `part` has the same value in `table`, which may have more."""
    if isinstance(part, dict):
        return all(key in table and holds(table[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(table) == len(part) and all(map(holds, table, part))
    return table == part


@pytest.fixture
def smoke_has_improved(tmp_path, monkeypatch):
    shipped = shutil.copytree(loading.SHIPPED, tmp_path / "shipped")
    for release in RELEASES[-1:]:
        if not (shipped / f"smoke@{release}.toml").exists():
            shutil.copyfile(shipped / "smoke.toml", shipped / f"smoke@{release}.toml")
    (shipped / "smoke.toml").write_text((shipped / "smoke.toml").read_text().replace("[data]", "[data]\nmin_lines = 7"))
    monkeypatch.setattr(loading, "SHIPPED", shipped)


def test_every_earlier_release_is_recorded():
    assert list(loading.released_recipes()) == [*RELEASES, RELEASE]


def test_each_released_recipe_resolves_as_it_did_and_its_name_stays(release):
    recorded = sorted(Path("recipes").glob("*.toml"))
    assert {path.stem for path in recorded} <= set(loading.shipped_recipes())
    assert len(recorded) >= 13
    for path in recorded:
        for name in (f"{path.stem}@{release}", path):
            assert holds(tomllib.loads(hopperline("recipes", name).out), tomllib.loads(path.read_text())), name


def test_a_released_key_keeps_its_default(release):
    Path("empty.toml").write_text("seed = 0\n")
    today = tomllib.loads(hopperline("recipes", "empty.toml").out)
    assert holds(today, tomllib.loads(Path("defaults.toml").read_text()))


def test_a_finished_folder_stands_whole_with_the_recipes_of_its_release(release, smoke_has_improved):
    before, outcome = contents("finished"), go_on("finished")
    assert outcome.err.count("skipped, since its receipt stands") == 7
    assert f"Release {release} began this work folder" in outcome.err
    assert "paragraph_completion" in outcome.out
    assert contents("finished") == before


def test_a_folder_keeps_its_release_when_every_stage_has_been_redone(release, smoke_has_improved):
    shutil.rmtree("killed-in-cpt/04-cpt")
    shutil.rmtree("killed-in-cpt/03-benchmarks")
    go_on("killed-in-cpt", "collect", "data-prep", "--set", "collect.max_expansion=9", "--set", "seed=1")
    assert receipt(Path("killed-in-cpt"), "01-collect")["versions"]["hopperline"].startswith(RELEASE)
    go_on("killed-in-cpt", "data-prep")
    assert receipt(Path("killed-in-cpt"), "02-data-prep")["settings"]["data.min_lines"] == 5


def test_a_name_means_todays_recipe_in_a_new_folder_or_with_todays_release(release, smoke_has_improved):
    def min_lines(folder, recipe, *more):
        run(folder, "collect", "data-prep", *more, recipe=recipe)
        return receipt(Path(folder), "02-data-prep")["settings"]["data.min_lines"]

    Path("mine.toml").write_text('extends = "smoke-distributed"\n')
    assert min_lines("new", "smoke") == 7
    assert min_lines("pinned", f"smoke-distributed@{release}") == 5
    assert min_lines("second", "mine.toml", "--from", "finished") == 5
    assert min_lines("second", f"smoke-distributed@{RELEASE}") == 7


def test_a_pinned_recipe_names_its_work_folder_and_a_wrong_release_is_refused(release):
    hopperline("run", "collect", "--recipe", f"smoke@{release}")
    assert Path(f"runs/smoke@{release}/01-collect").is_dir()
    assert "Did you mean 'smoke@" in hopperline("recipes", "smoke@0.0", expect=2).err


def test_a_finished_folder_is_reported_exported_and_evaluated_again(release):
    page = Path(hopperline("report", "--workdir", "finished").out.strip()).read_text()
    assert "out of date" not in page
    assert "paragraph_completion" in page
    for model, folder in (("cpt", "04-cpt/model"), ("warm", "06-grpo/warm"), ("grpo", "06-grpo/model")):
        hopperline("export", "--workdir", "finished", "--model", model, "--out", model)
        assert weight_gap(Path(model), Path("finished", folder)) == 0
        assert "paragraph" in Path(model, "README.md").read_text()
    assert AutoModelForCausalLM.from_pretrained("grpo").config.model_type == "llama"

    summary = Path("finished/07-eval/summary.json")
    before = json.loads(summary.read_text())
    shutil.rmtree("finished/07-eval")
    go_on("finished")
    after = json.loads(summary.read_text())
    assert before.keys() <= after.keys()
    assert after["models"] == before["models"] == ["base", "cpt", "warm", "grpo"]
    for suite, metric in (("perplexity", "perplexity"), ("paragraph_completion", "edit_distance")):
        was, now = (each["suites"][suite]["scores"]["grpo"][metric] for each in (before, after))
        assert now == pytest.approx(was, rel=0.02)


@pytest.mark.parametrize("name", ["finished", "own-domain"])
def test_released_tasks_score_as_they_did(release, name):
    files = ("--tasks", f"{name}.tasks.jsonl", "--completions", f"{name}.answers.jsonl")
    scores = [json.loads(line) for line in hopperline("score", *files, *options(name)).out.splitlines()]
    recorded = rows(Path(f"{name}.scores.jsonl"))
    assert {row["reward"] for row in recorded} >= {0, 1}
    for now, was in zip(scores, recorded, strict=True):
        assert now.keys() >= was.keys()
        assert (now["id"], now["passed"], now["reward"]) == (was["id"], was["passed"], pytest.approx(was["reward"]))


def test_a_users_domain_file_gives_the_same_tasks_and_goes_through_every_stage(release):
    hopperline("run", "--workdir", "mine", *options("own-domain"), "--set", "grpo.max_steps=1")
    assert rows(Path("mine/03-benchmarks/problems.jsonl")) == rows(Path("own-domain.tasks.jsonl"))
    assert json.loads(Path("mine/07-eval/summary.json").read_text())["models"] == ["base", "grpo"]


def test_a_run_that_was_killed_in_cpt_goes_on_to_the_unbroken_runs_model(release):
    assert "cpt continues from checkpoint-10" in go_on("killed-in-cpt").err
    # Another processor rounds differently. Starting the optimizer or the order of blocks afresh would move far more.
    assert weight_gap(Path("killed-in-cpt/04-cpt/model"), Path("finished/04-cpt/model")) < 5e-3
    hopperline("export", "--workdir", "killed-in-cpt", "--out", "exported")


def test_an_unfinished_folder_is_reported_and_its_finished_model_exported(release):
    assert "unfinished" in Path(hopperline("report", "--workdir", "killed-in-grpo").out.strip()).read_text()
    hopperline("export", "--workdir", "killed-in-grpo", "--model", "cpt", "--out", "exported")
    assert weight_gap(Path("exported"), Path("killed-in-grpo/04-cpt/model")) == 0


@pytest.mark.slow
def test_a_run_that_was_killed_in_grpo_goes_on_with_the_batch_that_it_had_prefetched(release):
    stage = Path("killed-in-grpo/06-grpo")
    prefetched = json.loads((stage / "checkpoints/checkpoint-2/ahead.json").read_text())
    rewards = [each["score"]["reward"] for group in prefetched["played"] for each in group["attempts"]]
    assert "grpo continues from checkpoint-2" in go_on("killed-in-grpo").err
    steps = rows(stage / "metrics.jsonl")
    assert [row["step"] for row in steps] == [1, 2, 3, 4, 5, 6]
    assert steps[2]["tasks"] == [group["task_id"] for group in prefetched["played"]]
    assert (steps[2]["reward"], steps[2]["staleness"]) == (pytest.approx(sum(rewards) / len(rewards)), 1)
    hopperline("export", "--workdir", "killed-in-grpo", "--out", "exported")


def test_a_released_env_vars_fills_every_manifest(release):
    script = ["bash", "-c", 'source "$0" && env -0', HERE / release / "env_vars.sh"]
    done = subprocess.run(script, env={"PATH": PATH}, capture_output=True, text=True, check=True)
    variables = dict(pair.split("=", 1) for pair in done.stdout.split("\0") if pair)
    assert tomllib.loads(render("01-collect/job.yaml", variables)[0]["data"]["recipe.toml"])["cluster"]["nodes"] == 2
    assert [file for file in MANIFESTS if "${" in json.dumps(render(file, variables))] == []
