import random
import re
import subprocess
from collections import Counter, defaultdict

import pytest

from hopperline.domains.cobol.tasks.exercise import forms, operands
from hopperline.domains.cobol.tasks.exercise.grammar import shapes

NAMES = {name for key, names in vars(operands).items() if key.endswith("_NAMES") for name in names} | {
    *forms.SPARE_NAMES
}


def draws(shape, count):
    return [shape.draw(random.Random(f"{shape.name} {seed}")) for seed in range(count)]


def program(number, exercise):
    head = f"IDENTIFICATION DIVISION.\nPROGRAM-ID. P{number}.\nDATA DIVISION.\nWORKING-STORAGE SECTION."
    return "\n".join([head, *exercise.data, "PROCEDURE DIVISION.", *exercise.code, f"END PROGRAM P{number}.\n"])


def skeleton(exercise):
    """The code, with names numbered in order of use, and without its literals."""
    order = {}
    code = re.sub(r'"[^" ]+"', '""', "\n".join(exercise.code))
    code = re.sub(r"\b(?![01]\b)\d+", "9", code)
    return re.sub(r"[A-Z-]+", lambda m: f"F{order.setdefault(m[0], len(order))}" if m[0] in NAMES else m[0], code)


def test_every_level_has_many_shapes_and_no_two_share_a_name():
    levels = Counter(shape.level for shape in shapes())
    assert sorted(levels) == [0, 1, 2, 3, 4]
    assert min(levels.values()) >= 100
    assert [name for name, count in Counter(shape.name for shape in shapes()).items() if count > 1] == []


def test_shapes_differ_in_more_than_names_and_literals():
    alike = defaultdict(list)
    for shape in shapes():
        alike[frozenset(map(skeleton, draws(shape, 12)))].append(shape.name)
    # The few that coincide differ in their pictures, as a copy of a number does from a copy of text.
    assert len(alike) >= 0.95 * len(shapes()), [names for names in alike.values() if len(names) > 1]


def test_a_draw_depends_on_its_generator_alone_and_two_rarely_coincide():
    for shape in shapes():
        drawn = draws(shape, 10)
        assert drawn == draws(shape, 10)
        assert len({repr(exercise) for exercise in drawn}) >= 7, shape.name


def test_the_words_name_every_field_and_text_that_the_code_uses():
    for shape in shapes():
        for exercise in draws(shape, 5):
            used = set(re.findall(r'"[^" ]+"|[A-Z-]+', " ".join(exercise.code)))
            said = set(re.findall(r'"[^" ]+"|[A-Z]+', exercise.words))
            assert {word for word in used if word in NAMES or word[0] == '"'} <= said, (shape.name, exercise)
            assert "{" not in exercise.words
            assert max(map(len, exercise.code)) < 60, (shape.name, exercise)
            assert [line for line in exercise.code if line.endswith(".")] == exercise.code[-1:]


@pytest.mark.parametrize("dialect", ["default", "ibm"])
def test_no_name_is_a_reserved_word(dialect):
    listed = subprocess.run(["cobc", f"-std={dialect}", "--list-reserved"], capture_output=True, text=True, check=True)
    reserved = {line.split()[0] for line in listed.stdout.splitlines() if line.strip()}
    assert "MOVE" in reserved and not NAMES & reserved


@pytest.mark.parametrize("dialect", ["default", "ibm"])
def test_every_shape_compiles_without_a_warning(dialect, tmp_path):
    drawn = [shape.draw(random.Random(f"{shape.name} {dialect}")) for shape in shapes()]
    (tmp_path / "all.cob").write_text("".join(program(*pair) for pair in enumerate(drawn)))
    command = ["cobc", "-fsyntax-only", "-free", f"-std={dialect}", "all.cob"]
    compiled = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (compiled.returncode, compiled.stderr) == (0, "")
