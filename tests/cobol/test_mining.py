import random
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopperline.domains.cobol.execution.program import read_programs
from hopperline.domains.cobol.execution.values import Slot
from hopperline.domains.cobol.mining.miner import MinedParagraph
from hopperline.domains.cobol.syntax.tokens import Unminable, spell, tokenise

from driving import receipt, rows, run, write_files
from mined import BATCH, ONLINE, free_program, mine, mined_task, mined_tasks
from programs import distinct


def calls_of(mined):
    return {line for case in mined.suite.cases for line in case.run.behaviour.calls.splitlines()}


def test_each_paragraph_is_kept_or_has_a_reason():
    results = mine(BATCH)
    assert [name for name, each in results.items() if isinstance(each, MinedParagraph)] == [
        "ALL-ACCOUNTS",
        "WORK-OUT-FEE",
        "WARN",
    ]
    assert results["START-UP"].reason == "result does not depend on the input"


def test_inputs_reach_every_branch_and_sit_on_the_boundary():
    mined = mine(BATCH)["WORK-OUT-FEE"]
    assert len({case.path for case in mined.suite.cases}) == 3
    assert {"0025000", "0025001"} & {case.input.given["AC-BALANCE"] for case in mined.suite.cases}
    caught, mutants = mined.suite.mutation_score
    assert caught == mutants >= 6


def test_a_read_loop_gets_records_through_its_into_and_then_end_of_file():
    mined = mine(BATCH)["ALL-ACCOUNTS"]
    assert len({case.run.behaviour.calls.count("READ ACCOUNTS") for case in mined.suite.cases}) > 1
    totals = (mined.harness.snapshots(case.run) for case in mined.suite.cases)
    assert any(each[0]["TOTAL"] != each[-1]["TOTAL"] for each in totals)


def test_what_goes_out_is_recorded_with_its_content():
    calls = calls_of(mine(BATCH)["WARN"])
    assert "WRITE LETTER 'YOUR FEE HAS GONE UP, WE ARE S'" in calls
    assert len({call for call in calls if call.startswith("CALL 'AUDIT' ")}) > 1


def test_cics_sql_dli_mq_and_the_clock_are_stubbed_and_a_section_runs_to_its_own_exit():
    results = mine(ONLINE)
    assert {case.run.behaviour.ending for case in results["BF010"].suite.cases} == {"the end", "CICS RETURN"}
    assert any(call.startswith("CICS READ FILE('ROWS') RIDFLD(") for call in calls_of(results["BF010"]))
    assert any(call.startswith("SQL SELECT NAME INTO FROM T WHERE ID = ") for call in calls_of(results["BT010"]))
    assert {case.run.behaviour.ending for case in results["BT010"].suite.cases} == {"the end"}
    assert {call.split()[0] for call in calls_of(results["BS010"])} == {"DLI", "CALL", "SQL"}
    assert "CURRENT-DATE = '" in mined_task(ONLINE, "BT010").prompt


@pytest.mark.parametrize(("dialects", "result"), [(("ibm",), "10000"), (("gnucobol",), "0")])
def test_the_dialect_decides_the_arithmetic_and_the_task_records_it(dialects, result):
    text = free_program(
        "01 A PIC S9(4) COMP.\n01 B PIC 9.", "P.\n  IF B = 1\n    MOVE 9999 TO A\n    COMPUTE A = A + B."
    )
    mined = mine(text, "free", dialects)["P"]
    case = next(case for case in mined.suite.cases if case.input.given["B"] == "1")
    assert mined.harness.slots["A"].show(mined.harness.snapshots(case.run)[-1]["A"]) == result
    assert mined.harness.dialect == dialects[0]


def test_what_ibm_does_not_accept_falls_back_to_gnucobol():
    text = free_program("01 KANJI PIC 99.\n01 B PIC 99.", "P.\n  ADD B 1 TO KANJI.")
    assert mine(text, "free")["P"].harness.dialect == "gnucobol"
    assert mine(BATCH)["WARN"].harness.dialect == "ibm"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("  MOVE A TO LOST-FIELD.", "missing copybook"),
        ("  PERFORM UNTIL A = A + 1 ADD 1 TO B END-PERFORM.", "fails on every input"),
        ("  COMPUTE B = FUNCTION RANDOM * 1000 + A.", "result does not repeat"),
        ("  ADD A TO B\n  IF A > 99 MOVE 1 TO A MOVE 2 TO A MOVE 3 TO A MOVE 4 TO A.", "tests catch too few mutants"),
    ],
)
def test_a_paragraph_that_cannot_be_judged_is_rejected_with_its_reason(code, reason):
    text = free_program("COPY LOST.\n01 A PIC 99.\n01 B PIC 9(4).", f"P.\n{code}\nQ.\n  ADD A TO B.")
    results = mine(text, "free")
    assert results["P"].reason == reason
    assert isinstance(results["Q"], MinedParagraph)


