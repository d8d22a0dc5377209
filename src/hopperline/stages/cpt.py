"""Stage 04: continued pretraining on the training side."""

from hopperline.artifacts.files import atomic_folder
from hopperline.errors import InputError
from hopperline.recipe import RANDOM_ARCHITECTURE, RANDOM_MODEL
from hopperline.stages.models import RANDOM_BASE, base_digest, model_source
from hopperline.stages.stage import CPT, DATA_PREP, Context, Counts, Stage


def check(context: Context) -> None:
    block, base = context.recipe.cpt.block_tokens, model_source(context, "base")
    if context.recipe.model.name == RANDOM_MODEL:
        longest = RANDOM_ARCHITECTURE["max_position_embeddings"]
    else:
        base.tokenizer()
        longest = base.context_tokens(block)
    if block > longest:
        raise InputError(f"cpt.block_tokens is {block}, and the model's context is {longest}. Lower it.")


def run(context: Context) -> Counts:
    from hopperline.train import cpt
    from hopperline.train.job import Job
    from hopperline.train.random_model import build_random_model

    recipe, data = context.recipe, context.workdir / DATA_PREP
    if recipe.model.name == RANDOM_MODEL and not (context.out / RANDOM_BASE).exists():
        with atomic_folder(context.out / RANDOM_BASE) as folder:
            build_random_model(folder, (document.text for document in context.documents("train")), recipe.seed)
    job = Job("cpt", recipe, recipe.cpt, model_source(context, "base"), context.out)
    return cpt.train(job, data / "train.jsonl", data / "val.jsonl")


STAGE = Stage(
    CPT,
    run,
    keys=("seed", "model", "cpt"),
    reads={DATA_PREP: ("train", "val")},
    outside=base_digest,
    check=check,
    loads_model=True,
    trains=True,
)
