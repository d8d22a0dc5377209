import json
import os
import subprocess
import sys
import tarfile

import pytest

from hopperline.data.licenses import identify
from hopperline.recipe.corpus import without_credentials

from driving import ROOT, receipt, rows, run, write_files
from programs import FIXED, FREE, RATES

MIT = "MIT License\n\nPermission is hereby granted, free of charge, to any person"


def collected(workdir):
    return {row["path"]: row for row in rows(workdir / "01-collect/files.jsonl")}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


@pytest.fixture
def repository(tmp_path):
    folder = write_files(tmp_path / "ledger", {"src/a.cbl": FIXED, "LICENSE": MIT})
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "first")
    return folder


def test_each_file_keeps_its_bytes_origin_and_nearest_licence(tmp_path):
    files = {
        "LICENSE": MIT,
        "a.cbl": FIXED.replace("\n", "\r\n"),
        "vendor/COPYING": "GNU GENERAL PUBLIC LICENSE\nVersion 3, 29 June 2007",
        "vendor/b.cob": FREE,
        "own.cpy": "      * SPDX-License-Identifier: BSD-3-Clause\n" + RATES,
    }
    run(tmp_path / "w", "collect", "--source", write_files(tmp_path / "estate", files))
    found = collected(tmp_path / "w")
    kept = {path: (row["source"], row["license"]) for path, row in found.items() if not row["skipped"]}
    assert kept == {
        "a.cbl": ("estate", "MIT"),
        "vendor/b.cob": ("estate", "GPL-3.0"),
        "own.cpy": ("estate", "BSD-3-Clause"),
    }
    with tarfile.open(tmp_path / "w/01-collect/files.tar") as archive:
        assert archive.extractfile("estate/a.cbl").read() == files["a.cbl"].encode()


def test_a_licence_is_not_guessed():
    assert identify("All rights reserved.") is None
    assert identify("      * Licensed under the Apache License,\n      * Version 2.0 (the License)") == "Apache-2.0"


def test_a_git_url_is_fetched_at_its_ref_and_the_commit_is_recorded(tmp_path, repository):
    first = git(repository, "rev-parse", "HEAD")
    git(repository, "tag", "v1")
    write_files(repository, {"src/b.cbl": FREE})
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "second")
    run(tmp_path / "head", "collect", "--source", repository.as_uri())
    assert collected(tmp_path / "head")["src/b.cbl"]["license"] == "MIT"
    run(tmp_path / "v1", "collect", settings={"collect.sources": f'[{{location="{repository.as_uri()}", ref="v1"}}]'})
    assert "src/b.cbl" not in collected(tmp_path / "v1")
    assert json.loads((tmp_path / "v1/01-collect/sources.json").read_text())["ledger"]["commit"] == first


def test_every_failed_source_is_listed_and_nothing_looks_finished(tmp_path, repository):
    missing, url = tmp_path / "absent", (tmp_path / "no-repository").as_uri()
    failed = run(tmp_path / "w", "collect", "--source", missing, "--source", repository, "--source", url, expect=2)
    assert f"{missing}: no such folder" in failed.err
    assert url in failed.err
    assert not (tmp_path / "w/01-collect").exists()


def test_collection_fails_when_every_source_fails_even_if_none_is_required(tmp_path):
    sources = f'[{{location="{tmp_path}/gone", required=false}}]'
    failed = run(tmp_path / "w", "collect", settings={"collect.sources": sources}, expect=2)
    assert "Nothing usable" in failed.err
    assert "gone: no such folder" in failed.err


def test_an_optional_source_may_fail(tmp_path, repository):
    sources = f'[{{location="{tmp_path}/gone", required=false}}, {{location="{repository}"}}]'
    assert "gone: no such folder" in run(tmp_path / "w", "collect", settings={"collect.sources": sources}).err
    assert receipt(tmp_path / "w", "01-collect")["counts"]["failed_sources"] == 1


def test_a_folder_with_no_cobol_is_an_error(tmp_path):
    source = write_files(tmp_path / "docs", {"README.md": "# Notes\n", "fake.cbl": "just some words\n"})
    assert "Nothing usable" in run(tmp_path / "w", "collect", "--source", source, expect=2).err


def test_a_failed_collection_leaves_the_earlier_one_whole(tmp_path, repository):
    run(tmp_path / "w", "collect", "--source", repository)
    run(tmp_path / "w", "collect", "--source", tmp_path / "typo", expect=2)
    assert "skipped" in run(tmp_path / "w", "collect", "--source", repository).err


def test_an_edit_to_a_source_collects_again(tmp_path, repository):
    run(tmp_path / "w", "collect", "--source", repository)
    write_files(repository, {"src/a.cbl": FIXED.replace("100.", "200.")})
    assert "running again" in run(tmp_path / "w", "collect", "--source", repository).err


def test_a_work_folder_inside_the_source_is_not_collected(repository):
    run(repository / "runs/one", "collect", "--source", repository)
    assert "skipped, since" in run(repository / "runs/one", "collect", "--source", repository).err


def test_the_work_folder_cannot_be_the_source(repository):
    assert "is the work folder itself" in run(repository, "collect", "--source", repository, expect=2).err


def test_files_are_recognised_by_content_and_odd_ones_get_a_reason(tmp_path):
    source = write_files(
        tmp_path / "s", {"PAYROLL": FIXED, "a.TXT": FREE, "big.cbl": FIXED * 9, "notes.md": "PERFORM it"}
    )
    (source / "outside.cbl").symlink_to(write_files(tmp_path, {"private.cbl": FIXED}) / "private.cbl")
    os.mkfifo(source / "pipe.cbl")
    run(tmp_path / "w", "collect", "--source", source, settings={"collect.max_file_bytes": 2000})
    assert {path: row["skipped"] for path, row in collected(tmp_path / "w").items()} == {
        "PAYROLL": None,
        "a.TXT": None,
        "big.cbl": "larger than collect.max_file_bytes",
        "notes.md": "another kind of file",
        "outside.cbl": "link that leads outside the source",
        "pipe.cbl": "not a regular file",
    }


def test_two_sources_with_one_name_stay_apart(tmp_path):
    first, second = (write_files(tmp_path / side / "src", {"a.cbl": FIXED}) for side in "xy")
    run(tmp_path / "w", "collect", "--source", first, "--source", second)
    assert [row["source"] for row in rows(tmp_path / "w/01-collect/files.jsonl")] == ["src", "src-2"]


def test_a_token_in_a_url_is_not_kept():
    assert without_credentials("https://me:secret@example.invalid/a.git") == "https://example.invalid/a.git"


def test_run_py_runs_this_stage_alone(tmp_path):
    subprocess.run([sys.executable, ROOT / "01-collect/run.py", "--recipe", "smoke", "--workdir", tmp_path], check=True)
    assert [path.name for path in tmp_path.glob("0*")] == ["01-collect"]
