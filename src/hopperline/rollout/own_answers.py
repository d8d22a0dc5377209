"""With no teacher, the model's own passing answers are SFT's demonstrations. They keep its way of reasoning."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hopperline.domains.answers import split_reasoning
from hopperline.domains.registry import load_domain
from hopperline.domains.teacher.demonstrations import collect
from hopperline.endpoints import Reply
from hopperline.inference.generation_cache import GenerationCache
from hopperline.inference.sampler import Request, Sampler
from hopperline.models.loading import ModelSource
from hopperline.recipe import Recipe
from hopperline.records import Demonstration, Message, Task
from hopperline.renderers import load_renderer
from hopperline.renderers.text import Prompt


@dataclass(frozen=True)
class OwnAnswers:
    recipe: Recipe
    model: ModelSource
    tasks: Sequence[Task]
    context_tokens: int
    cache_file: Path

    def __call__(self, open_sampler: Callable[[], Sampler]) -> tuple[list[Demonstration], dict[str, int]]:
        recipe, renderer = self.recipe, load_renderer(self.model, self.recipe.model.thinking)
        cache = GenerationCache(self.cache_file, open_sampler, recipe.eval.batch_size)

        def request(prompt: Prompt) -> Request:
            room = min(recipe.grpo.max_new_tokens, self.context_tokens - len(prompt.ids))
            return Request(
                prompt.ids, room, recipe.grpo.temperature, recipe.seed, lambda ids: renderer.stops(prompt, ids[-1])
            )

        def ask(conversations: Sequence[list[Message]]) -> list[Reply]:
            prompts = list(map(renderer.prompt, conversations))
            fitting = [each for each in prompts if len(each.ids) < self.context_tokens]
            replies = {}
            for prompt, sample in zip(fitting, cache.sample(list(map(request, fitting))), strict=True):
                reasoning, text = split_reasoning(renderer.completion(prompt, sample.ids))
                replies[prompt] = Reply(text.strip("\n"), reasoning, not renderer.stops(prompt, sample.ids[-1]))
            return [replies.get(prompt, Reply("", cut_off=True)) for prompt in prompts]

        return collect(load_domain(recipe), self.tasks, ask)
