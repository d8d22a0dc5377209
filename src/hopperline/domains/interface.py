"""The interface that a subject implements: files to documents, documents to tasks, attempts to scores."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

from rich.text import Text

from hopperline.errors import InputError, unknown
from hopperline.recipe import Recipe
from hopperline.recipe.tasks import TaskLimits
from hopperline.records import Document, RawFile, Rejected, Score, Task
from hopperline.workdir.files import read_rows

PERPLEXITY = "perplexity"
"""The suite of every domain that has a corpus. It holds documents, not tasks."""
FLOOR, CEILING = "empty", "reference"


class DocumentRole(Enum):
    TASKS = auto()
    """Tasks are made from it."""
    INCLUDE = auto()
    """Documents on both sides of the split refer to it, so it is never held out."""
    TEXT = auto()
    """It is only read."""


class UnusableFile(Exception):  # its arguments are the reason in dropped.jsonl, and any detail
    pass


@dataclass(frozen=True)
class Split:
    """One side of the split, and what is wanted from it."""

    name: str
    """`train` or `val`."""
    documents: Callable[[], Iterator[Document]]
    includes: Sequence[Document]
    kinds: Collection[str]
    limits: TaskLimits
    cache: Path
    """For work that a stopped run should not repeat. It may be deleted at any time between runs."""
    training: Callable[[], Iterator[Document]] = lambda: iter(())
    """The training side's documents, which either side may know."""


@dataclass(frozen=True)
class Candidates:
    tasks: Sequence[Task]
    rejected: Sequence[Rejected] = ()
    """The parts of documents that gave no task."""
    counts: Mapping[str, Any] = field(default_factory=dict)
    """For the receipt."""


class EpisodeLost(Exception):
    """The environment can no longer go on with this game. Its argument says why."""


class Env(Protocol):
    """One attempt at a task of several turns."""

    def begin(self) -> str:
        """What the environment says before the first reply, if anything."""

    def step(self, reply: str) -> str | None:
        """What it says next, or None if the episode is over."""

    def score(self) -> Score:
        """As it stands, over or not."""

    def close(self) -> None: ...


