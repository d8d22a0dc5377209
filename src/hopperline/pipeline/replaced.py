"""Keeps the old output of each stage that a run replaces, until the run is sure to go on.

Only once new data is made is it known whether that puts a trained model out of date. If it does, and the run had no
`--force`, the old data is put back however the run ends: by the run itself or, after a kill, by the next command.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from hopperline.console import log
from hopperline.workdir.files import remove, write_json
from hopperline.workdir.layout import READS
from hopperline.workdir.locks import Locked, lock
from hopperline.workdir.receipts import RECEIPT, STARTED, checkpoints_in, read_receipt
from hopperline.workdir.status import passed_on, why_out_of_date

_PROTECTED = ".protected.json"
"""Lists the trained stages that must stay up to date. While it exists, what was set aside can be put back."""
_LOCK = "replacing"


def holds_weights(folder: Path) -> bool:
    """Whether the stage's folder holds trained weights, which only `--force` may replace."""
    found = any(folder.glob("model/*")) or any(folder.glob("warm/*")) or bool(checkpoints_in(folder))
    return found and not passed_on(folder)


def trained_on_current_data(workdir: Path) -> set[str]:
    """The folders of the stages, finished or not, that hold trained weights and are not out of date."""
    receipts = {
        each: read_receipt(workdir / each / RECEIPT) or read_receipt(workdir / each / STARTED) for each in READS
    }
    return {
        folder
        for folder, receipt in receipts.items()
        if receipt and holds_weights(workdir / folder) and not why_out_of_date(workdir, folder, receipt)
    }


def _kept(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.previous")


def recover(workdir: Path) -> None:
    """Ends what a killed run left half done. A run that is alive holds the lock, and is left alone."""
    if (workdir / _PROTECTED).exists():
        with suppress(Locked), lock(workdir, _LOCK, write=True):
            _settle(workdir)


def _settle(workdir: Path) -> None:
    """A kill at any point of this leaves a state from which it can be done again."""
    marker, folders = workdir / _PROTECTED, [workdir / each for each in READS if _kept(workdir / each).exists()]
    if marker.exists():
        protected = set(json.loads(marker.read_bytes()))
        if protected - trained_on_current_data(workdir) or not all(folder.exists() for folder in folders):
            for folder in reversed(folders):
                with lock(workdir, folder.name, write=True):
                    remove(folder)
                    _kept(folder).rename(folder)
                log.info("%s: put back as it was", folder.name)
    _forget(workdir)


def _forget(workdir: Path) -> None:
    (workdir / _PROTECTED).unlink(missing_ok=True)
    for folder in READS:
        remove(_kept(workdir / folder))


@dataclass
class Replaced:
    workdir: Path
    protected: set[str] = field(default_factory=set)
    folders: list[str] = field(default_factory=list)
    _held: ExitStack = field(default_factory=ExitStack)

    @contextmanager
    def protecting(self, trained: set[str]) -> Iterator[None]:
        self.protected = trained
        with self._held:
            try:
                yield
            finally:
                if self.folders:
                    _settle(self.workdir)

    def set_aside(self, folder: Path) -> None:
        """Call with the stage's lock held, before its new output is published."""
        if not self.protected or not folder.exists():
            return
        if not self.folders:
            self._held.enter_context(lock(self.workdir, _LOCK, write=True))
            _forget(self.workdir)
            write_json(self.workdir / _PROTECTED, sorted(self.protected))
        self.folders.append(folder.name)
        folder.rename(_kept(folder))

    def at_risk(self) -> set[str]:
        return self.protected - trained_on_current_data(self.workdir) if self.folders else set()

    def keep_new(self) -> None:
        if self.folders:
            _forget(self.workdir)
            self.folders.clear()
            self._held.close()
