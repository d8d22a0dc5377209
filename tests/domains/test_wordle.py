import json
import re
from collections import Counter
from itertools import compress, pairwise, product

import pytest

from hopperline.commands import play
from hopperline.domains.problems import ProblemTask, problems_of
from hopperline.domains.registry import resolve
from hopperline.domains.wordle.game import WORDS, WordleGame, guess_in, marks, read_words
from hopperline.domains.wordle.solver import Speller
from hopperline.models.loading import ModelSource
from hopperline.renderers import load_renderer
from hopperline.rollout.runner import tokenize_reference
from hopperline.workdir.files import read_rows

from driving import CPU_STAGES, hopperline, receipt, rows, run, weight_gap, write_files
from tiny import TINY


@pytest.mark.parametrize(
    ("guess", "secret", "expected"),
    [
        ("speed", "abide", "XXYXY"),
        ("speed", "erase", "YXYYX"),
        ("geese", "those", "XXXGG"),
        ("allay", "label", "YYYXX"),
        ("lolly", "hello", "XYGGX"),
    ],
)
def test_repeated_letters_are_marked_as_often_as_the_secret_has_them(guess, secret, expected):
    assert marks(guess, secret) == expected


def test_a_letter_is_found_as_often_as_both_words_have_it():
    for guess, secret in product(map("".join, product("abc", repeat=5)), ["aabbc", "abcab", "aaaaa"]):
        found = Counter(letter for letter, mark in zip(guess, marks(guess, secret), strict=True) if mark != "X")
        assert found == Counter(guess) & Counter(secret)


def test_the_guess_is_the_last_in_brackets_outside_the_reasoning():
    replies = ["Not [crane], so [SLATE].", "<think>[crane]</think>slate", "<think>[crane]", "[cranes]", "maybe crane"]
    assert list(map(guess_in, replies)) == [("slate", True), ("slate", False), *[(None, False)] * 3]


def test_a_seed_fixes_the_secret_and_a_lost_game_never_shows_it():
    secrets = []
    for seed in (1, 1, 2):
        game = WordleGame(read_words(WORDS))
        said = [game.reset({"seed": seed}), *(game.step({"message": "[qqqqq]"}) for _ in range(6)), game.state()]
        assert said[-2].done
        assert game._secret not in repr(said).replace(" ", "").lower()
        secrets.append(game._secret)
    assert secrets[0] == secrets[1] != secrets[2]


def test_the_model_stands_between_a_random_player_and_a_solver(wordle_run):
    summary = json.loads((wordle_run / "07-eval/summary.json").read_text())
    scores = summary["suites"]["wordle"]["scores"]
    assert list(scores) == ["empty", "random", "reference", "base", "warm", "grpo"]
    assert (scores["reference"]["win_rate"], scores["reference"]["reward"], scores["empty"]["reward"]) == (1, 1, 0)
    assert scores["reference"]["guesses_taken"] < 4 < scores["random"]["guesses_taken"]
    assert scores["warm"]["format"] > scores["base"]["format"]
    assert ("random", summary["best"]) in {(row["before"], row["after"]) for row in summary["comparisons"]}


def test_the_speller_keeps_greens_drops_greys_and_beats_the_random_player_on_secrets_that_it_does_not_know():
    words = read_words(WORDS)
    speller, wins = Speller(words[::2]), 0
    for secret in words[1::2]:
        guesses = speller.game(secret)
        wins += guesses[-1] == secret
        for before, after in pairwise(guesses):
            assert all((old == new) == (old == right) for old, new, right in zip(before, after, secret, strict=True))
            assert not (set(before) - set(secret)) & set(after)
    assert wins > 0.1 * len(words[1::2])


@pytest.mark.parametrize("spell", [True, False])
def test_sft_shows_the_spellers_game_a_letter_to_a_token_or_else_the_solvers(wordle_run, spell):
    tasks = problems_of(resolve("wordle-cpu", [f"environment.spell={str(spell).lower()}"])[1])
    renderer = load_renderer(ModelSource(str(wordle_run / "04-cpt/base")), False)
    task = next(read_rows(wordle_run / "05-rl-prompts/prompts.jsonl", ProblemTask))
    pieces = list(filter(None, (renderer.decode([id]) for id in compress(*tokenize_reference(task, renderer, tasks)))))
    shown = [f"[{guess}]" for guess in task.fields["spelled"]] if spell else json.loads(task.reference)
    assert "".join(pieces) == "".join(shown)
    assert (max(map(len, pieces)) == 1) == spell


