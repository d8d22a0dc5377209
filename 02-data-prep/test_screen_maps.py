import subprocess

from hopperline.domains.cobol.corpus.library import Library

from driving import rows, run, write_files
from programs import distinct, document


def macro(label, name, *lines):
    cards = [f"{label:<8} {name} {lines[0]}", *(" " * 15 + line for line in lines[1:])]
    return "".join(f"{card:<71}X\n" for card in cards[:-1]) + cards[-1] + "\n"


def map_set(*fields, options="MODE=INOUT,STORAGE=AUTO,EXTATT=YES", name="ORDSET"):
    head = macro(name, "DFHMSD", "TYPE=&SYSPARM,LANG=COBOL,   a remark, MODE=IN", options)
    return "* Orders\n" + head + macro("ORD", "DFHMDI", "SIZE=(24,80)") + "".join(fields) + " DFHMSD TYPE=FINAL\n END\n"


NAME = macro("NAME", "DFHMDF", "POS=(1,1),LENGTH=5")
ORDERS = map_set(
    macro("", "DFHMDF", "POS=(1,1),LENGTH=9,INITIAL='No name'"),
    macro("TITLE", "DFHMDF", "INITIAL='It''s, LENGTH=1".ljust(55, "-"), "and on',", "LENGTH=10"),
    macro("AMT", "DFHMDF", "POS=(2,1),PICIN='9(4)V99',PICOUT='ZZ9.99'"),
    macro("ROW", "DFHMDF", "POS=(3,1),LENGTH=4,OCCURS=3"),
    macro("MM", "DFHMDF", "POS=(9,1),LENGTH=2,GRPNAME=DUE"),
    macro("YY", "DFHMDF", "POS=(9,3),LENGTH=4,GRPNAME=DUE"),
    macro("HELP", "DFHMDI", "SIZE=(24,80),EXTATT=NO,DSATTS=(OUTLINE,COLOR)"),
    macro("TIP", "DFHMDF", "POS=(1,1),INITIAL='Press ''F1'''"),
)


def entries(text):
    return [line.split(None, 1)[1] for line in document(text, "a.bms").text.splitlines()]


def test_the_input_and_output_records_lie_over_each_other_field_by_field(tmp_path):
    program = """\
       PROGRAM-ID. SHOW.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       COPY ORDSET.
       PROCEDURE DIVISION.
           MOVE ALL '.' TO ORDI HELPI
           MOVE 'TITLE' TO TITLEO MOVE 'a' TO TITLEA
           MOVE 'c' TO TITLEC MOVE 'v' TO TITLEV MOVE 1.5 TO AMTO
           MOVE 'ROW2' TO ROWO (2) MOVE 'b' TO ROWA (2)
           MOVE '12' TO MMO MOVE '2030' TO YYI MOVE 'u' TO TIPU
           DISPLAY ORDO DISPLAY HELPI
           DISPLAY TITLEI ROWI (2) ROWF (2) YYO DUE.
"""
    write_files(tmp_path, {"show.cbl": program, "ORDSET.cpy": document(ORDERS, "a.bms").text})
    shown = subprocess.check_output(["cobc", "-xj", "show.cbl"], cwd=tmp_path, text=True).splitlines()
    assert shown == [
        "." * 12 + "..ac..vTITLE     " + ".......  1.50" + "." * 11 + "..b....ROW2" + "." * 11 + ".......122030",
        "." * 12 + "....u" + "." * 10,
        "TITLE     ROW2b2030.......122030",
    ]


def test_the_mode_and_the_prefix_decide_which_entries_there_are():
    assert entries(map_set(NAME, options="TERM=3270")) == [
        "ORDO.",
        "FILLER PIC X(2).",
        "NAMEA PIC X.",
        "NAMEO PIC X(5).",
    ]
    assert entries(map_set(NAME, options="MODE=IN,TIOAPFX=YES")) == [
        "ORDI.",
        "FILLER PIC X(12).",
        "NAMEL COMP PIC S9(4).",
        "NAMEF PIC X.",
        "NAMEI PIC X(5).",
    ]


def test_maps_share_their_storage_unless_it_is_automatic():
    second = macro("TWO", "DFHMDI", "SIZE=(24,80)") + NAME
    assert "TWOO REDEFINES ORDI." in entries(map_set(NAME, second, options="MODE=INOUT"))
    assert "TWOO REDEFINES TWOI." in entries(map_set(NAME, second))


def test_a_program_gets_a_real_copybook_first_then_the_map_of_that_file_name_then_of_that_map_set():
    program = document(distinct(1, copy="       COPY ORDSET.\n"), "src/p.cbl")
    by_set, by_file = document(ORDERS, "src/other.bms"), document(map_set(NAME, name="X"), "maps/ordset")
    real = document("       01  REAL PIC X.\n", "far/away/ORDSET.cpy")
    for books in ([by_set], [by_set, by_file], [by_set, by_file, real]):
        assert Library(books).used_by(program, "fixed") == {"ORDSET": books[-1].text}


def test_a_generated_copybook_can_be_copied_and_is_not_trained_on(tmp_path):
    files = {"maps/ordset.bms": ORDERS, **{f"p{number}.cbl": distinct(number) for number in range(3)}}
    run(tmp_path / "w", "collect", "data-prep", "--source", write_files(tmp_path / "s", files))
    for table in ("includes", "dropped"):
        assert [row["path"] for row in rows(tmp_path / f"w/02-data-prep/{table}.jsonl")] == ["maps/ordset.bms"]