class Domain(ABC):
    name: str
    has_corpus: ClassVar[bool] = True
    """Whether its sources are text, to pretrain on and to cut tasks from. Otherwise each row of them is a problem."""
    has_episodes = False
    suites: ClassVar[tuple[str, ...]]
    """The kinds of task. Each is a benchmark suite."""
    suites_needing_includes: ClassVar[tuple[str, ...]] = ()
    whole_suites: ClassVar[tuple[str, ...]] = ()
    """Those that do not come from the documents, so that the limits on tasks do not apply."""
    public_suites: ClassVar[tuple[str, ...]] = ()
    """Benchmarks of others', which are never trained on."""
    training_kinds: ClassVar[tuple[str, ...]]
    """What GRPO trains on, unless the recipe says."""
    pools: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Suites that are also compared as one, beside the pool of all. The first pool gets the headline verdict."""
    default_weights: Mapping[str, float]
    headline_metrics: tuple[str, ...] = ()
    """Which of its metrics the table of results shows."""
    sample: ClassVar[Path]
    """A small corpus that ships with the package."""
    sample_license: ClassVar[str] = "Apache-2.0"

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, weights = recipe, recipe.rewards
        for part in weights.keys() - self.default_weights.keys():
            raise unknown("reward", f"rewards.{part}", (f"rewards.{known}" for known in self.default_weights))
        self.weights = {**self.default_weights, **weights}
        if not any(self.weights.values()):
            raise InputError("Every weight in [rewards] is 0. Raise at least one.")

    @abstractmethod
    def check_tools(self) -> dict[str, str]:
        """Tries the programs that scoring needs, and returns their versions. Raises if one is missing or broken."""

    def wait_until_ready(self) -> None:  # noqa: B027
        """For a server that scoring needs."""

    def code_digest(self) -> dict[str, str]:
        """Of the user's code, if the domain is that. It joins the settings of the stages that depend on the domain."""
        return {}

    def sample_rows(self) -> Iterable[Mapping[str, Any]]:
        """Without a corpus, what stands in the place of `sample`."""
        return ()

    @abstractmethod
    def skips(self, path: str, text: str) -> str | None:
        """Why this file is not to be collected. `path` starts with the source; undecodable `text` is empty."""

    def members(self, text: str) -> list[tuple[str, str]]:
        """If the file is a library of other files, the name and text of each."""
        return []

    @abstractmethod
    def read(self, file: RawFile, text: str) -> Document:
        """Raises UnusableFile if the text is not a document."""

    def without_private_data(self, document: Document) -> tuple[Document, Mapping[str, int]]:
        """The document with its private data masked, and how much of each kind there was."""
        return document, {}

    def refused_includes(self, includes: Iterable[Document]) -> Mapping[str, tuple[str, str]]:
        """By id, those that cannot be expanded, each with a reason and its detail."""
        return {}

    def is_name(self, word: str) -> bool:
        """Whether the author chose this word of `lines`, so that a renamed copy has another."""
        return False

    @abstractmethod
    def role(self, document: Document) -> DocumentRole: ...

    @abstractmethod
    def lines(self, document: Document) -> list[str]:
        """The lines by which duplicates and leaks are found: no comments, and one spelling of case and spacing."""

    def normalized_views(self, documents: Iterable[Document], includes: Sequence[Document]) -> Iterator[list[str]]:
        """Each document's `lines`, and any other forms of it in which an answer could be recognised."""
        return map(self.lines, documents)

    @abstractmethod
    def answer_views(self, task: Task) -> Iterable[list[str]]:
        """Likewise of the task's reference. None for a task that is known by its prompt."""

    def training_views(self, task: Task) -> Iterable[list[str]]:
        """Likewise of all that training on the task would show a model."""
        return self.answer_views(task)

    def question(self, task: Task) -> str:
        """What it asks. Two tasks that ask the same are one."""
        return task.prompt_text

    def outline(self, task: Task) -> Hashable | None:
        """What its reference shares with any copy that has other names and literals."""
        return None

    def outlines(self, document: Document) -> set[Hashable]:
        """The `outline` of each of its parts."""
        return set()

    def usual_suites(self) -> Collection[str]:
        """Those that are built when the recipe names none."""
        return self.suites

    def outside_benchmarks(self) -> dict[str, Any]:
        """Digests of the files beyond the work folder from which suites are read."""
        return {}

    def benchmark_files(self, cache: Path) -> dict[str, Path]:
        """Those files, each by its key in the recipe's `benchmarks`. What must be downloaded goes into `cache`."""
        return {}

    @abstractmethod
    def tasks(self, side: Split) -> Iterator[Candidates]:
        """Within the limits on length. The stage applies those on number."""

    @abstractmethod
    def trial_task(self) -> Task | None:
        """One that is quick to make, for trying a machine's tools."""

    def read_tasks(self, path: Path) -> Iterable[Task]:
        """A file of tasks to score. A domain may also know a public benchmark's own format."""
        return read_rows(path, Task)

    @abstractmethod
    def flaw(self, task: Task) -> tuple[str, str] | None:
        """Why the task's own reference cannot earn the full reward: a reason to count, and its detail."""

    @abstractmethod
    def finished(self, task: Task, completion: str) -> bool:
        """Whether more text could no longer change the score."""

    @abstractmethod
    def score(self, task: Task, completion: str) -> Score:
        """Called from many threads. A fault of the machine must raise, and never become a low score."""

    def episode(self, task: Task) -> Env:
        """If it `has_episodes`. Its `score` then takes a JSON list of the replies."""
        raise NotImplementedError

    def draw(self, reply: str, response: str | None, score: Score) -> Text:
        """A turn, for `play`. The score is that of the episode so far."""
        return Text.assemble(f"> {reply}", (f"\n{response}" if response else "", "dim"))

    def baselines(self, task: Task) -> dict[str, str]:
        """The answers that models are set between."""
        return {FLOOR: ""} | ({} if task.reference is None else {CEILING: task.reference})

    def weigh(self, parts: Mapping[str, float]) -> float:
        """The weighted mean of the parts that apply."""
        total = sum(self.weights[part] for part in parts)
        return sum(self.weights[part] * value for part, value in parts.items()) / total if total else 0.0


def cores() -> int:
    """In a pod, the node's cores can be seen and only its quota can be used."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
    except (OSError, ValueError):
        return count
    return max(1, min(count, quota // period))


class Scorer:
    """The one scoring path, for GRPO, evaluation and `score`. Threads suffice, since the work is in subprocesses."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self._pool = ThreadPoolExecutor(cores(), thread_name_prefix="score")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def score(self, tasks: Iterable[Task], completions: Iterable[str]) -> list[Score]:
        """An answer that is given twice to one task is scored once."""
        attempts = list(zip(tasks, completions, strict=True))
        distinct = {(task.id, text): (task, text) for task, text in attempts}
        scores = dict(
            zip(distinct, self._pool.map(lambda pair: self.domain.score(*pair), distinct.values()), strict=True)
        )
        return [scores[task.id, text] for task, text in attempts]
