"""Records what a release writes, for test_releases.py to open in every later one.

With that release's package installed, and the extra `rehearsal`:

    python tests/releases/record.py CHECKOUT_OF_THE_RELEASE tests/releases/X.Y

The output folder must already hold `dates.py`, a user's domain file.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, set_seed

SCRATCH = Path("/tmp/hopperline-release")  # a checkpoint holds its own path, so this must say nothing of the machine
SMALL = ["model.name=model", "grpo.warm.steps=2", "grpo.val_tasks=2", "grpo.val_every_steps=2"]
RUNS = {
    "finished": ("smoke", SMALL),
    "killed-in-cpt": ("smoke", SMALL),
    "killed-in-grpo": ("smoke", [*SMALL, "grpo.sampler=server", "grpo.overlap=true"]),
    "own-domain": ("smoke", ["domain=dates.py", "rl_prompts.kinds=problems"]),
}
KILLED_AT = {"killed-in-cpt": "04-cpt/checkpoints/checkpoint-10", "killed-in-grpo": "06-grpo/checkpoints/checkpoint-2"}
COMMAND = [sys.executable, "-m", "hopperline"]


def hopperline(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], check=True, stdout=subprocess.PIPE, text=True).stdout


def options(name):
    recipe, overrides = RUNS[name]
    return ["--recipe", recipe, *(word for override in overrides for word in ("--set", override))]


def make_small_model():
    """A fifth of the size of `random`, with its tokenizer."""
    hopperline("run", "collect", "data-prep", "cpt", "--recipe", "smoke", "--workdir", "start")
    config = AutoConfig.from_pretrained("start/04-cpt/base", num_hidden_layers=1, tie_word_embeddings=True)
    config.update({"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 1, "num_key_value_heads": 1})
    set_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained("model")
    AutoTokenizer.from_pretrained("start/04-cpt/base").save_pretrained("model")


def run_until_killed(name):
    process = subprocess.Popen([*COMMAND, "run", "--workdir", name, *options(name)], start_new_session=True)
    while not Path(name, KILLED_AT[name]).exists():
        assert process.poll() is None
        time.sleep(0.005)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def record_scores(name, files):
    """Each task's reference and an empty answer, as the release scored them."""
    tasks = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    answers = [{"id": task["id"], "completion": text} for task in tasks for text in (task["reference"], "")]
    for table, rows in (("tasks", tasks), ("answers", answers)):
        Path(f"{name}.{table}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    scores = hopperline(
        "score", "--tasks", f"{name}.tasks.jsonl", "--completions", f"{name}.answers.jsonl", *options(name)
    )
    Path(f"{name}.scores.jsonl").write_text(scores)


def without_machine(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return None if Path(entry.name).parent.name == ".locks" else entry  # a lock names its host


def main(checkout, out):
    shutil.copyfile(checkout / "env_vars.example", out / "env_vars.sh")
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir()
    os.chdir(SCRATCH)
    shutil.copy(out / "dates.py", "dates.py")
    Path("recipes").mkdir()
    for line in hopperline("recipes").splitlines():
        Path("recipes", f"{line.split()[0]}.toml").write_text(hopperline("recipes", line.split()[0]))
    Path("defaults.toml").write_text("seed = 0\n")
    Path("defaults.toml").write_text(hopperline("recipes", "defaults.toml"))

    make_small_model()
    hopperline("run", "--workdir", "finished", *options("finished"))
    record_scores(
        "finished",
        sorted(set(Path("finished/03-benchmarks").glob("*.jsonl")) - {Path("finished/03-benchmarks/perplexity.jsonl")}),
    )
    shutil.copytree("finished", "killed-in-grpo", ignore=shutil.ignore_patterns("06-grpo", "07-eval", ".cache"))
    for name in KILLED_AT:
        run_until_killed(name)
    hopperline("run", "collect", "data-prep", "benchmarks", "--workdir", "own-domain", *options("own-domain"))
    record_scores("own-domain", [Path("own-domain/03-benchmarks/problems.jsonl")])
    Path("options.json").write_text(json.dumps({name: options(name) for name in RUNS}))

    shutil.rmtree("start")
    with tarfile.open(out / "recorded.tar.xz", "w:xz", preset=9) as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=without_machine)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
