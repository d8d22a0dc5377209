"""Checksums for what an unfinished stage goes on from: its checkpoints, and what it saved on the way."""

import hashlib
from pathlib import Path

from hopperline.console import log
from hopperline.workdir.checksums import Checksums, differing_names, format_checksums, parse_checksums
from hopperline.workdir.files import atomic_file, remove, sha256
from hopperline.workdir.layout import DEMONSTRATIONS
from hopperline.workdir.receipts import CHECKPOINTS, checkpoints_in

_WHOLE_BYTES, _SAMPLES, _SAMPLE_BYTES = 2**30, 64, 2**20


def _seal_of(out: Path, name: str) -> Path:
    return out / CHECKPOINTS / ".seals" / name


def _checksum(path: Path) -> str:
    """Of a very large file, its size and samples. Reading hundreds of gigabytes again would hold every GPU."""
    if (size := path.stat().st_size) <= _WHOLE_BYTES:
        return sha256(path)
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for number in range(_SAMPLES):
            file.seek((size - _SAMPLE_BYTES) * number // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()


def _checksums(folder: Path) -> Checksums:
    if folder.is_file():
        return {folder.name: _checksum(folder)}
    return {path.relative_to(folder).as_posix(): _checksum(path) for path in folder.rglob("*") if path.is_file()}


def seal(out: Path, written: Path, name: str) -> None:
    """Call before `written` is published under that name, in the stage's folder `out` or among its checkpoints."""
    (path := _seal_of(out, name)).parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as file:
        file.write(format_checksums(_checksums(written)))


def _damage(out: Path, folder: Path) -> str | None:
    """Release 0.1 wrote no seal, and its folders are trusted."""
    if not (path := _seal_of(out, folder.name)).exists() or not folder.exists():
        return None
    sealed = parse_checksums(path.read_bytes())
    return next((name for name in differing_names(sealed, _checksums(folder)) if name in sealed or not sealed), None)


def drop_damaged(out: Path) -> None:
    """Goes back to the last checkpoint that is whole, together with all that it rests on."""
    for path in (out / "base", out / DEMONSTRATIONS):  # each comes out the same again, so the checkpoints stand
        if name := _damage(out, path):
            log.warning("%s is damaged (%s), and is made again.", path, name)
            remove(path)
    models = {0: out / "warm"} | {int(it.name.partition("-")[2]): it for it in (out / CHECKPOINTS).glob("best-*")}
    for step, model in sorted(models.items()):
        if name := _damage(out, model):
            log.warning("%s is damaged (%s), so training goes back to before it was saved.", model, name)
            for later, path in reversed(checkpoints_in(out).items()):
                if later >= step:
                    remove(path)
            remove(model)
    for path in reversed(checkpoints_in(out).values()):
        if not (name := _damage(out, path)):
            return
        log.warning("%s is damaged (%s), so training goes back to the one before, or to its start.", path, name)
        remove(path)
