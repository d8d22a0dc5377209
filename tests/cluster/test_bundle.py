"""`hopperline bundle`, and running from one with no network."""

import json
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import tomli_w

from hopperline.domains.registry import resolve
from hopperline.kubernetes.volume import as_pods_see
from hopperline.workdir import checksums
from hopperline.workdir.files import sha256

from driving import CPU_STAGES, ROOT, hopperline, receipt, rows, run, run_arguments, write_files

SAMPLE = ROOT / "src/hopperline/domains/cobol/sample"


def git(folder, *arguments):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def repository(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "ledger")
    (folder / "LICENSE").write_text("MIT License\n")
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


class AsTheHub(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("X-Repo-Commit", "abc")
        self.send_header("ETag", '"1"')
        super().end_headers()


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The address at which tmp_path/site is served, also as the Hub."""
    with HTTPServer(("127.0.0.1", 0), partial(AsTheHub, directory=tmp_path / "site")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", url := f"http://127.0.0.1:{server.server_port}")
        yield url
        server.shutdown()


def recipe_file(folder, **values):
    return write_files(folder, {"mine.toml": tomli_w.dumps({"extends": "smoke", **values})}) / "mine.toml"


def test_archives_and_data_sets_are_bundled_and_still_filtered_by_licence(tmp_path, site):
    program = (SAMPLE / "programs/PAYGROSS.cbl").read_text()
    code = {
        "LICENSE": "MIT License",
        "A.cbl": program,
        "gpl/COPYING": "GNU General Public License",
        "gpl/B.cbl": program,
    }
    archive = shutil.make_archive(tmp_path / "site/code", "zip", write_files(tmp_path / "code", code))
    table = [{"path": f"{name}.cbl", "content": program, "license": name} for name in ("mit", "gpl-3.0")]
    hub = {
        "api/datasets/o/rows/revision/main": json.dumps(
            {"id": "o/rows", "sha": "abc", "siblings": [{"rfilename": "data/0.jsonl"}]}
        ),
        "datasets/o/rows/resolve/abc/data/0.jsonl": "\n".join(map(json.dumps, table)),
    }
    write_files(tmp_path / "site", hub)
    pinned = {"location": f"{site}/code.zip", "sha256": sha256(Path(archive))}
    absent = {"location": f"{site}/absent.zip", "required": False}
    recipe = recipe_file(tmp_path, collect={"sources": [pinned, {"location": "hf://datasets/o/rows"}, absent]})
    run(tmp_path / "direct", "collect", recipe=recipe)
    hopperline("bundle", tmp_path / "bundle", "--recipe", recipe)
    shutil.rmtree(tmp_path / "site")

    run(tmp_path / "work", "collect", recipe=tmp_path / "bundle/recipe.toml")
    files = rows(tmp_path / "work/01-collect/files.jsonl")
    assert files == rows(tmp_path / "direct/01-collect/files.jsonl")
    assert [file["source"] for file in files if not file["skipped"]] == ["code", "rows"]
    assert receipt(tmp_path / "work", "01-collect")["counts"]["not_permissive"] == 2
    assert sorted(path.name for path in (tmp_path / "bundle/sources").iterdir()) == ["code", "rows"]


def test_coboleval_and_the_models_to_compare_are_bundled_and_found_by_the_pods(tmp_path):
    write_files(tmp_path, {"tasks.jsonl": "the tasks", "rival/config.json": "{}", "rival/model.safetensors": "weights"})
    endpoint = {"name": "served", "model": "not/a/path", "url": "https://models.example.com/v1"}
    others = {"models": [{"name": "other", "model": "./rival"}, endpoint]}
    recipe = recipe_file(tmp_path, benchmarks={"coboleval": "./tasks.jsonl"}, eval=others)
    assert "still need to reach https://models" in hopperline("bundle", tmp_path / "bundle", "--recipe", recipe).err

    bundled = resolve(str(tmp_path / "bundle/recipe.toml"))[0]
    assert Path(bundled.benchmarks.coboleval).read_text() == "the tasks"
    assert Path(bundled.eval.models[0].model, "model.safetensors").read_text() == "weights"
    for seen, places in (
        (as_pods_see(bundled), ["bundle/benchmarks/coboleval.jsonl", "bundle/models/other"]),
        (as_pods_see(resolve(str(recipe))[0]), ["tasks.jsonl", "rival"]),
    ):
        assert [seen.benchmarks.coboleval, seen.eval.models[0].model] == [
            f"/mnt/hopperline/uploads/{p}" for p in places
        ]
        assert seen.eval.models[1].model == "not/a/path"


def test_sha256sum_checks_a_bundle_whatever_its_files_are_called(tmp_path):
    odd = write_files(tmp_path / "odd", {"a\\nb": "1", "a\nb": "2", " é ": "3", "-c": "4"})
    hopperline("bundle", tmp_path / "bundle", "--recipe=smoke", f"--source={odd}")
    checked = subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=tmp_path / "bundle", capture_output=True)
    assert (checked.returncode, checked.stdout.count(b": OK\n")) == (0, 6)
    listing = subprocess.run("find . -type f -exec sha256sum {} +", shell=True, cwd=odd, capture_output=True).stdout
    assert checksums.parse_checksums(listing) == checksums.compute_checksums(
        {path.name: path for path in odd.iterdir()}
    )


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
    hopperline("bundle", tmp_path / "bundle", "--recipe=cobol-cpu@0.1")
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


def test_upload_refuses_a_damaged_bundle_and_other_bad_paths_before_it_asks_the_cluster(
    terminal, tmp_path, monkeypatch
):
    for name, value in terminal.variables().items():
        monkeypatch.setenv(name, value)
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
        assert cause in hopperline("upload", tmp_path / name, expect=2).err
