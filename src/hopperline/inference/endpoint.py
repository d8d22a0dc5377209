"""A model behind an OpenAI-compatible endpoint.

Its tokenizer is unknown, so its "tokens" are characters. That way it takes the one path that every model takes.
"""

import logging
import os
import re
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar

import httpx

from hopperline.console import log
from hopperline.domains.answers import answer_blocks
from hopperline.errors import HopperlineError, InputError
from hopperline.inference.sampler import Request, Sample
from hopperline.recipe.evaluation import OtherModel
from hopperline.records import Message

_END = -1
_TURN = "\U000f0a12"  # a private character, which opens each message of a conversation
_PAUSES = (1, 2, 4, 8, 16, 32)
_LONGEST_PAUSE = 120
_TIMEOUT = httpx.Timeout(600, connect=20)
_CONTINUE = (
    "Continue the user's text from exactly where it stops. Reply with the continuation alone, in one fenced code "
    "block, keeping its indentation. Repeat nothing of the user's text."
)


class Characters:
    """As much of a tokenizer as a Codec needs."""

    eos_token_id, bos_token_id, chat_template = _END, None, "its own"
    added_tokens_decoder: ClassVar[dict[int, Any]] = {}

    def apply_chat_template(self, messages: list[Message], add_generation_prompt: bool, **_: object) -> str:
        turns = [(each["role"], each["content"]) for each in messages] + [("assistant", "")] * add_generation_prompt
        return "".join(f"{_TURN}{role}\n{content.replace(_TURN, '')}" for role, content in turns)

    def get_vocab(self) -> dict[str, int]:
        return {}

    def encode(self, text: str, **_: object) -> list[int]:
        return list(map(ord, text.encode(errors="replace").decode()))

    def decode(self, ids: Sequence[int], **_: object) -> str:
        return "".join(chr(id) for id in ids if id != _END)


def read_key(model: OtherModel) -> str:
    """No key is sent unless the recipe names its variable."""
    if not model.key_variable:
        return ""
    key = os.environ.get(model.key_variable, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        fault = "holds a space or a character that no key has" if key else "is not set"
        raise InputError(f"The variable {model.key_variable} {fault}. Export the key of {model.name} in it.")
    return key


class Endpoint:
    def __init__(self, model: OtherModel) -> None:
        self._model, self._key = model, read_key(model)
        self._url = f"{model.url.rstrip('/')}/{'chat/completions' if model.chat else 'completions'}"
        logging.getLogger("httpx").setLevel(logging.WARNING)  # or it logs every request
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {}, timeout=_TIMEOUT
        )

    def close(self) -> None:
        self._http.close()

    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        with ThreadPoolExecutor(len(requests)) as pool:
            return [Sample([*Characters().encode(text), _END], []) for text in pool.map(self._complete, requests)]

    def logprobs(self, sequences: Sequence[Sequence[int]]) -> list[list[float]]:
        raise HopperlineError("An endpoint cannot score a text.")

    def _complete(self, request: Request) -> str:
        prompt, chat = Characters().decode(request.prompt), self._model.chat
        messages = [{"role": "system", "content": _CONTINUE}, {"role": "user", "content": prompt}]
        if is_conversation := prompt.startswith(_TURN):
            if not chat:
                raise InputError(f"These tasks are conversations. In eval.models, give {self._model.name} chat = true.")
            turns = (turn.partition("\n") for turn in prompt.split(_TURN)[1:-1])
            messages = [{"role": role, "content": content} for role, _, content in turns]
        body = {"model": self._model.model, "max_tokens": request.max_tokens, "temperature": request.temperature}
        body |= {"messages": messages} if chat else {"prompt": prompt}
        response = self._post(body | ({"seed": request.seed} if request.temperature else {}))
        try:
            choice = response.json()["choices"][0]
            text = (choice["message"]["content"] or "") if chat else choice["text"]
        except (ValueError, LookupError, TypeError):
            text = None
        if not isinstance(text, str):
            raise InputError(self._fault("did not answer as OpenAI's API does", response) + " Check its url.")
        text = self._without_key(text)
        fenced = [block.text for block in answer_blocks(text) if block.fenced]
        return fenced[0] if chat and not is_conversation and fenced else text

    def _post(self, body: dict[str, Any]) -> httpx.Response:
        for pause in (*_PAUSES, None):
            asked = ""
            try:
                response = self._http.post(self._url, json=body)
            except httpx.RequestError as error:
                fault = self._fault(f"cannot be reached ({type(error).__name__})")
            else:
                if response.is_success:
                    return response
                fault = self._fault(f"answered {response.status_code}", response)
                if not response.is_server_error and response.status_code not in (408, 429):
                    raise InputError(f"{fault} Check its url, model, chat and key_variable in eval.models.")
                asked = response.headers.get("retry-after", "")
            if pause is not None:
                log.warning("%s Trying again.", fault)
                time.sleep(min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause)
        raise HopperlineError(f"{fault} Its answers so far are saved: run the same command to continue.")

    def _fault(self, what: str, response: httpx.Response | None = None) -> str:
        said = "" if response is None else " ".join(self._without_key(response.text).split())[:300]
        return f"The model {self._model.name} at {self._url} {what}{f': {said}' if said else ''}."

    def _without_key(self, text: str) -> str:
        """Some servers quote the key that they refuse. A stand-in such as `x` is no secret, and may be any word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text
