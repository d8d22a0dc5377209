"""`hopperline assess`, the split that follows the code, and the reports that may be sent on."""

import html
import json
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from hopperline.commands.assess import _ask_for_more
from hopperline.domains.cobol.corpus import CobolCorpus
from hopperline.evaluate import intervals, power
from hopperline.evaluate.verdicts import label
from hopperline.recipe import Recipe

from driving import CPU_STAGES, hopperline, receipt, rows, run, sides

DAIRY = CobolCorpus.sample.with_name("dairy")
QUICK = ("--set", "mining.tasks_per_paragraph=1", "--set", "model.name=random")


def assessment(workdir):
    return json.loads((workdir / "assessment.json").read_text())


def words_of(page):
    return html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", " ", page.read_text()))


def assert_holds_no_code(page, workdir):
    documents = [row for table in ("train", "val", "includes") for row in rows(workdir / f"02-data-prep/{table}.jsonl")]
    text = "\n".join(row["text"] for row in documents)
    names = {row["path"].rpartition("/")[2].partition(".")[0] for row in documents}
    names |= set(re.findall(r"\b[A-Z][A-Z0-9]*(?:-[A-Z0-9]+)+\b", text))
    literals = set(re.findall(r"""['"]([^'"\n]{8,})['"]""", text))
    lines = {line.strip() for line in text.splitlines() if len(line.split()) > 2}
    whole = html.unescape(page.read_text())
    assert [each for each in names | literals | lines if each.strip() and each in whole] == []


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """Five programs, assessed by a process in which torch cannot be imported."""
    folder = tmp_path_factory.mktemp("small")
    shutil.copytree(DAIRY / "copybooks", folder / "s", ignore=shutil.ignore_patterns("DYCOLL*"))
    for name in ("DYB100", "DYB110", "DYB200", "DYS900", "DYS910"):
        shutil.copy(DAIRY / f"programs/{name}.cbl", folder / "s")
    script = "import sys; sys.modules['torch'] = None; from hopperline.cli import main; main(sys.argv[1:])"
    arguments = ("assess", "--source", folder / "s", "--workdir", folder / "w", "--set", "cluster.gpu_hour_price=4")
    done = subprocess.run([sys.executable, "-c", script, *arguments, *QUICK], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def test_five_programs_could_show_no_gain_and_it_says_how_much_code_would(small):
    found = assessment(small / "w")
    assert re.match(r"Add code: no gain could be shown on 5 programs\..* about \d+ programs .* lines", found["advice"])
    assert len(found["programs"]) == 5 and next(iter(found["missing"])) == "DYCOLL"
    hours = found["gpu_hours"]
    assert 0 < hours["low"] < hours["high"] and hours["money"]["high"] == 4 * hours["high"]
    assert found["training_tasks"] == len(rows(small / "w/05-rl-prompts/prompts.jsonl"))
    assert "DYB100" in words_of(small / "w/report.html")
    assert_holds_no_code(small / "w/report-no-code.html", small / "w")


def test_a_later_run_repeats_none_of_its_work_and_gives_the_same_warning(small):
    said = hopperline("run", *CPU_STAGES, "--source", small / "s", "--workdir", small / "w", *QUICK).err
    assert said.count("skipped") == 4 and "No likely gain could be shown" in said


def test_a_trained_runs_report_has_a_form_with_no_code(finished):
    assert_holds_no_code(finished / "07-eval/report-no-code.html", finished)
    assert "What it cost" in words_of(finished / "07-eval/report-no-code.html")


def test_models_are_ranked_and_a_second_call_asks_none_again(finished, prepared_copy, monkeypatch):
    models = ("--model", finished / "04-cpt/base", "--model", finished / "04-cpt/model")
    command = ("assess", "--recipe", "smoke", "--workdir", prepared_copy, *models)
    hopperline(*command)
    first = assessment(prepared_copy)
    assert [row["pass@1"] for row in first["models"].values()] == [0, 0]
    assert all(row["cut_off"] > 0 for row in first["models"].values())
    monkeypatch.delattr("hopperline.inference.local_sampler.LocalSampler.sample")
    hopperline(*command)
    assert assessment(prepared_copy) == first


@pytest.mark.parametrize("clusters", [[[3] * 4] * 13, [[2] * 3] * 60, [[1]] * 200, [[3] * 8] * 5 + [[2]] * 25])
def test_a_gain_that_is_called_detectable_is_detected_about_four_times_in_five(clusters):
    gain, rng = power.smallest_detectable_gain(clusters), np.random.default_rng(0)
    origins = np.repeat(np.arange(sum(map(len, clusters))), [size for each in clusters for size in each])
    programs = np.repeat(np.arange(len(clusters)), list(map(sum, clusters)))

    def draw(units):
        chances = [gain + power.LOST, power.LOST, 1 - gain - 2 * power.LOST]
        return rng.choice([1.0, -1.0, 0.0], units.max() + 1, p=chances)[units]

    def is_detected():
        """A task copies its program's outcome or its origin's, as often as gives the assumed correlations."""
        of_program = power.WITHIN_PROGRAM**0.5
        of_origin = (power.WITHIN_ORIGIN - power.WITHIN_PROGRAM) ** 0.5
        choice = rng.choice(3, len(origins), p=[of_program, of_origin, 1 - of_program - of_origin])
        values = np.choose(choice, [draw(programs), draw(origins), draw(np.arange(len(origins)))])
        return intervals.widen(intervals.mean(values, origins), intervals.mean(values, programs)).low > 0

    print(rate := np.mean([is_detected() for _ in range(1000)]))
    assert 0.74 < rate < 0.88


def test_a_large_move_shows_without_a_verdict_and_a_small_one_is_told_from_doubt():
    row = {"metric": "perplexity", "verdict": "too few", "difference": 2.0}
    assert label(row | {"large": True}) == "too few, but much worse"
    assert label(row | {"negligible": True}) == "no difference that matters"


def held_out(workdir):
    return {path.rpartition("/")[2] for path in sides(workdir)[1] if path.endswith(".cbl")}


def test_the_split_survives_a_renamed_folder_and_an_edit(tmp_path):
    shutil.copytree(DAIRY, tmp_path / "june")
    shutil.copytree(DAIRY, tmp_path / "july/export")
    for program in (tmp_path / "july/export/programs").iterdir():
        program.write_text(program.read_text().replace("MOVE ZERO", "MOVE 0"))
    for month in ("june", "july"):
        run(tmp_path / f"{month}.w", "collect", "data-prep", "--source", tmp_path / month)
    assert held_out(tmp_path / "june.w") == held_out(tmp_path / "july.w") != set()


def test_with_previous_no_program_changes_sides_and_unchanged_ones_are_not_mined_again(small, tmp_path):
    shutil.copytree(small / "s", tmp_path / "renamed/deeper")
    options = ("--source", tmp_path / "renamed", "--previous", small / "w", "--set", "data.val_fraction=0.9", *QUICK)
    hopperline("run", *CPU_STAGES, "--workdir", tmp_path / "w", *options)
    assert held_out(tmp_path / "w") == held_out(small / "w")
    caches = ({it.name for it in (each / "w/.cache/mined").rglob("*")} for each in (small, tmp_path))
    assert next(caches) == next(caches)
    counts = [receipt(each / "w", "05-rl-prompts")["counts"]["prompts"] for each in (small, tmp_path)]
    assert counts[0] == counts[1]


def test_the_previous_model_joins_the_comparison(finished, tmp_path, only_suites):
    only_suites("paragraph_completion")
    run(tmp_path / "w", "--previous", finished, settings={"cpt.max_steps": 1, "grpo.max_steps": 1})
    summary = json.loads((tmp_path / "w/07-eval/summary.json").read_text())
    assert "previous" in summary["suites"]["paragraph_completion"]["scores"]


def test_an_estate_that_is_large_enough_is_not_told_to_add_code_when_only_the_cap_is_too_low(monkeypatch):
    monkeypatch.setattr("hopperline.stages.benchmarks.over_the_cap", lambda _: 1700)
    programs = [SimpleNamespace(held_out=True, testable=15, lines=700)] * 13
    advice = [_ask_for_more(Recipe(), None, {"missing": {}}, programs[:count], [[1, 1]] * 2) for count in (13, 2)]
    assert [each.split()[:2] for each in advice] == [["Raise", "benchmarks.max_tasks:"], ["Add", "code:"]]
