import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from hopperline.evaluate import intervals
from hopperline.evaluate.measure import pass_at
from hopperline.evaluate.summary import summarise
from hopperline.evaluate.verdicts import evidence
from hopperline.records import RECURS, Origin, Result
from hopperline.report.tables import SummaryView

SIMULATION = runpy.run_path(str(Path(__file__).with_name("simulate.py")))


def results(scores, suite="s", metric="pass@1", per_origin=1, marks=()):
    return [
        Result(
            model=model,
            suite=suite,
            id=f"{suite}{marks}{n}",
            origin=Origin(source="s", path=f"p{marks}", name=str(n // per_origin)),
            marks=list(marks),
            metrics={metric: value},
        )
        for model, values in scores.items()
        for n, value in enumerate(values)
    ]


def compared(before, after, **options):
    return SummaryView(summarise(results({"a": before, "b": after}, **options), ["a", "b"])).headline


@pytest.mark.parametrize(
    ("models", "sizes"),
    [
        ("equal", "1 to 3, or 20"),
        ("equal, rare passes", "1 to 3"),
        ("a gain", "3"),
        ("a gain near the ceiling", "log-normal"),
        ("from none to rare passes", "log-normal"),
        ("a gain in graded rewards", "1 to 3"),
    ],
)
def test_with_100_origins_intervals_cover_the_truth_and_equal_models_are_seldom_called_different(models, sizes):
    covered, called = SIMULATION["simulate"](SIMULATION["MODELS"][models], sizes, 100, 2000)
    assert 0.93 <= covered <= 0.97
    assert called <= 0.07 or not models.startswith("equal")


def test_on_independent_symmetric_differences_the_interval_is_students():
    half = np.random.default_rng(0).normal(0, 0.1, 500)
    differences = 0.05 + np.concatenate([half, -half])
    found = intervals.mean(differences, np.arange(1000))
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(differences, 0).confidence_interval(), abs=5e-5)


def test_copies_of_a_task_in_one_origin_do_not_narrow_the_interval():
    before, after = [0, 0, 1, 1, 0] * 8, [1, 1, 0, 1, 0] * 8
    once, copied = compared(before, after), compared(np.repeat(before, 20), np.repeat(after, 20), per_origin=20)
    assert (copied["tasks"], copied["origins"]) == (800, 40)
    assert (copied["low"], copied["high"]) == pytest.approx((once["low"], once["high"]), abs=0.005)


@pytest.mark.parametrize(
    ("metric", "up", "down"), [("pass@1", "better", "worse"), ("edit_distance", "worse", "better")]
)
def test_a_clear_difference_gets_its_verdict_with_the_tasks_gained_and_lost(metric, up, down):
    low, high = [0] * 40 + [1] * 10, [1] * 30 + [0] * 12 + [1] * 8
    rise, fall = compared(low, high, metric=metric), compared(high, low, metric=metric)
    assert (rise["verdict"], fall["verdict"], rise["difference"]) == (up, down, pytest.approx(0.56))
    better = rise if up == "better" else fall
    assert (better["gained"], better["lost"], better["tasks_needed"]) == (30, 2, None)


@pytest.mark.parametrize("origins", [1, 2, 9])
def test_with_few_origins_the_verdict_is_too_few_however_many_tasks_they_have(origins):
    found = compared([0] * 100 * origins, [1] * 100 * origins, per_origin=100)
    assert found["verdict"] == "too few"
    assert found["tasks_needed"] >= 1000
    assert "from 10 origins or more" in evidence(found)


def test_a_gain_from_74_to_80_percent_on_50_questions_or_four_lucky_tasks_is_too_few():
    assert compared([1] * 37 + [0] * 13, [1] * 40 + [0] * 10)["verdict"] == "too few"
    assert compared([0] * 300, [1] * 4 + [0] * 296)["verdict"] == "too few"


def test_where_no_task_differs_the_interval_still_has_a_width():
    found = compared([0] * 100, [0] * 100)
    assert found["verdict"] == "too few"
    assert (found["low"], found["high"]) == pytest.approx((-0.03, 0.03), abs=0.001)


def test_the_tasks_needed_do_find_such_a_difference_about_four_times_in_five():
    found = compared([0] * 12 + [1] * 7 + [0] * 81, [1] * 12 + [0] * 88)
    tasks, chance = found["tasks_needed"], np.random.default_rng(0)
    draws = (chance.choice([1.0, -1.0, 0.0], tasks, p=[0.12, 0.07, 0.81]) for _ in range(500))
    assert 0.72 < np.mean([intervals.mean(draw, np.arange(tasks)).low > 0 for draw in draws]) < 0.9


@pytest.mark.parametrize("k", [1, 2, 5])
def test_pass_at_k_is_the_share_of_all_draws_of_k_that_hold_a_pass(k):
    for passed in range(8):
        draws = list(itertools.combinations([True] * passed + [False] * (7 - passed), k))
        assert pass_at(k, passed, 7) == pytest.approx(sum(map(any, draws)) / len(draws))


def test_the_first_pool_gets_the_headline_and_tasks_that_recur_are_scored_apart():
    flat, rising = {"a": [0] * 20, "b": [0] * 20}, {"a": [0] * 20, "b": [1] * 20}
    rows = results(flat, "repair") + results(rising, "repair", marks=[RECURS]) + results(rising, "exercise")
    summary = summarise(rows, ["a", "b"], pools={"mined": ("complete", "repair")})
    findings = SummaryView(summary)
    assert findings.leading() == ["mined", "exercise", "all"]
    assert {name: (each["tasks"], findings.overall(name)["difference"]) for name, each in findings.sets.items()} == {
        "mined": (20, 0),
        "all": (40, 0.5),
        "repair": (40, 0.5),
        "exercise": (20, 1),
        "repair/recurs": (20, 1),
    }
    assert (findings.headline["suite"], findings.headline["verdict"]) == ("mined", "too few")


def test_each_model_is_compared_with_the_one_before_the_first_with_the_last_and_others_with_the_last():
    scores = dict.fromkeys(["base", "cpt", "warm", "grpo", "big"], (0, 1))
    summary = summarise(results(scores), list(scores)[:4], ["big"])
    pairs = [f"{row['before']}>{row['after']}" for row in SummaryView(summary).comparisons("s")]
    assert pairs == ["base>cpt", "cpt>warm", "warm>grpo", "base>grpo", "big>grpo"]


def test_a_warning_names_each_model_that_the_empty_answer_beats():
    scores = {"empty": [1, 0], "a": [0, 0], "b": [1, 0], "c": [1, 1]}
    rows = results(scores, "s", "compile_rate") + results(scores, "t", "edit_distance")
    found = {(row["suite"], row["metric"]): row["beaten_by_empty"] for row in summarise(rows, list("abc"))["warnings"]}
    assert (found["s", "compile_rate"], found["t", "edit_distance"]) == (["a"], ["c"])


def test_tasks_without_a_reference_have_no_ceiling():
    rows = results({"reference": [1], "a": [0], "b": [1]}, "mined") + results({"a": [0], "b": [0]}, "public")
    sets = SummaryView(summarise(rows, ["a", "b"])).sets
    assert [name for name, each in sets.items() if "reference" in each["scores"]] == ["mined"]
