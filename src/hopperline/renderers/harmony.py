"""gpt-oss's format. A message is `<|channel|>NAME<|message|>TEXT<|end|>`, and the next opens `<|start|>assistant`."""

from collections.abc import Sequence

from hopperline.domains.answers import split_reasoning, with_reasoning
from hopperline.renderers.chat import Renderer
from hopperline.renderers.text import Prompt


class HarmonyRenderer(Renderer):
    needs = ("<|channel|>", "<|message|>", "<|end|>", "<|start|>")

    def completion(self, prompt: Prompt, ids: Sequence[int]) -> str:
        """As other models write it: the reasoning in `<think>` tags. Only token ids part channels, and no text does."""
        if not prompt.is_chat:
            return super().completion(prompt, ids)
        channel, message, end, start = (self.vocabulary[name] for name in self.needs)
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
        return with_reasoning(texts[False], texts[True])

    def reply(self, text: str) -> list[int]:
        channel, message, end, start = (self.vocabulary[name] for name in self.needs)
        reasoning, answer = split_reasoning(text)
        final = [*self.no_reasoning(), *self.encode(answer.lstrip() if reasoning else answer)]
        if not reasoning:
            return final
        analysis = [channel, *self.encode("analysis"), message, *self.encode(reasoning), end]
        return [*analysis, start, *self.encode("assistant"), *final]

    def no_reasoning(self) -> list[int]:
        return [self.vocabulary["<|channel|>"], *self.encode("final"), self.vocabulary["<|message|>"]]
