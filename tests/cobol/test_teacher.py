"""Stages 03, 05 and 06 with a teacher. The endpoint is the test's own, and knows the estate by heart."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from hopperline.domains.registry import resolve
from hopperline.domains.teacher import asking
from hopperline.domains.teacher.round_trip import repeats_code
from hopperline.inference.sampler import Sample
from hopperline.models.loading import ModelSource
from hopperline.renderers import load_renderer
from hopperline.rollout.own_answers import OwnAnswers
from hopperline.train import sft

from driving import CPU_STAGES, hopperline, receipt, rows, run, write_files

NAMES = {"ORDERS": ("QUANTITY", "COST", 12), "WAGES": ("HOURS", "PAY", 40)}
BODIES = {
    "ORDERS": "  IF QUANTITY > {}\n      COMPUTE COST = QUANTITY * 3\n  ELSE\n      MOVE 7 TO COST\n  END-IF.\n",
    "WAGES": "  MOVE HOURS TO PAY\n  IF HOURS > {}\n      ADD 55 TO PAY\n      DISPLAY 'OVERTIME'\n  END-IF.\n",
}
SETTINGS = {
    "mining.requests": "true", "mining.max_programs": 0, "data.min_held_out": 1, "data.val_fraction": 0.5,
    "benchmarks.suites": "edit,repair,write,explain", "rl_prompts.kinds": "edit,repair,write,explain",
    "mining.tasks_per_paragraph": 1, "teacher.model": "m", "teacher.concurrency": 1,
}  # fmt: skip


class Teacher(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.asked = f"http://127.0.0.1:{self.server_port}/v1", []
        self.say, self.fails_after = wisely, None


def wisely(messages):
    asked, program = messages[0]["content"], "ORDERS" if "QUANTITY" in messages[0]["content"] else "WAGES"
    field, result, limit = NAMES[program]
    right, wrong = (f"```cobol\n{BODIES[program].format(each)}```" for each in (limit, limit + 5))
    if "Describe what" in asked:
        return f"It works out {result}, which goes up once {field} is over {limit}."
    if "Ticket:" in asked:
        return f"{wrong}\n**Ticket:** The {'limit' if 'bug' in asked else 'threshold'} for {field} is {limit}."
    if "Write the paragraph" in asked:
        return right if f"is over {limit}" in asked else wrong
    is_its_own = re.search(r"The (limit|threshold) for", asked)
    return right if is_its_own or len(messages) > 1 else "```cobol\n  MOVE NOTHING TO NOWHERE.\n```"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        messages, server = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"], self.server
        if is_up := len(server.asked) != server.fails_after:
            server.asked.append(messages)
        said = server.say(messages)
        choice = said if isinstance(said, dict) else {"message": {"content": said, "reasoning": "Let me see."}}
        self.send_response(200 if is_up else 503)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice], "usage": {"total_tokens": 100}}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def teacher(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with Teacher() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    files = {
        f"{name}.cbl": f"IDENTIFICATION DIVISION.\nPROGRAM-ID. {name}.\nDATA DIVISION.\nWORKING-STORAGE SECTION.\n"
        f"01 {field} PIC 99.\n01 {result} PIC 9(4).\nPROCEDURE DIVISION.\n"
        f"WORK-OUT-{result}.\n{BODIES[name].format(limit)}"
        for name, (field, result, limit) in NAMES.items()
    }
    return write_files(tmp_path_factory.mktemp("estate"), files)


@pytest.fixture
def teach(teacher, estate, tmp_path):
    def teach(*stages, expect=0, **changes):
        asking._open.cache_clear()  # as a new process would
        settings = SETTINGS | {"teacher.url": teacher.url} | changes
        return run(tmp_path, *stages or CPU_STAGES, "--source", estate, settings=settings, expect=expect)

    return teach


def test_checked_descriptions_and_tickets_become_tasks_and_passing_answers_become_sft(teach, teacher, tmp_path):
    assert "is sent your code, in up to" in teach("collect", "data-prep", "benchmarks").err
    held_out = len(teacher.asked)
    teach(*CPU_STAGES, "cpt", "grpo", **{"cpt.max_steps": 1, "grpo.max_steps": 1, "grpo.warm.steps": 1})
    (program,) = (row["path"].removesuffix(".cbl") for row in rows(tmp_path / "02-data-prep/val.jsonl"))
    assert NAMES[program][0] not in json.dumps(teacher.asked[held_out:])
    assert len({json.dumps(each) for each in teacher.asked}) == len(teacher.asked)

    domain = resolve("smoke", ["mining.requests=true"])[1]  # a reference needs no teacher to pass
    tasks = list(domain.read_tasks(tmp_path / "05-rl-prompts/prompts.jsonl"))
    assert sorted(task.kind for task in tasks if task.kind == "write" or task.id.endswith("teacher")) == [
        "edit", "explain", "repair", "write",
    ]  # fmt: skip
    assert all(domain.score(task, task.reference).passed and not domain.score(task, "").passed for task in tasks)
    shown = rows(tmp_path / "05-rl-prompts/demonstrations.jsonl")
    assert {row["id"] for row in shown} == {task.id for task in tasks}
    assert all(row["answer"].startswith("<think>Let me see.</think>") for row in shown)
    second = [row["prompt"][-1]["content"] for row in shown if len(row["prompt"]) == 3]
    assert second and all("does not compile: syntax error" in each for each in second)
    assert "05-rl-prompts/demonstrations.jsonl" in receipt(tmp_path, "06-grpo")["inputs"]


def test_an_explanation_is_judged_by_the_code_that_the_teacher_writes_from_it(teach, teacher, tmp_path):
    teach("collect", "data-prep", "benchmarks")
    (task,) = rows(suite := tmp_path / "03-benchmarks/explain.jsonl")
    answers = [f"In short: {task['reference']}", "It does sums.", task["code"].lower()]
    lines = "".join(json.dumps({"id": task["id"], "completion": each}) + "\n" for each in answers)
    command = ("score", "--tasks", suite, "--completions", write_files(tmp_path, {"said.jsonl": lines}) / "said.jsonl")
    printed = hopperline(*command, "--set", f"teacher.url={teacher.url}", "--set", "teacher.model=m").out
    scores = list(map(json.loads, printed.splitlines()))
    assert [each["passed"] for each in scores] == [True, False, False]
    assert scores[2]["reason"] == "the description is the code again"
    assert "needs a teacher" in hopperline(*command, expect=2).err


@pytest.mark.parametrize(
    "said",
    [
        "Colourless green ideas.\n```cobol\n  SLEEP FURIOUSLY.\n```\nTicket: wake them.",
        {"message": {"content": None}},
        {"message": {"content": None, "reasoning_content": "Hm"}, "finish_reason": "length"},
    ],
)
def test_nothing_is_kept_from_a_teacher_that_talks_nonsense(teach, teacher, tmp_path, said):
    teacher.say = lambda _: said
    teach(**{"benchmarks.suites": "edit"})
    counts = receipt(tmp_path, "05-rl-prompts")["counts"]["teacher"]
    assert [counts[each]["kept"] for each in ("descriptions", "tickets for edit", "tickets for repair")] == [0] * 3
    assert rows(tmp_path / "05-rl-prompts/demonstrations.jsonl") == []


def test_a_paragraph_that_the_teacher_can_write_with_no_description_gives_no_task(teach, teacher):
    teacher.say = lambda asked: wisely([{"content": asked[0]["content"] + " is over 12, is over 40"}])
    assert "write.jsonl has no tasks" in teach(expect=2).err


def test_a_teacher_that_fails_half_way_or_reaches_the_limit_is_asked_nothing_twice(teach, teacher):
    teacher.fails_after = 2
    assert "answered 503" in teach(expect=1).err
    teacher.fails_after, brief = None, {"teacher.max_tokens": 8192 + 1000}
    assert "could pass teacher.max_tokens" in teach(expect=2, **brief).err
    assert 2 < len(teacher.asked) <= 10
    teach()
    assert len({json.dumps(each) for each in teacher.asked}) == len(teacher.asked)


def test_a_description_may_name_what_the_code_names_and_may_not_spell_it_out():
    code = BODIES["WAGES"].format(40)
    assert not repeats_code("PAY starts as HOURS. Over 40 HOURS, it gains 55 and 'OVERTIME' is printed.", code)
    assert repeats_code("Move `HOURS` to `PAY`. If HOURS > 40, add 55 to PAY, display 'OVERTIME'.", code)


def test_with_no_teacher_the_models_own_passing_answers_are_shown_and_asked_for_once(estate, tmp_path, monkeypatch):
    """A tiny model passes nothing, so one that mends `repair` tasks answers in its place."""
    kinds = {"benchmarks.suites": "edit,repair", "rl_prompts.kinds": "edit,repair", "cpt.max_steps": 1}
    settings = SETTINGS | kinds | {"grpo.max_steps": 1, "grpo.warm.steps": 1, "grpo.max_new_tokens": 200}
    run(tmp_path, *CPU_STAGES, "cpt", "--source", estate, settings=settings)
    recipe, domain = resolve("smoke", [f"{key}={value}" for key, value in settings.items()])
    tasks, model = list(domain.read_tasks(tmp_path / "05-rl-prompts/prompts.jsonl")), tmp_path / "04-cpt/model"
    renderer, asked = load_renderer(ModelSource(str(model)), None), []
    right = {renderer.prompt(each.prompt).ids: f"```\n{each.reference}```" for each in tasks if each.kind == "repair"}

    def sample(requests):
        asked.extend(requests)
        return [Sample([*renderer.encode(right.get(each.prompt, "No.")), renderer.end], []) for each in requests]

    work = OwnAnswers(recipe, ModelSource(str(model)), tasks, 2048, tmp_path / "answers")
    kept, counts = work(lambda: SimpleNamespace(sample=sample))
    assert [each.id for each in kept] == [each.id for each in tasks if each.kind == "repair"] != []
    assert (counts["first_try"], work(pytest.fail)) == (len(kept), (kept, counts))

    monkeypatch.setattr("hopperline.stages.grpo.run_with_model", lambda *_: (kept, counts))
    monkeypatch.setattr(
        sft, "draw_examples", lambda tasks, *a, draw=sft.draw_examples: asked.append(tasks) or draw(tasks, *a)
    )
    run(tmp_path, "grpo", "--source", estate, settings=settings | {"grpo.warm.own_answers": 9})
    assert {each.id: each.shown for each in asked[-1] if hasattr(each, "shown")} == {it.id: it.answer for it in kept}
