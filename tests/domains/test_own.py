import json
import re

import pytest

from hopperline.kubernetes.variables import RecipeRequest

from driving import CPU_STAGES, ROOT, hopperline, receipt, rows, run, write_files
from tiny import TINY

PAGE = (ROOT / "docs/domains.md").read_text()
EXAMPLES = {name: text for text, name in re.findall(r"```\w+\n(# (\S+\.(?:py|toml))\n.*?)```", PAGE, re.DOTALL)}
PROMPTS = "".join(json.dumps({"prompt": f"{n} + {n} =", "reference": 2 * n}) + "\n" for n in range(30))
EXACT = "def reward(problem, completion):\n    return completion.strip() == problem['reference']\n"


def check(tmp_path, code, prompts=PROMPTS, expect=2, name="prompts.jsonl"):
    write_files(tmp_path, {"mine.py": code, name: prompts})
    return hopperline("check-domain", tmp_path / "mine.py", "--source", tmp_path / name, expect=expect)


def test_the_example_in_the_docs_is_short_passes_the_check_and_trains(tmp_path):
    assert len(EXAMPLES["dates.py"].splitlines()) < 60
    recipe = write_files(tmp_path, EXAMPLES) / "dates.toml"
    assert {line.split()[0] for line in hopperline("check-domain", "--recipe", recipe).out.splitlines()} == {"ok"}
    run(tmp_path / "w", recipe=recipe, settings=TINY)
    metrics = rows(tmp_path / "w/06-grpo/metrics.jsonl")
    assert all(list(row["rewards"]) == ["correct", "fields", "form"] and row["grad_norm"] > 0 for row in metrics)
    assert "ISO 8601" in (tmp_path / "w/07-eval/report.html").read_text()

    write_files(tmp_path, {"dates.py": EXAMPLES["dates.py"].replace("/ 3", "/ 4")})
    assert "domain.code" in run(tmp_path / "w", recipe=recipe, settings=TINY, expect=2).err


def test_a_file_of_prompts_and_one_function_are_enough(tmp_path):
    assert "30 of 30 pass" in check(tmp_path, EXAMPLES["exact.py"], expect=0).out
    spreadsheet = "prompt;reference\r\n" + "".join(f'"{n}; twice";{2 * n}\r\n' for n in range(30))
    assert "30 of 30 pass" in check(tmp_path, EXACT, spreadsheet.encode("utf-8-sig"), 0, "prompts.csv").out


def test_a_class_in_a_module_can_hold_a_conversation(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_files(tmp_path, {"higher_lower.py": EXAMPLES["higher_lower.py"]}))
    settings = TINY | {"domain": "higher_lower:HigherLower", "environment.max_turns": 7}
    run(tmp_path / "w", recipe="wordle-cpu", settings=settings)
    scores = json.loads((tmp_path / "w/07-eval/summary.json").read_text())["suites"]["problems"]["scores"]
    assert (scores["reference"]["reward"], scores["empty"]["reward"]) == (1, 0)
    assert "> " in hopperline("play", "--workdir", tmp_path / "w").out


@pytest.mark.parametrize(
    ("reward", "fails"),
    [
        ("completion == problem['reference'] + '!'", "references"),
        ("problem['reference'] in completion", "every answer"),
        ("len(completion) < 5", "empty"),
        ("'=' in completion or completion == problem['reference']", "echoed"),
        ("(completion == problem['reference']) + __import__('random').random() / 100", "repeats"),
    ],
)
def test_check_domain_names_a_reward_that_would_waste_a_run(tmp_path, reward, fails):
    said = check(tmp_path, f"def reward(problem, completion):\n    return {reward}\n").out
    assert f"FAILS  {fails}" in said


def test_check_domain_finds_a_question_on_both_sides(tmp_path):
    assert "FAILS  sides" in check(tmp_path, EXACT, PROMPTS + PROMPTS.replace(" =", " =?")).out


@pytest.mark.parametrize(
    ("code", "prompts", "message"),
    [
        ("def reward(:", PROMPTS, "SyntaxError"),
        ("import absent_package", PROMPTS, "mine.py, line 1: No module named 'absent_package'"),
        ("class Mine: pass", PROMPTS, "name the class"),
        ("def reward(problem, completion):\n    return 1 / len(completion)", PROMPTS, "mine.py, line 2: division"),
        ("def reward(problem, completion): return None", PROMPTS, "must be a finite number"),
        ("def reward(problem, completion): return float('nan')", PROMPTS, "must be a finite number"),
        ("def reward(problem, completion): return {'right': 1}", PROMPTS, "Add it to the domain's `weights`"),
        (EXACT, PROMPTS + "{broken\n", "prompts.jsonl, line 31"),
        (EXACT, PROMPTS.replace("prompt", "question"), "prompts.jsonl/1: not a problem: prompt: Field required"),
        (EXACT, '{"prompt": "alone"}', "Too little is left to split"),
    ],
)
def test_a_mistake_gets_its_cause_and_no_traceback(tmp_path, code, prompts, message):
    assert message in check(tmp_path, code, prompts).err


def test_a_domain_without_problems_asks_for_a_source(tmp_path):
    failed = hopperline("check-domain", write_files(tmp_path, {"mine.py": EXACT}) / "mine.py", expect=2)
    assert "name a file of them with --source" in failed.err


