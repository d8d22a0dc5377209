"""Stage 04: continued pretraining on the training side."""

from functools import partial

from hopperline.console import log
from hopperline.data.bundled import first_origin
from hopperline.launchers.interface import run_with_restarts, save_on_sigterm
from hopperline.models.files import copy_model
from hopperline.models.of_run import PASSED_ON, RANDOM_BASE, base_digest, check_base, model_source
from hopperline.recipe.architecture import RANDOM_MODEL
from hopperline.stages import CPT, DATA_PREP, Context, Counts, Stage
from hopperline.workdir.files import atomic_folder


def run(context: Context) -> Counts:
    recipe = context.recipe
    if recipe.model.name == RANDOM_MODEL and not (context.out / RANDOM_BASE).exists():
        from hopperline.models.random_model import build_random_model

        with atomic_folder(context.out / RANDOM_BASE) as folder:
            build_random_model(folder, (document.text for document in context.documents("train")), recipe.seed)
    counts = _train(context) if context.domain.has_corpus else _pass_on(context)
    bundled = first_origin(recipe.model.name)
    return counts | ({"base_model": bundled["name"]} if "commit" in bundled else {})  # only the Hub's has a commit


def _pass_on(context: Context) -> Counts:
    log.info("cpt: the domain %s has no text to pretrain on, so the base model is passed on", context.domain.name)
    base = model_source(context, "base")
    with atomic_folder(context.out / "model") as folder:
        copy_model(base.name, base.revision, folder)
    return {PASSED_ON: True}


def _train(context: Context) -> Counts:
    from hopperline.train import cpt
    from hopperline.train.job import Job

    recipe, data = context.recipe, context.workdir / DATA_PREP
    job = Job("cpt", recipe, recipe.cpt, model_source(context, "base"), context.out)
    work = partial(cpt.train, job, data / "train.jsonl", data / "val.jsonl")
    with save_on_sigterm(context.out):
        attempt = partial(context.launcher.run, work, recipe.cpt.workers)
        return run_with_restarts(attempt, recipe.cluster.max_restarts, context.out)


STAGE = Stage(
    CPT,
    run,
    keys=("seed", "model", "cpt"),
    reads={DATA_PREP: ("train", "val")},
    outside=base_digest,
    check=check_base,
    trains=True,
)
