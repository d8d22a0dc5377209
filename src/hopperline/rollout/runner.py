"""Rolls tasks out, for GRPO and evaluation alike: prompt, sample, any further turns, and the score."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from typing import Any

from hopperline.domains.answers import END_THINK
from hopperline.domains.interface import Domain, EnvTaskSet, TaskSet
from hopperline.domains.registry import load_domain
from hopperline.errors import InputError
from hopperline.inference.sampler import Request, Sample
from hopperline.inference.vllm_server import ServerSampler
from hopperline.models.loading import ModelSource
from hopperline.recipe import Recipe
from hopperline.records import Message, Score, Task, join_replies, seeded_uniform, split_replies
from hopperline.renderers import load_renderer
from hopperline.renderers.chat import Renderer
from hopperline.renderers.text import Prompt
from hopperline.rollout.env_pool import EnvPool, Opening, Turn
from hopperline.rollout.stopwatch import Stopwatch
from hopperline.rollout.trajectory import Trajectory, TrajectoryGroup


class _Rollout:
    """A trajectory in the making. Tokens are only appended, so training sees exactly what the model saw and wrote."""

    def __init__(self, task: Task, renderer: Renderer, opening: str) -> None:
        said: list[Message] = [{"role": "user", "content": opening}] if opening else []
        self.task = task
        self.opening = renderer.prompt(task.prompt + said if isinstance(task.prompt, list) else task.request)
        self.ids = list(self.opening.ids)
        self.mask, self.logprobs = [0] * len(self.ids), [0.0] * len(self.ids)
        self.replies: list[str] = []
        self.cut_off = False
        self.pending: list[int] = []
        """The environment's last tokens. They join `ids` only if the model replies to them."""

    @property
    def prompt(self) -> Prompt:
        return replace(self.opening, ids=(*self.ids, *self.pending))

    def add(self, sample: Sample, renderer: Renderer) -> None:
        self.replies.append(renderer.completion(self.prompt, sample.ids))
        self.ids += self.pending + sample.ids
        self.mask += [0] * len(self.pending) + [1] * len(sample.ids)
        self.logprobs += [0.0] * len(self.pending) + sample.logprobs


@dataclass(frozen=True)
class RolloutRunner:
    sample: Callable[[Sequence[Request]], list[Sample]]
    renderer: Renderer
    domain: Domain
    max_tokens: int
    """The limit on one reply."""
    temperature: float = 0.0
    group_size: int = 1
    stopwatch: Stopwatch = field(default_factory=Stopwatch)
    context_tokens: int = sys.maxsize
    """An episode that has no room left for a reply ends there."""
    allowance: Callable[[Task], int] = lambda _: 0
    """Raises that limit for a task, where it returns more than `max_tokens`."""
    once: Callable[[Callable[[], Any]], Any] = call
    """Where several ranks roll out together, this makes a call on one rank and gives its result to all."""

    def play(self, tasks: Sequence[Task], seed: int = 0, weights_version: int = 0) -> list[TrajectoryGroup]:
        domain, rows = self.domain, [task for task in tasks for _ in range(self.group_size)]
        at_once = domain.recipe.environment.max_sessions if domain.has_episodes else len(rows) or 1
        waves = (self._play(rows[first : first + at_once], first, seed) for first in range(0, len(rows), at_once))
        ended = [each for wave in waves for each in wave]
        return [
            self._group(ended[n : n + self.group_size], weights_version) for n in range(0, len(ended), self.group_size)
        ]

    def _play(self, tasks: Sequence[Task], first: int, seed: int) -> list[tuple[_Rollout, Score]]:
        """The rollouts advance together, with one call of the sampler a turn. Every rank takes the same turns."""
        rollouts: dict[int, _Rollout] = {}
        scores: dict[int, Score] = {}
        with closing(EnvPool(self.domain, tasks)) as envs:
            turns: dict[int, Turn] = dict(enumerate(self._ask(envs.begin)))
            while True:
                for number, turn in turns.items():
                    if isinstance(turn, Opening):
                        rollouts[number] = _Rollout(tasks[number], self.renderer, turn.text)
                    elif isinstance(turn, Score):
                        scores[number] = turn
                    else:
                        rollouts[number].pending = self.renderer.next_turn(rollouts[number].ids, turn)
                replies: dict[int, str | None] = {number: None for number in turns if number not in scores}
                if not replies:
                    return [(rollouts[number], scores[number]) for number in range(len(tasks))]
                requests = {
                    n: self._request(rollouts[n], first + n, seed) for n in replies if self._has_room(rollouts[n])
                }
                with self.stopwatch.timing("generation"):
                    samples = self.sample(list(requests.values())) if requests else []
                for (number, request), sample in zip(requests.items(), samples, strict=True):
                    rollouts[number].add(sample := _up_to_finish(request, sample), self.renderer)
                    rollouts[number].cut_off |= len(sample.ids) > 0 and not request.finished(sample.ids)
                    replies[number] = rollouts[number].replies[-1]
                turns = dict(zip(replies, self._ask(partial(envs.answer, replies)), strict=True))

    def _ask(self, question: Callable[[], list[Turn]]) -> list[Turn]:
        with self.stopwatch.timing("reward"):
            return self.once(question)

    def _has_room(self, rollout: _Rollout) -> bool:
        fits = len(rollout.ids) + len(rollout.pending) + self.max_tokens <= self.context_tokens
        if not fits and not rollout.replies:
            raise InputError(
                f"{rollout.task.id} opens with {len(rollout.ids)} tokens, which leaves no room for a reply of "
                f"{self.max_tokens} in {self.context_tokens}. Raise grpo.max_prompt_tokens and eval.context_tokens."
            )
        return fits

    def _request(self, rollout: _Rollout, number: int, seed: int) -> Request:
        prompt, turn = rollout.prompt, [len(rollout.replies)] if rollout.replies else []
        finished = partial(_is_finished, self.renderer, self.domain.task_set(rollout.task), rollout.task, prompt)
        own_seed = int(seeded_uniform(seed, "attempt", number, *turn) * 2**31)
        max_tokens = max(self.max_tokens, self.allowance(rollout.task))
        return Request(prompt.ids, max_tokens, self.temperature, own_seed, finished)

    def _group(self, ended: Sequence[tuple[_Rollout, Score]], weights_version: int) -> TrajectoryGroup:
        """An environment that ignores the seed may open each episode differently. The prompt is what all share."""
        prompt = tuple(os.path.commonprefix([each.opening.ids for each, _ in ended]))  # noqa: RUF071 (of any sequences)
        start, join = len(prompt), join_replies if self.domain.has_episodes else "".join
        trajectories = [
            Trajectory(
                each.ids[start:], each.mask[start:], each.logprobs[start:], join(each.replies), score, each.cut_off
            )
            for each, score in ended
        ]
        return TrajectoryGroup(ended[0][0].task.id, prompt, trajectories, weights_version)


