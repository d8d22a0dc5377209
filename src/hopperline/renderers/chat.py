"""Conversations, through the model's own chat template."""

import re
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar, Self

from hopperline.domains.answers import END_THINK, THINK, split_reasoning
from hopperline.errors import InputError
from hopperline.records import GAP_MARK, Gap, Message, PromptText
from hopperline.renderers.text import Prompt, TextRenderer

_TODAY = datetime(2026, 1, 1)  # for templates that state the date, whose prompts would otherwise change at midnight
# For a model that has no chat template.
_PLAIN_CHAT = (
    "{% for each in messages %}{{ each.role + ':\\n' + each.content + eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}{{ 'assistant:\\n' }}{% endif %}"
)
_GAP = "\U000f0a11"  # a private character, which holds a place while the template is rendered
_EXCHANGE: list[Message] = [{"role": "user", "content": "?"}, {"role": "assistant", "content": _GAP}]


def _ask_to_fill(gap: Gap) -> list[Message]:
    return [{"role": "user", "content": f"```\n{gap.marked}```\nReply with only the code that belongs at {GAP_MARK}."}]


class Renderer(TextRenderer):
    """Renders text as it stands, and messages by the template. A chat format that needs more subclasses this.

    A gap is fill-in-the-middle for a model that has its tokens, and a conversation for any other.
    """

    needs: ClassVar[tuple[str, ...]] = ()
    """The special tokens by which a tokenizer is known to have this format."""

    def __init__(self, tokenizer: Any, thinking: bool = True, end_tokens: Collection[int] = ()) -> None:
        super().__init__(tokenizer)
        self.thinking, self.end_tokens = thinking, frozenset({self.end, *end_tokens})

    @cached_property
    def direct(self) -> Self:
        """The same, with the template's reasoning turned off."""
        return type(self)(self.tokenizer, False, self.end_tokens)

    def prompt(self, text: PromptText | Gap) -> Prompt:
        if isinstance(text, Gap):
            return Prompt(tuple(self.fill_in_the_middle(*text))) if self.fim else self.prompt(_ask_to_fill(text))
        if isinstance(text, str):
            return self.text_prompt(text)
        start = [] if self.tokenizer.chat_template else self.start  # a template writes its own
        return Prompt((*start, *self._chat(text)), is_chat=True)

    def completion(self, prompt: Prompt, ids: Sequence[int]) -> str:
        """Where the template opens the reasoning, its tag is put back: reasoning that is cut off is no answer."""
        return THINK * (prompt.is_chat and self._opens_with(THINK)) + super().completion(prompt, ids)

    def answer(self, prompt_text: PromptText | Gap, text: str) -> list[int]:
        """The tokens that follow `prompt(prompt_text)` when a model writes this text and then stops."""
        if isinstance(prompt_text, Gap) and self.fim:
            return [*self.encode(text), self.end]
        if isinstance(prompt_text, str):
            return [*self.continuation(prompt_text, text), self.end]
        return [*self.reply(text), self._end_of_turn]

    def reply(self, text: str) -> list[int]:
        """The body of the assistant's turn. Any reasoning in `text` is in `<think>` tags."""
        reasoning, answer = split_reasoning(text)
        if not reasoning:
            return self.no_reasoning() + self.encode(text)
        if self._opens_with(END_THINK):
            return self.encode(answer.lstrip())
        if self._opens_with(THINK):
            return self._as_template(f"{reasoning}\n", f"\n\n{answer.lstrip()}")
        if THINK in self.vocabulary:
            return self._with_special_tokens(THINK) + self._as_template(f"\n{reasoning}\n", f"\n\n{answer.lstrip()}")
        return self.encode(text)

    def no_reasoning(self) -> list[int]:
        """The tokens with which a reply that has no reasoning begins."""
        return self._as_template("\n", "\n\n") if self._opens_with(THINK) else []

    def _as_template(self, reasoning: str, after: str) -> list[int]:
        return [*self.encode(reasoning), *self._with_special_tokens(END_THINK), *self.encode(after)]

    def _opens_with(self, tag: str) -> bool:
        return self._opening.endswith(tag)

    @cached_property
    def _opening(self) -> str:
        return self._render(_EXCHANGE[:1], for_reply=True).rstrip()

    def stops(self, prompt: Prompt, token: int) -> bool:
        return token in self.end_tokens or (prompt.is_chat and token == self._end_of_turn)

    def next_turn(self, reply: Sequence[int], message: str) -> list[int]:
        """The tokens between a reply and the next one. A conversation grows by these, and is never rendered again."""
        ids = self._chat([{"role": "user", "content": message}], after_reply=True)
        return ids[1:] if list(reply[-1:]) == ids[:1] else ids

    def _render(self, messages: Sequence[Message], for_reply: bool) -> str:
        try:
            return self.tokenizer.apply_chat_template(
                list(messages),
                chat_template=None if self.tokenizer.chat_template else _PLAIN_CHAT,
                tokenize=False,
                add_generation_prompt=for_reply,
                enable_thinking=self.thinking,
                strftime_now=_TODAY.strftime,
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
