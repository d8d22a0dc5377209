"""`preflight --train`: a few real steps of each training stage, with a save and a resume between them."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread

import tomli_w

from hopperline.commands.doctor import Finding
from hopperline.domains.registry import load_domain
from hopperline.errors import HopperlineError, Terminated
from hopperline.pipeline import STAGES
from hopperline.recipe import Recipe
from hopperline.workdir.layout import BENCHMARKS, COLLECT, CPT, DATA_PREP, METRICS, RL_PROMPTS
from hopperline.workdir.receipts import RECEIPT, STOP, checkpoints_in

_STEPS = 3
"""The first step of a process is slow, so it takes two after the resume to time one."""
_EPOCHS = 1000.0  # enough for those steps, however little data there is
_VAL_TASKS = 8


def run_trial(recipe: Recipe, workdir: Path, scratch: Path) -> Iterator[Finding]:
    """Works in `scratch`, on the run's own data. Stages that `workdir` has finished are reused."""
    scratch.mkdir()
    values = recipe.model_copy(update={"report_to": []}).model_dump()
    for table in ("cpt", "grpo"):
        values[table] |= {"max_steps": _STEPS, "epochs": _EPOCHS}
    values["cpt"]["min_steps"] = round(
        recipe.cpt.min_steps * _EPOCHS / recipe.cpt.epochs
    )  # for steps of the run's size
    values["code"]["project"] = ""
    values["grpo"]["warm"]["steps"] = min(recipe.grpo.warm.steps, _STEPS)
    values["grpo"]["val_tasks"] = min(recipe.grpo.val_tasks, _VAL_TASKS)
    (scratch / "recipe.toml").write_text(tomli_w.dumps(values), encoding="utf-8")
    options = ["--recipe", str(scratch / "recipe.toml"), "--workdir", str(scratch)]
    reuse = ["--from", str(workdir)] if any(workdir.glob(f"0*/{RECEIPT}")) else []
    try:
        _run([COLLECT, DATA_PREP, BENCHMARKS, RL_PROMPTS, *options, *reuse])
        for stage in (stage for stage in STAGES if stage.trains):
            if stage.folder == CPT and not load_domain(recipe).pretrains:
                _run([stage.name, *options])
                continue
            out = scratch / stage.folder
            # SFT runs to its end, so that the checkpoint that is saved and resumed is GRPO's.
            has_sft = stage.name == "grpo" and recipe.grpo.warm.steps
            _run([stage.name, *options], stop=out / STOP, after=out / METRICS if has_sft else out)
            size = sum(path.stat().st_size for saved in checkpoints_in(out).values() for path in saved.rglob("*"))
            _run([stage.name, *options])
            yield _project_hours(recipe, stage.name, out, size)
    except HopperlineError as error:
        yield Finding("missing", "training", str(error))


def _run(arguments: Sequence[str], stop: Path | None = None, after: Path = Path()) -> None:
    """Runs in a new process, as a real resume would. With `stop`, it saves and ends one step after `after` appears."""
    command = [sys.executable, "-m", "hopperline", "run", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace") as process:
        # Through this process's own stream, so that --log-file has it too.
        relay = Thread(target=lambda: [sys.stderr.write(line) for line in process.stdout or ()], daemon=True)
        relay.start()
        try:
            while process.poll() is None:
                if stop and after.exists():
                    with suppress(FileNotFoundError):  # the stage makes its folder, and removes an early request
                        stop.touch()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.02)
        finally:
            process.terminate()
            process.wait()
            relay.join(10)
    if process.returncode != (Terminated.exit_code if stop else 0):
        raise HopperlineError(f"the trial of {arguments[0]} ended with code {process.returncode}. Its output says why")


def _project_hours(recipe: Recipe, name: str, out: Path, checkpoint_bytes: int) -> Finding:
    counts = json.loads((out / RECEIPT).read_bytes())["counts"]
    if name == "cpt":
        steps = recipe.cpt.steps(counts["blocks"], recipe.cpt.scaled_to(counts["tokens"]).batch_size)
    else:
        steps = recipe.grpo.steps(counts["tasks"], recipe.grpo.groups_per_step)
    last = json.loads((out / METRICS).read_bytes().splitlines()[-1])
    return Finding(
        "ok",
        name,
        f"saved {checkpoint_bytes / 1e9:.2f} GB and resumed. A step took {last['seconds']:.1f} s and "
        f"{last['peak_memory_gb']:.1f} GB, so {steps} steps take about {steps * last['seconds'] / 3600:.2g} hours",
    )
