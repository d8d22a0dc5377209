"""`hopperline bundle`: all that a recipe would download, in one folder, with a recipe that reads it from there."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli_w

from hopperline import __version__
from hopperline.console import log
from hopperline.data import sources
from hopperline.data.bundled import ORIGINS
from hopperline.data.folders import SourceError, list_entries
from hopperline.domains.interface import Domain
from hopperline.domains.own import own_file
from hopperline.errors import InputError
from hopperline.models.files import copy_model, try_hard_link
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import RANDOM_MODEL
from hopperline.recipe.corpus import SAMPLE_SOURCES, Source, without_credentials
from hopperline.workdir.checksums import CHECKSUMS, compute_checksums, format_checksums
from hopperline.workdir.files import atomic_folder, write_json

RECIPE = "recipe.toml"


def make_bundle(recipe: Recipe, domain: Domain, out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} exists already. Name a new folder, or remove it.")
    values = recipe.model_dump()
    origins: dict[str, Any] = {"hopperline": __version__, "sources": {}}
    with atomic_folder(out) as folder:
        try:
            _gather_benchmarks(domain, folder, values["benchmarks"], origins)
            values["collect"]["sources"] = list(_gather_sources(recipe, folder, origins["sources"]))
            if recipe.model.name != RANDOM_MODEL:
                origins["model"] = copy_model(recipe.model.name, recipe.model.revision, folder / "model")
                values["model"] |= {"name": "./model", "revision": "main"}
            if own := own_file(recipe.domain):
                (folder / "domain").mkdir()
                shutil.copyfile(own.path, folder / "domain" / own.path.name)
                values["domain"] = f"./domain/{own.path.name}{own.suffix}"
            values["eval"]["models"] = list(_gather_other_models(recipe, folder, origins))
        except BaseException:
            shutil.rmtree(folder)
            raise
        (folder / RECIPE).write_text(tomli_w.dumps(values), encoding="utf-8")
        write_json(folder / ORIGINS, origins)
        files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
        size = sum(path.stat().st_size for path in files.values())
        (folder / CHECKSUMS).write_bytes(format_checksums(compute_checksums(files)))
    log.info("%s holds %d files, %.2f GB. Its recipe is %s", out, len(files), size / 1e9, out / RECIPE)


def _gather_sources(recipe: Recipe, folder: Path, origins: dict[str, Any]) -> Iterator[dict[str, Any]]:
    gathered = 0
    for name, source in sources.name_sources(recipe.collect.sources).items():
        origins[name] = origin = {"location": without_credentials(source.location)}
        copy = folder / "sources" / name
        try:
            if source.location not in SAMPLE_SOURCES:  # those are in the package
                found = _copy_source(source, recipe.collect.max_library_bytes, copy, origin)
                # `own` stays as it was, so stage 01 still filters a public source by licence.
                moved = {"location": f"./{found.relative_to(folder).as_posix()}", "name": name, "ref": ""}
                source = source.model_copy(update=moved)
        except SourceError as error:
            if source.required:
                raise InputError(f"Cannot gather the source {origin['location']}: {error}.") from None
            shutil.rmtree(copy, ignore_errors=True)  # a source that failed partway is left out whole
            origin["error"] = str(error)
            log.warning("Going on without the source %s: %s", origin["location"], error)
        else:
            gathered += 1
            yield source.model_dump()
    if not gathered:
        raise InputError("None of the sources could be gathered. Check --source, or collect.sources.")


def _copy_source(source: Source, max_bytes: int, copy: Path, origin: dict[str, Any]) -> Path:
    """Copies the files that stage 01 would read, and returns their folder, or the one archive or table."""
    copy.mkdir(parents=True)
    with tempfile.TemporaryDirectory(dir=copy.parent) as scratch:  # on the bundle's disk, which has the room
        root = sources.fetch(source, {}, Path(scratch), origin)
        found = list_entries(root, max_bytes)
        if all(entry.problem for entry in found):
            raise SourceError("it has no files")
        for entry in found:
            if entry.problem:
                origin.setdefault("left_out", {})[entry.path] = entry.problem
                continue
            (target := copy / entry.path).parent.mkdir(parents=True, exist_ok=True)
            if not os.access(entry.file, os.R_OK):
                raise SourceError(f"cannot read {entry.path}")
            if not (root.is_relative_to(scratch) and try_hard_link(entry.file, target)):
                shutil.copyfile(entry.file, target)
        location = copy / found[0].path if root.is_file() else copy
    if "left_out" in origin:
        log.warning("%d files of %s are left out. %s says why.", len(origin["left_out"]), copy.name, ORIGINS)
    return location


def _gather_benchmarks(domain: Domain, folder: Path, values: dict[str, Any], origins: dict[str, Any]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        files = {key: file for key, each in domain.task_sets.items() if (file := each.benchmark_file(Path(scratch)))}
        for key, file in files.items():
            place = f"benchmarks/{key}{file.suffix}"
            (folder / place).parent.mkdir(exist_ok=True)
            shutil.copyfile(file, folder / place)
            origins.setdefault("benchmarks", {})[key] = values[key]
            values[key] = f"./{place}"


def _gather_other_models(recipe: Recipe, folder: Path, origins: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for other in recipe.eval.models:
        if other.url:
            log.warning("Stage 07 will still need to reach %s, for the model %s.", other.url, other.name)
            yield other.model_dump()
        else:
            place = f"models/{other.name}"
            origins.setdefault("models", {})[other.name] = copy_model(other.model, other.revision, folder / place)
            yield other.model_dump() | {"model": f"./{place}", "revision": "main"}
