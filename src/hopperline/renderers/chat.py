"""The one place where text becomes tokens, and tokens text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hopperline.errors import InputError
from hopperline.records import Message, PromptText

# Prefix, suffix and middle, as Qwen and StarCoder spell them.
_FIM_TOKENS = (("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"), ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"))
# gpt-oss's. A message is `<|channel|>NAME<|message|>TEXT<|end|>`, and the next opens with `<|start|>assistant`.
_CHANNEL_TOKENS = ("<|channel|>", "<|message|>", "<|end|>", "<|start|>")
_THOUGHT = re.compile(r"\s*<think>(.*?)</think>\s*(.*)", re.DOTALL)
# For a model that has no chat template.
_PLAIN_CHAT = (
    "{% for each in messages %}{{ each.role + ':\\n' + each.content + eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ 'assistant:\\n' }}{% endif %}"
)
_GAP = "\U000f0a11"  # a private character, which holds a place while the template is rendered
_EXCHANGE: list[Message] = [{"role": "user", "content": "?"}, {"role": "assistant", "content": _GAP}]


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...]
    withheld: str = ""
    """The end of the prompt's text, which the model is left to write again."""
    is_chat: bool = False


class Renderer:
    def __init__(self, tokenizer: Any, thinking: bool = True) -> None:
        self.tokenizer, self._thinking = tokenizer, thinking
        self.end: int = tokenizer.eos_token_id
        bos = tokenizer.bos_token_id
        self.start: list[int] = [bos] if tokenizer.encode("a")[:1] == [bos] else []
        vocabulary = tokenizer.get_vocab()
        known = (names for names in _FIM_TOKENS if all(name in vocabulary for name in names))
        self.fim: tuple[int, ...] | None = next((tuple(vocabulary[name] for name in names) for names in known), None)
        has_channels = all(name in vocabulary for name in _CHANNEL_TOKENS)
        self._channels: list[int] = [vocabulary[name] for name in _CHANNEL_TOKENS if has_channels]

    def encode(self, text: str) -> list[int]:
        """A special token's name in a user's file stays text."""
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(list(ids), skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def prompt(self, text: PromptText) -> Prompt:
        """Of plain text, withholds the tokens that would merge with an indented answer.

        Many tokenizers join a line break to the next line's indent. To such a model, a prompt that ends in a bare line
        break says that the answer starts in column 1.
        """
        if not isinstance(text, str):
            return Prompt(tuple(self._chat(text)), is_chat=True)
        whole, continued = self.encode(text), self.encode(text + "    x")
        shared = next((n for n, pair in enumerate(zip(whole, continued, strict=False)) if pair[0] != pair[1]), None)
        kept = whole[: shared or len(whole)]
        return Prompt((*self.start, *kept), self._after(kept, whole[len(kept) :]))

    def answer(self, prompt_text: PromptText, text: str) -> list[int]:
        """The tokens that follow `prompt(prompt_text)` in an attempt that writes this text and then stops."""
        if not isinstance(prompt_text, str):
            return [*(self._into_channels(text) if self._channels else self.encode(text)), self._end_of_turn]
        prompt = self.prompt(prompt_text)
        together = [*self.start, *self.encode(prompt_text + text)]
        if tuple(together[: len(prompt.ids)]) == prompt.ids:
            return [*together[len(prompt.ids) :], self.end]
        return [*self.encode(prompt.withheld + text), self.end]

    def completion(self, prompt: Prompt, ids: Sequence[int]) -> str:
        if prompt.is_chat and self._channels:
            return self._from_channels(ids)
        return self._after(prompt.ids, ids).removeprefix(prompt.withheld)

    def stops(self, prompt: Prompt, token: int) -> bool:
        return token == self.end or (prompt.is_chat and token == self._end_of_turn)

    def next_turn(self, reply: Sequence[int], message: str) -> list[int]:
        """The tokens between a reply and the next one. A conversation grows by these, and is never rendered again."""
        ids = self._chat([{"role": "user", "content": message}], after_reply=True)
        return ids[1:] if list(reply[-1:]) == ids[:1] else ids

    def _after(self, earlier: Sequence[int], ids: Sequence[int]) -> str:
        """Some tokenizers drop the space that opens a text, so this decodes from one token earlier."""
        return self.decode([*earlier[-1:], *ids]).removeprefix(self.decode(earlier[-1:]))

    def _render(self, messages: Sequence[Message], for_reply: bool) -> str:
        try:
            return self.tokenizer.apply_chat_template(
                list(messages),
                chat_template=None if self.tokenizer.chat_template else _PLAIN_CHAT,
                tokenize=False,
                add_generation_prompt=for_reply,
                enable_thinking=self._thinking,
            )
        except Exception as error:  # a template is the model's own code
            roles = ", ".join(each["role"] for each in messages)
            raise InputError(f"The model's chat template refuses a conversation of {roles}: {error}") from None

    def _with_special_tokens(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=False, verbose=False)

    def _chat(self, messages: Sequence[Message], after_reply: bool = False) -> list[int]:
        """The template's special tokens are special. Their names in a message stay text."""
        quoted = [name for each in messages for name in self._special_names.findall(each["content"])]
        hidden = [Message(role=m["role"], content=self._special_names.sub(_GAP, m["content"])) for m in messages]
        first, *rest = self._render([*_EXCHANGE * after_reply, *hidden], for_reply=True).split(_GAP)[after_reply:]
        ids = self._with_special_tokens(first)
        for name, text in zip(quoted, rest, strict=False):
            ids += self.encode(name) + self._with_special_tokens(text)
        return ids

    @cached_property
    def _special_names(self) -> re.Pattern[str]:
        names = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        return re.compile("|".join(map(re.escape, [_GAP, *names])))

    @cached_property
    def _end_of_turn(self) -> int:
        ending = self._with_special_tokens(self._render(_EXCHANGE, for_reply=False).partition(_GAP)[2])
        return next((token for token in ending if not self.decode([token])), self.end)

    def _from_channels(self, ids: Sequence[int]) -> str:
        """As other models write it: the reasoning in `<think>` tags. Only token ids part channels, and no text does."""
        channel, message, end, start = self._channels
        texts = {True: "", False: ""}
        header: list[int] = []
        body: list[int] | None = None
        for token in [*ids, end]:
            if token == message:
                body = []
            elif token in (channel, end, start):
                if body is not None:
                    texts[self.decode(header).strip().startswith("final")] += self.decode(body)
                header, body = [], None
            else:
                (header if body is None else body).append(token)
        return f"<think>{texts[False]}</think>{texts[True]}" if texts[False] else texts[True]

    def _into_channels(self, text: str) -> list[int]:
        channel, message, end, start = self._channels
        thought = _THOUGHT.fullmatch(text)
        final = [channel, *self.encode("final"), message, *self.encode(thought[2] if thought else text)]
        if not thought:
            return final
        analysis = [channel, *self.encode("analysis"), message, *self.encode(thought[1]), end]
        return [*analysis, start, *self.encode("assistant"), *final]
