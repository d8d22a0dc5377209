"""Where the files of a bundle first came from."""

import json
from pathlib import Path
from typing import Any

ORIGINS = "hopperline-bundle.json"


def bundle_of(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if (folder / ORIGINS).is_file()), None)


def first_origin(location: str) -> dict[str, Any]:
    """What `bundle` recorded of the source or the base model that is there. Empty for any other path."""
    path = Path(location).expanduser().absolute()
    if not path.exists() or not (root := bundle_of(path)):
        return {}
    try:
        origins = json.loads((root / ORIGINS).read_bytes())
        match path.relative_to(root).parts:
            case ("model",):
                return origins["model"]
            case ("sources", name, *_):
                return {key: value for key, value in origins["sources"][name].items() if key != "left_out"}
    except (ValueError, KeyError):  # it was added to the bundle by hand
        pass
    return {}
