"""The options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from hopperline.console import log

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
WorkdirOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The folder that the stages write in. Default: runs/<recipe>.")
]
PreviousOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="An earlier run: keep its split and its mining, and compare with it.")
]


def work_folder(workdir: Path | None, recipe: str) -> Path:
    if workdir is None:
        workdir = Path("runs", Path(recipe).stem if Path(recipe).expanduser().is_file() else recipe)
        log.info("The work folder is %s. Choose another with --workdir.", workdir)
    return workdir.expanduser().absolute()
