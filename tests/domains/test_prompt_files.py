"""Prompt files as people save them."""

import json

import openpyxl
import pytest

from driving import ROOT, rows, run, write_files

TABLES = ROOT / "tests/faults/tables"
EXACT = "def reward(problem, completion):\n    return completion == problem['reference']\n"
CAPITALS = [("Capital of France?", "Paris"), ("Capital of Spain?", "Madrid"), ("Capital of Peru?", "Lima")]


@pytest.fixture
def read(tmp_path, tmp_path_factory):
    domain = write_files(tmp_path_factory.getbasetemp(), {"exact.py": EXACT}) / "exact.py"

    def read(source, expect=0, **settings):
        options = {"recipe": "language-cpu", "settings": {"domain": domain} | settings, "expect": expect}
        said = run(tmp_path / "w", "collect", "data-prep", "--source", source, **options).err
        sides = (tmp_path / f"w/02-data-prep/{side}.jsonl" for side in ("train", "val"))
        return said if expect else [row["fields"] for side in sides for row in rows(side)]

    return read


def pairs(problems):
    return sorted((each["prompt"], each["reference"]) for each in problems)


@pytest.mark.parametrize("name", ["capital-Reference-header.csv", "json-array.json", "marks-column.csv"])
def test_every_row_is_read(read, name):
    assert pairs(problems := read(TABLES / name)) == sorted(CAPITALS)
    assert all(each["marks"] == ["easy"] * ("marks" in name) for each in problems)


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("different-prompts.jsonl", 4),
        ("same-prompt-other-fields.jsonl", 3),
        ("null-group-or-marks.jsonl", 4),
        ("file-names", 6),
    ],
)
def test_rows_are_dropped_only_if_they_are_the_same(read, name, count):
    assert len(read(TABLES / name)) == count


def test_cells_keep_their_spaces(read):
    assert pairs(read(TABLES / "quoted-indent.csv")) == [
        ("       IF A > B\n           MOVE ", "A TO C"),
        ("    if x:\n        y = ", "1"),
        ("def f(x):\n", "    return x"),
    ]


def test_a_line_keeps_its_first_tab(read, tmp_path):
    code = EXACT + "def read(row):\n    return {'prompt': row['line']}\n"
    problems = read(TABLES / "leading-empty-cell.tsv", domain=write_files(tmp_path, {"m.py": code}) / "m.py")
    assert "\tc\tz" in [each["prompt"] for each in problems]


@pytest.mark.parametrize(
    ("name", "message"),
    [("duplicate-column.csv", "two columns called 'reference'"), ("half-emoji-escape.jsonl", "row 3: it holds half")],
)
def test_what_is_ambiguous_is_named(read, name, message):
    assert message in read(TABLES / name, expect=2)


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_title_empty_rows_and_any_separator_give_the_clean_rows(read, tmp_path, separator):
    lines = [("Geography quiz",), ("", ""), ("PROMPT", "Reference"), CAPITALS[0], ("", ""), *CAPITALS[1:]]
    text = "".join(separator.join(cells) + "\r\n" for cells in lines)
    assert pairs(read(write_files(tmp_path, {"p.csv": text.encode("utf-16")}) / "p.csv")) == sorted(CAPITALS)


@pytest.mark.parametrize(("form", "separator"), [("```csv\n{}```\n", ","), ("{}", ", ")])
def test_a_table_that_was_pasted_or_typed_gives_the_clean_rows(read, tmp_path, form, separator):
    text = form.format("".join(separator.join(cells) + "\n" for cells in [("prompt", "reference"), *CAPITALS]))
    assert pairs(read(write_files(tmp_path, {"p.csv": text}) / "p.csv")) == sorted(CAPITALS)


def test_a_workbook_gives_its_rows_with_numbers_as_they_were_typed(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [("Quiz",), (), ("Prompt", "Reference"), *CAPITALS, ("6 x 7", 42)]:
        book.active.append(row)
    book.save(tmp_path / "p.xlsx")
    assert pairs(read(tmp_path / "p.xlsx")) == sorted([*CAPITALS, ("6 x 7", "42")])


def test_a_workbook_with_a_stray_cell_in_its_far_corner_is_refused_and_one_with_only_a_format_there_is_not(
    read, tmp_path
):
    book = openpyxl.Workbook()
    for row in [("Prompt", "Reference"), *CAPITALS]:
        book.active.append(row)
    book.active["XFD1048576"].number_format = "0.00"
    book.save(tmp_path / "p.xlsx")
    assert pairs(read(tmp_path / "p.xlsx")) == sorted(CAPITALS)
    book.active["XFD1048576"] = "x"
    book.save(tmp_path / "p.xlsx")
    assert "has a value in XFD1048576" in read(tmp_path / "p.xlsx", expect=2)


@pytest.mark.parametrize(
    ("row", "message"),
    [({"x": json.loads("[" * 60 + "]" * 60)}, "nested over 50 deep"), ({"x": "y" * 2000}, "collect.max_file_bytes")],
)
def test_a_row_past_a_limit_is_refused(read, tmp_path, row, message):
    source = write_files(tmp_path, {"p.jsonl": json.dumps({"prompt": "a"} | row)}) / "p.jsonl"
    assert message in read(source, expect=2, **{"collect.max_file_bytes": 1000})
