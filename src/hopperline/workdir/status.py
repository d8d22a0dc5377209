"""Whether a stage is out of date. Running, reporting and exporting all ask here."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hopperline.recipe import Recipe
from hopperline.records import Receipt
from hopperline.workdir.checksums import differing_names
from hopperline.workdir.layout import CPT, MODELS, READS
from hopperline.workdir.receipts import RECEIPT, STARTED, read_receipt

PASSED_ON = "passed_on"
"""In the counts of stage 04, where its model is the base model."""

# Release 0.1 recorded `eval.method`, which is no key of a recipe.
_DEFAULTS = Recipe().settings() | {"eval.method": 2}


def why_out_of_date(
    workdir: Path, folder: str, receipt: Receipt, settings: Mapping[str, Any] | None = None
) -> str | None:
    """Why the receipt no longer stands for the stage in `folder`, if it does not.

    It stands while its `settings` are the same, if any are given, and the files that it read are the current outputs of
    stages that stand. An earlier stage that was deleted to save space changes nothing.
    """
    if settings is not None and (changes := changed_settings(receipt.settings, settings)):
        return ", ".join(
            f"{key} changed" if len(repr(pair)) > 80 else f"{key} was {pair[0]!r} and is now {pair[1]!r}"
            for key, pair in changes.items()
        )
    for earlier in READS[folder]:
        if made := read_receipt(workdir / earlier / RECEIPT):
            read = {name: digest for name, digest in receipt.inputs.items() if name.startswith(f"{earlier}/")}
            if changed := differing_names(read, inputs_from(made, earlier, folder)):
                return f"its input {changed[0]} changed"
            if why := why_out_of_date(workdir, earlier, made):
                return f"{earlier} is out of date: {why}"
        elif (workdir / earlier / STARTED).exists():
            return f"{earlier} is being made again"
    return None


def changed_settings(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """A key that is missing was added to Hopperline later, and counts as having had its default."""
    keys = sorted(old.keys() | new.keys())
    pairs = {key: (old.get(key, _DEFAULTS.get(key)), new.get(key, _DEFAULTS.get(key))) for key in keys}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def inputs_from(made: Receipt, earlier: str, reader: str) -> dict[str, str]:
    """Those outputs of the stage in `earlier` that the stage in `reader` reads, each with its SHA-256."""
    starts = tuple(f"{earlier}/{start}" for start in READS[reader][earlier])
    return {name: digest for name, digest in made.outputs.items() if name.startswith(starts)}


def passed_on(folder: Path) -> bool:
    receipt = read_receipt(folder / RECEIPT)
    return bool(receipt and receipt.counts.get(PASSED_ON))


def model_names(workdir: Path) -> list[str]:
    """A run's models, in order. A step of training that the run did not take has none."""
    taken = {"cpt": not passed_on(workdir / CPT), "warm": (workdir / MODELS["warm"]).is_dir()}
    return [name for name in MODELS if taken.get(name, True)]
