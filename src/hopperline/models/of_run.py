"""Where a run's models are."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hopperline.errors import InputError
from hopperline.recipe.architecture import RANDOM_MODEL, from_config
from hopperline.stages import CPT, GRPO, Context
from hopperline.workdir.receipts import RECEIPT, read_receipt

if TYPE_CHECKING:
    from hopperline.models.loading import ModelSource

RANDOM_BASE = "base"
PASSED_ON = "passed_on"
"""In the counts of stage 04, where its model is the base model."""
_FOLDERS = {"base": f"{CPT}/{RANDOM_BASE}", "cpt": f"{CPT}/model", "warm": f"{GRPO}/warm", "grpo": f"{GRPO}/model"}
_SAMPLED_BYTES = 2**22


def passed_on(folder: Path) -> bool:
    receipt = read_receipt(folder / RECEIPT)
    return bool(receipt and receipt.counts.get(PASSED_ON))


def model_names(workdir: Path) -> list[str]:
    """A run's models in order, each trained from the one before. A step that the run did not take has none."""
    taken = {"cpt": not passed_on(workdir / CPT), "warm": (workdir / GRPO / "warm").is_dir()}
    return [name for name in _FOLDERS if taken.get(name, True)]


def model_source(context: Context, name: str) -> "ModelSource":
    from hopperline.models.loading import ModelSource

    model = context.recipe.model
    if name == "base" and model.name != RANDOM_MODEL:
        folder = Path(model.name).expanduser()  # Ray's workers start in other folders
        return ModelSource(str(folder.absolute() if folder.is_dir() else folder), model.revision)
    return ModelSource(str(context.workdir / _FOLDERS[name]))


def check_base(context: Context) -> None:
    """Reads the base model's configuration and tokenizer, and none of its weights."""
    if context.recipe.model.name != RANDOM_MODEL:
        base = model_source(context, "base")
        base.tokenizer()
        if (model := from_config(base.config().to_dict())) and (faults := list(context.recipe.model_faults(model))):
            raise InputError(f"{'. '.join(faults)}.")


def base_digest(context: Context) -> dict[str, Any]:
    """For a model in a folder."""
    folder = Path(context.recipe.model.name).expanduser()
    if context.recipe.model.name == RANDOM_MODEL or not folder.is_dir():
        return {}
    return {"model.files": folder_digest(folder)}


def folder_digest(folder: Path) -> str:
    """Only the ends of a model's large files are read: any training changes those too."""
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.is_file()):
        size = path.stat().st_size
        with path.open("rb") as file:
            digest.update(f"{path.name} {size}".encode() + file.read(_SAMPLED_BYTES))
            file.seek(max(0, size - _SAMPLED_BYTES))
            digest.update(file.read())
    return digest.hexdigest()
