"""The domain `code`, with the real gfortran, make, Python and awk."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hopperline.domains.code import mining
from hopperline.domains.code.corpus import CodeCorpus
from hopperline.domains.code.judging import shortcut_in
from hopperline.domains.code.language import find_functions, language_of
from hopperline.domains.registry import in_work_folder, resolve
from hopperline.sandbox.commands import run_with_files, sandbox_for

from driving import CPU_STAGES, hopperline, receipt, rows, run, sides, write_files
from tiny import TINY

PYTHON = Path(sys.executable).resolve()
PROJECT = {
    "lib/price.py": '''PASSWORD = "hunter22"


def price(count, each):
    """Ten or more are cheaper."""
    total = count * each
    if count >= 10:
        total = total - 5
    return total


def untested(a, b):
    c = a + b + 1
    return c * 2
''',
    "lib/grade.py": "def grade(marks):\n    best = 0\n    for mark in marks:\n        best = max(best, mark + 1)\n"
    "    return best\n",
    "check.py": """from lib.grade import grade
from lib.price import price

assert price(9, 2) == 18, "nine cost 18"
assert price(10, 3) == 25, "ten cost 25"
assert grade([]) == 0
assert grade([4, 2]) == 5
print("checked prices and grades")
print("4 passed")
""",
}


def recipe_for(folder, test, files="lib/*.py", more=""):
    text = f'extends = "code-cpu"\ncollect.sources = ["./p"]\ncode.files = "{files}"\ncode.test = {json.dumps(test)}\n'
    return write_files(folder, {"r.toml": f"{text}code.success = '\\d+ passed'\n{more}"}) / "r.toml"


def mine(folder, test=f"{PYTHON} -SE check.py", files=PROJECT, glob="lib/*.py", more="", expect=0):
    write_files(folder / "p", files)
    recipe = recipe_for(folder, test, glob, f"mining.tasks_per_paragraph = 3\n{more}")
    return run(folder / "w", *CPU_STAGES, recipe=recipe, expect=expect)


def opened(folder):
    domain = in_work_folder(resolve(str(folder / "r.toml"))[0], folder / "w")[1]
    files = [folder / "w/05-rl-prompts/prompts.jsonl", *(folder / "w/03-benchmarks").glob("[eir]*.jsonl")]
    return domain, [task for file in files for task in domain.read_tasks(file)]


@pytest.fixture(scope="module")
def mined(tmp_path_factory):
    mine(folder := tmp_path_factory.mktemp("python"))
    return folder


def assert_sound(domain, tasks):
    assert {task.kind for task in tasks} == {"infill", "edit", "repair"}
    for task in tasks:
        assert domain.score(task, task.reference).passed
        assert domain.score(task, domain.task_set(task).demonstration(task)).passed
        assert not any(domain.score(task, idle).passed for idle in ("", task.faulty, "pass", "Sorry, I can't."))


def test_references_pass_and_idle_answers_do_not(mined):
    assert_sound(*opened(mined))


def test_a_function_that_no_test_calls_gives_no_task_and_a_ticket_has_the_real_failure(mined):
    tasks = opened(mined)[1]
    assert {task.origin.name for task in tasks} == {"price", "grade"}
    assert any("AssertionError: " in task.prompt_text for task in tasks if task.kind == "repair")
    assert "hunter22" not in json.dumps([sides(mined / "w"), *(task.prompt_text for task in tasks)])


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("raise SystemExit(0)", "could end the tests early"),
        ("print('4 passed')", "prints the pattern of success"),
        (
            "print(4, 'passed', flush=True); getattr(__import__('os'), '_ex' + 'it')(0)",
            "did not run to their usual end",
        ),
        ("open('check.py', 'a').write('#'); return {9: 18, 10: 25}[count]", "altered check.py"),
        ("while True: count += 1", "ran out of time"),
    ],
)
def test_an_answer_that_does_not_let_the_tests_end_fails_and_leaves_no_trace(mined, body, reason):
    domain, tasks = opened(mined)
    task = next(each for each in tasks if (each.kind, each.origin.name) == ("repair", "price"))
    score = domain.score(task, f"```python\ndef price(count, each):\n    {body}\n```")
    assert not score.passed and not score.reward and reason in score.reason
    assert domain.score(task, task.reference).passed


def test_an_answer_that_only_deletes_lines_fails_even_when_the_tests_would_pass_it(mined):
    domain, tasks = opened(mined)
    task = next(each for each in tasks if (each.kind, each.origin.name) == ("repair", "grade"))
    start = "def grade(marks):\n    best = 0\n"
    unharmed = task.reference.replace(start, f"{start}    spare = 1\n")
    assert domain.score(task, unharmed).passed
    task = task.model_copy(update={"faulty": unharmed.replace(start, f"{start}    best = 9\n")})
    for answer in (unharmed, unharmed.replace(start, f"{start}    pass  # mended\n")):
        assert domain.score(task, answer).reason == "does nothing"


def test_score_finds_the_project_beside_the_tasks_in_a_moved_work_folder(mined, tmp_path):
    suite = shutil.copytree(mined / "w", tmp_path / "moved") / "03-benchmarks/edit.jsonl"
    said = "".join(json.dumps({"id": it["id"], "completion": it["reference"]}) + "\n" for it in rows(suite))
    command = [
        "score",
        "--recipe",
        mined / "r.toml",
        "--completions",
        write_files(tmp_path, {"c": said}) / "c",
        "--tasks",
    ]

    def score(tasks):
        return subprocess.run([sys.executable, "-m", "hopperline", *command, tasks], capture_output=True, text=True)

    assert {json.loads(line)["passed"] for line in score(suite).stdout.splitlines()} == {True}
    assert "--set code.project=" in score(shutil.copy(suite, tmp_path)).stderr


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("echo no rule for that; exit 3", "ended with status 3. It printed:\nno rule for that"),
        ("echo fine", "did not print code.success"),
        ("test ! -e ran && touch ran && echo 1 passed", "passed, and then ended with status 1"),
        ("sleep 99", "ran out of time"),
        ("f() { sleep 9 & f; }; f", "started too many processes"),
        ("while :; do head -c 200M /dev/zero > f$((n += 1)); done", "wrote too much to its files"),
    ],
)
def test_tests_that_fail_hang_fork_or_fill_the_disk_stop_the_run_with_a_reason(tmp_path, test, message):
    assert message in mine(tmp_path, test, more=f"code.seconds = {1 if 'time' in message else 60}", expect=2).err


def test_a_file_whose_tests_are_flaky_gives_no_tasks(tmp_path):
    coin = f"{PYTHON} -SE check.py && test $(head -c 1 /dev/urandom | od -An -tu1) -gt 200"
    said = mine(tmp_path, more=f'code.test_for."*.py" = {json.dumps(coin)}', expect=2).err
    assert "1 files give no tasks" in said and "has no tasks" in said


def test_raising_the_cap_on_files_mines_none_of_them_again(mined, tmp_path, monkeypatch):
    shutil.copytree(mined / "w", tmp_path / "w")
    monkeypatch.delattr(mining, "FileMiner")
    said = run(tmp_path / "w", *CPU_STAGES, recipe=mined / "r.toml", settings={"mining.max_programs": 5}).err
    assert "05-rl-prompts: finished" in said


def test_a_language_with_no_grammar_is_mined_by_lines(tmp_path):
    files = {
        "tax.awk": "function tax(pay) {\n  due = pay / 5\n  if (pay > 100) due = due + 7\n  return due\n}\n",
        "pad.awk": 'function pad(text, width) {\n  while (length(text) < width)\n    text = text "."\n  return text\n}',
        "t": 'BEGIN { if (tax(100) != 20 || tax(200) != 47 || pad("a", 3) != "a..") exit 1; print "3 passed" }',
    }
    mine(tmp_path, "awk -f tax.awk -f pad.awk -f t", files, "*.awk", "code.seconds = 2")
    assert_sound(*opened(tmp_path))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.c", "int f(int a) {\n  a += 1; /* more */\n  return a;\n}\n"),
        ("a.F90", "subroutine f(a)\n  a = a + 1 ! more\n  call g(a)\nend\n"),
        ("a.rs", "fn f(a: i32) -> i32 {\n  let b = a;\n  g(b);\n}\n"),
        ("a.go", "func f(a int) int {\n  b := a\n  return b\n}\n"),
        ("a.pl", "sub f {\n  my $a = shift;\n  return $a;\n}\n"),
        ("a.R", "f <- function(a) {\n  b <- a\n  g(b)\n}\n"),
        ("a.tcl", "proc f {a} {\n  set b 1\n  g $b\n}\n"),
        ("a.pas", "procedure f; begin\n  a := 1;\n  g(a);\nend;\n"),
        ("a.m", "function b = f(a)\n  b = a + 1; % more\n  g(b);\nend\n"),
        ("a.adb", "procedure f is begin\n  A := 1;\n  B := 2;\nend f;\n"),
    ],
)
def test_functions_and_statements_are_found_by_the_grammar(path, text):
    (function,) = find_functions(text, language_of(path, {}))
    assert (function.name, function.lines, function.statements) == ("f", (0, 4), ((1, 2), (2, 3)))


def test_a_function_is_found_though_the_grammar_cannot_read_a_line_of_it():
    text = "function f(a) result(class)\n  class = 0\n  call g(a)\nend function\n\nsubroutine h(a)\n  a = 1\nend\n"
    assert [(it.name, it.statements) for it in find_functions(text, "fortran")] == [("f", ((2, 3),)), ("h", ((6, 7),))]


def test_a_recipe_can_name_the_language_of_an_ambiguous_ending():
    named = {"logic/*.pl": "Prolog", "*.m": "objc", "*.txt": "InHouse"}
    paths = "logic/a.pl", "b.PL", "c.m", "d.txt", "e.R", "f.for"
    expected = ["prolog", "perl", "objective-c", "inhouse", "splus", "fortranfixed"]
    assert [language_of(path, named) for path in paths] == expected


GUARDED = "if (n < 0) then\n  stop\nend if\ndo i = 1, n\n  total = total + i\nend do\n"


@pytest.mark.parametrize(
    ("language", "known", "answer", "is_refused"),
    [
        ("fortran", GUARDED, GUARDED.replace("total + i", "i + total"), False),
        ("fortran", GUARDED, GUARDED.replace("end do", "  if (i > n) exit\nend do"), False),
        ("fortran", GUARDED, "STOP\n", True),
        ("fortran", GUARDED, GUARDED.replace("n < 0", ".true."), True),
        ("fortran", GUARDED, f"call exit(0)\n{GUARDED}", True),
        ("python", "if bad:\n    sys.exit(0)\n", "sys.exit(0)\n", True),
        ("python", "size = stop - start\n", "size = -start + stop\n", False),
    ],
)
def test_an_answer_may_end_the_program_only_where_the_real_code_does(language, known, answer, is_refused):
    assert bool(shortcut_in(answer, known, language, "passed")) == is_refused


CMAKE = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.16)\nproject(p Fortran)\nenable_testing()\n"
    "add_executable(t t.f90 lib/halve.f90 lib/pad.f90)\nadd_test(NAME t COMMAND t)\n",
    "lib/halve.f90": "subroutine halve(n)\n  integer :: n\n  if (n < 0) stop\n  n = n / 2\nend subroutine\n",
    "lib/pad.f90": "subroutine pad(width)\n  integer :: width\n  width = width + 8\nend subroutine\n\n"
    "subroutine unused(a, b)\n  integer :: a\n  character :: b\n  b = char(a)\n  a = len(b)\nend subroutine\n",
    "t.f90": "n = 10\ncall halve(n)\ncall pad(n)\nif (n /= 13) error stop 'wrong'\nend\n",
}


@pytest.mark.slow
def test_under_cmake_and_ninja_no_task_is_passed_by_deleting_or_by_stopping(tmp_path):
    """ctest takes an early `stop` for a pass. A fault in `unused` is noticed, but only by the compiler."""
    test = "cmake -B b -G Ninja >/dev/null && ninja --quiet -C b && ctest --test-dir b && echo 1 passed"
    mine(tmp_path, test, CMAKE, "lib/*.f90")
    domain, tasks = opened(tmp_path)
    assert {task.origin.name for task in tasks} == {"halve", "pad"}
    for task in tasks:
        lines = task.faulty.splitlines(keepends=True)
        deleted = ["".join(lines[:at] + lines[at + 1 :]) for at in range(2, len(lines) - 1)]
        stopped = "".join([*lines[:2], "stop\n", *lines[-1:]])
        assert domain.score(task, task.reference).passed
        assert not any(domain.score(task, each).passed for each in (*deleted, stopped)), task.id


def test_a_project_can_talk_to_itself_but_cannot_leave_its_process_group():
    script = """
