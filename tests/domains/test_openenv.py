import json
import os
import re
import socket
import subprocess
import threading
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from transformers import AutoTokenizer
from websockets.sync.client import connect

from hopperline.domains.openenv import client
from hopperline.domains.problems import problems_of
from hopperline.domains.registry import resolve
from hopperline.domains.wordle.game import WORDS, marks, read_words
from hopperline.errors import HopperlineError, InputError
from hopperline.renderers import make_renderer

from driving import ROOT, hopperline, rows, run, write_files
from tiny import TINY, scripted

SECRETS = read_words(WORDS)[:64]


@pytest.fixture(scope="module")
def renderer(wordle_run):
    return make_renderer(AutoTokenizer.from_pretrained(wordle_run / "06-grpo/warm"))


def any_environment(url, *settings):
    domain = resolve("wordle-cpu", ["domain=openenv", f"environment.url={url}", *settings])[1]
    return domain, problems_of(domain).trial_task()


def port_of(url):
    return int(url.rpartition(":")[2])


def test_64_sessions_at_once_do_not_mix(serve_wordle):
    _, url = serve_wordle()
    sessions = [client.Session(url, {"secret": secret}, "marks", 5) for secret in SECRETS]
    assert [session.reset().shown for session in sessions] == [None] * 64
    for guess in ("tiger", "mount"):
        assert [each.step({"message": guess}).shown for each in sessions] == [marks(guess, word) for word in SECRETS]
    for session, secret in zip(sessions, SECRETS, strict=True):
        with closing(session):
            assert (last := session.step({"message": secret})).done and last.reward == 1


def test_a_bad_message_gets_an_error_and_the_game_goes_on(serve_wordle):
    _, url = serve_wordle()
    assert httpx.get(f"{url}/health", trust_env=False).json() == {"status": "healthy"}
    messages = ["{", "[]", {"type": "jump"}, {"type": "step", "data": {"message": "crane"}}, {"type": "reset"},
                {"type": "step", "data": {"word": "crane"}}, {"type": "reset", "data": {"secret": "abc"}}]  # fmt: skip
    with connect(f"ws{url[4:]}/ws", proxy=None) as connection:
        codes = []
        for message in [*messages, {"type": "step", "data": {"message": "?"}}, {"type": "state"}]:
            connection.send(message if isinstance(message, str) else json.dumps(message))
            codes.append((answer := json.loads(connection.recv())["data"]).get("code"))
    assert codes[:7] == [*["INVALID_JSON"] * 2, "UNKNOWN_TYPE", "EXECUTION_ERROR", None, *["VALIDATION_ERROR"] * 2]
    assert answer["step_count"] == 1
    assert "Cannot listen" in hopperline("serve-env", "wordle", "--port", port_of(url), expect=2).err


def restarting_at_turn_two(serve_wordle, server, url, *options):
    restarted = []

    def say(seen):
        if "C R A N E" in seen and not restarted:
            server.kill()
            server.wait()
            restarted.append(threading.Thread(target=serve_wordle, args=options, kwargs={"port": port_of(url)}))
            restarted[0].start()
        return "[moist]" if "C R A N E" in seen else "[crane]"

    return say


def test_after_a_restart_the_episode_is_replayed(serve_wordle, renderer):
    server, url = serve_wordle()
    domain, task = any_environment(url, "environment.observation=prompt")
    unbroken, _ = scripted(domain, renderer, [task], lambda seen: "[moist]" if "C R A N E" in seen else "[crane]")
    broken, turns = scripted(domain, renderer, [task], restarting_at_turn_two(serve_wordle, server, url))
    assert (broken, len(turns)) == (unbroken, 6)


def test_an_episode_is_dropped_if_the_restarted_server_plays_another_game(serve_wordle, renderer, tmp_path):
    write_files(tmp_path, {"before": "crate", "after": "jumpy"})
    server, url = serve_wordle(f"--words={tmp_path}/before")
    domain, task = any_environment(url, "environment.observation=prompt")
    say = restarting_at_turn_two(serve_wordle, server, url, f"--words={tmp_path}/after")
    [group], turns = scripted(domain, renderer, [task], say)
    assert len(turns) == 2 + 6
    seen = re.findall(r"C R A N E\n([GYX ]{9})", renderer.decode(group.trajectories[0].ids))
    assert seen == ["X X X X X"]


def test_a_server_that_is_absent_or_full_is_named_with_the_fix(serve_wordle, renderer, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        domain, _ = any_environment(f"http://127.0.0.1:{unheard.getsockname()[1]}", "cluster.wait_minutes=0.001")
        with pytest.raises(HopperlineError, match="was not healthy"):
            domain.wait_until_ready()
    monkeypatch.setattr(client, "_FULL_SECONDS", 1)
    _, url = serve_wordle("--max-sessions=2")
    domain, task = any_environment(url)
    with pytest.raises(InputError, match=r"lower environment\.max_sessions"):
        scripted(domain, renderer, [task], lambda _: "crane", group_size=3)
    domain, task = any_environment(url, "environment.max_sessions=2")
    assert len(scripted(domain, renderer, [task], lambda _: "crane", group_size=3)[0][0].trajectories) == 3


def on_openenv(script, *arguments, **options):
    """`make setup-slow` gives OpenEnv an environment of its own."""
    command = [ROOT / ".venv/openenv/bin/python", Path(__file__).with_name(script), *map(str, arguments)]
    quiet = {"GRADIO_ANALYTICS_ENABLED": "False", "FASTMCP_CHECK_FOR_UPDATES": "off"}
    return subprocess.Popen(command, env=os.environ | quiet, **options)


@pytest.mark.slow
def test_openenvs_own_client_plays_64_games_at_once(serve_wordle):
    with on_openenv("openenv_player.py", serve_wordle()[1], *SECRETS, stdout=subprocess.PIPE) as players:
        games = json.loads(players.communicate(timeout=300)[0])
    assert len(games) == 64
    assert games == [[marks("tiger", secret), False, 1, 1, True] for secret in SECRETS]


@pytest.mark.slow
def test_our_rollout_drives_and_trains_on_another_environment(renderer, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = on_openenv("counting_server.py", listener.fileno(), 64, pass_fds=[listener.fileno()])
    try:
        domain, task = any_environment(url, 'environment.action=""')
        domain.wait_until_ready()
        replies = iter(["hello", '{"steps": "far"}', 'So: {"steps": 1}'])

        def say(seen):
            return next(replies, None) or f'{{"steps": {re.findall(r"distance.: (.)", seen)[-1]}}}'

        [group], _ = scripted(domain, renderer, [task], say)
        assert (group.rewards, group.trajectories[0].score.reason) == ([0.9], "2 of 4 actions were accepted")
        with pytest.raises(InputError, match=r"Set environment\.action"):
            scripted(any_environment(url)[0], renderer, [task], str)

        examples = [{"reset": {"seed": n}, "reference": [str(n % 3 + 1)] * 9} for n in range(60)]
        source = write_files(tmp_path, {"walks.jsonl": "\n".join(map(json.dumps, examples))}) / "walks.jsonl"
        settings = {
            "domain": "openenv",
            "environment.url": url,
            "environment.action": "steps",
            "environment.max_turns": 4,
        }
        run(tmp_path / "w", "--source", source, recipe="wordle-cpu", settings=TINY | settings)
        assert all(
            row["grad_norm"] > 0 and row["logprob_gap"] < 1e-4 for row in rows(tmp_path / "w/06-grpo/metrics.jsonl")
        )
    finally:
        server.kill()
        server.wait()
