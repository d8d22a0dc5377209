"""What a stage is given, and what it declares."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hopperline.domains.interface import Domain
from hopperline.launchers.interface import Launcher
from hopperline.recipe import Recipe
from hopperline.records import Document
from hopperline.workdir.files import read_rows

COLLECT = "01-collect"
DATA_PREP = "02-data-prep"
BENCHMARKS = "03-benchmarks"
CPT = "04-cpt"
RL_PROMPTS = "05-rl-prompts"
GRPO = "06-grpo"
EVAL = "07-eval"

CACHE = ".cache"
"""In the work folder: what saves time, and is no stage's output."""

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

    def documents(self, table: str) -> Iterator[Document]:
        return read_rows(self.workdir / DATA_PREP / f"{table}.jsonl", Document)


@dataclass(frozen=True)
class Stage:
    folder: str
    run: Callable[[Context], Counts]
    keys: tuple[str, ...]
    """The recipe's tables and keys that its output depends on."""
    reads: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Earlier stages' folders, each with the prefixes of the files that are read from it."""
    outside: Callable[[Context], dict[str, Any]] = lambda _: {}
    """Digests of what it reads from beyond the work folder. They join its settings."""
    check: Callable[[Context], None] = lambda _: None
    """Runs before anything of an earlier result is removed."""
    scores: bool = False
    """Whether it needs the domain's tools."""
    trains: bool = False
    """Such a stage writes in place, continues from its checkpoints, and is replaced only by force."""

    @property
    def name(self) -> str:
        return self.folder.partition("-")[2]
