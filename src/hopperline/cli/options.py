"""The options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_RECIPE = "cobol-cpu"
RecipeOption = Annotated[str, typer.Option("--recipe", metavar="NAME|FILE", help="A shipped recipe, or a TOML file.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a dotted recipe key. Repeatable.")
]
SourceOption = Annotated[
    list[str] | None, typer.Option("--source", metavar="PATH|URL", help="Replace the recipe's sources. Repeatable.")
]
LogFileOption = Annotated[
    Path | None, typer.Option("--log-file", metavar="FILE", help="Also append all the output to this file.")
]
