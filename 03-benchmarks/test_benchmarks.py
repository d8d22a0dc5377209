import pytest

from hopperline.data.decontamination import contains_answer, find_overlaps

from driving import receipt, rows, run, write_files
from programs import (
    CICS,
    COBOL,
    FIXED,
    FREE,
    RATES,
    TEXT_KINDS,
    distinct,
    flaw_of,
    is_complete,
    numbered,
    task_for,
    tasks_of,
)

STAGES = ("collect", "data-prep", "benchmarks")
FORMS = {"fixed": FIXED, "free": FREE, "lower": FIXED.lower(), "mixed": FREE.title(), "numbered": numbered(FIXED)}


def suite(workdir, name):
    return rows(workdir / f"03-benchmarks/{name}.jsonl")


def test_every_suite_comes_from_the_validation_side_and_its_references_earn_the_full_reward(prepared):
    held_out = {row["path"] for row in rows(prepared / "02-data-prep/val.jsonl")}
    names = {path.stem for path in (prepared / "03-benchmarks").glob("*.jsonl")}
    assert names == {"perplexity", "complete", "repair", "predict", "exercise", *TEXT_KINDS}
    assert {row["path"] for row in suite(prepared, "perplexity")} == held_out
    for name in names - {"perplexity"}:
        tasks = list(COBOL.read_tasks(prepared / f"03-benchmarks/{name}.jsonl"))
        assert 0 < len({task.id for task in tasks}) == len(tasks) <= 8
        assert name == "exercise" or {task.origin.path for task in tasks} <= held_out
        assert all(COBOL.score(task, task.reference).reward == 1 for task in tasks)


@pytest.mark.parametrize("form", FORMS)
def test_no_prompt_holds_its_answer_in_any_letter_case(form):
    tasks = tasks_of(FORMS[form])
    assert {task.kind for task in tasks} == set(TEXT_KINDS)
    for task in tasks:
        assert task.reference.strip().lower() not in task.prompt.lower()
    whole = task_for(FORMS[form], "PROCEDURE DIVISION", "program_completion")
    assert whole.prompt.upper().endswith("PROCEDURE DIVISION.\n")
    assert "include 100-MAIN, 300-TOTAL, 400-SHOW." in task_for(FORMS[form], "200-TAX").prompt


def test_an_answer_is_found_in_a_prompt_whatever_its_case_or_spacing():
    assert contains_answer("      * was: move  a\n to B\n", "  MOVE A TO B.\n")
    assert not contains_answer("MOVE A TO C.", "MOVE A TO B.")


def test_a_task_whose_answer_stands_earlier_in_its_program_is_dropped(tmp_path):
    again = "       AGAIN.\n           display r{}.\n"
    source = write_files(tmp_path / "s", {f"{n}.cbl": distinct(n, extra=again.format(n)) for n in range(3)})
    run(tmp_path / "w", *STAGES, "--source", source)
    assert "AGAIN" not in {task["origin"]["name"] for task in suite(tmp_path / "w", "paragraph_completion")}
    assert receipt(tmp_path / "w", "03-benchmarks")["counts"]["dropped"]["prompt holds its answer"]


@pytest.mark.parametrize("form", FORMS)
def test_a_paragraph_task_keeps_the_code_after_it_so_its_reference_compiles(form):
    task = task_for(FORMS[form], "200-TAX")
    assert "400-SHOW." in task.after.upper()
    assert flaw_of(task) is None
    assert "is not defined" in flaw_of(task.model_copy(update={"after": ""}))[1]


def test_fixed_format_is_compiled_as_fixed():
    task = task_for(FIXED, "200-TAX")
    assert (task.format, flaw_of(task)) == ("fixed", None)
    assert flaw_of(task.model_copy(update={"format": "free"}))


@pytest.mark.parametrize("text", [FIXED, FREE])
@pytest.mark.parametrize("header", ["NEXT-ONE.", "end-of-job section.", "900-EXIT. EXIT.", "END PROGRAM INVOICE."])
def test_an_answer_is_cut_at_the_next_header(text, header):
    task = task_for(text, "300-TOTAL")
    completion = f"{task.reference}{'       ' if text is FIXED else ''}{header}\n           NOT COBOL AT ALL\n"
    score = COBOL.score(task, completion)
    assert (score.answer, score.reward) == (task.reference, 1)
    assert is_complete(task, completion)
    assert not is_complete(task, task.reference)


def test_a_word_alone_on_a_line_is_not_always_a_header():
    answer = "           IF WS-NET > 0\n             MOVE 1 TO\n             WS-GROSS.\n           EXIT.\n"
    assert COBOL.score(task_for(FIXED, "300-TOTAL"), answer).answer == answer


