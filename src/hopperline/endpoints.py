"""The one client for OpenAI-compatible endpoints: a teacher, or a model that is evaluated."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hopperline.console import log
from hopperline.errors import HopperlineError, InputError
from hopperline.records import Message

RETRIES = 8
CHARS_A_TOKEN = 3
"""For estimates, and where an endpoint reports no usage."""
_TRIES_FOR_EMPTY = 3
_REPLY_SECONDS = 1800  # a busy server queues requests, and reasoning is long


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str = ""
    cut_off: bool = False
    """Whether it reached the limit on its length."""
    tokens: int = 0
    """Of the prompt and the reply together."""


def read_key(variable: str, owner: str) -> str:
    """No key is sent unless the recipe names its variable."""
    if not variable:
        return ""
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        fault = "holds a space or a character that no key has" if key else "is not set"
        raise InputError(f"The variable {variable} {fault}. Export the key of {owner} in it.")
    return key


class Client:
    """Any thread may ask. The library waits out rate limits and passing faults, as `Retry-After` says."""

    def __init__(self, name: str, url: str, model: str, key_variable: str, keys: str) -> None:
        """`keys` says where the recipe sets it up."""
        import openai

        self._where, self._model, self._keys = f"The model {name} at {url}", model, keys
        self._key, self._warned = read_key(key_variable, name), set[int]()
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            max_retries=RETRIES,
            timeout=openai.Timeout(_REPLY_SECONDS, connect=10),
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [self._warn_of_retry]}),
        )
        # The client would send this endpoint the account and the headers that the environment holds for OpenAI.
        ambient = re.findall(r"(?im)^\s*(?!authorization\b)([^:\s]+)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""))
        self._headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *ambient], openai.omit)
        self._headers["Authorization"] = f"Bearer {self._key}" if self._key else openai.omit
        self._refused: set[str] = set()

    def ask(self, prompt: str | Sequence[Message], max_tokens: int, temperature: float, seed: int = 0) -> Reply:
        """Text is continued, and a conversation replied to. A reply with nothing in it is asked for again."""
        tokens = 0
        for _ in range(_TRIES_FOR_EMPTY):
            reply = self._ask_once(prompt, max_tokens, temperature, seed)
            tokens += reply.tokens if reply else 0
            if reply and (reply.text or reply.reasoning or reply.cut_off or isinstance(prompt, str)):
                break
        if reply is None:
            raise _passing_fault(f"{self._where} answered {_TRIES_FOR_EMPTY} times with no choice.")
        return Reply(reply.text, reply.reasoning, reply.cut_off, tokens)

    def _ask_once(self, prompt: str | Sequence[Message], most: int, temperature: float, seed: int) -> Reply | None:
        import openai

        refused = set(self._refused)
        body: dict[str, Any] = {"prompt": prompt} if isinstance(prompt, str) else {"messages": prompt}
        body |= {"model": self._model, "max_completion_tokens" if "max_tokens" in refused else "max_tokens": most}
        body |= {} if "temperature" in refused else {"temperature": temperature}
        body |= {"seed": seed} if temperature else {}
        route: Any = self._client.completions if isinstance(prompt, str) else self._client.chat.completions
        try:
            return self._read(route.create(**body, extra_headers=self._headers), prompt)
        except openai.APIStatusError as error:
            if error.param in {"max_tokens", "temperature"} - refused and "unsupported" in (error.code or ""):
                self._refused.add(error.param)  # as OpenAI's reasoning models do
                return self._ask_once(prompt, most, temperature, seed)
            said = " ".join(self._without_key(error.response.text).split())[:300]
            fault = f"{self._where} answered {error.status_code}: {said}."
            if not _is_passing(error.status_code):
                raise InputError(f"{fault} Check {self._keys}.") from None
            raise _passing_fault(fault) from None
        except openai.APIConnectionError as error:
            raise _passing_fault(f"{self._where} cannot be reached ({type(error.__cause__).__name__}).") from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{self._where} did not answer as OpenAI's API does. Check its url.") from None

    def _read(self, response: Any, prompt: str | Sequence[Message]) -> Reply | None:
        if not response.choices:
            return None
        choice, reasoning = response.choices[0], ""
        if isinstance(prompt, str):
            text = choice.text or ""
        else:
            text, fields = choice.message.content or "", choice.message.model_extra or {}
            reasoning = fields.get("reasoning") or fields.get("reasoning_content") or ""
        text, reasoning = (self._without_key(each + "") for each in (text, reasoning))  # only a string can be added to
        used = response.usage and response.usage.total_tokens
        guessed = len(f"{prompt}{reasoning}{text}") // CHARS_A_TOKEN
        return Reply(text, reasoning, choice.finish_reason == "length", used or guessed)

    def _warn_of_retry(self, response: Any) -> None:
        if _is_passing(status := response.status_code) and status not in self._warned:
            self._warned.add(status)
            log.warning("%s answered %d. Each such request is tried %d more times.", self._where, status, RETRIES)

    def _without_key(self, text: str) -> str:
        """Some servers quote the key that they refuse. A stand-in such as `x` is no secret, and may be any word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _is_passing(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def _passing_fault(fault: str) -> HopperlineError:
    return HopperlineError(f"{fault} Its answers so far are saved: run the same command to continue.")
