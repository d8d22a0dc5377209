"""A harness behaves as its program does. The values here are those of `cobc -x` on the whole program."""

import json
from pathlib import Path

import pytest

from hopperline.data.decode import decode
from hopperline.domains.cobol.execution.program import read_programs
from hopperline.domains.cobol.mining.miner import MinedParagraph
from hopperline.domains.cobol.syntax.tokens import Unminable
from hopperline.records import RawFile

from driving import rows, run
from mined import after, free_program, indented, mine, mined_task, mined_tasks
from programs import COBOL

FAULTS = Path(__file__).with_name("faults")
CONFIGURATION = "ENVIRONMENT DIVISION.\nCONFIGURATION SECTION.\n"


def text_of(path, encoding=""):
    return COBOL.corpus.read(RawFile(source="s", path=path.name, license=""), decode(path.read_bytes(), encoding)).text


def program(folder, encoding=""):
    (path,) = (FAULTS / folder).iterdir()
    return text_of(path, encoding)


def kept(results):
    return [name for name, each in results.items() if isinstance(each, MinedParagraph)]


def test_japanese_literals_are_told_apart():
    text = program("japanese-literals")
    assert [after(mine(text)["HANTEI"], {"TENSU": n})["KUBUN"] for n in (90, 60)] == ["'合格'", "'再試'"]
    task = mined_task(text, "HANTEI")
    swapped = task.reference.replace("合格", "@").replace("再試", "合格").replace("@", "再試")
    assert [COBOL.score(task, each).passed for each in (task.reference, swapped)] == [True, False]


def test_japanese_names_are_mined_and_an_answer_may_use_them():
    task = mined_task(program("japanese-names"), "判定処理")
    assert COBOL.score(task, indented("MOVE '再試' TO 区分\nIF 点数 >= 61 MOVE '合格' TO 区分.")).passed
    assert "'得点' is not defined" in COBOL.score(task, indented("MOVE 1 TO 得点.")).reason


@pytest.mark.parametrize("word", ["Größe", "Привет", "αβγ", "한국", "हिन्दी"])
def test_a_literal_in_any_script_is_held_as_it_is_written(word):
    text = free_program("01 A PIC 9.\n01 T PIC X(20).", f"P.\n  IF A > 4 MOVE '{word}' TO T ELSE MOVE 'NO' TO T.")
    assert after(mine(text, "free")["P"], {"A": 5})["T"] == f"'{word}'"


@pytest.mark.parametrize("name", ["cp277", "IBM-277"])
def test_a_source_may_name_its_ebcdic_code_page(name, tmp_path):
    run(tmp_path, "collect", "--source", FAULTS / "cp277", settings={"collect.encoding": name})
    (row,) = rows(tmp_path / "01-collect/files.jsonl")
    mined = mine(program("cp277", row["encoding"]))["VELG-SONE"]
    assert after(mined, {"NAVN": "ØSTFOLD"})["KORT"] == "'SØR'"


def test_a_nested_program_inherits_the_decimal_comma():
    mined = mine(program("nested-decimal-comma"))["ZUSCHLAG"]
    assert after(mined, {"GRAMM": 900, "PORTO": 10})["PORTO"] == "12.50"


def test_a_nested_program_sees_global_fields():
    assert after(mine(program("nested-global"))["STACK-THEM"], {"CRATES": 130})["PALLETS"] == "6"


def test_debugging_lines_run_only_in_debugging_mode():
    text = program("debugging-mode")
    assert after(mine(text)["FIRE-BATCH"], {"BRICKS": 10})["FIRED"] == "532"
    assert after(mine(text.replace(" WITH DEBUGGING MODE", ""))["FIRE-BATCH"], {"BRICKS": 10})["FIRED"] == "32"
    task = mined_task(text, "FIRE-BATCH")
    assert COBOL.score(task, task.reference).passed


def test_a_declarative_handles_its_files_errors():
    mined = mine(program("declaratives"))["OPEN-RAIN"]
    failed, opened = (after(mined, {"TRIES": 0}, {"RAIN-FS": status}) for status in ("35", "00"))
    assert [(each["FAULTS"], each["TRIES"]) for each in (failed, opened)] == [("1", "101"), ("0", "0")]


