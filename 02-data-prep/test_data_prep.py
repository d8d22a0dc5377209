import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopperline.corpus.decode import UndecodableError
from hopperline.corpus.split import held_out_families
from hopperline.domain import UnusableFile

from driving import rows, run, write_files
from programs import COBOL, FIXED, FREE, RATES, distinct, document, numbered, tasks_of

JCL = "//PAY JOB (1),'PAY'\n//S1 EXEC PGM=PAY\n//IN DD DSN=A.B,DISP=SHR\n//OUT DD SYSOUT=*\n//SYSIN DD DUMMY\n"
OTHERS = {f"p{number}.cbl": distinct(number) for number in range(6)}


def prepare(tmp_path, files, **settings):
    run(tmp_path / "w", "collect", "data-prep", "--source", write_files(tmp_path / "s", files), settings=settings)
    return [
        {row["path"]: row for row in rows(tmp_path / f"w/02-data-prep/{table}.jsonl")}
        for table in ("train", "val", "dropped")
    ]


@pytest.mark.parametrize(
    ("text", "path", "kind", "format"),
    [
        (FIXED, "a.cpy", "program", "fixed"),
        (FIXED.lower(), "a", "program", "fixed"),
        (FREE, "a.cbl", "program", "free"),
        ("       >>SOURCE FORMAT IS FREE\n" + FIXED.replace("      * ", "*> "), "a.cbl", "program", "free"),
        ("CBL APOST,NOSEQ\n" + FIXED, "a.cbl", "program", "fixed"),
        (RATES, "a.cbl", "copybook", "fixed"),
        ("01 R.\n   05 A PIC X.\n", "a", "copybook", "free"),
        ("           MOVE 1 TO A\n           PERFORM B.\n", "a.inc", "copybook", "fixed"),
        (JCL, "a.cbl", "jcl", "fixed"),
    ],
)
def test_kind_and_format_come_from_the_content(text, path, kind, format):
    assert (document(text, path).kind, document(text, path).format) == (kind, format)


@pytest.mark.parametrize(
    "raw",
    [
        numbered(FIXED).encode(),
        numbered(FIXED, "00010000").encode(),
        "".join(f"CHG001{line[6:]}" for line in FIXED.splitlines(keepends=True)).encode(),
        FIXED.replace("\n", "  \r\n").encode() + b"\x1a",
        FIXED.replace("\n", "\r").encode(),
        FIXED.replace(" " * 8, "\t", 1).replace("\n" + " " * 11, "\n\t   ").encode(),
        FIXED.encode("utf-8-sig"),
        FIXED.encode("utf-16"),
        FIXED.encode("utf-16-be"),
    ],
)
def test_one_program_gives_one_document_however_it_was_saved(raw):
    assert document(raw).text == FIXED


def test_latin_1_is_read():
    assert "Größe" in document(FIXED.replace("TAX: ", "Größe").encode("latin-1")).text


def test_code_that_runs_past_column_72_is_not_cut_off():
    long = FIXED.replace("'TAX: '", f"'{'TAX ' * 20}'")
    assert "' WS-TAX.\n" in document(long).text
    assert all(COBOL.flaw(task) is None for task in tasks_of(long))


def test_code_with_sequence_numbers_is_not_dropped_as_a_listing(tmp_path):
    train, val, _ = prepare(tmp_path, {**OTHERS, "numbered.cbl": numbered(FIXED)})
    assert (train | val)["numbered.cbl"]["kind"] == "program"


def test_every_file_is_kept_or_dropped_with_a_reason(tmp_path):
    extra = {
        "q-exact.cbl": "      * A comment.\n" + numbered(distinct(0)).lower(),
        "q-near.cbl": distinct(1).replace("DISPLAY R1", "DISPLAY F1-1"),
        "short.cpy": RATES,
        "empty.cbl": "",
        "binary.cbl": bytes(range(256)),
        "listing.cbl": "1PP 5655-EC6 IBM Enterprise COBOL for z/OS\n" + FIXED,
        "pointer.cbl": "version https://git-lfs.github.com/spec/v1\n",
        "prose.cbl": "Dear reader,\nthis is not a program.\n",
        "logo.png": b"\x89PNG\0",
    }
    train, val, dropped = prepare(tmp_path, {**OTHERS, **extra})
    assert sorted([*train, *val]) == sorted(OTHERS)
    assert {path: row["reason"].partition(":")[0] for path, row in dropped.items()} == {
        "q-exact.cbl": "exact duplicate",
        "q-near.cbl": "near duplicate",
        "short.cpy": "too short",
        "empty.cbl": "empty",
        "binary.cbl": "binary",
        "listing.cbl": "compiler listing",
        "pointer.cbl": "Git LFS pointer",
        "prose.cbl": "not COBOL or JCL",
        "logo.png": "another kind of file",
    }
    assert dropped["q-near.cbl"]["detail"] == "s/p1.cbl"
    assert [row["path"] for row in rows(tmp_path / "w/02-data-prep/includes.jsonl")] == ["short.cpy"]


def test_public_benchmarks_are_not_collected_as_training_text(tmp_path):
    task = {"task_id": "HumanEval/0", "prompt": FIXED, "tests": [{"test": FREE}]}
    benchmark = {"data/CobolEval.jsonl": json.dumps(task) + "\n", "COBOLEval/preds/has_close_elements.cbl": FIXED}
    train, val, dropped = prepare(tmp_path, {**OTHERS, **benchmark})
    assert sorted([*train, *val]) == sorted(OTHERS)
    assert {dropped[path]["reason"] for path in benchmark} == {"public benchmark"}


@pytest.mark.parametrize("seed", range(5))
def test_related_programs_stay_on_one_side(tmp_path, seed):
    relatives = {
        f"r{n}.cbl": distinct(
            n, extra=f"           DISPLAY {n} 1 2 3 4 5 6 7 8 9 {n} 11 12 13 14 15 16 17 18 19 20\n" * 2
        )
        for n in range(6)
    }
    train, val, dropped = prepare(tmp_path, {**OTHERS, **relatives}, seed=seed, **{"data.duplicate_similarity": 0.95})
    assert train and val and not dropped
    assert all((f"p{n}.cbl" in val) == (f"r{n}.cbl" in val) for n in range(6))


def test_the_seed_alone_decides_the_split():
    families = {f"f{number}": 1 for number in range(1000)}
    held_out = held_out_families(families, 1, 0.1, 1)
    assert 70 < len(held_out) < 130
    assert held_out != held_out_families(families, 2, 0.1, 1)
    assert held_out == held_out_families({**families, "new": 1}, 1, 0.1, 1) - {"new"}


def test_a_small_corpus_still_has_two_sides():
    assert len(held_out_families({"a": 1, "b": 1}, 0, 0.001, 8)) == 1
    assert len(held_out_families({"a": 1, "b": 1}, 0, 0.999, 8)) == 1


def test_one_program_cannot_be_split(tmp_path):
    source = write_files(tmp_path / "s", {"a.cbl": FIXED, "b.cbl": FIXED})
    assert "1 exact duplicate" in run(tmp_path / "w", "collect", "data-prep", "--source", source, expect=2).err


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, len(FIXED)), st.integers(0, 40), st.text("\n\t .'\"*>-01DéßCOPY", max_size=9)))
)
def test_a_damaged_program_never_crashes_the_reader(edits):
    text = FIXED
    for start, length, new in edits:
        text = text[:start] + new + text[start + length :]
    try:
        read = document(text)
    except (UnusableFile, UndecodableError):
        return
    for task in tasks_of(text) if read.kind == "program" else ():
        assert task.before + task.reference + task.after == read.text
