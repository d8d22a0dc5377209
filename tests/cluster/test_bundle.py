"""`hopperline bundle`, and running from one with no network."""

import json
import shutil
import subprocess
import sys

import pytest

from hopperline.launch import checksums

from driving import CPU_STAGES, ROOT, hopperline, receipt, rows, run, run_arguments, write_files

SAMPLE = ROOT / "src/hopperline/domains/cobol/sample"


def git(folder, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "ledger")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "all"]):
        git(folder, *arguments)
    return folder


def test_a_bundle_gives_the_data_that_its_sources_do_wherever_it_is_moved(tmp_path, repository):
    private = write_files(tmp_path / "private", {"a b/PAY.cbl": (SAMPLE / "programs/PAYGROSS.cbl").read_text()})
    sources = (f"--source=file://{repository}", f"--source={private}")
    run(tmp_path / "direct", *CPU_STAGES[:2], *sources)
    hopperline("bundle", tmp_path / "bundle", "--recipe=smoke", *sources)
    commit = git(repository, "rev-parse", "HEAD").strip()
    for folder in (repository, private):
        shutil.rmtree(folder)
    moved = (tmp_path / "bundle").rename(tmp_path / "moved")

    run(tmp_path / "work", *CPU_STAGES[:2], recipe=moved / "recipe.toml")
    assert (
        receipt(tmp_path / "work", "02-data-prep")["outputs"] == receipt(tmp_path / "direct", "02-data-prep")["outputs"]
    )
    assert json.loads((moved / "hopperline-bundle.json").read_text())["sources"]["ledger"]["commit"] == commit
    assert "/mnt/hopperline/uploads/moved/sources/ledger" in hopperline("env", "--recipe", moved / "recipe.toml").out


def test_sha256sum_checks_a_bundle_whatever_its_files_are_called(tmp_path):
    odd = write_files(tmp_path / "odd", {"a\\nb": "1", "a\nb": "2", " é ": "3", "-c": "4"})
    hopperline("bundle", tmp_path / "bundle", "--recipe=smoke", f"--source={odd}")
    checked = subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=tmp_path / "bundle", capture_output=True)
    assert (checked.returncode, checked.stdout.count(b": OK\n")) == (0, 6)
    listing = subprocess.run("find . -type f -exec sha256sum {} +", shell=True, cwd=odd, capture_output=True).stdout
    assert checksums.parsed(listing) == checksums.checksums_of({path.name: path for path in odd.iterdir()})


def test_a_failed_bundle_leaves_nothing_and_an_existing_folder_is_kept(tmp_path):
    out = tmp_path / "bundle"
    assert "no such folder" in hopperline("bundle", out, "--recipe=smoke", "--source=/no/such", expect=2).err
    assert "config.json" in hopperline("bundle", out, f"--set=model.name={SAMPLE}", expect=2).err
    assert list(tmp_path.iterdir()) == []
    write_files(out, {"mine": "kept"})
    assert "exists already" in hopperline("bundle", out, "--recipe=smoke", expect=2).err
    assert (out / "mine").read_text() == "kept"


@pytest.mark.slow
def test_a_hub_model_is_bundled_and_loads_with_no_cache(tmp_path):
    hopperline("bundle", tmp_path / "bundle", "--recipe=cobol-cpu")
    assert len(json.loads((tmp_path / "bundle/hopperline-bundle.json").read_text())["model"]["commit"]) == 40
    checked = hopperline("preflight", "--recipe", tmp_path / "bundle/recipe.toml", "--workdir", tmp_path / "work")
    assert f"{tmp_path}/bundle/model: its configuration and tokenizer load" in checked.out


@pytest.mark.slow
def test_every_stage_runs_from_a_bundle_with_no_network(tmp_path, repository, finished):
    model = f"--set=model.name={finished / '04-cpt/base'}"
    hopperline("bundle", tmp_path / "bundle", "--recipe=smoke", f"--source=file://{repository}", model)
    shutil.rmtree(repository)
    settings = {"cpt.max_steps": 4, "grpo.max_steps": 2, "benchmarks.max_tasks": 2}
    arguments = run_arguments(tmp_path / "work", recipe=tmp_path / "bundle/recipe.toml", settings=settings)
    offline = ["unshare", "--map-root-user", "--net", "env", f"HF_HOME={tmp_path / 'empty'}"]
    done = subprocess.run([*offline, sys.executable, "-m", "hopperline", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {row["model"] for row in rows(tmp_path / "work/07-eval/results.jsonl")} >= {"base", "cpt", "grpo"}


def test_upload_refuses_a_damaged_bundle_and_other_bad_paths_before_it_asks_the_cluster(terminal, tmp_path):
    hopperline("bundle", tmp_path / "bundle", "--recipe=smoke", f"--source={SAMPLE}")
    write_files(tmp_path, {"bundle/sources/sample/jcl/PAYWEEK.jcl": "cut", ".hidden/a": "1", "empty/.git/a": "1"})
    causes = {
        "bundle": "PAYWEEK.jcl is missing, or is not as it was bundled",
        "bundle/sources": "is part of a bundle",
        ".hidden": "does not start with a dot",
        "empty": "has no files",
        "absent": "There is no",
    }
    for name, cause in causes.items():
        assert cause in terminal.run(f"hopperline upload {tmp_path / name}", expect=2).err