def test_a_prompt_fits_its_budget_and_still_shows_the_fields_that_the_answer_uses():
    filler = "".join(f"       01  UNUSED-{n} PIC X.\n" for n in range(200))
    task = task_for(
        FIXED.replace("       COPY", filler + "       COPY"), "200-TAX", "copybook_usage", max_prompt_chars=700
    )
    assert len(task.prompt) <= 700
    assert task.prompt.endswith("      * Works out the tax.\n       200-TAX.\n")
    assert all(word in task.prompt for word in ("WS-NET", "RATE-STANDARD", "RATE-REDUCED", "400-SHOW"))
    assert task.copybook_fields == ["RATE-STANDARD"]


def test_the_nearest_copybook_wins_and_may_be_nested_or_in_the_other_format():
    books = {
        "far/away/RATES.CPY": "       01  WRONG PIC X.\n",
        "rates.cpy": "copy 'lib/inner.cpy'.\n",
        "inner.cpy": RATES,
    }
    task = task_for(FIXED, "200-TAX", books=books)
    assert sorted(task.copybooks) == ["INNER", "RATES"]
    assert flaw_of(task) is None


def test_a_program_with_cics_and_sql_compiles_and_its_prompt_keeps_the_real_statements():
    task = task_for(CICS, "100-MAIN")
    assert "EXEC CICS" in task.reference
    assert flaw_of(task) is None
    assert "not defined" in COBOL.score(task, task.reference.replace("EIBAID", "NO-SUCH")).reason


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("INVOICE.\n       DATA", "INVOICE\n       DATA"),
        ("       DATA DIV", "       AUTHOR. COPY CENTRE.\n           THESE INCLUDE ALL.\n       DATA DIV"),
        ("       COPY RATES.", "       COPY RATES.\n       COPY SCREENIO."),
        ("           STOP RUN.", "           STOP RUN.".ljust(72) + "CHG 2019-03"),
        ("           STOP RUN.", "           STOP RUN.".ljust(72) + "V1.2 JB."),
        ("           STOP RUN.", "           DISPLAY SQLCODE."),
        ("       IDENT", "CBL APOST\n       IDENT"),
    ],
)
def test_what_a_mainframe_accepts_still_compiles(old, new):
    task = task_for(FIXED.replace(old, new), "200-TAX")
    assert (task.format, flaw_of(task)) == ("fixed", None)


def test_overlap_is_eight_lines_or_the_whole_of_a_shorter_answer():
    text = [f"line {n}" for n in range(20)]
    answers = {
        "eight": ["a", *text[3:11]],
        "seven": ["a", "b", *text[3:10]],
        "whole": text[5:7],
        "part": [text[5], "z"],
    }
    assert find_overlaps(answers.items(), [text]) == {"eight", "whole"}


def test_an_answer_that_is_also_on_the_training_side_is_dropped(tmp_path):
    shared = "       ABEND.\n           DISPLAY 'ABEND'\n           MOVE 16 TO RETURN-CODE.\n"
    source = write_files(tmp_path / "s", {f"{n}.cbl": distinct(n, extra=shared) for n in range(6)})
    run(tmp_path / "w", *STAGES, "--source", source)
    assert "ABEND" not in {task["origin"]["name"] for task in suite(tmp_path / "w", "paragraph_completion")}


def test_a_suite_with_no_tasks_is_a_warning_unless_it_was_named(tmp_path):
    source = write_files(tmp_path / "s", {"unused.cpy": RATES, **{f"{n}.cbl": distinct(n) for n in range(3)}})
    assert "Leaving out the suite copybook_usage" in run(tmp_path / "all", *STAGES, "--source", source).err
    failed = run(
        tmp_path / "w", *STAGES, "--source", source, settings={"benchmarks.suites": "copybook_usage"}, expect=2
    )
    assert "copybook_usage.jsonl has no tasks" in failed.err
    assert not (tmp_path / "w/03-benchmarks").exists()
    run(tmp_path / "w", *STAGES, "--source", source, settings={"benchmarks.suites": "perplexity,paragraph_completion"})
    assert list(receipt(tmp_path / "w", "03-benchmarks")["counts"]["suites"]) == ["perplexity", "paragraph_completion"]


def test_a_corpus_with_no_copybooks_leaves_that_suite_out_and_says_so(tmp_path):
    source = write_files(tmp_path / "s", {f"{n}.cbl": distinct(n) for n in range(3)})
    assert "Leaving out the suite copybook_usage" in run(tmp_path / "w", *STAGES, "--source", source).err


@pytest.mark.parametrize("seed", range(3))
def test_a_cap_on_programs_passes_over_those_that_give_no_task(tmp_path, seed):
    idle = {f"I{n}.cbl": distinct(n).replace("ADD", "MOVE").replace(f"DISPLAY R{n}", "CONTINUE") for n in range(1, 15)}
    useful = {f"U{n}.cbl": distinct(n) for n in range(20, 26)}
    settings = {"seed": seed, "data.val_fraction": 0.6, "benchmarks.suites": "repair", "mining.max_programs": 1}
    run(tmp_path / "w", *STAGES, "--source", write_files(tmp_path / "s", idle | useful), settings=settings)
    (mined,) = {row["origin"]["path"] for row in rows(tmp_path / "w/03-benchmarks/repair.jsonl")}
    assert mined in useful
