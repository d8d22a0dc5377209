"""A job for each model that stage 07 evaluates: the run's own, and those that the recipe adds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from hopperline import __version__
from hopperline.console import log
from hopperline.domains.interface import Domain
from hopperline.domains.registry import load_domain
from hopperline.errors import InputError
from hopperline.evaluate.eval_set import SELECTION, EvalSet, tokens_needed
from hopperline.evaluate.measure import Evaluator
from hopperline.inference.generation_cache import GenerationCache
from hopperline.inference.sampler import Sampler
from hopperline.models.files import folder_digest
from hopperline.models.loading import ModelSource
from hopperline.recipe import Recipe
from hopperline.recipe.evaluation import OtherModel
from hopperline.records import Result, digest
from hopperline.renderers import load_renderer, make_renderer
from hopperline.renderers.characters import Characters
from hopperline.renderers.chat import Renderer
from hopperline.workdir.layout import CACHE, CPT, GRPO
from hopperline.workdir.receipts import RECEIPT, read_receipt
from hopperline.workdir.status import model_names


@dataclass(frozen=True)
class EvalJob:
    name: str
    recipe: Recipe
    eval_set: EvalSet
    cache_file: Path
    model: ModelSource | OtherModel
    """An `OtherModel` here is always an endpoint."""

    def run(self, open_sampler: Callable[[], Sampler]) -> list[Result]:
        cache = GenerationCache(self.cache_file, open_sampler, self.recipe.eval.batch_size)
        log.info("eval: scoring %s%s", self.name, f", with {cache.found} answers saved earlier" if cache.found else "")
        model, thinking = self.model, self.recipe.model.thinking
        renderer = load_renderer(model, thinking) if isinstance(model, ModelSource) else make_renderer(Characters())
        return list(Evaluator(self.name, cache, renderer, load_domain(self.recipe), self.eval_set).run())


def make_job(recipe: Recipe, workdir: Path, name: str, model: ModelSource | OtherModel, given: EvalSet) -> EvalJob:
    if isinstance(model, OtherModel):
        key = digest(model.model_dump(exclude={"name", "key_variable"}), __version__)
    else:
        key = digest(_identity(workdir, model), recipe.model.precision, recipe.eval.sampler, __version__)
    return EvalJob(name, recipe, given, workdir / CACHE / "eval" / f"{key}.jsonl", model)


def plan_jobs(domain: Domain, workdir: Path, eval_set: EvalSet) -> Iterator[EvalJob]:
    """Loads no weights. Other models come first, since they are the likeliest to fail."""
    recipe = domain.recipe

    job = partial(make_job, recipe, workdir)
    for_others = replace(eval_set, tasks={suite: each for suite, each in eval_set.tasks.items() if suite != SELECTION})
    for other in recipe.eval.models:
        if other.url:
            yield job(other.name, other, EvalSet(for_others.tasks))
            continue
        source = ModelSource.named(other.model, other.revision)
        renderer = load_renderer(source, recipe.model.thinking)
        given = for_others
        if renderer.vocabulary != ModelSource.of_run(recipe, workdir, "base").tokenizer().get_vocab():
            log.info("eval: %s gets no perplexity, since its tokens are not the run's", other.name)
            given = replace(for_others, windows=[], masked_lines=eval_set.masked_lines if renderer.fim else [])
        needed = _context_needed(domain, renderer, given)
        if (own := source.context_tokens(needed)) < needed:
            raise InputError(
                f"The context of {other.name} is {own} tokens, and it needs {needed} for the same tasks as the others. "
                f"Lower eval.context_tokens from {eval_set.context_tokens}, or take it out of eval.models."
            )
        yield job(other.name, source, replace(given, context_tokens=needed))
    selection = {suite: each for suite, each in eval_set.tasks.items() if suite == SELECTION}
    tasks = {
        "cpt": eval_set.tasks if recipe.eval.cpt_tasks else {},
        "warm": eval_set.tasks if recipe.eval.warm_tasks or recipe.grpo.shuffle_rewards else selection,
    }
    for name in model_names(workdir):
        given = replace(eval_set, tasks=tasks.get(name, eval_set.tasks))
        yield job(name, ModelSource.of_run(recipe, workdir, name), given)


def _context_needed(domain: Domain, renderer: Renderer, eval_set: EvalSet) -> int:
    """The context that the evaluation set needs, in the tokens of a model whose tokenizer is not the run's."""
    if domain.has_episodes:
        return eval_set.context_tokens
    lengths = [len(each.prompt(renderer)) + domain.recipe.eval.max_new_tokens for each in eval_set.masked_lines]
    lengths += (tokens_needed(domain, renderer, task) for tasks in eval_set.tasks.values() for task in tasks)
    return max([*lengths, *(len(window.ids) + 1 for window in eval_set.windows)], default=1)


def _identity(workdir: Path, source: ModelSource) -> object:
    """A value that changes whenever the model's weights do, for the key of its cache."""
    folder = Path(source.name)
    if not folder.is_dir():
        source.config()  # brings the Hub's cache up to date, where a snapshot's folder is named by its commit
        cached = try_to_load_from_cache(source.name, "config.json", revision=source.revision)
        return [source.name, Path(cached).parent.name if isinstance(cached, str) else source.revision]
    receipts = (read_receipt(workdir / stage / RECEIPT) for stage in (CPT, GRPO))
    written = {workdir / name: sha for each in receipts if each for name, sha in each.outputs.items()}
    return {path.name: sha for path, sha in written.items() if path.parent == folder} or folder_digest(folder)
