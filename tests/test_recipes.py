import re
import tomllib

import pytest

from hopperline.domains.registry import resolve
from hopperline.recipe import Recipe
from hopperline.recipe.corpus import Source
from hopperline.recipe.loading import load_recipe, shipped_recipes
from hopperline.recipe.table import flatten

from driving import ROOT, hopperline, run, write_files
from programs import COBOL, FIXED, tasks_of


@pytest.mark.parametrize("name", shipped_recipes())
def test_a_shipped_recipe_is_listed_and_its_printed_form_loads_as_itself(name, tmp_path):
    assert name in hopperline("recipes").out.split()
    write_files(tmp_path, {"copy.toml": hopperline("recipes", name).out})
    assert load_recipe(str(tmp_path / "copy.toml")) == resolve(name)[0]


@pytest.mark.parametrize(
    ("recipe", "override", "message"),
    [
        ("smoke", "grpo.learnig_rate=1e-5", "Did you mean grpo.learning_rate?"),
        ("smoke", "grpo.lr=1e-5", "Did you mean grpo.learning_rate?"),
        ("smoke", "gpro.kl=0", "Did you mean grpo.kl?"),
        ("smoke", "val_fraction=0.1", "Did you mean data.val_fraction?"),
        ("smoke", 'collect.sources=[{location="x", licence="MIT"}]', "Did you mean collect.sources.0.license?"),
        ("smoke", "model.dtype=bf16", "Did you mean 'bfloat16'?"),
        ("smoke", "domain=cobal", "Did you mean 'cobol'?"),
        ("smoke", "rewards.compiles=1", "Did you mean 'rewards.compile'?"),
        ("smoke", "benchmarks.suites=paragraph", "Did you mean 'paragraph_completion'?"),
        ("smoke", "cpt.learning_rate=-1", "cpt.learning_rate is -1: it should be greater than 0"),
        ("smoke", "cpt.learning_rate=nan", "finite"),
        ("smoke", "cpt.max_steps=true", "valid integer"),
        ("smoke", "seed", "KEY=VALUE"),
        ("smoke", "cpt=3", "should be a table"),
        ("smok", "seed=1", "Did you mean 'smoke'?"),
        ("absent.toml", "seed=1", "no recipe file"),
        ("smoke", "grpo.batch_size=7", "multiple of grpo.group_size (4). The nearest is 8"),
        ("smoke", "grpo.micro_batch=3", "must divide grpo.group_size"),
        ("smoke", "cpt.workers=3", "cpt.micro_batch x cpt.workers (24)"),
        ("smoke", "cpt.block_tokens=4096", "context of random is 2048"),
        ("smoke", "grpo.sampler=colocated", "set alarms.sync_tolerance"),
        ("smoke", "cpt.sharding=fsdp2", "need GPUs"),
        ("cobol-32b", "grpo.tensor_parallel=6", "does not divide the attention heads"),
        ("cobol-32b", "eval.tensor_parallel=5", "The nearest is 4"),
        ("cobol-32b", "cluster.nodes=1", "needs 16 GPUs, and cluster.nodes x cluster.gpus_per_node is 8"),
        ("cobol-32b", "grpo.workers=16", "needs 24 GPUs"),
        ("cobol-32b", "cluster.gpus_per_node=4", "8 GPUs on one node"),
        ("cobol-1node@0.1", "grpo.sharding=fsdp2", "offloads weights and optimizer together"),
        ("cobol-1node", "grpo.workers=6", "must divide grpo.workers"),
    ],
)
def test_a_bad_recipe_fails_at_once_and_names_the_nearest_right_one(tmp_path, recipe, override, message):
    assert message in run(tmp_path / "w", "--set", override, recipe=recipe, expect=2).err
    assert not (tmp_path / "w").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_extends_a_recipe_and_its_paths_start_from_its_own_folder(tmp_path, encoding):
    text = 'extends = "smoke"\r\n[grpo]\r\nkl = 0\r\n[[collect.sources]]\r\nlocation = "./code"\r\n'
    recipe = load_recipe(str(write_files(tmp_path, {"mine.toml": text.encode(encoding)}) / "mine.toml"), ["seed=7"])
    assert (recipe.seed, recipe.grpo.kl, recipe.grpo.max_steps) == (7, 0, 6)
    assert recipe.collect.sources[0].location == str(tmp_path / "code")


@pytest.mark.parametrize(
    ("text", "message"), [("seed = = 1", "line 1"), ("", "is empty"), ('extends = "bad.toml"', "extends itself")]
)
def test_a_broken_file_is_named(tmp_path, text, message):
    failed = hopperline("recipes", write_files(tmp_path, {"bad.toml": text}) / "bad.toml", expect=2)
    assert "bad.toml" in failed.err
    assert message in failed.err


def test_the_reference_gives_every_key_with_its_default():
    text = "".join(page.read_text() for page in [ROOT / "docs/recipes.md", *(ROOT / "docs/keys").glob("*.md")])
    table = dict(re.findall(r"^\| `([\w.*]+)` \| `(.+?)` \|", text, re.MULTILINE))
    for key, default, _ in flatten(Recipe()):
        written = table.get(key) or table["*." + key.partition(".")[2]]
        assert key == "collect.sources" or tomllib.loads(f"value = {written}")["value"] == default, key
    assert all(f"`{field}`" in text for field in Source.model_fields)


def test_the_reference_gives_every_reward_and_metric():
    scores = [COBOL.score(task, task.reference) for task in tasks_of(FIXED)]
    names = {name for score in scores for name in (*score.parts, *score.metrics)}
    assert [name for name in names if f"`{name}`" not in (ROOT / "docs/rewards.md").read_text()] == []


@pytest.mark.parametrize(("flags", "precision"), [("avx2 avx512_bf16 fma", "bfloat16"), ("avx2 avx512f", "float32")])
def test_the_dtype_auto_is_bfloat16_only_on_a_processor_that_has_it(tmp_path, monkeypatch, flags, precision):
    write_files(tmp_path, {"cpuinfo": f"processor\t: 0\nflags\t\t: {flags}\n"})
    monkeypatch.setattr("hopperline.recipe.CPU_INFO", tmp_path / "cpuinfo")
    assert load_recipe("smoke", ["model.dtype=auto"]).model.precision == precision
    assert load_recipe("wordle-cpu", ["grpo.sampler=server"]).model.precision == "float32"
    assert load_recipe("smoke").model.precision == "float32"


def test_no_gpu_recipe_trains_at_a_rate_that_bfloat16_would_mostly_round_away():
    recipes = {name: load_recipe(name) for name in shipped_recipes()}
    rates = {name: each.grpo.learning_rate for name, each in recipes.items() if each.cluster.gpus_per_node}
    assert "cobol-32b" in rates
    assert {name: rate for name, rate in rates.items() if rate < 1e-6} == {}
