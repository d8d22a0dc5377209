"""Each input at ten times its usual size, and past its limit, under a cap on memory and time."""

import gzip
import json
import subprocess
import sys
import zipfile

import pytest

from driving import CPU_STAGES, receipt, rows, run_arguments, write_files
from programs import distinct

pytestmark = pytest.mark.rehearsal
MEMORY, QUICK, SLOW = 2 * 2**30, 30, 240
"""Bytes, and CPU seconds for a refusal and for the work, each of one process."""
HEAD = "IDENTIFICATION DIVISION.\nPROGRAM-ID. BIG.\nDATA DIVISION.\nWORKING-STORAGE SECTION.\n01 N PIC 9(6).\n"
SOME = {f"P{number}.cbl": distinct(number) for number in range(12)}
PREPARE = CPU_STAGES[:2]


def capped(*arguments, seconds=QUICK, expect=0):
    limits = ["prlimit", f"--data={MEMORY}", f"--cpu={seconds}", "--"]
    command = [*limits, sys.executable, "-m", "hopperline", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=10 * seconds)
    assert (done.returncode, "Traceback" in done.stderr) == (expect, False), done.stderr[-2000:]
    return done.stdout + done.stderr


@pytest.fixture
def prepare(tmp_path):
    def prepare(source, stages=PREPARE, recipe="smoke", settings=None, **caps):
        if isinstance(source, dict):
            source = write_files(tmp_path / "source", source)
        arguments = run_arguments(tmp_path / "w", *stages, "--source", source, recipe=recipe, settings=settings)
        return capped(*arguments, **caps)

    return prepare


def kept(tmp_path):
    return sum(len(rows(tmp_path / f"w/02-data-prep/{side}.jsonl")) for side in ("train", "val"))


def why_dropped(tmp_path, path):
    (row,) = (row for row in rows(tmp_path / "w/02-data-prep/dropped.jsonl") if row["path"] == path)
    return f"{row['reason']}: {row['detail']}"


def long_program(paragraphs):
    return f"{HEAD}PROCEDURE DIVISION.\n" + "".join(
        f"STEP-{n}.\n"
        + "".join(f"    IF N > {n}\n        ADD {n * each} TO N\n    END-IF\n" for each in range(8))
        + ".\n"
        for n in range(paragraphs)
    )


def test_a_recipe(tmp_path):
    sources = "".join(f'[[collect.sources]]\nlocation = "/code/{number}"\n' for number in range(500))
    files = {"many.toml": sources, "large.toml": "# x\n" * 10**7, "deep.toml": "seed = " + "[" * 10**5}
    write_files(tmp_path, files)
    assert "/code/499" in capped("recipes", tmp_path / "many.toml")
    assert "which is the limit" in capped("recipes", tmp_path / "large.toml", expect=2)
    assert "Cannot read the recipe" in capped("recipes", tmp_path / "deep.toml", expect=2)


def test_a_program_of_50_000_lines_is_kept_and_a_file_of_3_gb_is_dropped_unread(prepare, tmp_path):
    with (write_files(tmp_path / "source", SOME | {"LONG.cbl": long_program(2000)}) / "HUGE.cbl").open("wb") as file:
        file.truncate(3 * 2**30)
    prepare(tmp_path / "source", seconds=SLOW)
    assert kept(tmp_path) == len(SOME) + 1
    assert "large" in why_dropped(tmp_path, "HUGE.cbl")


