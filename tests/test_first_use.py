import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from driving import CPU_STAGES, ROOT, hopperline, receipt, run_arguments, write_files

HEAVY = ("torch", "transformers", "trl", "ray")


def without_heavy_packages(*arguments):
    code = f"import sys; sys.modules.update(dict.fromkeys({HEAVY})); from hopperline.cli import main; main()"
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)


def test_help_recipes_plan_and_the_cpu_stages_need_no_torch(tmp_path):
    for arguments in (["--help"], ["recipes"], ["plan", "--recipe", "cobol-32b"], run_arguments(tmp_path, *CPU_STAGES)):
        done = without_heavy_packages(*arguments)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("recipe", "folder"), [("smoke", "runs/smoke"), ("recipes/mine.toml", "runs/mine")])
def test_the_work_folder_is_named_after_the_recipe_unless_one_is_given(tmp_path, monkeypatch, recipe, folder):
    monkeypatch.chdir(write_files(tmp_path, {"recipes/mine.toml": 'extends = "smoke"'}))
    assert folder in hopperline("run", "collect", "--recipe", recipe).err
    assert receipt(tmp_path / folder, "01-collect")["counts"]["files"] > 0


GENERIC = ("commands", "pipeline", "stages", "launchers", "train", "evaluate", "rollout", "renderers", "models")


def test_no_stage_trainer_or_launcher_knows_of_a_domain():
    files = [path for part in GENERIC for path in (ROOT / "src/hopperline" / part).rglob("*.py")]
    assert len(files) > 50
    assert [path.name for path in files if re.search(r"(?i)wordle|openenv|mgsm|\bcobol\b", path.read_text())] == []


def test_a_run_that_will_need_torch_says_so_before_it_starts(tmp_path):
    done = without_heavy_packages(*run_arguments(tmp_path / "w"))
    assert (done.returncode, "'.[train]'" in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert not (tmp_path / "w").exists()


def test_doctor_names_what_is_missing_and_the_fix(tmp_path, monkeypatch):
    assert re.search(r"ok +sandbox +Landlock.*\nok +cobc +3\.", hopperline("doctor").out)
    monkeypatch.setenv("PATH", str(tmp_path))
    done = without_heavy_packages("doctor")
    assert done.returncode == 2
    assert re.search(r"missing .*gnucobol", done.stdout)
    assert re.search(r"missing .*torch.*pip install", done.stdout)


def test_make_prints_the_command_where_it_cannot_install_the_compiler(tmp_path):
    for tool in ("id", "uname"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    done = subprocess.run(
        [shutil.which("make"), "cobc"], cwd=ROOT, env={"PATH": tmp_path}, capture_output=True, text=True
    )
    assert done.returncode != 0
    assert re.search(r"install .*gnucobol", done.stderr)


def test_every_link_in_the_docs_leads_somewhere():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("0?-*/README.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert len(list(ROOT.glob("0?-*/README.md"))) == 7
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
def test_smoke_runs_offline_from_a_wheel_outside_the_checkout_and_without_ray(tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True, capture_output=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    code = (
        "import sys; sys.modules.update(ray=None, vllm=None, deepspeed=None); import hopperline.cli as cli; "
        f"assert cli.__file__.startswith({str(tmp_path)!r}); cli.main()"
    )
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "HF_HUB_OFFLINE": "1"}
    subprocess.run([sys.executable, "-c", code, *run_arguments("w")], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "w/07-eval/report.html").exists()
