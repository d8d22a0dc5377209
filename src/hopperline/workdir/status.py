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
"""Set in stage 04's counts if it did not train, and passed the base model on as it was."""

# Release 0.1 recorded `eval.method`, which is no key of a recipe.
_DEFAULTS = Recipe().settings() | {"eval.method": 2}


def why_out_of_date(
    workdir: Path, folder: str, receipt: Receipt, settings: Mapping[str, Any] | None = None
) -> str | None:
    """Why the stage in `folder`, which has this receipt, is out of date. None if it is up to date.

    It is up to date while it matches `settings`, if those are given, and the files that it read are the current outputs
    of stages that are up to date. Deleting an earlier stage to save space does not put it out of date.
    """
    if settings is not None and (why := explain_changes(receipt.settings, settings)):
        return why
    for earlier in READS[folder]:
        if made := read_receipt(workdir / earlier / RECEIPT):
            read = {name: digest for name, digest in receipt.inputs.items() if name.startswith(f"{earlier}/")}
            if changed := differing_names(read, inputs_from(made, earlier, folder)):
                return f"its input {changed[0]} changed"
            if earlier_why := why_out_of_date(workdir, earlier, made):
                return f"{earlier} is out of date: {earlier_why}"
        elif (workdir / earlier / STARTED).exists():
            return f"{earlier} is being made again"
    return None


def explain_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key} changed" if len(repr(pair)) > 80 else f"{key} was {pair[0]!r} and is now {pair[1]!r}"
        for key, pair in changed_settings(old, new).items()
    )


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
    """A run's models, in order. `cpt` and `warm` are left out if the run had no CPT or no SFT."""
    taken = {"cpt": not passed_on(workdir / CPT), "warm": (workdir / MODELS["warm"]).is_dir()}
    return [name for name in MODELS if taken.get(name, True)]