def test_each_reward_is_logged_apart_and_cpt_passes_the_base_model_on(wordle_run):
    for row in rows(wordle_run / "06-grpo/metrics.jsonl"):
        assert list(row["rewards"]) == ["win", "greens", "yellows", "repetition", "format"]
        assert row["logprob_gap"] < 1e-4
    assert receipt(wordle_run, "04-cpt")["counts"] == {"passed_on": True}
    assert weight_gap(wordle_run / "04-cpt/model", wordle_run / "04-cpt/base") == 0
    assert weight_gap(wordle_run / "06-grpo/model", wordle_run / "06-grpo/warm") > 0


def test_the_base_model_that_was_passed_on_is_not_exported_as_a_trained_one(wordle_run, tmp_path):
    assert (
        "has no model cpt"
        in hopperline("export", "--workdir", wordle_run, "--out", tmp_path, "--model=cpt", expect=2).err
    )


def test_no_training_game_holds_a_held_out_word_even_as_a_guess(wordle_run):
    held_out = {row["fields"]["secret"] for row in rows(wordle_run / "02-data-prep/val.jsonl")}
    games = [json.loads(row["reference"]) for row in rows(wordle_run / "05-rl-prompts/prompts.jsonl")]
    assert len(held_out) > 50
    assert not held_out & {guess.strip("[]") for game in games for guess in game}


def test_a_guess_is_drawn_as_coloured_tiles(wordle_run):
    domain = resolve("wordle-cpu")[1]
    task = next(read_rows(wordle_run / "03-benchmarks/wordle.jsonl", ProblemTask))
    secret = dict(task)["fields"]["secret"]
    miss, win, ending = (line.plain for line in play._turns(domain, task, ["[zzzzz]", f"[{secret}]"]))
    assert ("⬛" in miss, win.endswith("🟩" * 5), ending.startswith(f"won {secret}")) == (True, True, True)


def test_play_shows_the_runs_model(wordle_run):
    shown = hopperline("play", "--workdir", wordle_run, "--games", 3).out
    assert shown.count("grpo plays ") == len(re.findall(r"Reward\s+\d", shown)) == 3
    assert "no finished model 'cpt'" in hopperline("play", "--workdir", wordle_run, "--model", "cpt", expect=2).err
    assert "no game" in hopperline("play", "--recipe", "smoke", expect=2).err


def test_score_plays_a_list_of_replies(wordle_run, tmp_path):
    tasks = wordle_run / "03-benchmarks/wordle.jsonl"
    task = rows(tasks)[0]
    games = [["[qqqqq]", "[qqqqq]", "?", task["fields"]["secret"]], ["[qqqqq]"] * 6 + [task["fields"]["secret"]]]
    lines = "".join(json.dumps({"id": task["id"], "completion": json.dumps(game)}) + "\n" for game in games)
    file = write_files(tmp_path, {"c.jsonl": lines}) / "c.jsonl"
    scored = hopperline("score", "--tasks", tasks, "--completions", file, "--recipe", "wordle-cpu").out
    late, too_late = (json.loads(line)["parts"] for line in scored.splitlines())
    assert late == {"win": 1, "greens": 1, "yellows": 1, "repetition": 0.5, "format": 0.5}
    assert (too_late["win"], too_late["repetition"]) == (0, pytest.approx(1 / 6))


def test_a_dictionary_serves_as_the_list_of_secrets(tmp_path):
    source = write_files(tmp_path, {"dictionary": "Aaron\r\nabbey\r\nabbey\r\nable\r\n\r\nabyss\r\nacorn\r\n"})
    run(tmp_path / "w", *CPU_STAGES, "--source", source / "dictionary", recipe="wordle-cpu", settings=TINY)
    assert receipt(tmp_path / "w", "02-data-prep")["counts"] == {
        "train": 2, "val": 1, "dropped": {"not a word of five lower-case letters": 2, "exact duplicate": 1}
    }  # fmt: skip
