"""Stage 04: continued pretraining (CPT) on the training side."""

from functools import partial

from hopperline.console import log
from hopperline.data.bundled import first_origin
from hopperline.errors import InputError
from hopperline.launchers.interface import run_with_restarts, save_on_sigterm
from hopperline.models.files import base_digest, copy_model
from hopperline.models.loading import ModelSource
from hopperline.recipe.architecture import RANDOM_MODEL, from_config
from hopperline.stages import Context, Counts, Stage
from hopperline.workdir.files import atomic_folder
from hopperline.workdir.layout import CPT, MODELS, read_documents
from hopperline.workdir.seals import seal
from hopperline.workdir.status import PASSED_ON


def check(context: Context) -> None:
    """Reads the base model's configuration and tokenizer, and none of its weights."""
    if context.recipe.model.name != RANDOM_MODEL:
        base = ModelSource.of_run(context.recipe, context.workdir, "base")
        base.tokenizer()
        if (model := from_config(base.config().to_dict())) and (faults := list(context.recipe.model_faults(model))):
            raise InputError(f"{'. '.join(faults)}.")


def run(context: Context) -> Counts:
    recipe, workdir = context.recipe, context.workdir
    if recipe.model.name == RANDOM_MODEL and not (workdir / MODELS["base"]).exists():
        from hopperline.models.random_model import build_random_model

        with atomic_folder(workdir / MODELS["base"]) as folder:
            build_random_model(folder, (document.text for document in read_documents(workdir, "train")), recipe.seed)
            seal(context.out, folder, "base")
    base = ModelSource.of_run(recipe, workdir, "base")
    counts = _train(context, base) if context.domain.pretrains else _pass_on(context, base)
    bundled = first_origin(recipe.model.name)
    return counts | ({"base_model": bundled["name"]} if "commit" in bundled else {})  # only the Hub's has a commit


def _pass_on(context: Context, base: ModelSource) -> Counts:
    log.info("cpt: the domain %s has no text to pretrain on, so the base model is passed on", context.domain.name)
    with atomic_folder(context.workdir / MODELS["cpt"]) as folder:
        copy_model(base.name, base.revision, folder)
    return {PASSED_ON: True}


def _train(context: Context, base: ModelSource) -> Counts:
    from hopperline.train import cpt
    from hopperline.train.job import Job
    from hopperline.train.tokenized import TokenizedCorpus

    recipe = context.recipe
    corpus = TokenizedCorpus.of_run(recipe, context.domain, context.workdir)
    size = corpus.find() or context.launcher.start(corpus.build)()
    work = partial(cpt.train, Job("cpt", recipe, recipe.cpt, base, context.out), corpus, size)
    with save_on_sigterm(context.out):
        attempt = partial(context.launcher.run, work, recipe.cpt.workers)
        return run_with_restarts(attempt, recipe.cluster.max_restarts, context.out)


STAGE = Stage(
    CPT,
    run,
    keys=("seed", "model", "cpt"),
    outside=lambda context: base_digest(context.recipe),
    check_early=check,
    gpus=lambda recipe: recipe.gpus_for(recipe.cpt.workers),
    trains=True,
)
