"""The earlier results of the stages that a run has replaced, kept until it is sure to go on.

Whether new data reaches a trained model is known only once that data is made. If the run is then refused, the model
must be left with the data that it was trained on.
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
    """The folders of the stages that have weights, finished or not, and all of whose earlier stages still agree."""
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
    def restored_on(self, refusal: type[Exception]) -> Iterator[None]:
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
