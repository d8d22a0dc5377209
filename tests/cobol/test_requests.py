import re
from functools import cache
from itertools import islice

import pytest

from hopperline.domains.cobol.mining.builder import MinedTaskBuilder
from hopperline.domains.patches import apply_patch, write_diff
from hopperline.domains.registry import resolve
from hopperline.errors import InputError
from hopperline.records import GAP_MARK, Origin, Task

from mined import free_program, mine

RECIPE, DOMAIN = resolve("cobol-cpu", ["mining.max_prompt_chars=2600", "mining.tasks_per_paragraph=40"])
DATA = """01 ORDER-LINE.
   05 QUANTITY PIC 9(3).
   05 RETURNED PIC 9(3).
   05 STOCK PIC 9(3).
   05 REGION PIC X.
   05 PRICE PIC 9(3)V99.
01 RESULT.
   05 COST PIC 9(6)V99.
   05 SHIPPED PIC 9(3).
   05 WAITING PIC 9(3).
   05 SERVICE PIC X.
      88 BY-AIR VALUE 'A'.
      88 BY-ROAD VALUE 'R'.
      88 BY-SEA VALUE 'S'.
01 LINES-SEEN PIC 9(4)."""
CODE = """PRICE-LINE.
    COMPUTE COST ROUNDED = QUANTITY * PRICE * 0.93
    IF QUANTITY > 12 AND PRICE < 80
        MOVE QUANTITY TO SHIPPED
    END-IF
    EVALUATE REGION
        WHEN 'N'
            SET BY-AIR TO TRUE
        WHEN 'S'
            SET BY-ROAD TO TRUE
            DISPLAY 'SOUTH'
    END-EVALUATE
    ADD 1 TO LINES-SEEN."""


@cache
def tasks(kind, held_out=False):
    mined = mine(free_program(DATA, CODE), "free")["PRICE-LINE"]
    builder = MinedTaskBuilder(mined, "test", Origin(source="s", path="p", name="n"), RECIPE.mining, held_out)
    return list(islice(DOMAIN.task_sets[kind].from_paragraph(builder), builder.most))


def task(kind, change):
    return next(each for each in tasks(kind) if each.change == change)


def request(task):
    return task.prompt_text.rpartition("```")[2]


@pytest.mark.parametrize("kind", ["edit", "infill", "repair"])
def test_the_reference_and_what_sft_shows_pass_and_doing_nothing_earns_nothing(kind):
    for each in {each.change: each for each in tasks(kind)}.values():
        stored = Task.model_validate_json(each.model_dump_json())
        tasks_of = DOMAIN.task_set(stored)
        answers = [each.reference, tasks_of.demonstration(each), "", "" if kind == "infill" else each.faulty]
        scores = DOMAIN.score_all([tasks_of.parse(stored)] * 4, answers)
        assert [score.reward for score in scores] == [1, 1, 0, 0], each.prompt_text


def test_edits_are_of_many_types_and_no_request_holds_the_new_line():
    types = {"limit", "code", "boundary", "source", "state", "amount", "rounding", "narrow", "guard", "branch"}
    assert {each.change for each in tasks("edit")} >= types
    for each in tasks("edit"):
        new = set(each.reference.splitlines()) - set(each.faulty.splitlines())
        assert not any(line.strip() in request(each) for line in new)


@pytest.mark.parametrize("kind", ["edit", "repair"])
def test_held_out_requests_have_wordings_that_training_never_had(kind):
    def wordings(held_out):
        return {re.sub(r"'.*?'|[A-Z][A-Z-]+|[\d.]+", "", request(each)) for each in tasks(kind, held_out)}

    assert wordings(True)
    assert wordings(True).isdisjoint(wordings(False))


def test_a_ticket_with_two_faults_reports_both_and_mending_one_is_not_enough():
    ticket = task("repair", "faults: 2")
    assert len(request(ticket).strip().splitlines()) == 3
    mended = [line for line in ticket.reference.splitlines() if line not in ticket.faulty.splitlines()]
    assert not DOMAIN.score(ticket, ticket.reference.replace(f"{mended[0]}\n", "")).passed


@pytest.mark.parametrize(
    "reply",
    [
        "Here is the change.\n```diff\n--- a/P.cbl\n+++ b/P.cbl\n@@ -9,1 +9,1 @@\n-{old}\n+{new}\n```\nThat does it.",
        "<think>```diff\n-{old}\n+  CONTINUE\n```</think>\n-{old}\n+{new}",
        "```\n<<<<<<< SEARCH\n{old}\n=======\n{new}\n>>>>>>> REPLACE\n```",
        "Change that line to:\n```cobol\n{new}\n```",
    ],
    ids=["a diff", "a bare diff after a draft", "search and replace", "only the new line"],
)
def test_an_answer_may_be_just_the_change(reply):
    edit = task("edit", "rounding")
    old, new = (text.splitlines()[0] for text in (edit.faulty, edit.reference))
    assert DOMAIN.score(edit, reply.format(old=old.lower(), new=new)).passed
    assert not DOMAIN.score(edit, reply.format(old=old, new=new.replace("0.93", "0.94"))).passed


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("AXBXC", "AXBYC"),
        ("XXX", "XXYX"),
        ("AB", "YAB"),
        ("AB", "ABY"),
        ("ABCDAB", "YBCDAZ"),
        ("AAB", "AB"),
        ("A", "B"),
    ],
)
def test_a_written_diff_leads_from_the_old_text_to_the_new_even_among_equal_lines(old, new):
    old, new = ("".join(f"  {letter}\n" for letter in text) for text in (old, new))
    assert apply_patch(old, write_diff(old, new)) == new


def test_a_patch_that_does_not_fit_changes_nothing():
    assert apply_patch("  A\n", "```diff\n-  B\n+  C\n```") is None


def test_a_gap_may_be_filled_in_a_fence_or_run_on_into_what_follows():
    gap = next(each for each in tasks("infill") if each.reference.strip() == "SET BY-AIR TO TRUE")
    assert GAP_MARK in gap.prompt_text
    assert "88 BY-AIR" in gap.prompt
    assert DOMAIN.score(gap, "Try this:\n```cobol\nMOVE 'A' TO SERVICE.\n```").passed
    assert DOMAIN.score(gap, gap.reference + gap.suffix + "NEXT-PARAGRAPH.\n").passed
    assert DOMAIN.score(gap, "      * Send it by air\n" + gap.reference).passed
    babble, kind = "  MOVE 0 TO COST\n", DOMAIN.task_set(gap)
    assert [DOMAIN.score(gap, gap.reference + babble * count).passed for count in (1, 9)] == [False, True]
    replies = [babble * 9, babble * 99, "```\n" + babble * 99, "Let me look at the code.\n" + babble * 99]
    assert [kind.is_complete(gap, each) for each in replies] == [False, True, False, False]
    assert not DOMAIN.score(gap, "SET BY-SEA TO TRUE").passed


def test_scripts_mend_a_swapped_word_and_nothing_that_needs_a_new_branch():
    edits = DOMAIN.task_sets["edit"]
    for change, passes in (("limit", True), ("branch", False)):
        answers = edits.scripts([each := task("edit", change)], []).values()
        assert any(DOMAIN.score(each, answer).passed for (answer,) in answers) == passes


def test_damaged_tests_are_an_error_and_no_low_score():
    edit = task("edit", "limit")
    with pytest.raises(InputError, match="are damaged"):
        DOMAIN.score(edit.model_copy(update={"suite": edit.suite[:200]}), edit.reference)
