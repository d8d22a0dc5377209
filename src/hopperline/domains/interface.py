"""What a domain is made of: task sets, and optionally a corpus and a toolchain."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from pydantic import ValidationError
from rich.text import Text

from hopperline.data.decontamination import text_digest
from hopperline.data.parallel import cores
from hopperline.domains.corpus import Corpus
from hopperline.domains.verification import Verifier
from hopperline.errors import HopperlineError, InputError
from hopperline.recipe import Recipe
from hopperline.recipe.tasks import TaskLimits
from hopperline.records import CEILING, FLOOR, PERPLEXITY, Document, Rejected, Score, Surveyed, Task, split_replies
from hopperline.sandbox import Sandbox
from hopperline.sandbox.toolchain import Toolchain
from hopperline.workdir.files import describe, read_rows
from hopperline.workdir.layout import read_documents

T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class Domain:
    name: str
    recipe: Recipe
    kinds: Sequence[Callable[["Domain"], "TaskSet[Any]"]]
    """The class of each task set. Either all or none are played in an environment."""
    default_weights: Mapping[str, float]
    """The weight of each part of the reward. The recipe's `rewards` override them."""
    corpus: Corpus | None = None
    """Without one, each row of a source is a problem, and the only task set is a ProblemTaskSet."""
    toolchain: Toolchain = field(default_factory=Toolchain)
    headline_metrics: tuple[str, ...] = ()
    """Which of its metrics the table of results shows."""
    code_digest: Mapping[str, Any] = field(default_factory=dict)
    """For a user's own domain, a digest of its code, and its keys. Stages that need it run again if they change."""
    verifier: Verifier | None = None

    @cached_property
    def task_sets(self) -> dict[str, "TaskSet[Any]"]:
        by_kind: dict[str, TaskSet[Any]] = {}
        for each in (make(self) for make in self.kinds):
            if (first := by_kind.setdefault(each.kind, each)) is not each:
                raise InputError(
                    f"{type(first).__name__} and {type(each).__name__} both have the kind '{each.kind}' in the "
                    f"domain {self.name}. Give each its own `kind`."
                )
        return by_kind

    @property
    def suites(self) -> list[str]:
        return [PERPLEXITY, *self.task_sets] if self.corpus else list(self.task_sets)

    @property
    def pretrains(self) -> bool:
        return bool(self.corpus or self.recipe.collect.documents)

    def text_table(self, side: str) -> str:
        """The table of stage 02 that CPT reads. Where the documents are problems, its text stands apart."""
        return side if self.corpus else f"{side}_text"

    @property
    def has_episodes(self) -> bool:
        return any(isinstance(each, EnvTaskSet) for each in self.task_sets.values())

    @property
    def weights(self) -> dict[str, float]:
        return {**self.default_weights, **self.recipe.rewards}

    @property
    def sandbox(self) -> Sandbox:
        return Sandbox(self.recipe.sandbox.allow_unconfined, self.toolchain)

    def check_tools(self) -> dict[str, str]:
        return self.toolchain.check(self.sandbox)

    def wait_until_ready(self) -> None:
        for each in self.task_sets.values():
            each.wait_until_ready()

    def task_set(self, task: Task) -> "TaskSet[Any]":
        """A task that a user wrote for `hopperline score` may name any kind, and then belongs to the first."""
        return (self.task_sets.get(task.kind) or next(iter(self.task_sets.values()))).for_task(task)

    def read_tasks(self, path: Path) -> Iterator[Task]:
        """Reads a file of tasks, each as the row type of its task set."""
        return (self.task_set(task).parse(task) for task in read_rows(path, Task))

    def score(self, task: Task, completion: str) -> Score:
        return self.task_set(task).score(task, completion)

    def score_all(self, tasks: Iterable[Task], completions: Iterable[str]) -> list[Score]:
        """Threads are enough, since subprocesses do the work. An answer given twice to one task is scored once."""
        pairs = list(zip(tasks, completions, strict=True))
        distinct = {(task.id, text): (task, text) for task, text in pairs}
        with ThreadPoolExecutor(cores(), thread_name_prefix="score") as pool:
            scores = dict(zip(distinct, pool.map(lambda pair: self.score(*pair), distinct.values()), strict=True))
        return [scores[task.id, text] for task, text in pairs]


@dataclass(frozen=True)
class Split:
    """One side of the split, from which tasks are built."""

    name: str
    """`train` or `val`."""
    workdir: Path
    limits: TaskLimits
    kinds: Sequence[str] = ()
    """Those that will be built."""
    unused: list[Rejected] = field(default_factory=list)
    """A builder adds the parts of documents that gave no task."""
    counts: dict[str, Any] = field(default_factory=dict)
    """A builder adds what the receipt should say."""
    shared: dict[str, Any] = field(default_factory=dict)
    """Keeps the result of work that several task sets need, such as mining, so that it is done once."""

    @property
    def other(self) -> str:
        return "train" if self.name == "val" else "val"

    def documents(self, table: str = "") -> Iterator[Document]:
        return read_documents(self.workdir, table or self.name)


