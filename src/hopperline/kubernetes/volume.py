"""Where things are on the shared volume, and a recipe as the pods must read it."""

import os
from pathlib import Path, PurePosixPath
from typing import Any

from hopperline.data.bundled import bundle_of
from hopperline.data.sources import name_sources
from hopperline.domains.own import own_file
from hopperline.domains.registry import ENVIRONMENT_PORT, SERVED
from hopperline.errors import InputError
from hopperline.recipe import Recipe
from hopperline.recipe.corpus import SAMPLE_SOURCES, Source, is_url, without_credentials

MOUNT = PurePosixPath("/mnt/hopperline")
UPLOADS = MOUNT / "uploads"
GRACE_SECONDS = 900
"""What the manifests give a pod that trains, to write a checkpoint."""


def workdir(run: str) -> PurePosixPath:
    return MOUNT / "runs" / run


def log_file(run: str, stage: str) -> PurePosixPath:
    return workdir(run) / "logs" / f"{stage}.log"


def service_of(domain: str) -> str:
    """As kubernetes/DOMAIN.yaml names it."""
    return f"hopperline-{domain}"


def local_path(location: str | Path) -> Path:
    """Links are followed, as they are in a recipe file's paths, so that one folder has one name on the volume."""
    return Path(location).expanduser().resolve()


def as_pods_see(recipe: Recipe) -> Recipe:
    """Each path of this machine becomes the place where `hopperline upload` puts it."""
    uploads: dict[str, Path] = {}

    def move(location: str) -> str:
        if PurePosixPath(os.path.normpath(location)).is_relative_to(MOUNT):
            return location
        path = local_path(location)
        root = bundle_of(path) or path
        if (other := uploads.setdefault(root.name, root)) != root:
            raise InputError(f"{other} and {root} would both be uploaded as {UPLOADS / root.name}. Rename one.")
        return str(UPLOADS / root.name / path.relative_to(root))

    def source_for_pods(name: str, source: Source) -> Source:
        location = source.location
        if location.startswith(("http://", "https://")) and without_credentials(location) != location:
            raise InputError(
                f"The source {without_credentials(location)} has credentials in its URL, and the recipe goes into a "
                "ConfigMap. Move them to the Secret hopperline-env, as docs/kubernetes.md shows, or use a bundle."
            )
        if location.startswith("file://") and not location.startswith(f"file://{MOUNT}/"):
            raise InputError(f"Pods cannot reach the source {location}. Gather it with `hopperline bundle`.")
        if location in SAMPLE_SOURCES or is_url(location):
            return source
        return source.model_copy(update={"name": name, "location": move(location)})

    def model_for_pods(name: str) -> str:
        is_folder = name.startswith(("/", "~", ".")) or (Path(name) / "config.json").is_file()
        return move(name) if is_folder else name

    sources = [source_for_pods(name, source) for name, source in name_sources(recipe.collect.sources).items()]
    others = [
        other if other.url else other.model_copy(update={"model": model_for_pods(other.model)})
        for other in recipe.eval.models
    ]
    benchmark = recipe.benchmarks.coboleval
    changes: dict[str, dict[str, Any]] = {
        "model": {"name": model_for_pods(recipe.model.name)},
        "collect": {"sources": sources},
        "benchmarks": {"coboleval": benchmark if benchmark in ("", "download") else move(benchmark)},
        "eval": {"models": others},
    }
    if recipe.domain in SERVED and not recipe.environment.url:
        changes["environment"] = {"url": f"http://{service_of(recipe.domain)}:{ENVIRONMENT_PORT}"}
    tables = {table: getattr(recipe, table).model_copy(update=keys) for table, keys in changes.items()}
    own = own_file(recipe.domain)
    return recipe.model_copy(update=tables | ({"domain": move(str(own.path)) + own.suffix} if own else {}))
