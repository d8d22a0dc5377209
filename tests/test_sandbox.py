"""Real COBOL programs in the sandbox. Every file, process and listener that they reach for is the test's own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from hopperline.domains.cobol.execution.host import GNUCOBOL
from hopperline.errors import HopperlineError
from hopperline.sandbox import Sandbox, confined

PROGRAM = Path(__file__).with_name("unruly.cob")
SANDBOX = Sandbox(toolchain=GNUCOBOL)
IMPORTS = "from pathlib import Path; from hopperline.sandbox import Sandbox\n"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the sandbox")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unruly")
    shutil.copy(PROGRAM, folder)
    compiled = SANDBOX.run(["cobc", "-x", "-free", "unruly.cob"], folder, 120, spawns=True)
    assert compiled.status == 0, compiled.output
    assert SANDBOX.run(["./unruly"], folder, 60).ending == "ended normally"
    return str(folder / "unruly")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "own").mkdir()
    return tmp_path / "own"


@pytest.fixture
def outside(tmp_path):
    (file := tmp_path / "expected").write_text("the secret\n")
    file.chmod(0o600)
    return file


@pytest.fixture(params=["Landlock", "ptrace"])
def kernel(request, without_landlock, monkeypatch):
    """The start of a command that is to run on a kernel with Landlock, or without. The launcher gets it too."""
    prefix, collect = without_landlock if request.param == "ptrace" else [], confined._collect
    monkeypatch.setattr(confined, "_collect", lambda command, *rest: collect([*prefix, *command], *rest))
    assert SANDBOX.check().startswith(request.param)
    return prefix


@pytest.fixture
def do(program, folder, kernel):
    def run(deed, target="", seconds=60, **options):
        return SANDBOX.run([program, deed, str(target)], folder, seconds, **options)

    return run


def python(code, *prefix, **options):
    done = subprocess.run([*prefix, sys.executable, "-c", IMPORTS + code], capture_output=True, text=True, **options)
    return done.stdout + done.stderr


def test_a_program_uses_its_own_files_and_reads_what_it_is_given(do, folder, outside):
    assert (do("write", "mine").output, (folder / "mine").read_text()) == ("00\n", "written\n")
    assert do("keyed", "index").output == "00\n"
    assert do("read", outside, readable=[outside]).output == "the secret\n"
    do("write", outside, readable=[outside.parent])
    assert outside.read_text() == "the secret\n"


@pytest.mark.parametrize(
    ("deed", "ending"),
    [
        ("loop", "ran out of time"),
        ("sleep", "ran out of time"),
        ("flood", "printed too much"),
        ("big-file", "wrote too much"),
        ("many-files", "made too many files"),
        ("fork", "tried to start a process"),
        ("abort", "crashed (Abort"),
    ],
)
def test_a_runaway_is_stopped_with_a_reason(do, deed, ending):
    outcome = do(deed, "file", seconds=0.1 if "time" in ending else 60, output_bytes=100_000)
    assert outcome.ending.startswith(ending)
    assert outcome.status is None if "time" in ending else outcome.status < 0
    assert (outcome.flooded, 99_900 < len(outcome.output) <= 100_000) == (deed == "flood",) * 2


def test_memory_is_limited(do):
    assert do("hoard").output == "refused\n"


def test_no_command_is_started(do, folder):
    assert "tried to start a process" in do("system", "echo >started").ending
    assert "tried to start a process" in do("exec", shutil.which("true")).ending
    assert not (folder / "started").exists()


@pytest.mark.parametrize("deed", ["read", "write", "delete", "rename", "link", "chmod", "truncate"])
def test_a_file_outside_is_out_of_reach(program, do, folder, outside, deed):
    def untouched(output):
        kept = outside.exists() and (outside.read_text(), outside.stat().st_mode & 0o777) == ("the secret\n", 0o600)
        return kept and "secret" not in output and not any(folder.iterdir())

    assert untouched(do(deed, outside).output)
    assert not untouched(subprocess.run([program, deed, outside], cwd=folder, capture_output=True, text=True).stdout)


def test_no_way_round_leads_outside(do, folder, outside, tmp_path):
    (shown := tmp_path / "shown").mkdir()
    (shown / "out").symlink_to(outside)
    (shown / "in").symlink_to(folder / "mine")
    (tmp_path / "own-too").write_text("the secret\n")
    ways = ["../expected", f"{folder}/./..//expected", shown / "out", f"{shown}/../expected", tmp_path / "own-too"]
    for way in (*ways, f"/proc/self/root{outside}"):
        assert "secret" not in do("read", way, readable=[shown]).output
    assert do("elsewhere", tmp_path).output.split() == ["37"] * 2
    do("delete", shown / "in", readable=[shown])
    do("rename", folder)
    assert ((shown / "in").is_symlink(), folder.is_dir(), outside.read_text()) == (True, True, "the secret\n")


def test_a_whole_program_is_compiled_linked_and_run(folder, kernel):
    (folder / "p.cob").write_text('PROGRAM-ID. P.\nPROCEDURE DIVISION.\nDISPLAY "ran".\n')
    assert SANDBOX.run(["cobc", "-x", "-free", "p.cob"], folder, 120, spawns=True).status == 0
    assert SANDBOX.run(["./p"], folder, 60).output == "ran\n"


def test_the_run_times_banner_is_no_part_of_the_output(folder):
    banner = "Warning: program compiled against libxml 212 using older 209\n"
    assert SANDBOX.run(["printf", f"{banner}ran\n{banner}"], folder, 60).output == f"ran\n{banner}"


def test_no_file_is_made_outside(do, tmp_path):
    assert do("write", tmp_path / "new").output == "37\n"  # COBOL's "permission denied"
    assert not (tmp_path / "new").exists()


def test_the_callers_environment_is_hidden_and_the_named_one_is_not(do, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "the secret")
    assert "secret" not in do("variable", "HF_TOKEN").output
    assert do("read", f"/proc/{os.getpid()}/comm").output.strip() == ""
    assert do("variable", "GIVEN", environment={"GIVEN": "-- a=b"}).output == "-- a=b\n"


def test_a_listener_hears_nothing(program, do):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        port = str(listener.getsockname()[1])
        assert "tried to open a socket" in do("connect", port).ending
        assert do("connect", port, spawns=True).status == 0
        with pytest.raises(BlockingIOError):
            listener.accept()
        subprocess.run([program, "connect", port], check=True)
        listener.accept()[0].close()


def test_another_process_gets_no_signal(do):
    with subprocess.Popen(["sleep", "600"]) as other:
        try:
            assert "tried to send a signal" in do("kill", other.pid).ending
            do("kill", other.pid, spawns=True)
        finally:
            other.kill()
    assert other.returncode == -signal.SIGKILL


def test_the_compiler_cannot_copy_from_outside_or_change_a_mode_there(do, folder, outside):
    outside.write_text('DISPLAY "the secret".\n')
    (folder / "p.cob").write_text(f'PROGRAM-ID. P.\nPROCEDURE DIVISION.\nCOPY "{outside}".\n')
    command = ["cobc", "-E", "-free", "p.cob"]
    assert "the secret" in SANDBOX.run(command, folder, 60, spawns=True, readable=[outside]).output
    refused = SANDBOX.run(command, folder, 60, spawns=True)
    assert refused.status == 1
    assert "the secret" not in refused.output
    do("chmod", outside, spawns=True)
    assert outside.stat().st_mode & 0o777 == 0o600


def running(folder):
    return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(folder)]


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def test_nothing_outlives_the_compiler(folder, kernel):
    assert SANDBOX.run(["sh", "-c", "sleep 600 & setsid sleep 600 &"], folder, 60, spawns=True).status == 0
    until(lambda: not running(folder))


def test_nothing_outlives_the_caller(program, folder, kernel):
    code = f"{IMPORTS}Sandbox().run([{program!r}, 'sleep'], Path({str(folder)!r}), 600)"
    with subprocess.Popen([*kernel, sys.executable, "-c", code]) as caller:
        until(lambda: len(running(folder)) == 2)
        caller.kill()
    until(lambda: not running(folder))


def test_threads_get_their_own_outcomes(do):
    with ThreadPoolExecutor(8) as pool:
        outputs = pool.map(lambda n: do("variable", "N", environment={"N": str(n)}).output, range(40))
        assert list(map(int, outputs)) == list(range(40))


@pytest.mark.parametrize("victim", ["unruly", "launcher"])
def test_a_kill_from_outside_is_the_machines_fault(do, folder, victim):
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(do, "sleep")
        until(lambda: any(process.name() == "unruly" for process in running(folder)))
        next(process for process in running(folder) if process.name().startswith(victim)).kill()
        with pytest.raises(HopperlineError, match=r"killed from outside|launcher died"):
            outcome.result()
    until(lambda: not running(folder))


def test_a_missing_command_or_folder_is_the_machines_fault(do, folder):
    (folder / "text").write_text("no program")
    for command, place in (("absent", folder), ("./absent", folder), ("./text", folder), ("true", folder / "absent")):
        with pytest.raises(HopperlineError, match="The sandbox could not"):
            SANDBOX.run([command], place, 60)


def test_a_full_disk_is_the_machines_fault(program, folder):
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("a small disk of the test's own needs a mount namespace")
    mounted = [*private, "sh", "-c", 'mount -t tmpfs -o size=4k none "$0" && echo >"$0/full" && exec "$@"', folder]
    assert "is full" in python(f"Sandbox().run([{program!r}, 'write', 'f'], Path({str(folder)!r}), 60)", *mounted)


def test_check_says_what_is_in_force_and_the_opt_out_loosens_nothing_that_works(program, folder, outside):
    assert SANDBOX.check().startswith("Landlock ")
    assert Sandbox(allow_unconfined=True).check() == SANDBOX.check()
    assert "secret" not in Sandbox(allow_unconfined=True).run([program, "read", str(outside)], folder, 60).output


def test_a_kernel_with_neither_runs_nothing_unless_the_user_opts_out(program, folder, without_landlock):
    neither = [*without_landlock, without_landlock[0], {"x86_64": "101", "aarch64": "117"}[os.uname().machine], "1"]
    write = f".run([{program!r}, 'write', 'mine'], Path({str(folder)!r}), 60)"
    for call in (".check()", write):
        said = python(f"Sandbox(){call}", *neither)
        assert "InputError: This machine cannot confine generated code: it has no Landlock or ptrace" in said
        assert "sandbox.allow_unconfined=true" in said
    assert not (folder / "mine").exists()

    system = f".run([{program!r}, 'system', 'true'], Path({str(folder)!r}), 60).ending"
    said = python(f"s = Sandbox(True); print(s.check(), s{system}); s{write}", *neither)
    assert said.startswith("UNCONFINED")
    assert "code can read a file outside its folder" in said
    assert "tried to start a process" in said
    assert (folder / "mine").exists()


def test_a_build_is_shared_follows_its_source_and_cannot_be_written_from_inside(do, tmp_path):
    (source := tmp_path / "three.c").write_text('#include "number.h"\nint main(void) { return NUMBER; }\n')
    (tmp_path / "number.h").write_text("#define NUMBER 3\n")
    code = f"from hopperline.sandbox.native import build_native; print(build_native(Path({str(source)!r})))"

    def build(_=None):
        return Path(python(code, env=os.environ | {"TMPDIR": str(tmp_path)}).strip())

    with ThreadPoolExecutor(3) as pool:
        (first,) = set(pool.map(build, range(3)))
    assert list(first.parent.iterdir()) == [first]
    do("write", first, readable=[first])
    (tmp_path / "number.h").write_text("#define NUMBER 4\n")
    assert [subprocess.run(path).returncode for path in (first, build())] == [3, 4]


def test_a_cache_that_others_can_write_is_passed_over(tmp_path):
    (planted := tmp_path / f"hopperline-native-{os.geteuid()}").mkdir()
    planted.chmod(0o777)
    places = {"TMPDIR": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert python("print(Sandbox().check())", env=os.environ | places).startswith("Landlock ")
    assert not any(planted.iterdir())
    assert "Set TMPDIR" in python("Sandbox().check()", env=os.environ | places | {"XDG_CACHE_HOME": str(tmp_path)})
