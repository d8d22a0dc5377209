"""`hopperline assess`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

from hopperline.cli.options import (
    DEFAULT_RECIPE,
    LogFileOption,
    PreviousOption,
    RecipeOption,
    SetOption,
    SourceOption,
    WorkdirOption,
    work_folder,
)
from hopperline.console import copy_output_to, log, printable
from hopperline.domains.registry import in_work_folder, resolve
from hopperline.workdir.layout import REPORT
from hopperline.workdir.previous import follow
from hopperline.workdir.receipts import release_of

app = typer.Typer()


@app.command()
def assess(
    source: SourceOption = None,
    recipe: RecipeOption = DEFAULT_RECIPE,
    workdir: WorkdirOption = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", metavar="NAME|DIR", help="A model to rank. Repeatable.")
    ] = None,
    overrides: SetOption = None,
    previous: PreviousOption = None,
    log_file: LogFileOption = None,
) -> None:
    """Say what your code offers, how good some models are on it, what training would cost, and whether to train."""
    from hopperline.commands.assess import assess

    copy_output_to(log_file)
    workdir = work_folder(workdir, recipe)
    resolved, _ = resolve(recipe, overrides or [], source or [], release_of(workdir))
    if previous:
        follow(workdir, previous.expanduser().absolute())
    with redirect_stdout(sys.stderr):
        found = assess(*in_work_folder(resolved, workdir), workdir, models or [])
    print(printable("\n".join(_lines(found))))
    log.info("The full report is %s", workdir / REPORT)


def _lines(found: dict[str, Any]) -> list[str]:
    hours, gain, programs = found["gpu_hours"], found["smallest_detectable_gain"], found["programs"]
    money = (
        f", or {hours['money']['low']:,.0f} to {hours['money']['high']:,.0f} at your price" if hours["money"] else ""
    )
    facts = {
        "programs": programs
        and f"{len(programs):,}, of which {sum(bool(it['testable']) for it in programs):,} can be tested",
        "missing": ", ".join(f"{name} ({count})" for name, count in list(found["missing"].items())[:5]),
        "training tasks": f"{found['training_tasks']:,}",
        "held out": f"{found['held_out_tasks']:,} tasks from {found['held_out_origins']:,} origins",
        "smallest gain": f"{100 * gain:.0f} points" if gain else "none could be shown",
        "GPU hours": f"{hours['low']:,.1f} to {hours['high']:,.1f}{money}",
    }
    lines = [found["advice"], "", *(f"{name:<16}{value}" for name, value in facts.items() if value)]
    for place, (name, row) in enumerate(found["models"].items(), 1):
        within = "" if row["low"] is None else f" ({row['low']:.3f} to {row['high']:.3f})"
        lines.append(
            f"{f'model {place}':<16}{name}: {row['metric']} {row[row['metric']]:.3f}{within}, {row['cut_off']} cut off"
        )
    return lines
