import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from hopperline.domains.cobol.execution.host import build_host
from hopperline.domains.cobol.toolchain.installation import write_word_list

from driving import CPU_STAGES, ROOT, receipt, rows, run, run_arguments
from mined import BATCH, expected_results, free_program, indented, mined_task
from programs import COBOL

GNUCOBOL_3_2 = Path(sys.prefix) / "gnucobol-3.2" / "bin"
# Each paragraph's result depends on a setting that 3.2 changed for IBM's dialect.
LAYOUTS = free_program(
    """\
01 N PIC 9.
01 UNSET PIC 9(3).
01 RIGHT-HAND PIC X(6) JUSTIFIED RIGHT VALUE 'AB'.
01 ALIGNED. 05 FILLER PIC X. 05 WIDE PIC S9(9) COMP SYNC. 05 FILLER PIC X. 05 WIDER PIC S9(9) COMP SYNC RIGHT.
01 FILLED PIC 9 VALUE 2.
01 VARYING-RECORD. 05 CELL PIC X OCCURS 1 TO 5 DEPENDING ON FILLED. 05 TAIL PIC X.
01 SHORT-FIELD PIC X.
01 LONG-FIELD REDEFINES SHORT-FIELD PIC X(2).
01 RESULT PIC 9(4).""",
    """\
SHOW-UNSET.
  IF N > 4 DISPLAY UNSET ELSE DISPLAY RIGHT-HAND '.'.
MEASURE.
  IF N > 4 MOVE LENGTH OF ALIGNED TO RESULT ELSE MOVE N TO RESULT.
SET-TAIL.
  IF N > 4 MOVE 'T' TO TAIL ELSE MOVE 'U' TO TAIL.
SET-CELL.
  IF N > 2 MOVE 'C' TO CELL(N - 2) ELSE MOVE 'D' TO CELL(1).""",
)


def reserved_words(folder, dialect):
    """Whether each is implemented, and whether it is reserved only in its context."""
    listed = subprocess.check_output(["cobc", f"-std={dialect}", "--list-reserved"], cwd=folder, text=True)
    return dict(re.findall(r"(?m)^([\w-]+) +((?:Yes|No)(?: \(Context)?)", listed.partition("\nExtra ")[0]))


@pytest.mark.parametrize("dialect", ["ibm", "mf"])
def test_a_shortened_word_list_keeps_the_meaning_of_every_word_that_the_source_has(dialect, tmp_path):
    whole = reserved_words(tmp_path, dialect)
    for half in (list(whole)[::2], list(whole)[1::2]):
        write_word_list(tmp_path, dialect, "(1:2),".join(half).lower())
        shortened = reserved_words(tmp_path, dialect)
        assert len(shortened) < len(whole)
        assert [shortened[word] for word in half] == [whole[word] for word in half]


def test_an_answer_may_use_a_synonym_that_only_the_dialects_word_list_has():
    task = mined_task(BATCH, "WORK-OUT-FEE")
    assert "ZEROES" not in task.harness.source([task.reference])
    assert COBOL.score(task, indented("move zeroes to fee") + task.reference).passed


def test_a_harness_asks_for_no_executable_stack_which_glibc_2_41_would_refuse():
    harness = mined_task(BATCH, "WORK-OUT-FEE").harness
    with build_host(harness.source([""]), harness, COBOL.sandbox) as host:
        headers = subprocess.check_output(["readelf", "--program-headers", "--wide", host.folder / "harness.so"])
    assert re.findall(rb"GNU_STACK(?: +0x\w+){5} (\w+)", headers)[-1:] == [b"RW"]


def test_a_stage_warns_when_its_tasks_were_built_with_another_release_of_the_compiler(prepared_copy):
    file, written = prepared_copy / "03-benchmarks/receipt.json", receipt(prepared_copy, "03-benchmarks")
    own = written["versions"]["cobc"]
    for seed, (built_with, warns) in enumerate([(f"{own}.1", False), ("3.0.0", True)]):
        written["versions"] |= {"cobc": built_with, "sandbox": "Landlock 1, seccomp and resource limits"}
        file.write_text(json.dumps(written))
        said = run(prepared_copy, "rl-prompts", settings={"rl_prompts.max_tasks": 20 + seed}).err
        assert "05-rl-prompts: finished" in said
        assert ("were built with" in said) == warns
    assert f"The tasks of 03-benchmarks were built with cobc 3.0.0, and this machine has {own}" in said


def under_3_2(*arguments):
    environment = os.environ | {"PATH": f"{GNUCOBOL_3_2}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.slow
def test_the_cpu_stages_run_under_gnucobol_3_2(tmp_path):
    under_3_2("-m", "hopperline", *run_arguments(tmp_path, *CPU_STAGES))
    assert receipt(tmp_path, "03-benchmarks")["versions"]["cobc"].startswith("3.2")
    assert {row["kind"] for row in rows(tmp_path / "03-benchmarks/complete.jsonl")} == {"complete"}


@pytest.mark.slow
@pytest.mark.parametrize(("dialect", "paragraphs"), [("ibm", 4), ("mf", 4), ("gnucobol", 2)])
def test_gnucobol_3_2_lays_out_and_fills_storage_as_3_1_does(dialect, paragraphs):
    script = f"import mined; print(mined.expected_results({LAYOUTS!r}, {dialect!r}))"
    own = expected_results(LAYOUTS, dialect)
    assert len(own) == paragraphs
    assert under_3_2("-c", script) == f"{own}\n"
