import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hopperline.inference import endpoint
from hopperline.inference.sampler import Request
from hopperline.models.random_model import build_random_model
from hopperline.recipe.evaluation import OtherModel

from driving import hopperline, rows, run
from tiny import TINY

KEY = "sk-test-0123456789abcdef"


class Provider(ThreadingHTTPServer):
    """Knows every task's reference. `faults` are the statuses of its next replies."""

    def __init__(self, workdir):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        suites = [path for path in (workdir / "03-benchmarks").glob("*.jsonl") if path.stem != "perplexity"]
        self.references = {task["prompt"]: task["reference"] or "" for path in suites for task in rows(path)}
        self.faults, self.answered, self.keys, self.sent = iter(()), [], set(), ""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.keys.add(self.headers["Authorization"])
        self.server.sent += str(self.headers)
        if (status := next(self.server.faults, 200)) != 200:
            reply = {"error": f"No good: {self.headers['Authorization']}"}
        elif self.path == "/v1/completions":
            self.server.answered.append(body["prompt"])
            reply = {"choices": [{"text": self.server.references[body["prompt"]]}]}
        elif self.path == "/v1/chat/completions" and "five-letter" in body["messages"][0]["content"]:
            self.server.answered.append(body["messages"])
            reply = {"choices": [{"message": {"content": "[tiger]"}}]}
        elif self.path == "/v1/chat/completions":
            code = self.server.references[body["messages"][-1]["content"]]
            reply = {"choices": [{"message": {"content": f"Certainly!\n```cobol\n{code}```\nAnything else?"}}]}
        elif self.path == "/v1/parts/chat/completions":
            reply = {"choices": [{"message": {"content": [{"type": "text", "text": "in parts"}]}}]}
        else:
            reply = "a web page"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider(finished, monkeypatch, only_suites):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("PROVIDER_KEY", KEY)
    only_suites("predict", "paragraph_completion")  # the quickest to score
    monkeypatch.setattr("hopperline.endpoints.RETRIES", 2)
    with Provider(finished) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def table(**fields):
    return "{" + ", ".join(f"{name}={json.dumps(value)}" for name, value in fields.items()) + "}"


def evaluate(workdir, *tables, expect=0):
    return run(workdir, "eval", settings={"eval.models": f"[{', '.join(tables)}]", "eval.batch_size": 4}, expect=expect)


