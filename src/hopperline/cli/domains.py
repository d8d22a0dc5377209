"""The commands for environments, and for trying a domain."""

import signal
import sys
from contextlib import redirect_stdout
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated

import typer
from rich.console import Console

from hopperline.cli.options import DEFAULT_RECIPE, RecipeOption, SetOption, SourceOption
from hopperline.commands.check_domain import run_checks
from hopperline.commands.doctor import print_findings
from hopperline.commands.play import play_games, settings_of_run
from hopperline.console import log
from hopperline.domains.registry import ENVIRONMENT_PORT, SERVED, resolve
from hopperline.errors import InputError, unknown
from hopperline.workdir.receipts import release_of

app = typer.Typer()
_GAME_RECIPE = "wordle-cpu"
_PATIENCE = "cluster.wait_minutes=0.2"  # short, since the user can start the server and try again


@app.command("serve-env")
def serve_env(
    name: Annotated[str, typer.Argument(metavar="NAME", help=" or ".join(SERVED))],
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The server has no authentication.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = ENVIRONMENT_PORT,
    max_sessions: Annotated[int, typer.Option(metavar="N", min=1, help="Games at once.")] = 1000,
    words: Annotated[Path | None, typer.Option(metavar="FILE", help="The secrets that a seed chooses from.")] = None,
) -> None:
    """Serve a game over OpenEnv until stopped. Prints its URL."""
    if name not in SERVED:
        raise unknown("environment", name, SERVED)
    print(url := resolve_name(SERVED[name])(host, port, max_sessions, words), flush=True)
    log.info("Serving %s at %s", name, url)
    signal.pause()


@app.command()
def play(
    workdir: Annotated[Path | None, typer.Option(metavar="DIR", help="A run, with its secrets and models.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="base, warm or grpo; or a folder, or a model on the Hub.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help=f"By default the run's settings, or {_GAME_RECIPE}.")
    ] = None,
    overrides: SetOption = None,
    games: Annotated[int, typer.Option(metavar="N", min=1)] = 1,
) -> None:
    """Show a model playing held-out games."""
    workdir = workdir and workdir.expanduser().absolute()
    recorded = settings_of_run(workdir) if workdir and not recipe else []
    resolved, domain = resolve(
        recipe or _GAME_RECIPE, [_PATIENCE, *recorded, *(overrides or [])], release=release_of(workdir)
    )
    console = Console(markup=False, highlight=False, file=sys.stdout)
    with redirect_stdout(sys.stderr):
        for line in play_games(resolved, domain, workdir, model, games):
            console.print(line)


@app.command("check-domain")
def check_domain(
    domain: Annotated[
        str | None, typer.Argument(metavar="[DOMAIN]", help="A .py file or module:Class, in place of the recipe's.")
    ] = None,
    recipe: RecipeOption = DEFAULT_RECIPE,
    source: SourceOption = None,
    overrides: SetOption = None,
    tasks: Annotated[int, typer.Option(metavar="N", min=1, help="How many to try.")] = 100,
) -> None:
    """Try a domain's tasks and reward, with no model. Exits with 2 if a check fails."""
    named = [f"domain={domain}"] if domain else []
    if print_findings(
        run_checks(*resolve(recipe, [_PATIENCE, *named, *(overrides or [])], source or []), tasks), "FAILS"
    ):
        raise typer.Exit(InputError.exit_code)
