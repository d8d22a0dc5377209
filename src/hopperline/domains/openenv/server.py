"""Serves a game over OpenEnv's protocol: JSON messages on a WebSocket at /ws, and /health beside it."""

import asyncio
import json
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from threading import Thread
from typing import Any, Protocol

from pydantic import BaseModel, ValidationError
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response

from hopperline.errors import InputError

_LONGEST_MESSAGE = 2**20


class Observation(BaseModel):
    reward: float | None = None
    done: bool = False


class Game(Protocol):
    """Each connection has one of its own. A method raises ValidationError for a message that it cannot take."""

    def reset(self, options: Mapping[str, Any]) -> Observation: ...

    def step(self, action: Mapping[str, Any]) -> Observation: ...

    def state(self) -> dict[str, Any]: ...


class OutOfTurn(Exception):
    pass


class GameServer:
    def __init__(self, game: Callable[[], Game], pages: Mapping[str, object], max_sessions: int) -> None:
        """`pages` has what other paths than /ws and /health give, as JSON."""
        self._game, self._max_sessions, self._sessions = game, max_sessions, 0
        self._pages = {"/health": {"status": "healthy"}, **pages}

    def start(self, host: str, port: int) -> str:
        """It serves until the process ends. Returns its URL, with the port that it got if `port` is 0."""
        bound: Future[int] = Future()
        Thread(target=lambda: asyncio.run(self._serve(host, port, bound)), daemon=True).start()
        try:
            return f"http://{f'[{host}]' if ':' in host else host}:{bound.result()}"
        except OSError as error:
            raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None

    async def _serve(self, host: str, port: int, bound: Future[int]) -> None:
        # A client may be silent for as long as a model takes to answer, and too busy to return a ping in time.
        listen = partial(serve, self._session, max_size=_LONGEST_MESSAGE, ping_interval=60, ping_timeout=900)
        try:
            server = await listen(host, port, process_request=self._page, compression=None, backlog=1024)
        except OSError as error:
            bound.set_exception(error)
            return
        bound.set_result(next(iter(server.sockets)).getsockname()[1])
        await server.serve_forever()

    def _page(self, connection: ServerConnection, request: Request) -> Response | None:
        if (path := request.path.partition("?")[0]) == "/ws":
            return None
        status, body = (200, self._pages[path]) if path in self._pages else (404, {"detail": "Not Found"})
        response = connection.respond(status, json.dumps(body))
        del response.headers["Content-Type"]
        response.headers["Content-Type"] = "application/json"
        return response

    async def _session(self, connection: ServerConnection) -> None:
        self._sessions += 1
        try:
            with suppress(ConnectionClosed):
                if self._sessions > self._max_sessions:
                    await connection.send(_error("CAPACITY_REACHED", f"it allows {self._max_sessions} sessions"))
                    return
                game = self._game()
                async for message in connection:
                    if (answer := _answer(game, message)) is None:
                        return
                    await connection.send(answer)
        finally:
            self._sessions -= 1


def _answer(game: Game, text: str | bytes) -> str | None:
    try:
        message = json.loads(text)
        kind, data = message["type"], message.get("data") or {}
    except (ValueError, RecursionError, LookupError, TypeError):
        return _error("INVALID_JSON", "a message is a JSON object with a `type`")
    if kind == "close":
        return None
    if kind == "state":
        return json.dumps({"type": "state", "data": game.state()})
    if kind not in ("reset", "step"):
        return _error("UNKNOWN_TYPE", "the types are reset, step, state and close")
    try:
        seen = (game.reset if kind == "reset" else game.step)(data).model_dump()
    except ValidationError as error:
        return _error("VALIDATION_ERROR", "Invalid message", errors=json.loads(error.json(include_url=False)))
    except OutOfTurn as error:
        return _error("EXECUTION_ERROR", str(error))
    outcome = {"reward": seen.pop("reward"), "done": seen.pop("done"), "observation": seen}
    return json.dumps({"type": "observation", "data": outcome})


def _error(code: str, message: str, **more: object) -> str:
    return json.dumps({"type": "error", "data": {"code": code, "message": message, **more}})