def make_runner(
    recipe: Recipe,
    model: ModelSource,
    context_tokens: int,
    server_url: str | None,
    sample: Callable[[Sequence[Request]], list[Sample]] | None,
) -> RolloutRunner:
    """GRPO's, on the server unless it is given another way to sample."""
    sample = sample or ServerSampler(server_url or "", recipe.cluster.stall_minutes * 120).sample
    renderer = load_renderer(model, recipe.model.thinking)
    return RolloutRunner(
        sample, renderer, load_domain(recipe), recipe.grpo.max_new_tokens, context_tokens=context_tokens
    )


def tokenize_reference(task: Task, renderer: Renderer, tasks: TaskSet[Any]) -> tuple[list[int], list[int]]:
    """For SFT: the tokens of the trajectory that gives the reference, prompt included, and its loss mask.

    A reference with no reasoning must not teach a model to stop reasoning. So it is shown with the template's reasoning
    turned off, and where that cannot be done, the tokens that pass over the reasoning are left out of the loss.
    """
    shown, unscored = getattr(task, "shown", None) or tasks.demonstration(task), 0
    if renderer.thinking and END_THINK not in shown:
        renderer, unscored = renderer.direct, len(renderer.direct.no_reasoning())

    def say(rollout: _Rollout, reply: str) -> None:
        ids = renderer.answer(task.request, reply)
        if tasks.spells:
            ids = renderer.spell(ids)
        length = next(n for n in range(1, len(ids) + 1) if _is_finished(renderer, tasks, task, rollout.prompt, ids[:n]))
        rollout.add(Sample(ids[:length], []), renderer)
        if rollout.opening.is_chat:
            start = len(rollout.mask) - length
            rollout.mask[start : start + unscored] = [0] * unscored

    if not isinstance(tasks, EnvTaskSet):
        say(rollout := _Rollout(task, renderer, ""), shown)
        return rollout.ids, rollout.mask
    with closing(tasks.make_env(task)) as episode:
        rollout = _Rollout(task, renderer, episode.begin())
        for reply in split_replies(shown):
            say(rollout, reply)
            if (response := episode.step(reply)) is None:
                break
            rollout.pending = renderer.next_turn(rollout.ids, response)
    return rollout.ids, rollout.mask


def _is_finished(renderer: Renderer, tasks: TaskSet[Any], task: Task, prompt: Prompt, ids: Sequence[int]) -> bool:
    if renderer.stops(prompt, ids[-1]):
        return True
    return "\n" in renderer.decode(ids[-1:]) and tasks.is_complete(task, renderer.completion(prompt, ids))


def _up_to_finish(request: Request, sample: Sample) -> Sample:
    """Tokens that the score cannot see must not be trained on."""
    length = next((n for n in range(1, len(sample.ids)) if request.finished(sample.ids[:n])), len(sample.ids))
    return Sample(sample.ids[:length], sample.logprobs[:length])
