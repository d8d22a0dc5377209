"""`source env_vars`, and `hopperline env`."""

import re
import subprocess
import sys
import tomllib

import pytest
import tomli_w

from hopperline.domains.registry import resolve
from hopperline.kubernetes.variables import FACTS

from cluster.terminal import MANIFESTS, PATH
from driving import ROOT, hopperline, write_files


def recipe_in_pods(terminal):
    return tomllib.loads(terminal.rendered("01-collect/job.yaml")[0]["data"]["recipe.toml"])


def with_recipe(terminal, **values):
    (terminal.folder / "mine.toml").write_text(tomli_w.dumps({"extends": "smoke", **values}))
    return terminal.but(RECIPE="mine.toml")


@pytest.mark.parametrize(("release", "requests"), [("0.1", False), ("0.2", True)])
def test_a_pod_reads_cobol_32b_as_the_release_that_began_its_work_folder_shipped_it(terminal, release, requests):
    (file := terminal.folder / "recipe.toml").write_text(tomli_w.dumps(recipe_in_pods(terminal)))
    recipe = resolve(str(file), release=release)[0]
    assert recipe == resolve(f"cobol-32b@{release}")[0]
    assert recipe.mining.requests is requests


def test_the_manifests_use_exactly_the_variables_that_are_exported(terminal):
    variables = terminal.variables()
    listed = set(variables["ENVSUBST_VARS"].replace("$", "").split())
    used = {name for file in MANIFESTS for name in re.findall(r"\$\{(\w+)\}", (ROOT / file).read_text())}
    for_older_manifests = {f"{stage}_REMAINDER_{count}" for stage in ("CPT", "GRPO") for count in ("PODS", "GPUS")}
    assert used | for_older_manifests | {"EVAL_TENSOR_PARALLEL"} == listed
    assert listed <= variables.keys()


def test_sourcing_reports_every_missing_value_and_leaves_nothing_to_render_with(terminal):
    said = terminal.but(IMAGE="", PVC="").run("true", expect=2).err
    assert "IMAGE is missing" in said
    assert "PVC is missing" in said
    script = f"export ENVSUBST_VARS=stale; source {terminal.folder}/env_vars; echo ${{ENVSUBST_VARS-unset}}"
    assert subprocess.run(["bash", "-c", script], env={"PATH": PATH}, capture_output=True).stdout == b"unset\n"


def test_windows_line_endings_are_named(tmp_path):
    (tmp_path / "env_vars").write_text((ROOT / "env_vars.example").read_text(), newline="\r\n")
    done = subprocess.run(["bash", "-c", "source ./env_vars"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, "error: env_vars has Windows line endings. Save it with LF.\n")


def test_an_unknown_fabric_is_named(terminal):
    assert "FABRIC is 'infiniband'" in terminal.but(FABRIC="infiniband").run("true", expect=2).err


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RUN", "My_Run"),
        ("RUN", "n" * 38),
        ("RUN", "a; id"),
        ("IMAGE", "hopperline"),
        ("IMAGE", "registry.example.com:5000/hopperline"),
        ("IMAGE", "hopperline:latest"),
        ("USER_ID", "0"),
        ("WORKER_MEMORY", "768"),
        ("WORKER_CPUS", "0"),
        ("GPU_NODE_SELECTOR", "pool=gpu"),
        ("GPU_NODE_SELECTOR", '{"gpus": 8}'),
        ("GPU_TOLERATIONS", "[\n]"),
        ("RUN_OPTIONS", "--force; id"),
        ("RUN_OPTIONS", "$(id)"),
    ],
)
def test_a_value_that_a_manifest_would_misread_is_refused(monkeypatch, name, value):
    for other in FACTS:
        monkeypatch.setenv(other, "")
    monkeypatch.setenv(name, value)
    assert f"{name} is {value!r}. It must be" in hopperline("env", "--check", expect=2).err


def test_an_image_can_be_pinned_by_digest(terminal):
    image = f"registry.example.com:5000/ml/hopperline@sha256:{'0' * 64}"
    assert terminal.but(IMAGE=image).variables()["IMAGE"] == image


def test_a_recipes_text_reaches_the_pod_as_text(terminal):
    description = "$HOME ${RUN} `touch x` $(touch x) 'a' \"b\" \\ #: é 🙂 \u2028\n---\nkind: Secret"
    assert recipe_in_pods(with_recipe(terminal, description=description))["description"] == description
    assert not (terminal.folder / "x").exists()


def test_local_paths_become_their_uploads_and_other_sources_stay(terminal):
    write_files(terminal.folder, {"models/ours/config.json": "{}"})
    kept = ["/mnt/hopperline/in/place", "https://example.com/cobol.git", "git@example.com:a.git", "hopperline:sample"]
    sources = [{"location": location} for location in ("./code/pay roll", *kept)]
    recipe = recipe_in_pods(with_recipe(terminal, collect={"sources": sources}, model={"name": "./models/ours"}))
    assert [source["location"] for source in recipe["collect"]["sources"]] == [
        "/mnt/hopperline/uploads/pay roll",
        *kept,
    ]
    assert recipe["model"]["name"] == "/mnt/hopperline/uploads/ours"


@pytest.mark.parametrize(
    ("sources", "cause"),
    [
        (["/a/src", "/b/src"], "would both be uploaded as"),
        (["https://me:hunter2@example.com/a.git"], "has credentials in its URL"),
        (["file:///repository"], "Pods cannot reach"),
    ],
)
def test_sources_that_cannot_go_to_the_cluster_are_refused(sources, cause):
    outcome = hopperline("env", *(f"--source={source}" for source in sources), expect=2)
    assert cause in outcome.err
    assert "hunter2" not in outcome.out + outcome.err


def test_the_cluster_commands_say_to_source_env_vars_first(monkeypatch):
    for name in FACTS:
        monkeypatch.delenv(name, raising=False)
    for command in (["submit"], ["status"], ["logs", "grpo"], ["cancel"], ["upload", "."]):
        assert "Run `source env_vars` first" in hopperline(*command, expect=2).err


def test_env_imports_no_client_and_no_training_library():
    code = "import sys, hopperline.cli as c\ntry: c.main(['env'])\nfinally: print(*sys.modules, file=sys.stderr)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr.split()
    assert "hopperline.kubernetes.variables" in imported
    assert not {"kubernetes", "ray", "torch", "yaml"} & set(imported)
