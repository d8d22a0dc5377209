"""Keeps the old output of each stage that a run replaces, until the run is sure to go on.

Only once new data is made is it known whether that puts a trained model out of date. If the run is then refused, the
old data is put back, so that the model is left with what it was trained on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from hopperline.console import log
from hopperline.workdir.files import remove
from hopperline.workdir.layout import READS
from hopperline.workdir.locks import lock
from hopperline.workdir.receipts import RECEIPT, STARTED, checkpoints_in, read_receipt
from hopperline.workdir.status import passed_on, why_out_of_date


def holds_weights(folder: Path) -> bool:
    """Whether the stage's folder holds trained weights, which only `--force` may replace."""
    found = any(folder.glob("model/*")) or any(folder.glob("warm/*")) or bool(checkpoints_in(folder))
    return found and not passed_on(folder)


def trained_on_current_data(workdir: Path) -> set[Path]:
    """The folders of the stages, finished or not, that hold trained weights and are not out of date."""
    receipts = {
        each: read_receipt(workdir / each / RECEIPT) or read_receipt(workdir / each / STARTED) for each in READS
    }
    return {
        workdir / folder
        for folder, receipt in receipts.items()
        if receipt and holds_weights(workdir / folder) and not why_out_of_date(workdir, folder, receipt)
    }


def _kept(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.previous")


@dataclass
class Replaced:
    folders: list[Path] = field(default_factory=list)

    def set_aside(self, folder: Path) -> None:
        """Call with the stage's lock held."""
        remove(_kept(folder))
        if folder.exists():
            folder.rename(_kept(folder))
            self.folders.append(folder)

    @contextmanager
    def restore_on(self, refusal: type[Exception]) -> Iterator[None]:
        try:
            yield
        except refusal:
            for folder in self.folders:
                with lock(folder.parent, folder.name, write=True):
                    remove(folder)
                    _kept(folder).rename(folder)
                log.info("%s: put back as it was", folder.name)
            raise
        finally:
            self.discard()

    def discard(self) -> None:
        while self.folders:
            remove(_kept(self.folders.pop()))
