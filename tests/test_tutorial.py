"""Runs the commands of docs/tutorial.md, and the example of CONTRIBUTING.md, as they stand on the page."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cluster.control_plane import free_port
from driving import ROOT, rows, write_files

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()
CONTRIBUTING = (ROOT / "CONTRIBUTING.md").read_text()
PARAGRAPH = "S4-CASH-OUT"
_NEXT = "=== the next block ==="


def shell(script, folder, **variables):
    """What the script prints. Whatever it leaves running is ended."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "HF_HUB_OFFLINE": "1", "no_proxy": "127.0.0.1", **variables}
    out, err = folder / "stdout", folder / "stderr"
    with out.open("w") as stdout, err.open("w") as stderr:
        command = ["bash", "-e", "-o", "pipefail", "-c", script]
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=stdout, stderr=stderr, start_new_session=True
        )
    try:
        assert process.wait(900) == 0, err.read_text(errors="replace")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    return out.read_text()


def follow(text, checkout, **variables):
    """Gives each `sh` block to one shell, and holds its output to the `text` block after it. `…` matches anything."""
    steps = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", text, re.DOTALL)
    assert sum(bool(shown) for _, shown in steps) == text.count("```text") > 0
    (checkout / "src").symlink_to(ROOT / "src")
    printed = shell(f"echo '{_NEXT}'\n".join(commands for commands, _ in steps), checkout, **variables)
    for (commands, shown), output in zip(steps, printed.split(f"{_NEXT}\n"), strict=True):
        pattern = ".*".join(map(re.escape, shown.rstrip().split("…")))
        assert not shown or re.fullmatch(pattern, output.rstrip(), re.DOTALL), f"{commands}\nprinted\n{output}"
    return checkout / "runs/tutorial"


def ours(table):
    return [task for task in rows(table) if task["origin"]["name"] == PARAGRAPH]


def test_the_tutorial_up_to_training_prints_what_it_shows(tmp_path):
    folder = follow(TUTORIAL[: TUTORIAL.index("## 6. Training")], tmp_path)
    (task,) = ours(folder / "work/03-benchmarks/complete.jsonl")
    assert (folder / "estate/LEAVEACC.cbl").read_text().endswith(f"{PARAGRAPH}.\n{task['reference']}")

    paying = [test for test in task["tests"] if "P-PAYOUT" in test["changed"]]
    assert {(test["given"]["P-MONTH"], test["changed"]["EMP-LEAVE-HOURS"]) for test in paying} == {("12", "08000")}
    assert any(not test["changed"] for test in task["tests"])

    repairs = ours(folder / "work/03-benchmarks/repair.jsonl")
    assert repairs
    assert all(each["faulty"] in each["prompt"] and each["faulty"] != task["reference"] for each in repairs)


@pytest.mark.slow
def test_the_whole_tutorial_ends_with_a_served_model_that_answers_our_paragraph(tmp_path):
    folder = follow(TUTORIAL, tmp_path, PORT=str(free_port()))
    assert (tmp_path / "stderr").read_text().count("skipped, since its receipt stands") == 6
    assert json.loads((folder / "work/07-eval/summary.json").read_text())["models"] == ["base", "cpt", "warm", "grpo"]
    assert PARAGRAPH in (folder / "work/07-eval/report.html").read_text()
    card = (folder / "leave-model/README.md").read_text()
    assert [word for word in ("pass@1", "estate", "max_prompt_tokens") if word not in card] == []
    (served,) = rows(folder / "served.jsonl")
    assert served["completion"]


def test_the_contributors_example_adds_an_opt_in_kind_of_task_with_one_file_and_one_line(tmp_path):
    package = shutil.copytree(ROOT / "src/hopperline", tmp_path / "src/hopperline")
    path, code = re.search(r"```python\n# (\S+)\n(.*?)```", CONTRIBUTING, re.DOTALL).groups()
    registry = package / "domains/cobol/__init__.py"
    (line,) = re.findall(r"Add the line `(.*?)` at the end of `KINDS`", CONTRIBUTING)
    registered = re.sub(r"(?ms)^(KINDS = \(.*?)^\)", rf"\1    {line}\n)", registry.read_text())
    write_files(tmp_path, {path: code, registry: registered})
    (build,) = re.findall(r"```sh\n(hopperline run .*?)```", CONTRIBUTING, re.DOTALL)
    shell(build, tmp_path, PYTHONPATH=str(tmp_path / "src"))
    assert {task["kind"] for task in rows(tmp_path / "runs/review/05-rl-prompts/prompts.jsonl")} == {"review"}

    suite = "runs/review/03-benchmarks/review.jsonl"
    tasks = rows(tmp_path / suite)
    answers = [
        {"id": task["id"], "completion": text} for task in tasks for text in (task["reference"], task["faulty"], "")
    ]
    write_files(tmp_path, {"answers.jsonl": "".join(f"{json.dumps(answer)}\n" for answer in answers)})
    score = f"hopperline score --tasks {suite} --completions answers.jsonl"
    scores = shell(score, tmp_path, PYTHONPATH=str(tmp_path / "src")).splitlines()
    assert tasks
    assert [json.loads(line)["reward"] for line in scores] == [1, 0, 0] * len(tasks)

    unnamed = "hopperline run collect data-prep benchmarks rl-prompts --recipe smoke --set 'rl_prompts.kinds=[]'"
    shell(unnamed, tmp_path, PYTHONPATH=str(tmp_path / "src"))
    assert not (tmp_path / "runs/smoke/03-benchmarks/review.jsonl").exists()
    assert "review" not in {task["kind"] for task in rows(tmp_path / "runs/smoke/05-rl-prompts/prompts.jsonl")}
