"""Plain text to continue, and fill-in-the-middle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

# Prefix, suffix and middle, as Qwen and StarCoder spell them.
_FIM_TOKENS = (("<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"), ("<fim_prefix>", "<fim_suffix>", "<fim_middle>"))


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...]
    withheld: str = ""
    """The end of the prompt's text, which the model is left to write again."""
    is_chat: bool = False


class TextRenderer:
    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        self.end: int = tokenizer.eos_token_id
        bos = tokenizer.bos_token_id
        self.start: list[int] = [bos] if tokenizer.encode("a")[:1] == [bos] else []
        self.vocabulary = vocabulary = tokenizer.get_vocab()
        known = (names for names in _FIM_TOKENS if all(name in vocabulary for name in names))
        self.fim: tuple[int, ...] | None = next((tuple(vocabulary[name] for name in names) for names in known), None)

    def encode(self, text: str) -> list[int]:
        """A special token's name in a user's file stays text."""
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False)

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(list(ids), skip_special_tokens=True, clean_up_tokenization_spaces=False)

    def spell(self, ids: Sequence[int]) -> list[int]:
        """The same text, with each token that is only letters replaced by a token for each letter."""
        spelled = []
        for id, name in zip(ids, self.tokenizer.convert_ids_to_tokens(list(ids)), strict=True):
            is_word = name.strip("[]").isalpha() and name.isascii() and self.decode([id]) == name
            spelled += (
                [self.vocabulary[each] for each in name] if is_word and {*name} <= self.vocabulary.keys() else [id]
            )
        return spelled

    def fill_in_the_middle(self, before: str, after: str, middle: str = "") -> list[int]:
        """For a model that has the `fim` tokens. Without `middle`, this is the prompt that asks for it."""
        marked = zip(self.fim or (), (before, after, middle), strict=True)
        return [*self.start, *(id for mark, text in marked for id in (mark, *self.encode(text)))]

    def text_prompt(self, text: str) -> Prompt:
        """Withholds the tokens that would merge with an indented answer.

        Many tokenizers join a line break to the next line's indent. To such a model, a prompt that ends in a bare line
        break says that the answer starts in column 1.
        """
        whole, continued = self.encode(text), self.encode(text + "    x")
        shared = next((n for n, pair in enumerate(zip(whole, continued, strict=False)) if pair[0] != pair[1]), None)
        kept = whole[: shared or len(whole)]
        return Prompt((*self.start, *kept), self._after(kept, whole[len(kept) :]))

    def continuation(self, prompt_text: str, text: str) -> list[int]:
        prompt = self.text_prompt(prompt_text)
        together = [*self.start, *self.encode(prompt_text + text)]
        if tuple(together[: len(prompt.ids)]) == prompt.ids:
            return together[len(prompt.ids) :]
        return self.encode(prompt.withheld + text)

    def completion(self, prompt: Prompt, ids: Sequence[int]) -> str:
        """The text that a model wrote after the prompt."""
        return self._after(prompt.ids, ids).removeprefix(prompt.withheld)

    def _after(self, earlier: Sequence[int], ids: Sequence[int]) -> str:
        """Some tokenizers drop the space that opens a text, so this decodes from one token earlier."""
        return self.decode([*earlier[-1:], *ids]).removeprefix(self.decode(earlier[-1:]))