def test_an_archive_of_5_000_programs(prepare, tmp_path):
    with zipfile.ZipFile(tmp_path / "code.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(5000):
            archive.writestr(f"{number % 50}/P{number}.cbl", distinct(number))
    prepare(tmp_path / "code.zip", seconds=SLOW)
    assert kept(tmp_path) + len(rows(tmp_path / "w/02-data-prep/dropped.jsonl")) == 5000


def test_an_archive_and_a_table_that_expand_to_3_gb(prepare, tmp_path):
    with zipfile.ZipFile(tmp_path / "code.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(100):
            archive.writestr(f"P{number}.cbl", b" " * 4_000_000)
    (tmp_path / "code.jsonl.gz").write_bytes(gzip.compress((b" " * 1023 + b"\n") * 2**16) * 48)
    for name in ("code.zip", "code.jsonl.gz"):
        assert "collect.max_expansion" in prepare(tmp_path / name, expect=2)


@pytest.mark.parametrize(
    ("recipe", "name"), [("smoke", "rows.jsonl"), *(("language-cpu", f"rows.{it}") for it in ("jsonl", "json", "csv"))]
)
def test_a_table_whose_one_line_is_3_gb(prepare, tmp_path, recipe, name):
    with (tmp_path / name).open("wb") as file:
        file.write(b"[" if name.endswith("json") else b"{")
        file.truncate(3 * 2**30)
    assert "which is the limit" in prepare(tmp_path / name, recipe=recipe, expect=2)


def verify(tmp_path, old, new, expect):
    write_files(tmp_path, {"old.cbl": old, "new.cbl": new})
    options = ("--json", *(("--source", tmp_path / "books") if (tmp_path / "books").exists() else ()))
    said = capped("verify", tmp_path / "old.cbl", tmp_path / "new.cbl", *options, seconds=SLOW, expect=expect)
    return [json.loads(line) for line in said.splitlines() if line.startswith("{")]


@pytest.mark.parametrize(("depth", "copies", "cause"), [(38, 1, None), (400, 1, "deep"), (30, 10, "too much text")])
def test_copybooks_that_nest_or_multiply(tmp_path, depth, copies, cause):
    books = {f"C{n}.cpy": f"01 F{n} PIC X({n + 1}).\n" + f"COPY C{n + 1}.\n" * copies for n in range(depth)}
    write_files(tmp_path / "books", books | {f"C{depth}.cpy": "01 RATE PIC 99.\n"})
    old, new = (f"{HEAD}COPY C0.\nPROCEDURE DIVISION.\nWORK.\nCOMPUTE N = RATE + {n}.\n" for n in (1, 2))
    (found,) = verify(tmp_path, old, new, expect=5 if cause else 4)
    assert cause in found["reason"] if cause else found["verdict"] == "differs"


NESTED = {
    "ifs": "IF N > 1\n" * 3000 + "ADD 1 TO N.\n",
    "brackets": "COMPUTE N =\n" + "(\n" * 3000 + "N + 1\n" + ")\n" * 3000 + ".\n",
    "conditions": "IF N > 1\n" + "OR N = 2\n" * 300 + "ADD 1 TO N.\n",
}


@pytest.mark.parametrize("shape", NESTED)
def test_a_paragraph_that_is_very_deeply_nested_costs_only_itself(tmp_path, shape):
    simple = "SIMPLE.\nIF N > 5\n ADD {} TO N\nEND-IF.\n"
    old, new = (f"{HEAD}PROCEDURE DIVISION.\nDEEP.\nADD {n} TO N\n{NESTED[shape]}{simple.format(n)}" for n in (1, 2))
    verdicts = {row["paragraph"]: row["verdict"] for row in verify(tmp_path, old, new, expect=4)}
    assert verdicts["SIMPLE"] == "differs" and verdicts["DEEP"] != "same"


def test_a_file_of_100_000_problems_and_one_of_2_000_000(prepare, tmp_path):
    for count in (10**5, 2 * 10**6):
        text = "question,answer,language\n" + "".join(
            f"What is {n} and {n % 7}?,{n + n % 7},en\n" for n in range(count)
        )
        (tmp_path / f"{count}.csv").write_text(text)
    assert "which is the limit" in prepare(tmp_path / "2000000.csv", recipe="language-cpu", expect=2)
    prepare(tmp_path / "100000.csv", recipe="language-cpu", seconds=SLOW)
    counts = receipt(tmp_path / "w", "02-data-prep")["counts"]
    assert counts["train"] + counts["val"] == 10**5


def test_a_workbook_of_20_000_rows_and_one_with_a_stray_cell_in_its_far_corner(prepare, tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    for row in [("question", "language"), *((f"What is {n} and 1?", "en") for n in range(20_000))]:
        book.active.append(row)
    book.save(tmp_path / "long.xlsx")
    book.active["XFD1048576"] = "x"
    book.save(tmp_path / "stray.xlsx")
    assert "XFD1048576" in prepare(tmp_path / "stray.xlsx", recipe="language-cpu", expect=2)
    prepare(tmp_path / "long.xlsx", recipe="language-cpu", seconds=SLOW)
    assert kept(tmp_path) == 20_000


def test_a_project_of_3_000_files_and_one_of_12_000(prepare, tmp_path):
    settings = {"code.files": "*.py", "code.test": "echo ok", "code.success": "ok", "data.min_lines": 1}
    files = {f"m{n}.py": f"def f{n}(x):\n    return x * {n} + {n % 13}\n" for n in range(12_000)}
    large, usual = (write_files(tmp_path / f"{n}", dict(list(files.items())[:n])) for n in (12_000, 3000))
    assert "10,000" in prepare(large, recipe="code-cpu", settings=settings, expect=2)
    assert "02-data-prep: finished" in prepare(usual, recipe="code-cpu", settings=settings, seconds=SLOW)


def test_answers_that_are_long_or_deep_fail_with_a_reason(prepared, tmp_path):
    tasks = prepared / "03-benchmarks/repair.jsonl"
    answers = ["           CONTINUE\n" * 2000, "MOVE 1 TO X\n" * 50_000, "x" * 10**6, "```\n" * 10**5, *NESTED.values()]
    lines = "".join(json.dumps({"id": rows(tasks)[0]["id"], "completion": each}) + "\n" for each in answers)
    write_files(tmp_path, {"answers.jsonl": lines})
    said = capped("score", "--tasks", tasks, "--completions", tmp_path / "answers.jsonl", seconds=SLOW)
    scores = [json.loads(line) for line in said.splitlines() if line.startswith("{")]
    assert len(scores) == len(answers) and all(each["reason"] and not each["passed"] for each in scores)
    write_files(tmp_path, {"long.jsonl": json.dumps({"id": rows(tasks)[0]["id"], "completion": "x\n" * 10**7})})
    assert "which is the limit" in capped("score", "--tasks", tasks, "--completions", tmp_path / "long.jsonl", expect=2)
