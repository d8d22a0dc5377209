"""A user's own domain: a Python file, or a class, that has a `reward`. docs/domains.md is its contract."""

import hashlib
import importlib
import importlib.util
import inspect
import math
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, SupportsFloat

from hopperline.domains.corpus import UnusableFile
from hopperline.domains.interface import Domain, Env, EnvTaskSet
from hopperline.domains.problems import Fields, ProblemTask, ProblemTaskSet
from hopperline.errors import InputError
from hopperline.recipe import Recipe
from hopperline.records import RawFile, Score, join_replies
from hopperline.workdir.files import sha256

_WHOLE = "reward"


@dataclass(frozen=True)
class OwnFile:
    path: Path
    suffix: str
    """`:Class`, or nothing."""


def own_file(domain: str) -> OwnFile | None:
    found = re.fullmatch(r"(.+\.py)(:\w+)?", domain)
    return OwnFile(Path(found[1]), found[2] or "") if found else None


@contextmanager
def _report_user_errors(doing: str) -> Iterator[None]:
    """An exception in the user's code stops the run with its file and line, and never becomes a low score."""
    try:
        yield
    except (InputError, UnusableFile):
        raise
    except Exception as error:
        theirs = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        frame = next((each for each in theirs if "importlib" not in each.filename), None)
        where = f", at {frame.filename}, line {frame.lineno}" if frame else ""
        raise InputError(f"Your domain raised {type(error).__name__} while {doing}{where}: {error}") from None


@cache
def _module_of(path: Path, source: bytes) -> ModuleType:
    """Compiled here, since cached bytecode misses an edit that keeps the size and the second."""
    module = ModuleType(f"hopperline_domain_{hashlib.sha256(source).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def load_own(recipe: Recipe) -> Domain:
    file = own_file(recipe.domain)
    location, _, class_name = (f"{file.path}", "", file.suffix[1:]) if file else recipe.domain.partition(":")
    if file and not file.path.expanduser().is_file():
        raise InputError(f"The domain {file.path} is not a file. On a cluster, send it first: hopperline upload FILE")
    with _report_user_errors(f"importing {location}"):
        if file:
            module = _module_of(path := file.path.expanduser(), path.read_bytes())
        elif location.partition(".")[0].isidentifier() and importlib.util.find_spec(location.partition(".")[0]):
            module = importlib.import_module(location)
        else:
            raise InputError(
                f"There is no module {location!r}. Install it, add it to PYTHONPATH, or name its .py file."
            )
        if class_name and not inspect.isclass(getattr(module, class_name, None)):
            raise InputError(f"{location} has no class {class_name}.")
        theirs = getattr(module, class_name)() if class_name else module
    if not callable(getattr(theirs, "reward", None)):
        raise InputError(
            f"The domain {recipe.domain} has no function reward(problem, completion)."
            + ("" if class_name else f" If it is a method, name the class: {location}:Class")
        )
    name, weights = class_name or Path(location).stem, getattr(theirs, "weights", {_WHOLE: 1.0})
    if not isinstance(weights, Mapping) or not all(
        isinstance(part, str) and isinstance(weight, int | float) and 0 <= weight < math.inf
        for part, weight in weights.items()
    ):
        raise InputError(f"The `weights` of {name} must map each part's name to a number, 0 or more.")
    return Domain(
        name,
        recipe,
        [partial(OwnConversations if hasattr(theirs, "respond") else OwnTasks, theirs=theirs)],
        {part: float(weight) for part, weight in weights.items()},
        headline_metrics=tuple(part for part in weights if part != _WHOLE),
        code_digest={"domain.code": sha256(Path(module.__file__))} if module.__file__ else {},
    )


class OwnTasks(ProblemTaskSet):
    kind = "problems"
    sample_license = "unknown"

    def __init__(self, domain: Domain, theirs: Any) -> None:
        super().__init__(domain)
        self.theirs = theirs
        """The user's module, or an instance of their class."""

    def sample_rows(self) -> Iterable[Mapping[str, Any]]:
        with _report_user_errors("listing its problems"):
            for row in self.theirs.problems() if hasattr(self.theirs, "problems") else ():
                if not isinstance(row, Mapping):
                    raise InputError(f"problems() of {self.domain.name} must yield dictionaries, and gave {row!r:.60}.")
                yield dict(row)

    def problem(self, row: Fields, file: RawFile) -> Mapping[str, Any]:
        if not hasattr(self.theirs, "read"):
            return row
        with _report_user_errors(f"reading {file.source}/{file.path}"):
            if (problem := self.theirs.read(row)) is None:
                raise UnusableFile("left out by the domain")
        return problem

    def score(self, task: ProblemTask, completion: str) -> Score:
        return self.judge(task, completion)

    def judge(self, task: ProblemTask, said: str | list[str]) -> Score:
        with _report_user_errors(f"scoring {task.id}"):
            given = self.theirs.reward(_problem(task), said)
        values = given if isinstance(given, Mapping) else {_WHOLE: given}
        if not values or not all(isinstance(each, SupportsFloat) and math.isfinite(each) for each in values.values()):
            raise InputError(
                f"The reward of {task.id} is {given!r:.80}. It must be a finite number, or a dict of them."
            )
        parts = {part: float(value) for part, value in values.items()}
        if isinstance(given, Mapping) and (strangers := parts.keys() - self.domain.weights.keys()):
            raise InputError(f"The reward has a part {min(map(repr, strangers))}. Add it to the domain's `weights`.")
        reward = self.weigh(parts) if isinstance(given, Mapping) else parts[_WHOLE]
        parts.pop(_WHOLE, None)
        return Score(
            reward=reward,
            reason=", ".join(f"{part} {value:.2f}" for part, value in parts.items()),
            idle=not "".join(said).strip(),
            answer=said if isinstance(said, str) else join_replies(said),
            parts=parts,
            metrics=parts,
        )


class OwnConversations(EnvTaskSet[ProblemTask], OwnTasks):
    def make_env(self, task: ProblemTask) -> Env:
        return _Conversation(self, task)


def _problem(task: ProblemTask) -> Fields:
    """A copy, so that the user's code cannot change the task."""
    row = task.model_dump()
    return {**row["fields"], "prompt": row["prompt"], "reference": row["reference"], "marks": row["marks"]}


class _Conversation:
    def __init__(self, tasks: OwnConversations, task: ProblemTask) -> None:
        self._tasks, self._task = tasks, task
        self._replies: list[str] = []

    def begin(self) -> str:
        return ""

    def step(self, reply: str) -> str | None:
        self._replies.append(reply)
        if len(self._replies) >= self._tasks.recipe.environment.max_turns:
            return None
        with _report_user_errors(f"responding in {self._task.id}"):
            response = self._tasks.theirs.respond(_problem(self._task), list(self._replies))
        if not isinstance(response, str | None):
            raise InputError(f"respond() of {self._task.domain} must return text or None, and gave {response!r:.60}.")
        return response

    def score(self) -> Score:
        return self._tasks.judge(self._task, list(self._replies))

    def close(self) -> None:
        pass
