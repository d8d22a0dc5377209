import pytest

from driving import prepare, receipt, run, write_files
from programs import COBOL, FIXED, distinct, document, flaw_of, tasks_of

B = " " * 11
COMMENT, DATA, STATEMENT = "      * Works out the tax.\n", "       01  WS-INVOICE.\n", f"{B}STOP RUN.\n"
PASSWORD = "       01  DB-PASSWORD PIC X(8).\n"


def with_line(line, before):
    return FIXED.replace(before, line + "\n" + before).replace(DATA, PASSWORD + DATA)


@pytest.mark.parametrize(
    ("text", "secret", "kind"),
    [
        (with_line("       AUTHOR. MARIA OKAFOR.", "       DATA DIVISION.\n"), "OKAFOR", "name"),
        (with_line("      * Programmer: Maria Okafor", COMMENT), "Okafor", "name"),
        (with_line("      * Ask m.okafor@example.invalid", COMMENT), "okafor", "email"),
        (with_line("      * On call: (202) 555-0143", COMMENT), "0143", "telephone"),
        (with_line("      * Test with 4111 1111 1111 1111", COMMENT), "4111", "card number"),
        (with_line("      * As for 078-05-1120", COMMENT), "1120", "national id"),
        (with_line("      * The password is tulip77", COMMENT), "tulip", "credential"),
        (with_line("       01  FTP-PWD PIC X(8) VALUE 'TULIP77'.", DATA), "TULIP", "credential"),
        (with_line(f"{B}MOVE 'TULIP77' TO DB-PASSWORD", STATEMENT), "TULIP", "credential"),
        (with_line(f"{B}DISPLAY 'ftp://ops:tulip77@example.invalid'", STATEMENT), "tulip", "credential"),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_secret_is_masked_in_place_and_the_program_still_compiles(text, secret, kind):
    masked, counts = COBOL.corpus.mask_private_data(document(text))
    assert secret not in masked.text
    assert counts == {kind: 1}
    assert list(map(len, masked.text.splitlines())) == list(map(len, text.splitlines()))
    assert {flaw_of(task) for task in tasks_of(masked.text)} == {None}


def test_a_jobs_password_is_masked():
    masked, _ = COBOL.corpus.mask_private_data(document("//PAY JOB (1),USER=OPS,PASSWORD=TULIP77\n//S1 EXEC PGM=PAY\n"))
    assert "PASSWORD=XXXXX99\n" in masked.text


def test_ordinary_code_and_a_copyright_notice_are_left_alone():
    text = with_line(f"{B}DISPLAY 'Enter your password: '\n      * Copyright 2020 Maria Okafor", STATEMENT)
    assert COBOL.corpus.mask_private_data(document(text))[0].text == text


def test_a_users_pattern_masks_literals_but_no_name_and_the_receipt_counts_it(tmp_path):
    extra = f"{B}DISPLAY 'ACME-4471'.\n       ACME-4471.\n{B}EXIT.\n"
    files = {f"p{number}.cbl": distinct(number, extra=extra) for number in range(4)}
    train, val, _ = prepare(tmp_path, files, **{"data.private_patterns": r"['ACME-(\d+)']"})
    assert all("'ACME-9999'.\n       ACME-4471." in row["text"] for row in (train | val).values())
    assert receipt(tmp_path / "w", "02-data-prep")["counts"]["masked"] == {"data.private_patterns": 4}


def test_a_bad_pattern_is_named(tmp_path):
    source = write_files(tmp_path / "s", {"a.cbl": FIXED})
    said = run(tmp_path / "w", "--source", source, settings={"data.private_patterns": "['(']"}, expect=2).err
    assert "not a regular expression" in said
