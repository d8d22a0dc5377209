"""The seven stages, and what each is given and declares. Importing them imports no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hopperline import RELEASE
from hopperline.domains.interface import Domain
from hopperline.launchers.interface import Launcher
from hopperline.recipe import Recipe

Counts = dict[str, Any]


@dataclass(frozen=True)
class Context:
    recipe: Recipe
    domain: Domain
    workdir: Path
    """Where the finished stages are."""
    out: Path
    """Where this stage writes."""
    launcher: Launcher
    release: str = RELEASE
    """The one that began the work folder."""


@dataclass(frozen=True)
class Stage:
    folder: str
    run: Callable[[Context], Counts]
    keys: tuple[str, ...]
    """The recipe's tables and keys that its output depends on."""
    outside: Callable[[Context], dict[str, Any]] = lambda _: {}
    """Digests of the files that it reads outside the work folder, which count as settings. `READS` has those inside."""
    check_early: Callable[[Context], object] = lambda _: None
    """Runs before the first stage of a command does, so it may read no stage's output."""
    check: Callable[[Context], object] = lambda _: None
    """Runs before anything of an earlier result is removed."""
    afterwards: Callable[[Context], object] = lambda _: None
    """Runs once it is up to date, whether it ran or was skipped."""
    gpus: Callable[[Recipe], int] = lambda _: 0
    scores: bool = False
    """Whether it needs the domain's tools."""
    trains: bool = False
    """Such a stage writes in place, continues from its checkpoints, and is replaced only by force."""

    @property
    def name(self) -> str:
        return self.folder.partition("-")[2]