def test_models_join_from_folders_and_endpoints_and_a_failed_endpoint_continues_where_it_stopped(
    finished_copy, tmp_path, provider
):
    build_random_model(tmp_path / "stranger", ["MOVE ADD DISPLAY PERFORM   " * 9], seed=1)
    others = [
        table(name="api", model="m", url=provider.url, key_variable="PROVIDER_KEY"),
        table(name="chat", model="m", url=provider.url + "/", chat=True),
        table(name="twin", model=str(finished_copy / "06-grpo/model")),
        table(name="stranger", model=str(tmp_path / "stranger")),
    ]
    provider.faults = iter([429] + [200] * 4 + [503] * 12)
    failed = evaluate(finished_copy, *others, expect=1)
    assert "api at http://127.0.0.1" in failed.err
    assert len(provider.answered) == 4
    passed = evaluate(finished_copy, *others)
    assert len(provider.answered) == len(set(provider.answered)) > 4

    summary = json.loads((finished_copy / "07-eval/summary.json").read_text())
    scores = summary["suites"]["paragraph_completion"]["scores"]
    assert scores["api"] == scores["chat"] == scores["reference"]
    assert summary["pools"]["mined"]["scores"]["api"]["pass@1"] == 1
    assert scores["twin"] == scores["grpo"]
    assert "stranger" in scores
    assert list(summary["suites"]["perplexity"]["scores"]) == [*summary["models"], "twin"]
    verdicts = {
        row["before"]: row for row in summary["comparisons"] if (row["suite"], row["metric"]) == ("all", "reward")
    }
    assert (verdicts["api"]["verdict"], verdicts["twin"]["difference"]) == ("worse", 0)

    assert provider.keys == {f"Bearer {KEY}", None}
    assert KEY not in failed.err + passed.err + passed.out
    assert [path for path in finished_copy.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []


def test_a_wrong_key_address_or_folder_is_named_and_the_earlier_result_stays(finished_copy, provider, monkeypatch):
    summary = (finished_copy / "07-eval/summary.json").read_bytes()
    api = table(name="api", model="m", url=provider.url, key_variable="PROVIDER_KEY")
    page = table(name="api", model="m", url=provider.url + "/docs")
    assert "did not answer as OpenAI's API does" in evaluate(finished_copy, page, expect=2).err
    parts = table(name="api", model="m", url=provider.url + "/parts", chat=True)
    assert "did not answer as OpenAI's API does" in evaluate(finished_copy, parts, expect=2).err
    provider.faults = iter([401] * 4)
    assert 'answered 401: {"error": "No good: Bearer [key]"}' in evaluate(finished_copy, api, expect=2).err
    monkeypatch.delenv("PROVIDER_KEY")
    assert "PROVIDER_KEY is not set" in evaluate(finished_copy, api, expect=2).err
    lost = table(name="lost", model=str(finished_copy / "no/such/folder"))
    assert "eval.models, lost: model must be a folder" in evaluate(finished_copy, lost, expect=2).err
    assert (finished_copy / "07-eval/summary.json").read_bytes() == summary


@pytest.mark.parametrize(("variable", "sent"), [("PROVIDER_KEY", f"Bearer {KEY}"), ("", None)])
def test_an_endpoint_is_sent_nothing_that_the_environment_holds_for_openai(provider, monkeypatch, variable, sent):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: for-openai\nauthorization: Bearer for-openai")
    model = OtherModel(name="api", model="m", url=provider.url, key_variable=variable)
    prompt = tuple(map(ord, next(iter(provider.references))))
    endpoint.Endpoint(model).sample([Request(prompt, 8, 0.0, 0, bool)])
    assert provider.keys == {sent}
    assert "for-openai" not in provider.sent


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "grpo"}, "none of base, cpt"),
        ({"url": f"http://me:{KEY}@127.0.0.1/v1"}, "no password or query"),
        ({"url": f"http://127.0.0.1/v1?key={KEY}"}, "no password or query"),
        ({"url": "127.0.0.1:8000"}, "like https://host/v1"),
        ({"url": "http://127.0.0.1/v1", "key_variable": KEY}, "not the key"),
        ({"url": "http://127.0.0.1/v1", "key": KEY}, "not a recipe key"),
        ({"chat": True}, "Add its url"),
    ],
)
def test_a_bad_entry_is_refused_without_repeating_a_key(fields, message):
    entry = table(**{"name": "other", "model": "m", **fields})
    failed = hopperline("recipes", "smoke", "--set", f"eval.models=[{entry}]", expect=2)
    assert message in failed.err
    assert KEY not in failed.err


def test_an_endpoint_plays_an_episode_as_a_conversation(provider, only_suites, tmp_path):
    only_suites("wordle")
    others = f"[{table(name='api', model='m', url=provider.url, chat=True)}]"
    short = {"benchmarks.max_tasks": 2, "grpo.max_steps": 1, "grpo.warm.steps": 0, "eval.models": others}
    run(tmp_path, recipe="wordle-cpu", settings=TINY | short)
    last = max(provider.answered, key=len)
    assert [each["role"] for each in last] == ["system", "user", *["assistant", "user"] * 5]
    assert (last[2]["content"], last[3]["content"][:9]) == ("[tiger]", "T I G E R")
    played = [row for row in rows(tmp_path / "07-eval/results.jsonl") if row["model"] == "api"]
    assert [json.loads(row["completion"]) for row in played] == [["[tiger]"] * 6] * 2
