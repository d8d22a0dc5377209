"""A model behind an OpenAI-compatible endpoint, as a sampler. Its tokens are those of renderers/characters.py."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from hopperline.domains.answers import answer_blocks, with_reasoning
from hopperline.endpoints import Client, Reply
from hopperline.errors import HopperlineError, InputError
from hopperline.inference.sampler import Request, Sample
from hopperline.recipe.evaluation import OtherModel
from hopperline.records import Message
from hopperline.renderers.characters import Characters

_CONTINUE = (
    "Continue the user's text from exactly where it stops. Reply with the continuation alone, in one fenced code "
    "block, keeping its indentation. Repeat nothing of the user's text."
)


class Endpoint:
    def __init__(self, model: OtherModel) -> None:
        self._model, self._characters = model, Characters()
        keys = "its url, model, chat and key_variable in eval.models"
        self._client = Client(model.name, model.url, model.model, model.key_variable, keys)

    def sample(self, requests: Sequence[Request]) -> list[Sample]:
        with ThreadPoolExecutor(len(requests)) as pool:
            return list(pool.map(self._sample, requests))

    def logprobs(self, sequences: Sequence[Sequence[int]]) -> list[list[float]]:
        raise HopperlineError("An endpoint cannot score a text.")

    def _sample(self, request: Request) -> Sample:
        """An answer that was cut off has no end token, like a local model's."""
        reply = self._ask(request)
        ids = self._characters.encode(with_reasoning(reply.reasoning, reply.text) or " " * reply.cut_off)
        return Sample(ids if reply.cut_off else [*ids, Characters.eos_token_id], [])

    def _ask(self, request: Request) -> Reply:
        prompt, options = self._characters.read(request.prompt), (request.max_tokens, request.temperature, request.seed)
        if not self._model.chat and not isinstance(prompt, str):
            raise InputError(f"These tasks are conversations. In eval.models, give {self._model.name} chat = true.")
        if not self._model.chat or not isinstance(prompt, str):
            return self._client.ask(prompt, *options)
        messages: list[Message] = [{"role": "system", "content": _CONTINUE}, {"role": "user", "content": prompt}]
        reply = self._client.ask(messages, *options)
        return replace(reply, text=next((it.text for it in answer_blocks(reply.text) if it.fenced), reply.text))
