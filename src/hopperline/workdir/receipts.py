"""What a stage read, was told and wrote, and whether that still holds."""

from pathlib import Path

from pydantic import ValidationError

from hopperline import RELEASE
from hopperline.errors import InputError
from hopperline.records import RECEIPT_FORMAT, Receipt, Row
from hopperline.workdir.files import describe, sha256, write_json

RECEIPT = "receipt.json"
STARTED = "started.json"
"""The receipt that an unfinished stage is working towards."""
CHECKPOINTS = "checkpoints"
STALLS = f"{CHECKPOINTS}/.stalls"
STOP = ".stop"
"""Asks a training stage to save and stop."""


def checkpoints_in(folder: Path) -> dict[int, Path]:
    """A training stage's checkpoints by step, oldest first."""
    found = ((path.name.rpartition("-")[2], path) for path in (folder / CHECKPOINTS).glob("checkpoint-*"))
    return dict(sorted((int(step), path) for step, path in found if step.isdecimal()))


class _Versioned(Row):
    format: int


def read_receipt(path: Path) -> Receipt | None:
    if not path.is_file():
        return None
    try:
        text = path.read_bytes()
        if (found := _Versioned.model_validate_json(text).format) > RECEIPT_FORMAT:
            raise InputError(f"{path} has format {found}, from a newer Hopperline. Upgrade to open this work folder.")
        return Receipt.model_validate_json(text)
    except ValidationError as error:
        raise InputError(
            f"{path} is damaged ({describe(error)}). Restore it, or delete it to redo the stage."
        ) from None


def release_of(*workdirs: Path | None) -> str:
    """The release that began the first of these work folders that has a receipt. If none has, the current release."""
    patterns = (f"0?-*/{RECEIPT}", f"0?-*/{STARTED}")
    paths = (path for each in workdirs if each for pattern in patterns for path in sorted(each.glob(pattern)))
    return next((receipt.release for path in paths if (receipt := read_receipt(path))), RELEASE)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def write_receipt(receipt: Receipt, written_in: Path, folder: str) -> None:
    """Adds the files in `written_in` as outputs. They are listed under `folder`, the name that it is published as."""
    files = {
        f"{folder}/{relative.as_posix()}": path
        for path in sorted(written_in.rglob("*"))
        if path.is_file()
        and (relative := path.relative_to(written_in)).parts[0] not in (RECEIPT, STARTED, CHECKPOINTS)
        and not relative.parts[0].startswith(".")
    }
    listed = {
        "outputs": {name: sha256(path) for name, path in files.items()},
        "stamps": {name: _stamp(path) for name, path in files.items()},
    }
    write_json(written_in / RECEIPT, receipt.model_copy(update=listed).model_dump())


def find_damage(workdir: Path, receipt: Receipt) -> str | None:
    """Names the first output that is missing, or has changed since the stage wrote it."""
    for name, digest in receipt.outputs.items():
        path = workdir / name
        if not path.is_file():
            return f"{name} is missing"
        if _stamp(path) != receipt.stamps.get(name) and sha256(path) != digest:
            return f"{name} has changed since it was written"
    return None
