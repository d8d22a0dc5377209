"""Who sits the exam of stage 07: the run's own models, and those that the recipe adds."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from huggingface_hub import try_to_load_from_cache

from hopperline import __version__
from hopperline.console import log
from hopperline.errors import InputError
from hopperline.evaluate.eval_set import EvalSet, reference_tokens
from hopperline.evaluate.job import EvalJob, sit_here
from hopperline.inference.endpoint import Endpoint, read_key
from hopperline.inference.generation_cache import digest
from hopperline.inference.sampler import Sampler
from hopperline.inference.vllm_server import ServerSampler, server_spec
from hopperline.models.loading import ModelSource
from hopperline.models.of_run import folder_digest, model_names, model_source
from hopperline.recipe.evaluation import OtherModel
from hopperline.records import Result
from hopperline.renderers.chat import Renderer
from hopperline.stages import CPT, GRPO, Context
from hopperline.workdir.receipts import RECEIPT, read_receipt

SAVED = ".cache/eval"


def sittings(context: Context, eval_set: EvalSet, room: int) -> Iterator[EvalJob]:
    """Loads no weights. Other models come first, since they are the likeliest to fail."""
    for other in context.recipe.eval.models:
        if other.url:
            read_key(other)
            saved = _saved(context, other.model_dump(exclude={"name", "key_variable"}))
            yield EvalJob(other.name, context.recipe, EvalSet(eval_set.tasks), saved)
        else:
            yield _with_own_tokenizer(context, other, eval_set, room)
    for name in model_names(context.workdir):
        source = model_source(context, name)
        yield EvalJob(name, context.recipe, eval_set, _saved(context, _identity(context, source)), source, room)


def sit(context: Context, sitting: EvalJob) -> list[Result]:
    recipe, source = context.recipe, sitting.source
    if source is None:
        with closing(Endpoint(next(other for other in recipe.eval.models if other.name == sitting.name))) as endpoint:
            return sitting.sit(lambda: endpoint)
    if recipe.eval.sampler == "transformers":
        return context.launcher.run(partial(sit_here, sitting, source), 1)
    with ExitStack() as lifetime:

        def serve() -> Sampler:
            spec = server_spec(recipe, source, sitting.context_tokens, training=False)
            server = lifetime.enter_context(context.launcher.serve(spec))
            sampler = ServerSampler(server.url, recipe.cluster.stall_minutes * 60)
            sampler.wait_until_ready(recipe.cluster.wait_minutes * 60, server.check)
            return sampler

        return sitting.sit(serve)


def _with_own_tokenizer(context: Context, other: OtherModel, eval_set: EvalSet, room: int) -> EvalJob:
    source = ModelSource(str(Path(other.model).expanduser()), other.revision)
    try:
        renderer, identity = Renderer(source.tokenizer(), context.recipe.model.thinking), _identity(context, source)
    except InputError as error:
        raise InputError(str(error).replace("model.name", f"eval.models, {other.name}: model")) from None
    if renderer.tokenizer.get_vocab() != model_source(context, "base").tokenizer().get_vocab():
        log.info("eval: %s gets no perplexity, since its tokens are not the run's", other.name)
        eval_set = replace(eval_set, windows=[], gaps=eval_set.gaps if renderer.fim else [])
    least, tasks = context.recipe.eval.max_new_tokens, [task for each in eval_set.tasks.values() for task in each]
    lengths = [len(gap.prompt(renderer)) + least for gap in eval_set.gaps]
    lengths += (
        len(renderer.prompt(t.prompt).ids) + max(least, reference_tokens(context.domain, renderer, t)) for t in tasks
    )
    needed = max([*lengths, *(len(window.ids) + 1 for window in eval_set.windows)], default=1)
    needed = room if context.domain.has_episodes else needed
    if (own := source.context_tokens(needed)) < needed:
        raise InputError(
            f"The context of {other.name} is {own} tokens, and it needs {needed} to sit the same tasks as the others. "
            f"Lower eval.context_tokens from {room}, or take it out of eval.models."
        )
    return EvalJob(other.name, context.recipe, eval_set, _saved(context, identity), source, needed)


def _identity(context: Context, source: ModelSource) -> object:
    """What changes when a model's weights do."""
    folder = Path(source.name)
    if not folder.is_dir():
        source.config()  # brings the Hub's cache up to date, where a snapshot's folder is named by its commit
        cached = try_to_load_from_cache(source.name, "config.json", revision=source.revision)
        return [source.name, Path(cached).parent.name if isinstance(cached, str) else source.revision]
    receipts = (read_receipt(context.workdir / stage / RECEIPT) for stage in (CPT, GRPO))
    written = {context.workdir / name: sha for each in receipts if each for name, sha in each.outputs.items()}
    return {path.name: sha for path, sha in written.items() if path.parent == folder} or folder_digest(folder)


def _saved(context: Context, identity: object) -> Path:
    recipe = context.recipe
    return context.workdir / SAVED / f"{digest(identity, recipe.model.dtype, recipe.eval.sampler, __version__)}.jsonl"
