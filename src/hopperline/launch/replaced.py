"""The earlier results of the stages that a run has replaced, kept until it is sure to go on.

Whether new data reaches a trained model is known only once that data is made. If the run is then refused, the model
must be left with the data that it was trained on.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from hopperline.artifacts.files import remove
from hopperline.artifacts.locks import lock
from hopperline.console import log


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
