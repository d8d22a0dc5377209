import json
import re
import shutil
from dataclasses import replace

import pytest

from hopperline.evaluate.summary import summarise
from hopperline.records import Origin, Rejected, Result, Task
from hopperline.report import across
from hopperline.report.page import write_report
from hopperline.report.run import Evaluation, read_run
from hopperline.workdir.locks import lock

from driving import hopperline

MARKUP = """</pre></details><script>document.title='ran'</script><img src=x onerror="document.title='ran'">&amp;"""
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def evaluation(count, text, gains=lambda n: n % 3 == 0):
    tasks = [
        Task(
            id=f"{n}{text[:200]}",
            domain="d",
            kind="repair",
            prompt=text,
            reference=text,
            origin=Origin(source="s", path="p", name=str(n)),
        )
        for n in range(count)
    ]
    results = [
        Result(
            model=model,
            suite="repair",
            id=task.id,
            origin=task.origin,
            metrics={"pass@1": passed},
            passed=passed,
            completion=f"\n{text}",
            reason=f"test 2 fails: {text}",
        )
        for n, task in enumerate(tasks)
        for model, passed in {"empty": False, "reference": True, "base": n == count - 1, "grpo": gains(n)}.items()
    ]
    by_id = {("repair", task.id): task for task in tasks}
    return Evaluation(summarise(results, ["base", "grpo"]), results, by_id, [Rejected(id=text, reason="too long")])


@pytest.fixture(scope="module")
def smoke(finished):
    return read_run(finished)


def words(path):
    return " ".join(re.sub(r"<[^>]+>", " ", path.read_text().partition("</style>")[2]).split())


def test_the_report_has_the_verdict_first_then_scores_curves_data_and_answers_and_needs_no_other_file(finished):
    path = finished / "07-eval/report.html"
    parts = ["95% interval", "empty answer beats", "The floor is", "CPT: loss", "GRPO: reward", "seconds went"]
    places = [words(path).index(part) for part in (*parts, "Where the data went", "Apache-2.0", "does not compile")]
    assert places == sorted(places)
    assert not re.search(r"""<script|<link|<img|@import|href="[^#]|url\([^#]""", path.read_text())


def test_a_run_in_progress_is_drawn_as_it_stands_without_the_verdict_on_its_earlier_weights(finished_copy):
    stage = finished_copy / "06-grpo"
    (stage / "receipt.json").rename(stage / "started.json")
    with (stage / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"step": 7, "lo')
    with lock(finished_copy, "06-grpo", write=True):
        printed = hopperline("report", "--workdir", finished_copy).out
    assert printed == f"{finished_copy / 'report.html'}\n"
    page = words(finished_copy / "report.html")
    assert all(
        part in page for part in ("No verdict yet", "06-grpo: unfinished", "07-eval: out of date", "GRPO: reward")
    )


def test_two_runs_are_compared_with_the_settings_in_which_they_differ(finished, finished_copy, tmp_path):
    receipt = json.loads((path := finished_copy / "06-grpo/receipt.json").read_text())
    path.write_text(json.dumps(receipt | {"settings": receipt["settings"] | {"grpo.kl": 0.125}}))
    hopperline("report", "--workdir", finished, "--workdir", finished_copy, "--out", tmp_path / "both.html")
    page = words(tmp_path / "both.html")
    assert f"Too few tasks to tell whether work is better than {finished.name}" in page
    assert "0 gained, 0 lost" in page
    assert re.search(r"grpo.kl [\d.]+ 0.125", page)


def test_runs_are_compared_only_on_tasks_that_are_the_same_whatever_their_ids(smoke):
    old = replace(smoke, name="old", evaluation=evaluation(30, "x" * 200))
    new = replace(smoke, name="new", evaluation=evaluation(40, "x" * 200, gains=lambda n: True))
    compared, notes = across.compare([old, new])
    row = compared.summary["comparisons"][0]
    assert (row["before"], row["after"], row["tasks"], row["gained"], row["verdict"]) == (
        "old",
        "new",
        30,
        20,
        "better",
    )
    assert "Up to 10 tasks" in notes[0]
    compared, notes = across.compare([old, replace(new, evaluation=evaluation(30, "x" * 201))])
    assert compared is None
    assert "share no task" in notes[0]


def test_a_report_is_never_written_over_a_stages_file_and_needs_a_run(finished, tmp_path):
    assert "holds no run" in hopperline("report", "--workdir", tmp_path, expect=2).err
    for out, message in [(finished / "07-eval/report.html", "only its stage may write"), (tmp_path, "an HTML file")]:
        assert message in hopperline("report", "--workdir", finished, "--out", out, expect=2).err


def test_with_thousands_of_long_answers_the_page_stays_small_and_keeps_the_task_that_was_lost(smoke, tmp_path):
    write_report(path := tmp_path / "r.html", [replace(smoke, steps={}, evaluation=evaluation(3000, "MOVE A\n" * 900))])
    assert path.stat().st_size < 5e6
    assert "of 3,000 tasks are shown" in path.read_text()
    assert 'data-change="lost"' in path.read_text()


def test_markup_in_any_text_is_escaped(smoke, tmp_path):
    write_report(path := tmp_path / "r.html", [replace(smoke, name=MARKUP, steps={}, evaluation=evaluation(2, MARKUP))])
    assert "&lt;script&gt;" in path.read_text()
    assert not re.search("<script|<img", path.read_text())


@pytest.mark.slow
def test_in_chromium_a_completion_that_holds_html_or_a_script_shows_as_text(smoke, tmp_path):
    from playwright.sync_api import sync_playwright

    write_report(path := tmp_path / "r.html", [replace(smoke, evaluation=evaluation(12, MARKUP))])
    chromium = shutil.which("chromium")
    assert chromium, "Install Chromium: apt-get install chromium"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[*QUIET, "--no-first-run", "--disable-sync"]
        )
        # Without the page's own policy, so that the escaping alone is on trial.
        page, requests = browser.new_page(bypass_csp=True, viewport={"width": 380, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.click("#answers .card > summary")
        page.check("#lost")
        (task,) = page.locator(".task:visible").all()
        task.locator("summary").click()
        assert task.locator(".sides pre").all_inner_texts() == [f"\n{MARKUP}"] * 3
        assert task.locator(".fails .reason").inner_text() == f"test 2 fails: {MARKUP}"
        assert (page.locator("script, img").count(), requests) == (0, [path.as_uri()])
        assert page.title().endswith("Hopperline")
        assert page.evaluate("document.documentElement.scrollWidth") == 380
