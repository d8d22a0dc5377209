"""Gemma 4's format, in which reasoning stands between two special tokens: `<|channel>thought ... <channel|>`."""

from collections.abc import Sequence

from hopperline.domains.answers import END_THINK, THINK, split_reasoning
from hopperline.renderers.chat import Renderer
from hopperline.renderers.text import Prompt

_NAME = "thought\n"


class GemmaRenderer(Renderer):
    needs = ("<|channel>", "<channel|>")

    def completion(self, prompt: Prompt, ids: Sequence[int]) -> str:
        """As other models write it: the reasoning in `<think>` tags."""
        opening, closing = (self.vocabulary[name] for name in self.needs)
        if not prompt.is_chat or list(ids[:1]) != [opening]:
            return super().completion(prompt, ids)
        end = ids.index(closing) if closing in ids else len(ids)
        reasoning = self.decode(ids[1:end]).removeprefix(_NAME)
        return THINK + reasoning + (END_THINK + self.decode(ids[end + 1 :]) if end < len(ids) else "")

    def reply(self, text: str) -> list[int]:
        opening, closing = (self.vocabulary[name] for name in self.needs)
        reasoning, answer = split_reasoning(text)
        thought = [opening, *self.encode(f"{_NAME}{reasoning}\n"), closing] if reasoning and self.thinking else []
        return thought + self.encode(answer.lstrip() if reasoning else answer)
