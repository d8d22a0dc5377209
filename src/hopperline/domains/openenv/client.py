"""One game on an OpenEnv server.

OpenEnv's own client reconnects in silence after a restart, and is then in another game. This one plays its actions
again from the reset, and goes on only if the server says the same as before.
"""

import json
import re
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from hopperline.console import log
from hopperline.domains.interface import EpisodeLost
from hopperline.errors import HopperlineError, InputError

_ANSWER_SECONDS = 300
_PAUSE_SECONDS = 0.5
_FULL_SECONDS = 10  # a session that has just closed may still be counted
_MOST_BREAKS = 3
_BROKEN = (OSError, EOFError, WebSocketException)


class ActionRefused(Exception):
    """The environment could not take this action. The game stands as it did."""


class _Full(Exception):
    pass


@dataclass(frozen=True)
class StepResult:
    shown: Any
    """The part of the observation that the model is shown. A replay must give the same."""
    reward: float
    done: bool
    observation: Mapping[str, Any] = field(compare=False)


def wait_until_healthy(url: str, seconds: float) -> None:
    import httpx

    health, deadline, told = f"{re.sub('^ws', 'http', _base(url))}/health", time.monotonic() + seconds, False
    while True:
        try:
            httpx.get(health, timeout=5, trust_env=False).raise_for_status()
        except httpx.HTTPError as error:
            if time.monotonic() > deadline:
                raise HopperlineError(
                    f"The environment at {url} was not healthy in {seconds:g} s ({str(error).splitlines()[0]}). Start "
                    "it, or check environment.url and cluster.wait_minutes."
                ) from None
            if not told:
                log.info("Waiting for the environment at %s", url)
                told = True
            time.sleep(_PAUSE_SECONDS)
        else:
            return


def _base(url: str) -> str:
    return url.rstrip("/").removesuffix("/ws")


class Session:
    def __init__(self, url: str, reset: Mapping[str, Any], shown_field: str, wait_seconds: float) -> None:
        self._url, self._reset, self._shown_field, self._wait_seconds = url, reset, shown_field, wait_seconds
        self._socket: ClientConnection | None = None
        self._open = ExitStack()
        self._history: list[tuple[str, Mapping[str, Any], StepResult]] = []

    def reset(self) -> StepResult:
        return self._send("reset", self._reset)

    def step(self, action: Mapping[str, Any]) -> StepResult:
        return self._send("step", action)

    def close(self) -> None:
        if socket := self._socket:
            self._socket = None
            with suppress(*_BROKEN):
                socket.send(json.dumps({"type": "close"}))
            self._open.close()

    def _send(self, kind: str, data: Mapping[str, Any]) -> StepResult:
        breaks, full_since = 0, None
        while True:
            try:
                outcome = self._exchange(self._socket or self._replay(), kind, data)
            except _Full as refusal:
                self.close()
                if time.monotonic() - (full_since := full_since or time.monotonic()) > _FULL_SECONDS:
                    raise InputError(
                        f"The environment at {self._url} is full ({refusal}). Allow it more sessions at once, or lower "
                        "environment.max_sessions."
                    ) from None
                time.sleep(_PAUSE_SECONDS)
            except _BROKEN as error:
                self.close()
                if isinstance(error, InvalidStatus) and error.response.status_code < 500:
                    raise InputError(f"{self._url} is not an OpenEnv server: {error}. Check environment.url.") from None
                if (breaks := breaks + 1) > _MOST_BREAKS:
                    raise HopperlineError(f"The environment at {self._url} keeps breaking off: {error!r}.") from None
                wait_until_healthy(self._url, self._wait_seconds)
            else:
                self._history.append((kind, data, outcome))
                return outcome

    def _replay(self) -> ClientConnection:
        address = f"{re.sub('^http', 'ws', _base(self._url))}/ws"
        opening = connect(address, proxy=None, ping_interval=None, compression=None, max_size=2**26)
        self._socket = socket = self._open.enter_context(opening)
        for kind, data, before in self._history:
            with suppress(ActionRefused):
                if self._exchange(socket, kind, data) == before:
                    continue
            raise EpisodeLost("the connection broke, and the same seed and actions then gave another game")
        return socket

    def _exchange(self, socket: ClientConnection, kind: str, data: Mapping[str, Any]) -> StepResult:
        with suppress(*_BROKEN):  # a server that is full says so and hangs up, and its message can still be read
            socket.send(json.dumps({"type": kind, "data": data}))
        said = socket.recv(_ANSWER_SECONDS)
        try:
            answer = json.loads(said)
            body = answer["data"]
            if answer["type"] != "error":
                seen = body["observation"]
                return StepResult(self._shown(seen), float(body.get("reward") or 0), bool(body.get("done")), seen)
            code, message = body.get("code"), str(body.get("message"))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{self._url} does not answer as an OpenEnv server does: {said[:200]!r}") from None
        if code == "CAPACITY_REACHED":
            raise _Full(message)
        if kind == "step" and code == "VALIDATION_ERROR":
            raise ActionRefused(json.dumps(body.get("errors") or message)[:300])
        raise HopperlineError(f"The environment at {self._url} failed in a {kind}: {message}")

    def _shown(self, observation: Mapping[str, Any]) -> Any:
        if not self._shown_field:
            return {name: value for name, value in observation.items() if name != "metadata"}
        if self._shown_field not in observation:
            raise InputError(
                f"The observations of {self._url} have no field {self._shown_field!r}. They have: "
                f"{', '.join(observation)}. Check environment.url and environment.observation."
            )
        return observation[self._shown_field]
