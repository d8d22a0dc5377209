"""A model's files, in a folder or on the Hub: copying them and telling whether they changed, without loading them."""

import hashlib
import os
import shutil
from pathlib import Path
from typing import Any

from hopperline.console import log
from hopperline.errors import InputError
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import RANDOM_MODEL

# Weights come as safetensors alone. A repository often holds them again in other formats.
_MODEL_FILES = ["*.safetensors", "*.json", "*.txt", "*.model", "*.jinja", "*.tiktoken", "LICENSE*", "README.md"]
_SAMPLED_BYTES = 2**22


def copy_model(name: str, revision: str, copy: Path) -> dict[str, str]:
    origin = {"name": name}
    folder = Path(name).expanduser()
    if downloaded := not folder.is_dir():
        folder = download_model(name, revision)
        origin["commit"] = folder.name
    files = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")]
    if not (folder / "config.json").is_file() or not any(path.suffix == ".safetensors" for path in files):
        raise InputError(f"The model {name} needs a config.json and weights as safetensors, and lacks one.")
    copy.mkdir(parents=True, exist_ok=True)
    for file in files:
        if not (downloaded and file.suffix == ".safetensors" and try_hard_link(file, copy / file.name)):
            shutil.copyfile(file, copy / file.name)
    return origin


def try_hard_link(file: Path, link: Path) -> bool:
    """Saves a second copy of a download, where it is on the same disk."""
    try:
        os.link(file.resolve(), link)
    except OSError:
        return False
    return True


def download_model(name: str, revision: str) -> Path:
    """Through the Hub's cache, so that a download that was cut short goes on."""
    from huggingface_hub import snapshot_download

    log.info("Downloading %s", name)
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_MODEL_FILES, ignore_patterns=["*/*"]))
    except Exception as error:  # the Hub's client and its HTTP library share no base class
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"Cannot download the model {name}: {cause}\nIt must be a folder, or a model on the Hub. A "
            "gated model needs HF_TOKEN."
        ) from None


def base_digest(recipe: Recipe) -> dict[str, Any]:
    """A digest of the base model's files, if it is in a folder, so that a stage runs again when they change."""
    folder = Path(recipe.model.name).expanduser()
    if recipe.model.name == RANDOM_MODEL or not folder.is_dir():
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
