"""The rest of a mainframe estate, which `collect.documents` adds to the corpus."""

import json
import shutil

from hopperline.domains.cobol.corpus import CobolCorpus

from driving import receipt, rows, run, sides, write_files

FILES = {
    "pli/SIGNON.PLI": "SIGNON: PROC;\n/* Author: Pat Example */\nDCL PASSWORD CHAR(8) INIT('SWORDF1S');\n",
    "asm/EXIT01.asm": "EXIT01   CSECT\nPASSWD   DC    CL8'OPENSAYS'\n",
    "ddl/member.sql": "CREATE TABLE MEMBER (\n  ID INTEGER);\nCREATE USER CLERK IDENTIFIED BY 'TIGER123';\n",
    "rexx/TIDY": "/* REXX */\n/* mail ops@example.com */\nsay 'tidy'\n",
}
GLOBS = "*.pli,*.asm,*.sql,rexx/,*.md"


def prepare(folder, files, *stages):
    shutil.copytree(CobolCorpus.sample, folder / "s")
    padded = {name: text + "".join(f"{name} {n}\n" for n in range(5)) for name, text in files.items()}
    settings = {"collect.documents": GLOBS, "benchmarks.suites": "perplexity,paragraph_completion"}
    run(folder / "w", "collect", "data-prep", *stages, "--source", write_files(folder / "s", padded), settings=settings)
    train, val, _ = sides(folder / "w")
    return train, val


def test_other_languages_join_the_corpus_with_their_secrets_masked(tmp_path):
    train, val = prepare(tmp_path, FILES | {"notes.txt": "not asked for\n"})
    texts = {path: row["text"] for path, row in (train | val).items() if row["kind"] == "text"}
    assert texts.keys() == FILES.keys()
    assert not any(it in json.dumps(texts) for it in ("Pat Example", "SWORDF1S", "OPENSAYS", "TIGER123", "ops@"))
    assert "DCL PASSWORD CHAR(8) INIT('" in texts["pli/SIGNON.PLI"]


def test_a_paragraph_that_a_training_manual_quotes_is_no_benchmark(tmp_path):
    prepare(tmp_path / "a", {}, "benchmarks")
    first, *_ = tasks = rows(tmp_path / "a/w/03-benchmarks/paragraph_completion.jsonl")
    manuals = {f"manual{n}.md": "".join(f"Rule {n}.{m} says {n * m}.\n" for m in range(90)) for n in range(1, 4)}
    train, _ = prepare(
        tmp_path / "b", {name: text + first["reference"] for name, text in manuals.items()}, "benchmarks"
    )
    kept = {row["id"] for row in rows(tmp_path / "b/w/03-benchmarks/paragraph_completion.jsonl")}
    assert train.keys() & manuals.keys() and first["id"] not in kept and kept & {row["id"] for row in tasks}
    assert receipt(tmp_path / "b/w", "03-benchmarks")["counts"]["dropped"]["answer overlaps the training side"]
