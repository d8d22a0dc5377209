"""One program, in each form that a mainframe export or an editor gives it."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopperline.data.decode import UndecodableError, detect_and_decode
from hopperline.domains.corpus import UnusableFile

from driving import CPU_STAGES, prepare, receipt, rows, run, write_files
from programs import COBOL, FIXED, FREE, RATES, distinct, document, flaw_of, numbered, tasks_of

B = " " * 11
OTHERS = {f"p{number}.cbl": distinct(number) for number in range(6)}
BRACKETS = FIXED.replace("TAX: ", "TAX [NET]!")
JAPANESE = FIXED.replace("Works out the tax.", "消費税を計算する")


def records(text):
    return "".join(line.ljust(80) for line in text.splitlines())


def ebcdic(text, page):
    """IBM's table for 1047 differs from 037's in the brackets, among the characters used here."""
    return (
        text.encode("cp037").translate(bytes.maketrans(b"\xba\xbb", b"\xad\xbd"))
        if page == "cp1047"
        else text.encode(page)
    )


FORMS = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "CRLF, trailing spaces and Ctrl-Z": lambda text: text.replace("\n", "  \r\n").encode() + b"\x1a",
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace("\n" + " " * 8, "\n\t").encode(),
    "sequence numbers and tags": lambda text: numbered(text).encode(),
    "numbers for tags": lambda text: numbered(text, "00010000").encode(),
    "change marks": lambda text: "".join(f"CHG001{line[6:]}" for line in text.splitlines(True)).encode(),
    "ASCII records": lambda text: records(text).encode(),
    "EBCDIC lines": lambda text: text.encode("cp037"),
    "EBCDIC lines ending in NL": lambda text: text.replace("\n", "\x85").encode("cp1140"),
    "EBCDIC records": lambda text: records(numbered(text)).encode("cp500"),
}


@pytest.mark.parametrize("form", FORMS)
def test_one_program_gives_one_document_however_it_was_saved(form):
    assert document(FORMS[form](FIXED)).text == FIXED


@pytest.mark.parametrize("page", ["cp037", "cp500", "cp1047", "cp1140"])
@pytest.mark.parametrize("shape", [str, records])
def test_each_ebcdic_page_is_told_by_its_punctuation(page, shape):
    assert document(ebcdic(shape(BRACKETS), page)).text == BRACKETS


@pytest.mark.parametrize(("text", "encoding"), [(FIXED.replace("TAX: ", "Größe"), "latin-1"), (JAPANESE, "cp932")])
def test_latin_1_and_shift_jis_are_read(text, encoding):
    assert document(text.encode(encoding)).text == text


def test_a_tag_after_wide_characters_is_found_by_its_bytes():
    cards = b"".join(line.encode("cp932").ljust(72) + b"INVOICE1\n" for line in JAPANESE.splitlines())
    assert document(cards).text == JAPANESE


def test_an_estate_in_mixed_forms_and_under_other_names_gives_the_same_tasks(tmp_path):
    def tasks(name, files):
        source = write_files(tmp_path / name / "estate", files)
        run(
            tmp_path / name / "w",
            *CPU_STAGES,
            "--source",
            source,
            settings={"rl_prompts.kinds": "complete,predict"} | suites,
        )
        tables = (
            "03-benchmarks/paragraph_completion.jsonl",
            "03-benchmarks/predict.jsonl",
            "05-rl-prompts/prompts.jsonl",
        )
        return [[(row["prompt"], row["reference"]) for row in rows(tmp_path / name / "w" / each)] for each in tables]

    suites = {"benchmarks.suites": "paragraph_completion,predict", "mining.max_prompt_chars": 9000}
    names = ["A.CBL", "B", "C.COB", "D"]
    plain = {name: distinct(number) for number, name in enumerate(names)}
    forms = ["EBCDIC records", "UTF-16", "tabs", "CRLF, trailing spaces and Ctrl-Z"]
    mixed = {name: FORMS[form](plain[name]) for name, form in zip(names, forms, strict=True)}
    expected = tasks("plain", plain)
    assert all(expected)
    assert tasks("mixed", mixed) == expected


def test_an_ambiguous_encoding_is_reported_with_the_setting_that_settles_it(tmp_path):
    bar = distinct(9).replace("DISPLAY", "DISPLAY '|'").encode("cp500")
    source = write_files(tmp_path / "s", {**OTHERS, "bar.cbl": bar})
    said = run(tmp_path / "w", "collect", "--source", source).err
    assert ("bar.cbl was read as" in said, "collect.encoding" in said) == (True, True)
    run(tmp_path / "w", "collect", "data-prep", "--source", source, settings={"collect.encoding": "IBM-500"})
    assert receipt(tmp_path / "w", "01-collect")["counts"]["ambiguous_encoding"] == 0
    texts = [row["text"] for side in ("train", "val") for row in rows(tmp_path / f"w/02-data-prep/{side}.jsonl")]
    assert sum("DISPLAY '|'" in text for text in texts) == 1


def test_the_setting_does_not_override_unicode():
    assert detect_and_decode(JAPANESE.encode(), "cp037").text == JAPANESE


def output(folder, text, format):
    (folder / "p.cob").write_text(text)
    write_files(folder, dict.fromkeys(["RATES.cpy", "rates.cpy"], RATES))
    subprocess.run(["cobc", "-x", f"-{format}", "-fdebugging-line", "p.cob"], cwd=folder, check=True)
    return subprocess.check_output([folder / "p"])


CONTINUED = FIXED.replace(f"{B}DISPLAY 'TAX: '", f"{B}DISPLAY 'TAX".ljust(72, "-") + "\n      -    'DUE: '")
DEBUGGED = FIXED.replace(f"{B}STOP RUN", f"      D    DISPLAY 'DEBUG'\n{B}STOP RUN")
SWITCHED = "       >>SOURCE FORMAT FREE\n300-TOTAL.\nADD WS-NET WS-TAX GIVING WS-GROSS.\n400-SHOW.\nDISPLAY WS-TAX.\n"


@pytest.mark.parametrize(
    "text",
    [
        numbered(CONTINUED).lower(),
        numbered(DEBUGGED),
        numbered(CONTINUED) + "       >>SOURCE FORMAT FREE\nDISPLAY 'END'.\n",
        numbered(DEBUGGED.partition("       300-TOTAL.")[0]) + SWITCHED,
    ],
    ids=["continuation", "debug line", "switch to free", "debug line and switch"],
)
def test_our_document_runs_as_the_original_does(tmp_path, text):
    ours = document(text)
    assert "INVOICE1" not in ours.text.upper()
    assert output(tmp_path, ours.text, ours.format) == output(tmp_path, text, "fixed") != b""


@pytest.mark.parametrize("card", ["CBL APOST,NOSEQ\n", "       PROCESS TRUNC(BIN)\n", "000010 CBL CICS('SP')\n"])
def test_a_compiler_card_does_not_hide_the_program(card):
    tasks = tasks_of(card + FIXED)
    assert [task.reference for task in tasks] == [task.reference for task in tasks_of(FIXED)]
    assert {flaw_of(task) for task in tasks} == {None}


def test_each_of_several_programs_in_a_file_gives_tasks():
    tasks = tasks_of("".join(f"{distinct(n)}       END PROGRAM P{n}.\n" for n in (1, 2)))
    assert {"W1", "W2"} <= {task.origin.name for task in tasks}
    assert {flaw_of(task) for task in tasks} == {None}


@pytest.mark.parametrize(
    "include", ["       COPY RATES.", f"{B}EXEC SQL INCLUDE RATES END-EXEC.", "       ++INCLUDE RATES"]
)
def test_a_copybook_is_found_in_another_folder(include):
    tasks = tasks_of(FIXED.replace("       COPY RATES.", include), {"lib/books/RATES": RATES})
    assert tasks
    assert {flaw_of(task) for task in tasks} == {None}


@pytest.mark.parametrize("form", ["BOM", "EBCDIC records"])
def test_an_unloaded_library_gives_a_document_for_each_member(tmp_path, form):
    library = "".join(f"./ ADD NAME=P{number}\n{distinct(number)}" for number in range(4)) + "./ ENDUP\n"
    raw = records(library).encode("cp037") if form == "EBCDIC records" else FORMS[form](library)
    train, val, dropped = prepare(tmp_path, {"SRCLIB": raw})
    assert {path: row["text"] for path, row in (train | val).items()} == {f"SRCLIB/P{n}": distinct(n) for n in range(4)}
    assert not dropped


def test_a_copy_cycle_and_a_chain_that_is_too_deep_are_refused(tmp_path):
    def book(number, copied):
        return "".join(f"       01  B{number}-{n} PIC X({n + 1}).\n" for n in range(5)) + f"       COPY {copied}.\n"

    chain = {f"deep{number}.cpy": book(number, f"DEEP{number + 1}") for number in range(42)}
    _, _, dropped = prepare(tmp_path, OTHERS | chain | {"ping.cpy": book(98, "PONG"), "pong.cpy": book(99, "PING")})
    assert (dropped["ping.cpy"]["reason"], dropped["ping.cpy"]["detail"]) == (
        "COPY cycle",
        "PING copies PONG copies PING",
    )
    assert dropped["deep0.cpy"]["reason"] == "COPY nested too deep"
    assert "deep9.cpy" not in dropped


PIECES = st.text("\n\t .'\"*>-01DéßCOPY消", max_size=9) | st.sampled_from(
    ["\n      -", "\n       >>SOURCE FREE\n", " COPY ", " EXEC SQL ", "==", "\n./ ADD NAME=A\n", " AUTHOR. ", " " * 70]
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.sampled_from([FIXED, FREE]), st.lists(st.tuples(st.integers(0, len(FIXED)), st.integers(0, 40), PIECES)))
def test_a_damaged_program_never_crashes_the_reader(text, edits):
    for start, length, new in edits:
        text = text[:start] + new + text[start + length :]
    try:
        read = document(text)
    except (UnusableFile, UndecodableError):
        return
    masked, _ = COBOL.corpus.mask_private_data(read)
    assert list(map(len, masked.text.split("\n"))) == list(map(len, read.text.split("\n")))
    for task in tasks_of(text) if read.kind == "program" else ():
        assert task.before + task.reference + task.after == read.text


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.binary(max_size=400), st.sampled_from([b"", b"\x40" * 80, b"\xff\xfe", b"\xef\xbb\xbf"]))
def test_any_bytes_are_decoded_or_refused(raw, start):
    try:
        text = detect_and_decode(start + raw).text
    except UndecodableError:
        return
    assert not set(text) & set("\r\t\0")
    assert text.encode().endswith(b"\n")
