"""Continues training from a chosen checkpoint, or from the SFT model, after a change of settings that allows it."""

from pathlib import Path

from hopperline.console import log
from hopperline.errors import InputError
from hopperline.records import Receipt
from hopperline.workdir.checksums import differing_names
from hopperline.workdir.files import remove, write_json
from hopperline.workdir.receipts import STARTED, checkpoints_in
from hopperline.workdir.status import changed_settings

_MAY_CHANGE = ("micro_batch", "learning_rate", "kl")


def resume(folder: Path, started: Receipt, wanted: Receipt, step: int) -> Receipt:
    """Makes `step` the latest checkpoint, and returns the receipt that the stage now works towards."""
    changes = changed_settings(started.settings, wanted.settings)
    if not changes and started.resumes and started.resumes[-1]["step"] == step:
        return started  # the same command again, after an interruption: its progress is kept
    checkpoints = checkpoints_in(folder)
    if step not in checkpoints:
        raise InputError(f"{folder} has no checkpoint at step {step}. It has: {', '.join(map(str, checkpoints))}.")
    fixed = [key for key in changes if key.rpartition(".")[2] not in _MAY_CHANGE]
    if (folder / "warm").is_dir() and "grpo.warm.learning_rate" in changes:
        raise InputError(
            "SFT has finished, so grpo.warm.learning_rate can no longer change. Put it back, or start again with "
            "--force in place of --resume-from."
        )
    if obstacles := fixed + differing_names(started.inputs, wanted.inputs):
        raise InputError(
            f"{wanted.stage} cannot go on from a checkpoint, since {obstacles[0]} has changed. Only "
            f"{', '.join(_MAY_CHANGE)} can. Put it back, or start again with --force in place of --resume-from."
        )
    for later, path in reversed(checkpoints.items()):
        if later > step:
            log.info("%s: dropping %s", folder.name, path.name)
            remove(path)
    entry = {"step": step, "changed": {key: {"from": old, "to": new} for key, (old, new) in changes.items()}}
    resumed = wanted.model_copy(update={"resumes": [*started.resumes, entry]})
    write_json(folder / STARTED, resumed.model_dump())
    return resumed


def keep_sft_model(folder: Path, started: Receipt, wanted: Receipt) -> Receipt:
    """Lets GRPO's micro-batch, rate and KL change until its first checkpoint. Returns the receipt to work towards."""
    changes = changed_settings(started.settings, wanted.settings).keys()
    only_sft = (folder / "warm").is_dir() and not (folder / "model").exists() and not checkpoints_in(folder)
    harmless = changes <= {f"grpo.{key}" for key in _MAY_CHANGE} and started.inputs == wanted.inputs
    if not (changes and only_sft and harmless):
        return started
    log.info("%s: keeping the SFT model, which does not depend on %s", folder.name, ", ".join(changes))
    resumed = wanted.model_copy(update={"resumes": started.resumes})
    write_json(folder / STARTED, resumed.model_dump())
    return resumed
