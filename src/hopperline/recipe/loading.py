"""From a recipe's name or file, and the command line's overrides, to a checked Recipe."""

import codecs
import re
import tomllib
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from hopperline import RELEASE
from hopperline.errors import InputError, nearest, unknown
from hopperline.recipe import Recipe
from hopperline.recipe.corpus import DAIRY_SOURCE, Source, without_credentials
from hopperline.recipe.table import flatten

SHIPPED = Path(__file__).parents[1] / "recipes"
MOST_BYTES = 1_000_000
_RELEASED = Path(__file__).with_name("released.toml")
IN_RELEASE = "in_release"
"""In the recipe that pods get: release → the tables that differ in a work folder which that release began."""
_DEFAULTS = {key: value for key, value, _ in flatten(Recipe())}


def shipped_recipes() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml") if "@" not in path.stem)


def released_recipes() -> dict[str, list[str]]:
    """The names of each release's recipes, oldest release first."""
    return tomllib.loads(_RELEASED.read_text()) | {RELEASE: shipped_recipes()}


def load_recipe(
    name: str, overrides: Sequence[str] = (), sources: Sequence[str] = (), release: str = RELEASE
) -> Recipe:
    """A shipped recipe is loaded as it was in `release`, unless its name gives another, as `smoke@0.1` does."""
    values = _read(*_locate(name, Path(), release), ())
    for override in overrides:
        values = _merge(values, _parse_override(override))
    if sources:
        values = _merge(values, {"collect": {"sources": [{"location": source} for source in sources]}})
    collect = values.get("collect")
    if (
        values.get("domain", "cobol") != "cobol"
        and isinstance(collect, dict)
        and collect.get("sources") == [DAIRY_SOURCE]
    ):
        del collect["sources"]  # it came with the default recipe, and another domain has its own sample
    try:
        return Recipe.model_validate(values)
    except ValidationError as error:
        faults = "".join(f"\n  {without_credentials(_explain(fault))}" for fault in error.errors())
        raise InputError(f"The recipe {name}{' with your --set' if overrides else ''} is not valid:{faults}") from None


def _locate(name: str, folder: Path, release: str) -> tuple[Path, str]:
    """The recipe's file, and the release in which to look for any that it extends."""
    released, (stem, _, pin) = released_recipes(), name.partition("@")
    for chosen in [pin] if pin else [release, RELEASE]:
        if stem in released.get(chosen, ()):
            kept = (SHIPPED / f"{stem}@{each}.toml" for each in dropwhile(chosen.__ne__, released))
            return next((path for path in kept if path.exists()), SHIPPED / f"{stem}.toml"), chosen
    path = folder / Path(name).expanduser()
    if path.is_file():
        return path.resolve(), release
    if name.endswith(".toml") or "/" in name:
        raise InputError(f"There is no recipe file {path}. The shipped recipes: {', '.join(shipped_recipes())}.")
    raise unknown(
        "recipe", name, [f"{each}@{at}" for at in released for each in released[at]] if pin else shipped_recipes()
    )


def _read(path: Path, release: str, extending: tuple[Path, ...]) -> dict[str, Any]:
    if path in extending:
        raise InputError(f"The recipe {path} extends itself. Remove an `extends` line.")
    try:
        if path.stat().st_size > MOST_BYTES:
            raise InputError(f"The recipe {path} is over {MOST_BYTES:,} bytes, which is the limit.")
        raw = path.read_bytes()
        encoding = "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        values = tomllib.loads(re.sub(r"\r\n?", "\n", raw.decode(encoding)).rstrip("\x1a"))
    except UnicodeDecodeError as error:
        raise InputError(f"The recipe {path} is not UTF-8, at byte {error.start}. Save it as UTF-8.") from None
    except (OSError, RecursionError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Cannot read the recipe {path}: {error}.") from None
    if not values:
        raise InputError(f'The recipe {path} is empty. Start it with a line such as: extends = "cobol-cpu"')
    if isinstance(earlier := values.pop(IN_RELEASE, None), dict):
        values |= earlier.get(release, {})  # whole tables, since a merge could take nothing out of one
    _anchor_paths(values, path.parent)
    if (parent := values.pop("extends", None)) is None:
        return values
    return _merge(_read(*_locate(str(parent), path.parent, release), (*extending, path)), values)


def _anchor_paths(value: Any, folder: Path) -> None:
    """A string that starts with `./` or `../` is a path from the recipe's own folder."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if key in ("code", "documents"):  # commands and globs start from the source's root
                continue
            if isinstance(inner, str) and inner.startswith(("./", "../")):
                value[key] = str((folder / inner).resolve())
            else:
                _anchor_paths(inner, folder)


def _merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = (part.strip() for part in override.partition("="))
    if not key or not equals:
        raise InputError(
            f"--set takes KEY=VALUE, such as grpo.learning_rate=1e-6, and got {without_credentials(override)!r}."
        )
    value: Any
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    default = _DEFAULTS.get(key)
    if isinstance(default, str) and not isinstance(value, str):
        value = text
    elif isinstance(default, list) and isinstance(value, str) and not text.startswith("["):
        items = [value] if key.endswith("patterns") else value.split(",")  # a regular expression may hold commas
        value = [item.strip() for item in items if item.strip()]
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


def _explain(fault: ErrorDetails) -> str:
    key, given = ".".join(map(str, fault["loc"])), fault["input"]
    if fault["type"] == "extra_forbidden":
        while isinstance(given, dict) and given:
            inner, given = next(iter(given.items()))
            key = f"{key}.{inner}"
        return f"{key} is not a recipe key. Did you mean {_nearest_key(key)}?"
    if fault["type"] == "value_error":
        return f"{fault['msg'].removeprefix('Value error, ')}."
    if fault["type"] == "missing":
        return f"{key} is missing."
    problem = "it should be a table" if fault["type"] == "model_type" else fault["msg"].replace("Input", "it")
    if fault["type"] == "literal_error":
        choice = nearest(str(given), re.findall(r"'(.+?)'", problem))
        return f"{key} is {given!r}: {problem}. Did you mean {choice!r}?"
    return f"{key} is {given!r}: {problem}." + (f" The default is {_DEFAULTS[key]!r}." if key in _DEFAULTS else "")


def _nearest_key(key: str) -> str:
    table, _, leaf = key.rpartition(".")
    if table.startswith("collect.sources"):
        return f"{table}.{nearest(leaf, Source.model_fields)}"
    siblings = {name.rpartition(".")[2]: name for name in _DEFAULTS if name.rpartition(".")[0] == table}
    # Initials catch what spelling cannot: `lr` for `learning_rate`.
    abbreviated = [name for short, name in siblings.items() if "".join(word[0] for word in short.split("_")) == leaf]
    return abbreviated[0] if abbreviated else nearest(key, [*_DEFAULTS, "extends"])
