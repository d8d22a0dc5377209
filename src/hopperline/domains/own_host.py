"""The process in which a user's domain lives: `own_host.py PIPE PATH...`. It imports only the sandbox of Hopperline's.

Each line of its input is a call, and it answers each on the pipe, in JSON.
"""

import importlib
import importlib.util
import inspect
import json
import math
import os
import signal
import sys
import threading
import traceback
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import Any, SupportsFloat

_THREADS = 64


class _Wrong(Exception):
    """The user's code broke its contract. The argument is the message."""


class _LeftOut(Exception):
    pass


class AnyCase(dict[str, Any]):
    """A table's headers reach us in lower case, and the user's code may spell them as the file does."""

    def __missing__(self, key: str) -> Any:
        if isinstance(key, str) and super().__contains__(key.casefold()):
            return self[key.casefold()]
        raise KeyError(key)

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or (isinstance(key, str) and super().__contains__(key.casefold()))

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 (this is that method)


class Tools:
    """What a user's function gets, if it has a parameter `tools`."""

    def __init__(self, keys: dict[str, Any], programs: list[str], settings: dict[str, Any]) -> None:
        self.keys, self._programs, self._settings = keys, programs, settings

    def run(self, command: str, files: Mapping[str, str | bytes] | None = None, seconds: float = 10) -> Any:
        from hopperline.sandbox.commands import run_with_files, sandbox_for

        return run_with_files(sandbox_for(self._programs, **self._settings), command, files or {}, seconds)


class Host:
    tools: Tools | None = None
    theirs: Any
    """The user's module, or an instance of their class."""

    def load(
        self, location: str, is_file: bool, class_name: str, own: dict[str, Any], sandbox: dict[str, Any]
    ) -> dict[str, Any]:
        if is_file:  # compiled here, since cached bytecode misses an edit that keeps the size and the second
            module = sys.modules["hopperline_domain"] = ModuleType("hopperline_domain")
            module.__file__ = location
            exec(compile(Path(location).read_bytes(), location, "exec", dont_inherit=True), vars(module))
        elif location.partition(".")[0].isidentifier() and importlib.util.find_spec(location.partition(".")[0]):
            module = importlib.import_module(location)
        else:
            raise _Wrong(f"There is no module {location!r}. Install it, add it to PYTHONPATH, or name its .py file.")
        if class_name and not inspect.isclass(getattr(module, class_name, None)):
            raise _Wrong(f"{location} has no class {class_name}.")
        self.theirs = getattr(module, class_name)() if class_name else module
        weights = getattr(self.theirs, "weights", {"reward": 1.0})
        if not isinstance(weights, Mapping) or not all(
            isinstance(part, str) and isinstance(weight, int | float) and 0 <= weight < math.inf
            for part, weight in weights.items()
        ):
            raise _Wrong(f"The `weights` of {class_name or location} must map each part's name to a number, 0 or more.")
        has = [name for name in ("reward", "respond", "read", "problems") if callable(getattr(self.theirs, name, None))]
        keys, programs = getattr(self.theirs, "recipe_keys", {}), getattr(self.theirs, "sandbox_programs", [])
        if not isinstance(keys, Mapping) or not isinstance(programs, list | tuple):
            raise _Wrong("`recipe_keys` must map each key to its default, and `sandbox_programs` must be a list.")
        if keys or programs:
            self.tools = Tools({**keys, **own}, list(programs), sandbox)
        return {"file": module.__file__, "weights": dict(weights), "has": has, "keys": dict(keys), "programs": programs}

    def _call(self, name: str, *arguments: Any) -> Any:
        function = getattr(self.theirs, name)
        takes_tools = self.tools and "tools" in inspect.signature(function).parameters
        return function(*arguments, tools=self.tools) if takes_tools else function(*arguments)

    def problems(self) -> list[dict[str, Any]]:
        rows = list(self._call("problems"))
        if strange := [row for row in rows if not isinstance(row, Mapping)]:
            raise _Wrong(f"problems() must yield dictionaries, and gave {strange[0]!r:.60}.")
        return list(map(dict, rows))

    def read(self, row: dict[str, Any]) -> Any:
        if (problem := self._call("read", AnyCase(row))) is None:
            raise _LeftOut("left out by the domain")
        return dict(problem) if isinstance(problem, Mapping) else problem

    def reward(self, id: str, problem: dict[str, Any], said: str | list[str]) -> float | dict[str, float]:
        given = self._call("reward", AnyCase(problem), said)
        values = list(given.values()) if isinstance(given, Mapping) else [given]
        if not values or not all(isinstance(each, SupportsFloat) and math.isfinite(each) for each in values):
            raise _Wrong(f"The reward of {id} is {given!r:.80}. It must be a finite number, or a dict of them.")
        return {str(part): float(it) for part, it in given.items()} if isinstance(given, Mapping) else float(given)

    def respond(self, id: str, problem: dict[str, Any], replies: list[str]) -> str | None:
        if not isinstance(response := self._call("respond", AnyCase(problem), replies), str | None):
            raise _Wrong(f"respond() must return text or None, and gave {response!r:.60} in {id}.")
        return response


def _outcome(host: Host, number: int, function: str, arguments: list[Any]) -> str:
    try:
        return json.dumps([number, "value", getattr(host, function)(*arguments)], default=str)
    except _LeftOut as why:
        return json.dumps([number, "unusable", str(why)])
    except _Wrong as why:
        return json.dumps([number, "fault", str(why)])
    except BaseException as error:  # `sys.exit` too
        theirs = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        frame = next((each for each in theirs if "importlib" not in each.filename), None)
        where = f", at {frame.filename}, line {frame.lineno}" if frame else ""
        return json.dumps(
            [number, "fault", f"Your domain raised {type(error).__name__} while {{doing}}{where}: {error}"]
        )


def main(pipe: str, *path: str) -> None:
    sys.path[:] = path
    os.set_inheritable(int(pipe), False)
    host, answers, lock = Host(), os.fdopen(int(pipe), "w"), threading.Lock()
    calls = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # so that `input()` cannot take a call

    def answer(call: list[Any]) -> None:
        line = _outcome(host, *call)
        with lock:
            print(line, file=answers, flush=True)

    pool = ThreadPoolExecutor(_THREADS)
    answer(json.loads(next(calls)))  # an import may need the main thread
    for line in calls:
        pool.submit(answer, json.loads(line))
    os.killpg(0, signal.SIGKILL)  # the run has gone


if __name__ == "__main__":
    main(*sys.argv[1:])