def test_comments_in_sql_are_not_sql():
    text = program("sql-comments")
    assert len(kept(mine(text))) == 6
    for name, comment in [("WITH-REMARK", "-- the tree's whole crop"), ("OLD-FILTER", "--  AND KG = :CROP-KG")]:
        task = mined_task(text, name)
        assert comment in task.reference
        assert COBOL.score(task, task.reference.replace(comment, "")).passed
    assert after(mine(text)["PLAIN-REMARK"], {}, {"CROP-KG": 5, "UNKNOWNS": 7})["TOTAL-KG"] == "12"


def test_keyed_tables_are_sorted_and_within_their_limits_so_a_serial_search_passes():
    text = program("search-all-odo")
    for given in (case.input.given for case in mine(text)["HALVING"].suite.cases):
        keys = [given[f"ZONE-NO({n})"] for n in range(1, 5)]
        assert keys == sorted(set(keys))
        assert "1" <= given["ZONE-COUNT"] <= "4"
    task = mined_task(text, "HALVING")
    assert "ZONE-COUNT = " in task.prompt
    assert COBOL.score(task, indented("SET ZX TO 1") + task.reference.replace("SEARCH ALL", "SEARCH")).passed


@pytest.mark.parametrize(
    ("folder", "names"),
    [
        ("decimal-comma-inputs", {"EINSTUFEN", "GRENZE"}),
        ("field-named-current-date", {"TAKE-DUE-DATE", "READ-CLOCK"}),
        ("replace-statement", {"PRICE-IT", "PICK-LANE"}),
    ],
)
def test_both_paragraphs_are_kept(folder, names):
    assert set(kept(mine(program(folder)))) >= names


def test_a_fillers_conditions_are_inputs():
    assert len({case.path for case in mine(program("filler-88"))["LET-WATER-IN"].suite.cases}) == 2


def test_replacing_leaves_part_of_a_word_alone_in_prompts_too():
    book = "01 AMT PIC 99.\n01 WS-AMT-DUE PIC 99.\n"
    text = free_program("COPY BK REPLACING ==AMT== BY ==TOTAL==.", "P.\n  ADD TOTAL 3 TO WS-AMT-DUE.")
    prompt = mined_task(text, "P", format="free", BK=book).prompt
    assert "01 TOTAL PIC 99.\n01 WS-AMT-DUE PIC 99." in prompt


def test_statements_may_be_copied_and_replaced():
    code = "REPLACE ==RATE== BY ==3==.\nP.\n  ADD RATE TO A\n  COPY TWICE REPLACING ==X== BY ==A==.\n  .\n"
    text, books = free_program("01 A PIC 999.", code), {"TWICE": "COMPUTE X = X * 2\n"}
    assert after(mine(text, "free", **books)["P"], {"A": 10})["A"] == "26"
    task = mined_task(text, "P", format="free", **books)
    assert COBOL.score(task, task.reference).passed


@pytest.mark.parametrize("verb", ["COMMIT", "ROLLBACK"])
def test_a_lone_verb_is_a_statement_and_an_answer_is_not_cut_there(verb):
    text = free_program("01 A PIC 99.", f"P.\n  ADD 1 TO A.\n  {verb}.\n  MULTIPLY 2 BY A.")
    task = mined_task(text, "P", format="free")
    assert list(mine(text, "free")) == ["P"]
    assert COBOL.score(task, task.reference).passed


@pytest.mark.parametrize(
    ("environment", "code", "given", "result"),
    [
        (
            "OBJECT-COMPUTER. X PROGRAM COLLATING SEQUENCE IS E.\nSPECIAL-NAMES. ALPHABET E IS EBCDIC.",
            "T < '0'",
            "A",
            1,
        ),
        ("SOURCE-COMPUTER. X.", "T < '0'", "A", 2),
        ("SPECIAL-NAMES. CLASS VOWEL IS 'A' 'E' 'O'.", "T IS VOWEL", "O", 1),
        ("SPECIAL-NAMES. SYMBOLIC CHARACTERS BIG-A IS 66.", "T = BIG-A", "A", 1),
    ],
)
def test_the_environment_division_is_honoured(environment, code, given, result):
    body = f"P.\n  IF {code} ADD 1 TO N ELSE ADD 2 TO N."
    text = free_program("01 T PIC X.\n01 N PIC 9.", body, f"{CONFIGURATION}{environment}\n")
    assert after(mine(text, "free")["P"], {"T": given, "N": 0})["N"] == str(result)


