"""Stages 03 and 05 with a real vLLM as the teacher. Its model is small, so the code is simple."""

import sys
from itertools import product
from pathlib import Path

import pytest

from hopperline.domains.registry import in_work_folder, resolve
from hopperline.inference.vllm_server import ServerSampler
from hopperline.inference.vllm_spec import CPU_ENVIRONMENT, ServerSpec
from hopperline.launchers.interface import InProcess

from driving import CPU_STAGES, receipt, rows, run, write_files
from families import GRANITE

pytestmark = pytest.mark.rehearsal
FIELDS = [("HOURS", "WAGE"), ("WEIGHT", "FREIGHT"), ("NIGHTS", "BILL"), ("MILES", "FARE"), ("PAGES", "FEE")]
BODIES = [
    "COMPUTE {out} = {given} * {n}.",
    "IF {given} > {n}\n      DISPLAY 'TOO MANY {given}'\n  END-IF.",
    "ADD {n} TO {out}\n  MOVE 0 TO {given}.",
    "IF {given} < {n}\n      MOVE {n} TO {out}\n  END-IF.",
]
FUNCTIONS = [
    "total = {given} * {n}\n    return total + 3",
    "if {given} > {n}:\n        return {n}\n    return {given} + 1",
    "steps = range({given}, {given} + {n})\n    return sum(steps)",
    "rest = {given} % {n}\n    return rest * rest",
]


def project():
    checks = []
    for number, ((given, out), body) in enumerate(product(FIELDS, FUNCTIONS)):
        name, n = f"{out.lower()}_{number}", 11 + number
        yield f"lib/{name}.py", (code := f"def {name}({given.lower()}):\n    {body.format(given=given.lower(), n=n)}\n")
        exec(code, made := {})
        checks += [f"from lib.{name} import {name}", *(f"assert {name}({x}) == {made[name](x)}" for x in (2, n, 50))]
    yield "check.py", "\n".join([*checks, "print('all passed')\n"])


def estate():
    for number, ((given, out), body) in enumerate(product(FIELDS, BODIES)):
        text = body.format(given=given, out=out, n=11 + number)
        yield (
            f"P{number}.cbl",
            f"IDENTIFICATION DIVISION.\nPROGRAM-ID. P{number}.\nDATA DIVISION.\nWORKING-STORAGE SECTION.\n"
            f"01 {given} PIC 99.\n01 {out} PIC 9(4).\nPROCEDURE DIVISION.\nMAIN-PARA.\n  {text}\n",
        )


@pytest.fixture(scope="module")
def teacher():
    flags = ["--enforce-eager", "--no-enable-chunked-prefill", "--max-model-len=2048", "--dtype=bfloat16"]
    command = [sys.executable, "-m", "vllm.entrypoints.launchers.api_server.entry", f"--model={GRANITE}", *flags]
    quiet = {"VLLM_NO_USAGE_STATS": "1", "VLLM_LOGGING_LEVEL": "WARNING", "TORCHDYNAMO_DISABLE": "1"}
    local = {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": "lo"}
    with InProcess().serve(ServerSpec("vLLM", command, CPU_ENVIRONMENT | quiet | local, 0)) as server:
        ServerSampler(server.url, 60).wait_until_ready(900, server.check)
        yield f"{server.url}/v1"


@pytest.fixture
def teach(teacher, tmp_path, monkeypatch):
    """Gives the training tasks and the SFT rows that the teacher had a part in, after checking each by running it."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")

    def teach(files, recipe, own):
        settings = {
            "teacher.url": teacher, "teacher.model": GRANITE, "teacher.max_new_tokens": 320, "teacher.answers": 32,
            "teacher.concurrency": 32, "mining.max_programs": 0, "mining.tasks_per_paragraph": 2,
            "data.min_held_out": 1, "data.min_lines": 1, "benchmarks.suites": "edit",
            "rl_prompts.kinds": "edit,write,explain", **own,
        }  # fmt: skip
        source, workdir = write_files(tmp_path / "s", dict(files)), tmp_path / "w"
        run(workdir, *CPU_STAGES, "--source", source, recipe=recipe, settings=settings)
        print(receipt(workdir, "05-rl-prompts")["counts"]["teacher"])
        domain = in_work_folder(resolve(recipe, [f"{key}={value}" for key, value in settings.items()])[0], workdir)[1]
        tasks = {task.id: task for task in domain.read_tasks(workdir / "05-rl-prompts/prompts.jsonl")}
        taught = [task for task in tasks.values() if task.kind != "edit"]
        shown = rows(workdir / "05-rl-prompts/demonstrations.jsonl")
        assert all(domain.score(task, task.reference).passed and not domain.score(task, "").passed for task in taught)
        assert all(domain.score(tasks[row["id"]], row["answer"]).passed for row in shown)
        return taught, shown

    return teach


def test_in_python_it_gives_verified_tasks_and_sft_rows(teach):
    test = f"{Path(sys.executable).resolve()} -SE check.py"
    taught, shown = teach(
        project(), "code-cpu", {"code.files": "lib/*.py", "code.test": test, "code.success": "passed"}
    )
    assert {task.kind for task in taught} == {"write", "explain"} and shown


def test_in_cobol_which_it_hardly_writes_it_gives_sft_rows(teach):
    assert teach(estate(), "smoke", {"mining.requests": "true"})[1]
