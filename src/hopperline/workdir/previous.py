"""The earlier run that a work folder follows. It is named once, with `--previous`, and remembered."""

import json
from pathlib import Path

from hopperline.errors import InputError
from hopperline.records import Row
from hopperline.workdir.files import atomic_folder, copy_contents, read_rows, write_rows
from hopperline.workdir.journal import Journal
from hopperline.workdir.layout import CACHE, CPT, DATA_PREP, EVAL, GRPO, MODELS, SUMMARY, TEACHER_CACHE
from hopperline.workdir.receipts import RECEIPT, find_damage, read_receipt
from hopperline.workdir.status import inputs_from, why_out_of_date

_RECORD = "previous.json"


class Previous(Row):
    folder: Path
    split: dict[str, str]
    """The SHA-256 of its training and validation documents."""
    model: Path | None
    """Its best, if it trained one."""

    def require_split(self) -> None:
        receipt = read_receipt(self.folder / DATA_PREP / RECEIPT)
        if not receipt or inputs_from(receipt, DATA_PREP, CPT) != self.split or find_damage(self.folder, receipt):
            raise InputError(f"{self.folder / DATA_PREP} is no longer as it was when --previous named it. Restore it.")


def read_previous(workdir: Path) -> Previous | None:
    return next(read_rows(path, Previous), None) if (path := workdir / _RECORD).exists() else None


def follow(workdir: Path, folder: Path) -> None:
    """Records it, and takes over its cache."""
    if folder.resolve() == workdir.resolve():
        raise InputError("--previous is the work folder itself. Give the new run a --workdir of its own.")
    if (known := read_previous(workdir)) and known.folder == folder:
        return
    if not (prepared := read_receipt(folder / DATA_PREP / RECEIPT)):
        raise InputError(f"--previous {folder} has no finished {DATA_PREP}. It must be an earlier run's --workdir.")
    previous = Previous(folder=folder, split=inputs_from(prepared, DATA_PREP, CPT), model=_best_model(folder))
    previous.require_split()
    if read_receipt(workdir / DATA_PREP / RECEIPT) and not (known and known.split == previous.split):
        raise InputError(f"{workdir} already has a split of its own. Give --previous with a new --workdir.")
    if (folder / CACHE).is_dir() and not (workdir / CACHE).exists():
        with atomic_folder(workdir / CACHE) as copy:
            copy_contents(folder / CACHE, copy, skip=TEACHER_CACHE)
            paid = Journal(folder / CACHE / TEACHER_CACHE).rows  # and so not against this run's limit
            Journal(copy / TEACHER_CACHE).add({key: row | {"tokens": 0} for key, row in paid.items()})
    workdir.mkdir(parents=True, exist_ok=True)
    write_rows(workdir / _RECORD, [previous])


def _best_model(folder: Path) -> Path | None:
    if not (trained := read_receipt(folder / GRPO / RECEIPT)):
        return None
    if why := why_out_of_date(folder, GRPO, trained):
        raise InputError(f"The model of --previous {folder} was not trained on the data that is there now: {why}.")
    summary = folder / EVAL / SUMMARY
    best = json.loads(summary.read_bytes()).get("best", "grpo") if summary.exists() else "grpo"
    return folder / MODELS["grpo" if best == "base" else best]
