"""The shipped source `hopperline:dairy`."""

from pathlib import Path

from hopperline.domains.registry import resolve
from hopperline.kubernetes.volume import as_pods_see

from driving import ROOT, hopperline, rows, run

DAIRY = ROOT / "src/hopperline/domains/cobol/dairy"


def test_stages_01_and_02_keep_every_program_of_the_dairy(tmp_path):
    run(tmp_path, "collect", "data-prep", recipe="cobol-cpu")
    train, val = (rows(tmp_path / f"02-data-prep/{side}.jsonl") for side in ("train", "val"))
    kept = {Path(row["id"]).name for row in train + val if row["kind"] == "program"}
    assert kept == {path.name for path in (DAIRY / "programs").iterdir()}
    assert sum(row["kind"] == "program" for row in val) >= 10
    assert {Path(row["path"]).suffix for row in rows(tmp_path / "02-data-prep/dropped.jsonl")} == {".bms"}
    assert {row["license"] for row in rows(tmp_path / "01-collect/files.jsonl")} == {"Apache-2.0"}


def test_a_misspelling_or_a_domain_without_the_dairy_is_explained(tmp_path):
    assert "Did you mean 'hopperline:dairy'" in run(tmp_path, "collect", "--source", "hopperline:diary", expect=2).err
    refused = run(tmp_path, "collect", "--source", "hopperline:dairy", recipe="wordle-cpu", expect=2)
    assert "hopperline:dairy: this domain has no such sample" in refused.err


def test_the_dairy_is_neither_bundled_nor_uploaded(tmp_path):
    hopperline("bundle", tmp_path / "bundle", "--recipe=smoke", "--source=hopperline:dairy")
    assert not (tmp_path / "bundle/sources").exists()
    recipe, _ = resolve(str(tmp_path / "bundle/recipe.toml"))
    assert [source.location for source in as_pods_see(recipe).collect.sources] == ["hopperline:dairy"]
