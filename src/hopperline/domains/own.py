"""A user's own domain: a Python file, or a class, that has a `reward`. docs/domains.md is its contract."""

import re
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hopperline.domains.interface import Domain, Env, EnvTaskSet
from hopperline.domains.own_process import OwnProcess
from hopperline.domains.problems import Fields, ProblemTask, ProblemTaskSet
from hopperline.errors import InputError, unknown
from hopperline.recipe import Recipe
from hopperline.records import RawFile, Score, digest, join_replies
from hopperline.sandbox.commands import sandbox_for
from hopperline.sandbox.toolchain import Toolchain
from hopperline.workdir.files import sha256

_WHOLE = "reward"
_CALLS_TO_START = 5  # an import, or the list of problems, may take this many times as long as a call
_RUNNING: dict[str, tuple[OwnProcess, dict[str, Any]]] = {}
_STARTING = threading.Lock()


@dataclass(frozen=True)
class OwnFile:
    path: Path
    suffix: str
    """`:Class`, or nothing."""


def own_file(domain: str) -> OwnFile | None:
    found = re.fullmatch(r"(.+\.py)(:\w+)?", domain)
    return OwnFile(Path(found[1]), found[2] or "") if found else None


def _start(location: str, class_name: str, is_file: bool, recipe: Recipe) -> tuple[OwnProcess, dict[str, Any]]:
    """The process of this very code, and what the code has. It is started only if it is not running."""
    arguments = location, is_file, class_name, recipe.own, recipe.sandbox.model_dump()
    key = digest(arguments, sha256(Path(location)) if is_file else "")
    with _STARTING:
        if key not in _RUNNING or _RUNNING[key][0].ended:
            process, seconds = OwnProcess(), _CALLS_TO_START * recipe.environment.call_seconds
            _RUNNING[key] = process, process.call(f"importing {location}", seconds, "load", *arguments)
        return _RUNNING[key]


def _check_keys(given: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    for key, value in given.items():
        if not defaults:
            raise InputError(f"The recipe sets own.{key}, and the domain has no `recipe_keys`.")
        if key not in defaults:
            raise unknown("key", f"own.{key}", (f"own.{known}" for known in defaults))
        wanted = type(defaults[key])
        if defaults[key] is not None and type(value) is not wanted and (wanted, type(value)) != (float, int):
            raise InputError(f"own.{key} is {value!r}: it should be of the type of its default, {defaults[key]!r}.")


def load_own(recipe: Recipe) -> Domain:
    file = own_file(recipe.domain)
    location, _, class_name = (
        (f"{file.path.expanduser()}", "", file.suffix[1:]) if file else recipe.domain.partition(":")
    )
    if file and not Path(location).is_file():
        raise InputError(f"The domain {file.path} is not a file. On a cluster, send it first: hopperline upload FILE")
    process, found = _start(location, class_name, bool(file), recipe)
    if "reward" not in found["has"]:
        raise InputError(
            f"The domain {recipe.domain} has no function reward(problem, completion)."
            + ("" if class_name else f" If it is a method, name the class: {location}:Class")
        )
    _check_keys(recipe.own, found["keys"])
    code = {"domain.code": sha256(Path(found["file"]))} if found["file"] else {}
    toolchain = sandbox_for(found["programs"], **recipe.sandbox.model_dump()).toolchain
    return Domain(
        class_name or Path(location).stem,
        recipe,
        [partial(OwnConversations if "respond" in found["has"] else OwnTasks, process=process, has=found["has"])],
        {part: float(weight) for part, weight in found["weights"].items()},
        toolchain=toolchain if found["programs"] else Toolchain(),
        headline_metrics=tuple(part for part in found["weights"] if part != _WHOLE),
        code_digest=code | {f"own.{key}": value for key, value in (found["keys"] | recipe.own).items()},
    )


class OwnTasks(ProblemTaskSet):
    kind = "problems"
    sample_license = "unknown"

    def __init__(self, domain: Domain, process: OwnProcess, has: list[str]) -> None:
        super().__init__(domain)
        self.process, self.seconds, self._has = process, domain.recipe.environment.call_seconds, has

    def sample_rows(self) -> Iterable[Mapping[str, Any]]:
        if "problems" not in self._has:
            return ()
        return self.process.call("listing its problems in problems()", _CALLS_TO_START * self.seconds, "problems")

    def problem(self, row: Fields, file: RawFile) -> Mapping[str, Any]:
        if "read" not in self._has:
            return row
        return self.process.call(f"reading {file.source}/{file.path} in read()", self.seconds, "read", row)

    def score(self, task: ProblemTask, completion: str) -> Score:
        return self.judge(task, completion)

    def judge(self, task: ProblemTask, said: str | list[str]) -> Score:
        given = self.process.call(
            f"scoring {task.id} in reward()", self.seconds, "reward", task.id, _problem(task), said
        )
        parts = given if isinstance(given, dict) else {}
        if strangers := parts.keys() - self.domain.weights.keys():
            raise InputError(f"The reward has a part {min(map(repr, strangers))}. Add it to the domain's `weights`.")
        reward = self.weigh(parts) if parts else given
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
    return {**task.fields, "prompt": task.prompt, "reference": task.reference, "marks": task.marks}


class _Conversation:
    def __init__(self, tasks: OwnConversations, task: ProblemTask) -> None:
        self._tasks, self._task = tasks, task
        self._replies: list[str] = []

    def begin(self) -> str:
        return ""

    def step(self, reply: str) -> str | None:
        tasks, task = self._tasks, self._task
        self._replies.append(reply)
        if len(self._replies) >= tasks.recipe.environment.max_turns:
            return None
        doing = f"responding in {task.id} in respond()"
        return tasks.process.call(doing, tasks.seconds, "respond", task.id, _problem(task), self._replies)

    def score(self) -> Score:
        return self._tasks.judge(self._task, self._replies)

    def close(self) -> None:
        pass