def test_groups_that_share_a_problem_stay_on_one_side(tmp_path):
    problems = [{"prompt": f"{n} {m}", "group": f"{n}-{g}"} for n in range(30) for g, m in ["aa", "ab", "bb", "bc"]]
    write_files(tmp_path, {"mine.py": EXACT, "p.jsonl": "\n".join(map(json.dumps, problems))})
    settings = {"domain": tmp_path / "mine.py"}
    run(tmp_path / "w", *CPU_STAGES, "--source", tmp_path / "p.jsonl", recipe="language-cpu", settings=settings)
    train, val = (
        {row["text"].split()[0] for row in rows(tmp_path / f"w/02-data-prep/{side}.jsonl")} for side in ("train", "val")
    )
    assert train and val and not train & val
    assert receipt(tmp_path / "w", "02-data-prep")["counts"]["dropped"] == {"exact duplicate": 30}


def test_the_file_reaches_a_cluster_by_upload_or_in_a_bundle(tmp_path):
    recipe = write_files(tmp_path, EXAMPLES) / "dates.toml"
    assert RecipeRequest(str(recipe)).resolve().domain == "/mnt/hopperline/uploads/dates.py"
    hopperline("bundle", tmp_path / "bundle", "--recipe", recipe, "--set", "model.name=random")
    (tmp_path / "dates.py").unlink()
    run(tmp_path / "w", *CPU_STAGES, recipe=tmp_path / "bundle/recipe.toml")
    bundled = RecipeRequest(str(tmp_path / "bundle/recipe.toml")).resolve()
    assert bundled.domain == "/mnt/hopperline/uploads/bundle/domain/dates.py"


@pytest.mark.parametrize(
    ("deed", "message"),
    [
        ("time.sleep(99)", "gave no answer in 2 seconds"),
        ("sys.exit(0)", "raised SystemExit"),
        ("os._exit(0)", "ended its process with status 0"),
        ("os.kill(os.getpid(), 9)", "was killed by signal 9"),
        ("while True: print('x' * 9999)", "printed over 8 MB"),
    ],
)
def test_a_reward_that_would_wedge_a_run_is_named_with_its_task(tmp_path, deed, message):
    code = f"import os, sys, time\ndef reward(problem, completion):\n    {deed}\n"
    write_files(tmp_path, {"mine.py": code, "p.jsonl": PROMPTS})
    options = ("--source", tmp_path / "p.jsonl", "--set", f"environment.call_seconds={2 if 'sleep' in deed else 60}")
    said = hopperline("check-domain", tmp_path / "mine.py", *options, expect=2).err
    assert message in said and re.search(r"scoring \S*p.jsonl/\d+ in reward\(\)", said)


def test_a_domain_has_its_own_keys_and_runs_a_toolchain_in_the_sandbox(tmp_path):
    write_files(tmp_path, {"awk.py": EXAMPLES["awk.py"], "secret": "42"})
    task = {"id": "a", "domain": "awk", "kind": "problems", "prompt": "Double it", "reference": None}
    task |= {"origin": {"source": "", "path": "", "name": ""}, "fields": {"input": "21\n", "output": "42\n"}}
    answers = ["{ print 2 * $1 }", "{ print }", f'{{ getline < "{tmp_path}/secret"; print }}', "{ while (1) ; }"]
    lines = "".join(json.dumps({"id": "a", "completion": each}) + "\n" for each in answers)
    write_files(tmp_path, {"t.jsonl": json.dumps(task), "c.jsonl": lines})
    command = ("score", "--tasks", tmp_path / "t.jsonl", "--completions", tmp_path / "c.jsonl")
    command += ("--recipe", "language-cpu", "--set", f"domain={tmp_path / 'awk.py'}", "--set")
    printed = hopperline(*command, "own.seconds=1").out
    assert [json.loads(line)["reward"] for line in printed.splitlines()] == [1, 0, 0, 0]
    assert "Did you mean 'own.seconds'" in hopperline(*command, "own.second=1", expect=2).err
    assert "type of its default" in hopperline(*command, "own.seconds=soon", expect=2).err


def test_a_domain_of_problems_pretrains_on_documents_that_quote_no_held_out_problem(tmp_path):
    problems = [{"prompt": f"Which gauge is fitted to the pump in hall number {n}?", "reference": n} for n in range(9)]
    manuals = {
        f"s/manual/{n}.md": "".join(f"Valve {n * line} feeds {n}{line}.\n" for line in range(60)) for n in (3, 5, 7)
    }
    manuals["s/manual/3.md"] += "password = hunter22\n"
    manuals["s/manual/quiz.md"] = "".join(f"{each['prompt'].upper()}\n" for each in problems)
    write_files(tmp_path, {"mine.py": EXACT, "s/p.jsonl": "\n".join(map(json.dumps, problems)), **manuals})
    settings = TINY | {"domain": tmp_path / "mine.py", "collect.documents": "*.md", "cpt.max_steps": 1}
    stages = ("collect", "data-prep", "cpt", "--source", tmp_path / "s")
    run(tmp_path / "w", *stages, recipe="language-cpu", settings=settings | {"cpt.block_tokens": 64})
    texts = [row for side in ("train", "val") for row in rows(tmp_path / f"w/02-data-prep/{side}_text.jsonl")]
    assert sorted(row["path"] for row in texts) == [f"manual/{n}.md" for n in (3, 5, 7)]
    assert "hunter22" not in json.dumps(texts)
    assert receipt(tmp_path / "w", "04-cpt")["counts"]["steps"] == 1
