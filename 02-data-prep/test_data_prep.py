import json
import random
import re

import pytest

from hopperline.data.split import held_out_families

from driving import ROOT, prepare, rows, run, sides, write_files
from programs import FIXED, FREE, RATES, distinct, document, flaw_of, numbered, tasks_of

JCL = "//PAY JOB (1),'PAY'\n//S1 EXEC PGM=PAY\n//IN DD DSN=A.B,DISP=SHR\n//OUT DD SYSOUT=*\n//SYSIN DD DUMMY\n"
COBOLEVAL = ROOT.parent / "shared/data/coboleval/CobolEval.jsonl"
OTHERS = {f"p{number}.cbl": distinct(number) for number in range(6)}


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


def test_code_that_runs_past_column_72_is_not_cut_off():
    long = FIXED.replace("'TAX: '", f"'{'TAX ' * 20}'")
    assert "' WS-TAX.\n" in document(long).text
    assert all(flaw_of(task) is None for task in tasks_of(long))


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


def shaped(number):
    """Its statements differ from the others' even when names are ignored."""
    draw = random.Random(number)
    forms = [
        "ADD {} TO {}",
        "MOVE {} TO {}",
        "SUBTRACT {} FROM {}",
        "DISPLAY {} {}",
        "COMPUTE {} = {} * 2",
        "IF {} > {} EXIT",
    ]
    names = [f"F{number}-{n}" for n in range(6)]
    return distinct(
        number, extra="".join(f"           {draw.choice(forms).format(*draw.sample(names, 2))}.\n" for _ in range(40))
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_renamed_renumbered_copy_in_another_case_never_crosses_the_split(tmp_path, seed):
    originals = {f"p{n}.cbl": shaped(n) for n in range(8)}
    copies = {f"q{n}.cbl": numbered(re.sub(r"\b([FRWMP])(\d)", r"NEW-\1\2", shaped(n))).lower() for n in range(8)}
    train, val, _ = prepare(tmp_path, originals | copies, seed=seed)
    assert val
    assert not {path[1] for path in train} & {path[1] for path in val}


def estates(tmp_path, counts, **settings):
    first = 0
    sources = []
    for name, count in counts.items():
        write_files(tmp_path / name, {f"{name}{n}.cbl": shaped(n) for n in range(first, first + count)})
        first += count
        sources.append(f'{{location="{tmp_path / name}", own=false, license="MIT"}}')
    run(tmp_path / "w", "collect", "data-prep", settings={"collect.sources": f"[{', '.join(sources)}]", **settings})
    return sides(tmp_path / "w")


def test_adding_a_source_moves_no_other_file(tmp_path):
    before = estates(tmp_path, {"a": 12})
    after = estates(tmp_path, {"a": 12, "b": 12})
    assert [{path for path in side if path[0] == "a"} for side in after] == [set(side) for side in before]


def test_the_split_can_be_by_repository(tmp_path):
    train, val, _ = estates(tmp_path, dict.fromkeys("abcd", 3), **{"data.split_by": "repository"})
    assert len(val) in (3, 6)
    assert not {path[0] for path in train} & {path[0] for path in val}


def test_no_public_source_swamps_the_mix(tmp_path):
    train, _, dropped = estates(tmp_path, {"a": 60, "b": 6, "c": 6})
    assert 0.4 < sum(path[0] == "a" for path in train) / len(train) <= 0.5
    assert {(path[0], row["reason"]) for path, row in dropped.items()} == {("a", "beyond data.max_source_share")}


def test_a_source_marked_as_a_benchmark_keeps_its_copies_out(tmp_path):
    eval_set = write_files(tmp_path / "exam", {"question.cbl": shaped(0)})
    own = write_files(tmp_path / "own", {f"p{n}.cbl": shaped(n).lower() for n in range(5)})
    sources = f'[{{location="{own}"}}, {{location="{eval_set}", benchmark=true}}]'
    run(tmp_path / "w", "collect", "data-prep", settings={"collect.sources": sources})
    dropped = sides(tmp_path / "w")[2]
    assert {path: row["reason"] for path, row in dropped.items()} == dict.fromkeys(
        ["p0.cbl", "question.cbl"], "public benchmark"
    )


@pytest.mark.skipif(not COBOLEVAL.exists(), reason="needs a copy of COBOLEval beside the checkout")
def test_every_coboleval_task_is_kept_out_under_any_name(tmp_path):
    copies = {f"x{n}.cbl": task["prompt"].lower() for n, task in enumerate(rows(COBOLEVAL))}
    _, _, dropped = prepare(tmp_path, OTHERS | copies)
    assert {path: row["reason"] for path, row in dropped.items()} == dict.fromkeys(copies, "public benchmark")
