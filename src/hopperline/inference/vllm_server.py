"""Sampling from a vLLM server."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import httpx

from hopperline.errors import HopperlineError, RestartableError
from hopperline.inference.sampler import Request, Sample
from hopperline.inference.vllm_spec import SERVED_NAME

_AT_ONCE = 256
_RESET_SECONDS = 60


class ServerSampler:
    def __init__(self, url: str, timeout_seconds: float) -> None:
        self.url = url
        logging.getLogger("httpx").setLevel(logging.WARNING)  # or it logs every request
        limits = httpx.Limits(max_connections=_AT_ONCE, max_keepalive_connections=0)
        self._http = httpx.Client(base_url=url, timeout=timeout_seconds, limits=limits, trust_env=False)

    def wait_until_ready(self, seconds: float, check: Callable[[], None] = lambda: None) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            check()
            try:
                self._http.get("/health", timeout=5).raise_for_status()
            except httpx.HTTPError:
                time.sleep(0.5)
            else:
                return
        raise HopperlineError(f"The vLLM server was not ready in {seconds / 60:g} minutes. Raise cluster.wait_minutes.")

    @contextmanager
    def _request(self, method: str, route: str, body: object) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, route, json=body) as response:
                if response.is_error:
                    error = RestartableError if response.is_server_error else HopperlineError
                    raise error(f"The vLLM server refused {route}: {response.read().decode(errors='replace')[:500]}")
                yield response
        except httpx.TransportError as error:
            raise RestartableError(f"The vLLM server at {self.url} stopped answering ({error!r}).") from None

    def call(self, route: str, body: object = None, method: str = "POST") -> Any:
        with self._request(method, route, body) as response:
            return json.loads(response.read() or b"null")

    def reset_prefix_cache(self) -> None:
        """It is refused while a request that we hung up on still holds its blocks."""
        deadline = time.monotonic() + _RESET_SECONDS
        while not self.call("/reset_prefix_cache")["success"]:
            if time.monotonic() > deadline:
                raise RestartableError("The vLLM server will not clear its cache, which has the old weights' prompts.")
            time.sleep(0.2)

    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return list(pool.map(self._stream, requests))

    def _stream(self, request: Request) -> Sample:
        """Hanging up at the end of the answer makes the server drop the rest."""
        body = {
            "model": SERVED_NAME, "prompt": request.prompt, "max_tokens": request.max_tokens, "seed": request.seed,
            "temperature": request.temperature, "logprobs": 0, "return_token_ids": True, "stream": True,
        }  # fmt: skip
        sample = Sample([], [])
        with self._request("POST", "/v1/completions", body) as response:
            for event in _events(response):
                if "choices" not in event:
                    raise RestartableError(f"The vLLM server failed while generating: {event}")
                choice = event["choices"][0]
                logprobs = (choice["logprobs"] or {}).get("token_logprobs", [])
                for token, logprob in zip(choice["token_ids"] or [], logprobs, strict=True):
                    sample.ids.append(token)
                    sample.logprobs.append(logprob)
                    if request.finished(sample.ids):
                        return sample
                if choice["finish_reason"] in ("stop", "length"):
                    return sample
        raise RestartableError("The vLLM server broke off an answer.")

    def logprobs(self, sequences: Sequence[Sequence[int]]) -> list[list[float]]:
        body = {"model": SERVED_NAME, "prompt": sequences, "max_tokens": 1, "prompt_logprobs": 0, "temperature": 0}
        choices = sorted(self.call("/v1/completions", body)["choices"], key=lambda choice: choice["index"])
        return [
            [given[str(token)]["logprob"] for token, given in zip(ids[1:], choice["prompt_logprobs"][1:], strict=True)]
            for ids, choice in zip(sequences, choices, strict=True)
        ]


def _events(response: httpx.Response) -> Iterator[Any]:
    """Split as bytes: `iter_lines` also splits at Unicode's line separators, which a model can write."""
    pending = b""
    for chunk in response.iter_bytes():
        *lines, pending = (pending + chunk).split(b"\n")
        yield from (json.loads(line.removeprefix(b"data: ")) for line in lines if line.startswith(b"data: {"))
