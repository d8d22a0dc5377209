"""For a model behind an endpoint, whose tokenizer is unknown: its "tokens" are characters."""

from collections.abc import Sequence
from typing import Any, ClassVar, cast

from hopperline.records import Message, PromptText

_END = -1

_TURN = "\U000f0a12"  # a private character, which opens each message of a conversation


class Characters:
    """As much of a tokenizer as a Renderer needs."""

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

    def read(self, ids: Sequence[int]) -> PromptText:
        """The text or the conversation that was rendered as these tokens."""
        if not (text := self.decode(ids)).startswith(_TURN):
            return text
        turns = (turn.partition("\n") for turn in text.split(_TURN)[1:-1])
        return [cast(Message, {"role": role, "content": content}) for role, _, content in turns]