@pytest.mark.parametrize(("card", "result"), [("CBL TRUNC(STD)\n", "0"), ("CBL TRUNC(BIN)\n", "10000")])
def test_the_trunc_option_is_honoured(card, result):
    text = card + free_program("01 A PIC S9(4) COMP.\n01 B PIC 9.", "P.\n  COMPUTE A = A + B.")
    assert after(mine(text, "free")["P"], {"A": 9999, "B": 1})["A"] == result


def test_nested_arithmetic_is_right_under_ibm():
    text = free_program("01 A PIC 999.\n01 B PIC 9.\n01 D PIC 99.", "P.\n  COMPUTE A = A + (B - 2) * 3 * D.")
    assert after(mine(text, "free")["P"], {"A": 10, "B": 4, "D": 30})["A"] == "190"


@pytest.mark.parametrize(
    ("before", "environment", "code", "reason"),
    [
        ("CBL INTDATE(LILIAN)\n", "", "ADD 1 TO A.", "compiler option that GnuCOBOL lacks"),
        ("", "SPECIAL-NAMES. SWITCH-1 ON STATUS IS LOUD.", "IF LOUD ADD 1 TO A.", "external switch"),
        ("", "", "\n>>IF X DEFINED\n  ADD 1 TO A\n>>END-IF\n  ADD 2 TO A.", "conditional compilation"),
        ("", "", "ALTER Q TO PROCEED TO P ADD 1 TO A.\nQ. GO TO P.", "ALTER statement"),
    ],
)
def test_what_cannot_be_honoured_rejects_the_paragraph_with_that_reason(before, environment, code, reason):
    text = before + free_program("01 A PIC 99.", f"P.\n  {code}", environment and f"{CONFIGURATION}{environment}\n")
    assert mine(text, "free")["P"].reason == reason


def test_copybooks_that_multiply_are_refused():
    books = {f"B{n}": f"COPY B{n + 1}.\n" * 10 for n in range(12)} | {"B12": "01 A PIC 9.\n"}
    with pytest.raises(Unminable, match="copybooks expand to too much text"):
        read_programs(free_program("COPY B0.", "P.\n  ADD 1 TO A."), "free", books)


def test_a_draft_is_never_judged_and_prose_is_not_the_answer():
    folder = FAULTS / "answers"
    tasks = mined_tasks(
        text_of(folder / "MARINA"), **{name: text_of(folder / name) for name in ("BERTHREC", "POWERREC")}
    )
    passed = []
    for row in map(json.loads, (folder / "answers.jsonl").read_text().splitlines()):
        task = next(each for each in tasks if each.origin.name == "MOORING" and row["id"].startswith(each.kind))
        completion = row["completion"].replace("1095", task.expected["BERTH-FEE"] if task.kind == "predict" else "")
        passed.append(COBOL.score(task, completion).passed)
    assert passed == [True, False, False, True, True, True, True, True]


@pytest.mark.parametrize(
    ("data", "environment", "ending"),
    [
        ("01 C PIC 9.\n01 TIMESTAMP PIC 9.", "", " MOVE 1 TO C TIMESTAMP."),
        ("01 R PIC X.\n01 S REDEFINES R PIC X.\n01 U REDEFINES S PIC X.", "", " MOVE 'A' TO U."),
        ("", "OBJECT-COMPUTER. X PROGRAM COLLATING SEQUENCE IS OWN.\nSPECIAL-NAMES. OWN IS 'ABCÆØÅ'.\n", "."),
        ("", "", "\nP-EXIT. EXIT."),
    ],
    ids=["names that only GnuCOBOL reserves", "a second REDEFINES", "an alphabet of 1974", "no full stop"],
)
def test_what_a_mainframe_accepts_is_mined(data, environment, ending):
    code = f"P.\n  ADD 3 TO N{ending}"
    text = free_program(f"01 N PIC 9.\n{data}", code, environment and CONFIGURATION + environment)
    assert after(mine(text, "free")["P"], {"N": 4})["N"] == "7"
