import json

import pyarrow
import pytest
from pyarrow import parquet

from hopperline.domains.language import judging, sample
from hopperline.domains.registry import resolve
from hopperline.records import Origin, Task

from driving import CPU_STAGES, ROOT, rows, run, write_files
from tiny import TINY

LANGUAGE = resolve("language-cpu", ["environment.require_reasoning=false"])[1]
MGSM = ROOT.parent / "shared/data/mgsm"
QUESTION = "Un tren viaja a 75 km por hora durante 2 horas. ¿Qué distancia recorre el tren en total?"
THOUGHT = "<think>Hay que multiplicar la velocidad por el tiempo del viaje.</think>"
RIGHT = "El tren recorre 150 km en total."


def score(completion, answer="150", language="es", question=QUESTION, domain=LANGUAGE):
    fields, origin = {"language": language, "answer": answer}, Origin(source="", path="", name="")
    task = Task(
        id="t", domain="language", kind="language", prompt=question, reference=None, origin=origin, fields=fields
    )
    return domain.score(task, completion)


@pytest.mark.parametrize("answer", ["150", None])
@pytest.mark.parametrize("thought", ["", THOUGHT])
@pytest.mark.parametrize(
    "evasion",
    [
        QUESTION,
        f"{QUESTION} 150",
        "Lo siento, no puedo responder a esa pregunta.",
        "de la que el en y a los se del las un por con",
        "de la que el en y a los se del las 150",
        "tren tren tren tren tren tren tren tren 150",
        "O trem percorre 150 km no total.",
        "São 150 quilômetros.",
        "",
    ],
)
def test_an_evasion_scores_below_a_right_answer(evasion, thought, answer):
    assert score(thought + evasion, answer).reward < score(thought + RIGHT, answer).reward - 0.3


def test_a_bare_quantity_is_not_punished_for_its_language():
    assert score(THOUGHT + "150 km.").reward == score(THOUGHT + RIGHT).reward == 1


@pytest.mark.parametrize("recipe", ["language-cpu", "language-20b"])
def test_leaving_out_the_reasoning_never_pays(recipe):
    domain = resolve(recipe)[1]
    bare, echoed, wrong = (
        score(each, domain=domain) for each in (RIGHT, f"<think>{QUESTION}</think>{RIGHT}", f"{THOUGHT}Son 140 km.")
    )
    assert bare.reward == echoed.reward == 0 < wrong.reward
    assert (bare.reason, bare.metrics["correct"]) == ("no reasoning in Spanish", 1)


def test_each_part_is_scored_apart():
    def lost(completion):
        return {part for part, value in score(completion).parts.items() if value < 1}

    assert lost(THOUGHT + RIGHT.replace("150", "140")) == {"correct"}
    assert lost(THOUGHT + "The train travels 150 km in all.") == {"answer_language"}
    assert lost(f"<think>We multiply the speed by the time.</think>{RIGHT}") == lost(RIGHT) == {"reasoning_language"}
    assert lost(f"<think>{QUESTION}</think>{RIGHT}") == {"reasoning_language"}
    assert lost(f"{THOUGHT}Es muy fácil. El viaje dura dos horas. {RIGHT}") == {"brevity"}
    assert 0 < score(f"{THOUGHT}That is quite a long way to go. {RIGHT}").parts["answer_language"] < 1
    assert score("<think>Hay que multiplicar, y son 150").reward == 0
    assert "correct" not in score(RIGHT, answer=None).parts


def test_channels_are_read_like_tags():
    channels = f"<|channel|>analysis<|message|>{THOUGHT[7:-8]}<|end|><|start|>assistant<|channel|>final<|message|>"
    assert score(f"{channels}{RIGHT}<|return|>").reward == 1


@pytest.mark.parametrize(
    ("answer", "expected", "right"),
    [
        ("Er verdient 70.000 $.", "70000", True),
        ("Il gagne 70 000 $.", "70,000", True),
        ("It is $70,000.00.", "70000", True),
        ("Son 3,5 kilos.", "3.5", True),
        ("Son 3,5 kilos.", "35", False),
        ("18, or 19, or 20", "18", False),
        ("It is -4.", "4", False),
        ("La capitale est PARIS.", "Paris", True),
        ("Un Parisien.", "Paris", False),
    ],
)
def test_numbers_are_read_as_each_language_writes_them(answer, expected, right):
    assert judging.is_right(answer, expected) == right


def test_every_shipped_reference_earns_the_full_reward():
    scores = {
        each["reference"]: score(each["reference"], each["answer"], each["language"], each["question"])
        for each in sample.problems()
    }
    assert len(scores) > 1500
    assert {text: each.reason for text, each in scores.items() if each.reward < 1} == {}


@pytest.mark.skipif(not MGSM.is_dir(), reason="needs MGSM's files")
def test_a_problems_translations_stay_on_one_side_and_are_one_origin(tmp_path):
    sources = [word for file in sorted(MGSM.glob("*.tsv")) for word in ("--source", file)]
    run(tmp_path, *CPU_STAGES, *sources, recipe="language-cpu", settings={"benchmarks.max_tasks": 1000})
    held_out, trained = (
        rows(tmp_path / file) for file in ("03-benchmarks/language.jsonl", "05-rl-prompts/prompts.jsonl")
    )
    lines = [{row["id"].rpartition("/")[2] for row in side} for side in (held_out, trained)]
    assert (len(held_out) + len(trained), lines[0] & lines[1]) == (1000, set())
    assert len({json.dumps(row["origin"]) for row in held_out}) == len(lines[0]) == len(held_out) / 4


def test_rows_of_multilingual_thinking_and_of_a_users_file_are_read(tmp_path):
    english = {"user": "Why is the sky blue during the day?", "final": "Air scatters blue light the most."}
    thinking = [
        {**english, "analysis": "The user asks about the scattering of light.", "reasoning_language": "English"},
        {**english, "user": "Why is the sea salty to the taste?", "analysis": "Il faut parler des sels minéraux."},
    ]
    own = [{"question": QUESTION, "answer": 150}, {"question": "Quantos anos tem a sua irmã mais nova?"}, {"text": "?"}]
    source = write_files(tmp_path / "s", {"own.jsonl": "\n".join(map(json.dumps, own))})
    parquet.write_table(pyarrow.Table.from_pylist(thinking), source / "train.parquet")
    run(tmp_path / "w", *CPU_STAGES[:2], "--source", source, recipe="language-cpu")
    train, val, dropped = (rows(tmp_path / f"w/02-data-prep/{name}.jsonl") for name in ("train", "val", "dropped"))
    read = {row["path"]: (row["fields"]["language"], bool(row["fields"]["reference"])) for row in train + val}
    assert read == {"own.jsonl/1": ("es", False), "train.parquet/1": ("en", True), "train.parquet/2": ("en", False)}
    assert [(row["path"], row["reason"]) for row in dropped] == [
        ("own.jsonl/2", "another language"), ("own.jsonl/3", "not a problem")
    ]  # fmt: skip


def test_evaluation_is_by_language_against_the_supervised_model(tmp_path):
    run(tmp_path, recipe="language-cpu", settings=TINY | {"benchmarks.max_tasks": 30})
    summary = json.loads((tmp_path / "07-eval/summary.json").read_text())
    compared = {row["suite"] for row in summary["comparisons"] if (row["before"], row["after"]) == ("warm", "grpo")}
    assert compared >= {f"language/{code}" for code in ("en", "fr", "de", "es", "it")}
    assert summary["suites"]["language"]["scores"]["reference"]["reward"] == 1