class TaskSet(ABC, Generic[T]):
    """One kind of task: its row, how it is built, and how an answer is scored. Each is also a suite of stage 03."""

    kind: str
    row: type[T]
    pool: str | None = None
    """The suites of one pool are also compared as one. A domain's first pool gets the headline verdict."""
    trains_by_default = False
    """Whether it is trained on when the recipe names no kinds."""
    from_sources = True
    """False if it is generated or downloaded, so that the recipe's limits on the number of tasks do not apply."""
    is_public = False
    """True for another project's benchmark, which is never trained on."""
    needs_includes = False
    shares_program = False
    """Whether intervals must allow for tasks that come from one file, and not only for those of one origin."""
    is_default_suite = False
    """Whether it is built when the recipe names no suites. This and `trains_by_default` bind released recipes too."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self.recipe = domain, domain.recipe

    @abstractmethod
    def build(self, split: Split) -> Iterable[T]:
        """Yields every task within the split's limits on length. The stage then applies the limits on number."""

    @abstractmethod
    def score(self, task: T, completion: str) -> Score:
        """Called from many threads. A fault of the machine must raise, and never become a low score."""

    def survey(self, split: Split) -> Iterable[Surveyed]:
        """What it can make of each document, for `hopperline assess`."""
        return ()

    def is_complete(self, task: T, completion: str) -> bool:
        """Whether more text could no longer change the score, so that generation can stop."""
        return False

    def baselines(self, task: T) -> dict[str, str]:
        """The fixed answers that models are compared with, by name."""
        return {FLOOR: ""} | ({} if task.reference is None else {CEILING: task.reference})

    def scripts(self, tasks: Sequence[T], training: Iterable[Task]) -> dict[str, list[str]]:
        """What each of a few scripts that understand nothing would answer. The best of them is the baseline `scripted`.

        `training` has the training tasks of this kind.
        """
        return {}

    @property
    def spells(self) -> bool:
        """Whether SFT shows an answer's words a letter to a token, so that the model can see its own letters."""
        return False

    def demonstration(self, task: T) -> str:
        """What SFT shows as the answer."""
        return task.reference or ""

    def for_task(self, task: Task) -> "TaskSet[Any]":
        """Where a kind has several forms, the task set of this task's."""
        return self

    def validate_reference(self, task: T) -> tuple[str, str] | None:
        """Why the task's own reference cannot earn the full reward: a reason to count, and its detail."""
        return None

    def question(self, task: T) -> str:
        """What the task asks. No benchmark's question is trained on."""
        return task.prompt_text

    def identity(self, task: T) -> str | bytes:
        """Of the tasks that share it, only one is trained on."""
        return text_digest(self.question(task))

    def answer_views(self, task: T) -> Iterable[list[str]]:
        """For decontamination: its reference, in the forms of `Corpus.normalized_views`."""
        return ()

    def training_views(self, task: T) -> Iterable[list[str]]:
        """For decontamination: all that training on the task would show a model, in those forms."""
        return self.answer_views(task)

    def skeleton(self, task: T) -> Hashable | None:
        """What its reference shares with any copy that has other names and literals."""
        return None

    def trial_task(self) -> T | None:
        """A task that is quick to make, with which the preflight tries a machine's tools."""
        return None

    def benchmark_file(self, cache: Path | None) -> Path | None:
        """The file outside the work folder that the tasks come from, if any. It is downloaded only if given `cache`."""
        return None

    def read_own_format(self, path: Path) -> Iterable[T] | None:
        """The tasks of a public benchmark's own file, if `path` is one."""
        return None

    def wait_until_ready(self) -> None:
        """Waits for any server that scoring needs."""

    def parse(self, task: Task) -> T:
        try:
            return self.row.model_validate(dict(task))
        except ValidationError as error:
            raise InputError(f"{task.id} is not a whole task of the kind {self.kind}: {describe(error)}.") from None

    def weigh(self, parts: Mapping[str, float]) -> float:
        """The weighted mean of the parts that apply."""
        weights = self.domain.weights
        total = sum(weights[part] for part in parts)
        return sum(weights[part] * value for part, value in parts.items()) / total if total else 0.0


class EpisodeLost(Exception):
    """The environment can no longer go on with this game. Its argument says why."""


class Env(Protocol):
    """The environment of one episode."""

    def begin(self) -> str:
        """What the environment says before the first reply, if anything."""

    def step(self, reply: str) -> str | None:
        """What it says next, or None if the episode is over."""

    def score(self) -> Score:
        """The score so far, whether or not the episode is over."""

    def close(self) -> None: ...


class EnvTaskSet(TaskSet[T]):
    """Tasks of several turns, each played as an episode with an environment."""

    @abstractmethod
    def make_env(self, task: T) -> Env: ...

    def score(self, task: T, completion: str) -> Score:
        """Plays a JSON list of replies."""
        with closing(self.make_env(task)) as env:
            try:
                env.begin()
                for reply in split_replies(completion):
                    if env.step(reply) is None:
                        break
            except EpisodeLost as cause:
                raise HopperlineError(f"An episode of {task.id} was lost: {cause}.") from None
            return env.score()

    def draw(self, reply: str, response: str | None, score: Score) -> Text:
        """A turn, for `hopperline play`. The score is that of the episode so far."""
        return Text.assemble(f"> {reply}", (f"\n{response}" if response else "", "dim"))
