"""A model behind an OpenAI-compatible endpoint. Its tokens are those of renderers/characters.py."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import openai

from hopperline.domains.answers import answer_blocks
from hopperline.errors import HopperlineError, InputError
from hopperline.inference.sampler import Request, Sample
from hopperline.recipe.evaluation import OtherModel
from hopperline.renderers.characters import Characters

RETRIES = 8
_CONTINUE = (
    "Continue the user's text from exactly where it stops. Reply with the continuation alone, in one fenced code "
    "block, keeping its indentation. Repeat nothing of the user's text."
)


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
        self._model, self._key, self._characters = model, read_key(model), Characters()
        self._client = openai.OpenAI(base_url=model.url, api_key=self._key or "none", max_retries=RETRIES)
        # The client would send this endpoint the account and the headers that the environment holds for OpenAI.
        ambient = re.findall(r"(?im)^\s*(?!authorization\b)([^:\s]+)\s*:", os.environ.get("OPENAI_CUSTOM_HEADERS", ""))
        self._headers = dict.fromkeys(["OpenAI-Organization", "OpenAI-Project", *ambient], openai.omit)
        self._headers["Authorization"] = f"Bearer {self._key}" if self._key else openai.omit

    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        with ThreadPoolExecutor(len(requests)) as pool:
            answers = pool.map(self._complete, requests)
            return [Sample([*self._characters.encode(text), Characters.eos_token_id], []) for text in answers]

    def logprobs(self, sequences: Sequence[Sequence[int]]) -> list[list[float]]:
        raise HopperlineError("An endpoint cannot score a text.")

    def _complete(self, request: Request) -> str:
        prompt = self._characters.read(request.prompt)
        if not self._model.chat:
            if not isinstance(prompt, str):
                raise InputError(f"These tasks are conversations. In eval.models, give {self._model.name} chat = true.")
            return self._ask(request, prompt=prompt)
        if not isinstance(prompt, str):
            return self._ask(request, messages=prompt)
        text = self._ask(
            request, messages=[{"role": "system", "content": _CONTINUE}, {"role": "user", "content": prompt}]
        )
        return next((block.text for block in answer_blocks(text) if block.fenced), text)

    def _ask(self, request: Request, **body: Any) -> str:
        model, where = self._model, f"The model {self._model.name} at {self._model.url}"
        body |= {"model": model.model, "max_tokens": request.max_tokens, "temperature": request.temperature}
        body |= {"seed": request.seed} if request.temperature else {}
        route: Any = self._client.chat.completions if model.chat else self._client.completions
        try:
            choice = route.create(**body, extra_headers=self._headers).choices[0]
            text = (choice.message.content or "") if model.chat else choice.text
            return self._without_key(text + "")  # anything but a string raises TypeError
        except openai.APIStatusError as error:
            said = " ".join(self._without_key(error.response.text).split())[:300]
            fault = f"{where} answered {error.status_code}: {said}."
            if error.status_code < 500 and error.status_code not in (408, 429):
                raise InputError(f"{fault} Check its url, model, chat and key_variable in eval.models.") from None
        except openai.APIConnectionError as error:
            fault = f"{where} cannot be reached ({type(error.__cause__).__name__})."
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"{where} did not answer as OpenAI's API does. Check its url.") from None
        raise HopperlineError(f"{fault} Its answers so far are saved: run the same command to continue.")

    def _without_key(self, text: str) -> str:
        """Some servers quote the key that they refuse. A stand-in such as `x` is no secret, and may be any word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text