def test_a_copy_cycle_and_a_deep_chain_are_refused():
    text = free_program("COPY B0.", "P.\n  DISPLAY 1.")
    assert mine(text, "free", B0="COPY B1.", B1="COPY B0.")["P"].reason == "COPY cycle"
    assert "nested" in mine(text, "free", **{f"B{n}": f"COPY B{n + 1}." for n in range(50)})["P"].reason


def test_replacing_changes_words_and_parts_of_words_but_not_literals():
    text = free_program("COPY B REPLACING ==(X)== BY ==IN== LEADING ==OLD== BY ==NEW== N BY M.", "P. DISPLAY 1.")
    (program,) = read_programs(text, "free", {"B": "01 (X)-OLD PIC X.\n01 OLD-A PIC X(3) VALUE 'N'.\n01 N PIC 9."})
    entries = [spell(field.entry) for field in program.data.fields(range(3))]
    assert entries == ["01 IN-OLD PIC X.", "01 NEW-A PIC X(3) VALUE 'N'.", "01 M PIC 9."]


def test_a_paragraph_gives_at_most_three_tasks_of_each_kind_and_its_prompt_gives_its_literals():
    tasks = [task for task in mined_tasks(BATCH) if task.origin.name == "WORK-OUT-FEE"]
    kinds, prompt = [task.kind for task in tasks], mined_task(BATCH, "WORK-OUT-FEE").prompt
    assert [kinds.count(kind) for kind in ("complete", "repair", "predict")] == [1, 3, 3]
    assert all(words in prompt for words in ("1.50", "40", "> 250", "88 AC-GOLD", "waived for large"))
    assert "DONE" not in prompt


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from([("display", 5), ("packed", 3), ("binary", 4), ("native", 4)]),
    st.sampled_from(["trailing", "leading"]),
    st.integers(-99999, 99999),
)
def test_a_number_is_read_back_as_it_was_stored(storage, sign, number):
    slot, value = Slot(0, 0, storage[1], storage[0], 5, 2, sign), Decimal(number).scaleb(-2)
    assert slot.decode(slot.encode(value)) == value


def test_damaged_programs_do_not_crash_the_reader():
    rng, read = random.Random(0), 0
    for _ in range(100):
        words = rng.choice([BATCH, ONLINE]).split(" ")
        for _ in range(rng.randint(1, 12)):
            words[rng.choice([at for at, word in enumerate(words) if word])] = rng.choice([*words, ".", "(", "'", "=="])
        text = " ".join(words)
        try:
            for program in read_programs(text, "fixed", {}):
                read += len([program.reach(each) for each in program.paragraphs])
        except Unminable:
            assert tokenise(text, "fixed")
    assert read > 300


def test_mining_goes_on_from_the_programs_that_it_finished_and_names_the_missing_copybooks(tmp_path):
    files = {
        f"{n}.cbl": distinct(n, "       COPY LOST.\n", f"       X.\n           ADD GONE TO F{n}-1.\n") for n in range(3)
    }
    arguments = (tmp_path / "w", "collect", "data-prep", "benchmarks", "--source", write_files(tmp_path / "s", files))
    assert (
        "cost the most paragraphs. Add them to a source: LOST (1)"
        in run(*arguments, settings={"benchmarks.suites": "repair"}).err
    )
    assert receipt(tmp_path / "w", "03-benchmarks")["counts"]["mined"]["rejected"] == {"missing copybook": 1}
    assert rows(tmp_path / "w/03-benchmarks/dropped/paragraphs.jsonl")[0]["detail"] == "LOST"
    (kept,) = (tmp_path / "w/.cache/mined").glob("*.json")
    before = kept.stat().st_mtime_ns
    run(*arguments, settings={"benchmarks.suites": "repair,predict"})
    assert [path.stat().st_mtime_ns for path in kept.parent.glob("*.json")] == [before]