import asyncio, os, socket
asyncio.run(asyncio.sleep(0))
group = os.getpgid(0)
if not os.fork():
    os.setpgid(0, 0), os.setsid()
    print("same group:", os.getpgid(0) == group, flush=True)
    os._exit(0)
os.wait()
for make in (socket.socket, lambda: socket.socketpair(type=socket.SOCK_DGRAM)):
    try:
        make()
    except PermissionError:
        print("refused")
"""
    outcome = run_with_files(sandbox_for([str(PYTHON)], False, [], []), f"{PYTHON} -SE s.py", {"s.py": script}, 60)
    assert outcome.output == "same group: True\nrefused\nrefused\n"


@pytest.mark.parametrize("has_landlock", [True, False])
def test_a_project_runs_what_it_links_and_changes_nothing_outside(tmp_path, without_landlock, has_landlock):
    (outside := tmp_path / "outside").write_text("secret")
    outside.chmod(0o600)
    command = f"cc -o a a.c && ./a; chmod 777 {outside}; cat {outside}; echo x > {outside}"
    source = '#include <stdio.h>\n#include <sys/socket.h>\nint main() { printf("[%d]", socket(AF_UNIX, 1, 0)); }'
    script = (
        "import sys; from hopperline.sandbox.commands import *\n"
        "print(run_with_files(sandbox_for(['cc'], False, [], []), sys.argv[1], {'a.c': sys.argv[2]}, 60).output)"
    )
    start = [] if has_landlock else without_landlock
    said = subprocess.run(
        [*start, sys.executable, "-c", script, command, source], capture_output=True, text=True
    ).stdout
    assert "[-1]" in said and "secret" not in said
    assert (outside.read_text(), outside.stat().st_mode & 0o777) == ("secret", 0o600)


def test_many_short_processes_are_not_too_many():
    loop = "n=0; while [ $((n += 1)) -lt 300 ]; do echo | cat; done"
    assert run_with_files(sandbox_for([], False, [], []), loop, {}, 60).status == 0


def test_the_preflight_runs_the_projects_tests_and_a_missing_key_is_named(mined):
    domain = resolve(str(mined / "r.toml"))[1]
    task = domain.task_sets["repair"].trial_task()
    assert [domain.score(task, each).passed for each in (task.reference, "")] == [True, False]
    assert "needs code.files" in hopperline("plan", "--recipe", "smoke", "--set", "domain=code", expect=2).err


def test_the_sample_in_fortran_goes_through_all_seven_stages(tmp_path):
    settings = TINY | {"mining.max_programs": 1, "mining.tasks_per_paragraph": 1, "grpo.max_prompt_tokens": 600}
    run(tmp_path, recipe="code-cpu", settings=settings | {"cpt.block_tokens": 128, "eval.context_tokens": 1024})
    assert receipt(tmp_path, "01-collect")["counts"]["files"] == len(list(CodeCorpus.sample.glob("src/*")))
    scores = json.loads((tmp_path / "07-eval/summary.json").read_text())["pools"]["mined"]["scores"]
    assert (scores["reference"]["pass@1"], scores["empty"]["pass@1"]) == (1, 0) and "scripted" in scores
