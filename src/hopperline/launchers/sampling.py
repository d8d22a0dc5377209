"""Gives work a model to sample from, as the recipe's `eval` table says: loaded in a worker, or served by vLLM."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn, TypeVar

from hopperline.errors import HopperlineError
from hopperline.inference.sampler import Sampler
from hopperline.inference.vllm_server import ServerSampler
from hopperline.inference.vllm_spec import server_spec
from hopperline.launchers.interface import Launcher
from hopperline.models.loading import ModelSource, device
from hopperline.recipe import Recipe

T = TypeVar("T")


class _Unanswered(HopperlineError):
    """Some answer is not in the cache, so the model must be served."""


def run_with_model(
    launcher: Launcher,
    recipe: Recipe,
    model: ModelSource,
    context_tokens: int,
    work: Callable[[Callable[[], Sampler]], T],
) -> T:
    """`work` is given a function that opens the sampler. It need not call that, and may itself be called twice."""
    if recipe.eval.sampler == "transformers":
        return launcher.run(partial(work, partial(_load, recipe, model)), 1)
    with suppress(_Unanswered):
        return launcher.start(partial(work, _no_server))()
    with launcher.serve(server_spec(recipe, model, context_tokens, training=False)) as server:
        open_sampler = partial(ServerSampler, server.url, recipe.cluster.stall_minutes * 60)
        open_sampler().wait_until_ready(recipe.cluster.wait_minutes * 60, server.check)
        return launcher.start(partial(work, open_sampler))()


def _load(recipe: Recipe, model: ModelSource) -> Sampler:
    from hopperline.inference.local_sampler import LocalSampler

    return LocalSampler(model.weights(recipe.model.precision).to(device()), recipe.eval.batch_size)


def _no_server() -> NoReturn:
    raise _Unanswered
