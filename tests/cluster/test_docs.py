"""Every file, variable, object, command and recipe key that the cluster's docs name exists."""

import re

import pytest
import typer

from hopperline.cli import app
from hopperline.recipe import Recipe
from hopperline.recipe.loading import shipped_recipes
from hopperline.recipe.table import flatten

from cluster.terminal import FABRICS, MANIFESTS, Terminal
from driving import ROOT, hopperline

PAGES = ("docs/kubernetes.md", "docs/image.md", "docs/offline.md")
OTHER_TOOLS_FILES = {"config.yaml", "sbom.json", "report.html"}
EXAMPLES = {"env_vars", "payroll.toml"}
DOCKER_OPTIONS = {"--build-arg", "--secret", "--no-cache"}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return Terminal(tmp_path_factory.mktemp("example"))


@pytest.fixture(scope="module")
def text():
    return "\n".join((ROOT / page).read_text() for page in PAGES)


@pytest.fixture(scope="module")
def code(text):
    """Each line of a fenced block, and each span in backticks."""
    parts = text.split("```")
    spans = [span for prose in parts[::2] for span in re.findall(r"`([^`]+)`", prose)]
    return "\n".join([*spans, *parts[1::2]])


def found(pattern, text):
    names = set(re.findall(pattern, text, re.MULTILINE))
    assert names
    return names


def test_every_file_exists_and_every_manifest_is_named(code, finished, tmp_path):
    hopperline("bundle", tmp_path / "bundle", "--recipe=smoke")
    files = found(r"(?:^|(?<=\s))((?:[\w-]+/)?[\w-]+\.(?:yaml|toml|txt|json|html|example|md))\b(?!\.)", code)
    files = {file.removeprefix("cobol-32b-bundle/") for file in files} - OTHER_TOOLS_FILES - EXAMPLES
    assert [file for file in files if not (ROOT / file).exists() and not (tmp_path / "bundle" / file).exists()] == []
    assert set(MANIFESTS) <= files
    for file in found(r"runs/\$RUN/(0[\w/.-]+)", code):
        assert (finished / file).exists()
    for file in found(r"runs/\$RUN/(logs/[\w.]+)", code):
        assert any(file in (ROOT / manifest).read_text() for manifest in MANIFESTS)


def test_every_variable_exists(code):
    ours = (ROOT / "env_vars.example").read_text() + (ROOT / "Dockerfile").read_text()
    named = found(r"\$([A-Z_]+)", code) | found(r"\b([A-Z]+(?:_[A-Z]+)+)\b", code) | found(r"^([A-Z]{3,})$", code)
    theirs = {"HOME", "GIT_CONFIG_COUNT", "IPC_LOCK", "THE_KEY"}
    assert [name for name in named - theirs if not re.search(rf"\b{name}\b", ours)] == []


def test_every_object_label_and_fabric_exists(code, text, example):
    objects = example.rendered(*MANIFESTS)
    names = {(item["kind"].lower(), item["metadata"]["name"]) for item in objects}
    names |= {("job", name) for kind, name in names if kind == "rayjob"}  # its submitter
    assert {f"cobol-{end}" for end in found(r"\$RUN-([a-z-]+)", code)} <= {name for _, name in names}
    assert {(kind, f"cobol-{end}") for kind, end in found(r"(\w+)/\$RUN-([a-z-]+)", code)} <= names
    manifests = "".join((ROOT / file).read_text() for file in MANIFESTS)
    assert found(r"create secret generic (\S+)", code) == found(r"secret(?:Key)?Ref: \{name: ([\w-]+)", manifests)
    for secret, key in found(r"generic (\S+) --from-file=(\w+)=", code):
        assert f"name: {secret}, key: {key}" in manifests
    assert all(f"{label}:" in manifests for label in found(r"(hopperline/\w+)=", code))
    table = found(r"^\| `(\w+)` \| .* \| `(\w+)` \| \**(restricted|privileged)", text)
    assert {fabric for fabric, _, _ in table} == set(FABRICS)
    for fabric, transport, level in table:
        variables = example.but(FABRIC=fabric).variables()
        assert f'"NCCL_NET": "{transport}"' in variables["FABRIC_ENV"]
        assert variables["POD_SECURITY"] == level


def test_every_command_option_target_and_recipe_key_exists(code):
    commands = typer.main.get_command(app).commands
    for name, rest in found(r"(?:^|\s)hopperline ([a-z]+)([^#\n]*)", code):
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= options
    everyones = {option for command in commands.values() for parameter in command.params for option in parameter.opts}
    assert found(r"(?:^|OPTIONS='?)(--[\w-]+)", code) - DOCKER_OPTIONS <= everyones
    assert found(r"^make ([\w-]+)", code) <= found(r"^([\w-]+):", (ROOT / "Makefile").read_text())
    keys = {key for key, _, _ in flatten(Recipe())}
    assert found(r"(?<![\w/])((?:cluster|cpt|grpo|eval|collect|benchmarks)\.[a-z_]+)", code) <= keys
    assert found(r"\b((?:cobol-\d|smoke-)\w+)", code) <= set(shipped_recipes())
