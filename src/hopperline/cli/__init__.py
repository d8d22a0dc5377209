"""Arguments in, one call, exit code out."""

import io
import json
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, NoReturn

import tomli_w
import typer
from rich import box
from rich.console import Console
from rich.table import Table

from hopperline import __version__
from hopperline.cli import assess, domains, kubernetes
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
from hopperline.commands.doctor import examine_machine, print_findings
from hopperline.commands.export import export_model
from hopperline.commands.plan import make_plan
from hopperline.commands.report import draw_report
from hopperline.commands.score import score_files
from hopperline.commands.verify import print_verdicts, verify_change
from hopperline.console import copy_output_to, log, printable, start_logging
from hopperline.data.parallel import share_cores
from hopperline.domains.registry import in_work_folder, load_domain, resolve, with_project
from hopperline.errors import HopperlineError, InputError, Terminated
from hopperline.evaluate.verdicts import TOO_FEW, evidence, sentence
from hopperline.pipeline import choose_stages
from hopperline.pipeline.runner import Pipeline
from hopperline.recipe.loading import load_recipe, shipped_recipes
from hopperline.report.tables import SummaryView
from hopperline.stages import benchmarks, evaluation
from hopperline.workdir.layout import REPORT, SUMMARY
from hopperline.workdir.previous import follow, read_previous
from hopperline.workdir.receipts import release_of

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(assess.app)
app.add_typer(domains.app)
app.add_typer(kubernetes.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hopperline {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Takes code that models write badly, and returns a model that writes it better, with the evidence."""


@app.command()
def run(
    workdir: WorkdirOption = None,
    stages: Annotated[
        list[str] | None,
        typer.Argument(metavar="[STAGE]...", help="collect, data-prep, benchmarks, cpt, rl-prompts, grpo or eval."),
    ] = None,
    recipe: RecipeOption = DEFAULT_RECIPE,
    source: SourceOption = None,
    overrides: SetOption = None,
    reuse: Annotated[
        Path | None, typer.Option("--from", metavar="DIR", help="Reuse that work folder's finished stages.")
    ] = None,
    previous: PreviousOption = None,
    force: Annotated[bool, typer.Option("--force", help="Allow trained weights to be replaced.")] = False,
    resume_from: Annotated[
        int | None,
        typer.Option(
            metavar="STEP", help="Go on from this checkpoint, dropping later ones. Micro-batch, rate and KL may change."
        ),
    ] = None,
    log_file: LogFileOption = None,
) -> None:
    """Run the named stages, or all seven. A finished stage is skipped while its inputs and settings stand."""
    copy_output_to(log_file)
    chosen = choose_stages(stages or [])
    workdir, reuse = work_folder(workdir, recipe), reuse and reuse.expanduser()
    resolved, _ = resolve(recipe, overrides or [], source or [], release_of(workdir, reuse))
    if earlier := previous or (reuse and (followed := read_previous(reuse)) and followed.folder):
        follow(workdir, earlier.expanduser().absolute())
    resolved, domain = in_work_folder(resolved, workdir)
    with redirect_stdout(sys.stderr):  # libraries print, and only results belong on standard output
        Pipeline(resolved, domain, workdir, reuse, force, resume_from).run(chosen)
    if evaluation.STAGE in chosen:
        folder = workdir / evaluation.STAGE.folder
        findings = SummaryView(json.loads((folder / SUMMARY).read_bytes()))
        _print_findings(findings, domain.headline_metrics)
        if findings.headline["verdict"] == TOO_FEW and (spare := benchmarks.over_the_cap(workdir)):
            log.info("%d more held-out tasks were left out. Raise benchmarks.max_tasks to use them.", spare)
        log.info("The full report is %s", folder / REPORT)


def _print_findings(findings: SummaryView, also: Sequence[str]) -> None:
    console = Console(markup=False, highlight=False, width=120)
    console.print(sentence(findings.headline), style="bold")
    console.print("\n".join([evidence(findings.headline), *findings.remarks()]), end="\n\n")
    for text in (findings.verdict_table(), findings.score_table(also)):
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for number, heading in enumerate([text.title, *text.header[1:]]):
            table.add_column(heading, justify="left" if number < text.text_columns else "right")
        for row in text.rows:
            table.add_row(*row)
        console.print(table, "")
    if warning := findings.brief_warning():
        console.print(f"Warning: {warning}")


@app.command()
def report(
    workdirs: Annotated[
        list[Path], typer.Option("--workdir", metavar="DIR", help="A run, finished or not. Repeat it to compare runs.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default report.html, or comparison.html, in the first work folder."),
    ] = None,
    no_code: Annotated[bool, typer.Option("--no-code", help="Leave out every line and name of the source.")] = False,
) -> None:
    """Draw a run as it stands, or compare runs, in one HTML file. Prints the file's path."""
    print(draw_report([workdir.expanduser() for workdir in workdirs], out and out.expanduser(), not no_code))


@app.command()
def export(
    workdir: Annotated[Path, typer.Option(metavar="DIR", help="The run.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    model: Annotated[str | None, typer.Option(metavar="NAME", help="cpt, warm or grpo. By default, the best.")] = None,
) -> None:
    """Write a standalone model, with a card of its sources, licences, recipe and scores. Prints the folder's path."""
    print(export_model(workdir.expanduser(), model, out.expanduser()))


@app.command()
def score(
    tasks: Annotated[Path, typer.Option(metavar="FILE", help="A suite, or prompts.jsonl.")],
    completions: Annotated[Path, typer.Option(metavar="FILE", help="JSON Lines of `id` and `completion`.")],
    recipe: RecipeOption = DEFAULT_RECIPE,
    overrides: SetOption = None,
) -> None:
    """Score completions as training does, and print one JSON row for each."""
    resolved = with_project(resolve(recipe, overrides or [])[0], tasks.absolute().parent.parent)
    for row in score_files(tasks, completions, load_domain(resolved)):
        print(json.dumps(row))


@app.command()
def verify(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A program, or a folder of programs and copybooks.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The same after the change.")],
    source: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", help="More copybooks, for both versions. Repeatable.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each paragraph.")] = False,
    overrides: SetOption = None,
) -> None:
    """Search for inputs on which a change behaves differently. Exits with 4 if any does, or 5 if some is unchecked."""
    _, domain = resolve(DEFAULT_RECIPE, overrides or [])
    rows = verify_change(old.expanduser(), new.expanduser(), [each.expanduser() for each in source or []], domain)
    raise typer.Exit(print_verdicts(rows, as_json))


@app.command()
def recipes(
    name: Annotated[str | None, typer.Argument(metavar="[NAME|FILE]")] = None, overrides: SetOption = None
) -> None:
    """List the shipped recipes, or print one with every key resolved."""
    if name:
        print(tomli_w.dumps(resolve(name, overrides or [])[0].model_dump()), end="")
        return
    for shipped in shipped_recipes():
        print(f"{shipped:<20}{load_recipe(shipped).description}")


@app.command()
def plan(
    recipe: RecipeOption = DEFAULT_RECIPE,
    overrides: SetOption = None,
    workdir: Annotated[Path | None, typer.Option(metavar="DIR", help="With prepared data, to count the steps.")] = None,
) -> None:
    """Estimate the memory and disk that a recipe needs. Exits with 2 if it does not fit its GPUs."""
    lines, fits = make_plan(*resolve(recipe, overrides or [], release=release_of(workdir)), workdir)
    print("\n".join(lines))
    if not fits:
        raise typer.Exit(InputError.exit_code)


@app.command()
def doctor(
    recipe: RecipeOption = DEFAULT_RECIPE,
    workdir: Annotated[Path, typer.Option(metavar="DIR", help="Where a run would write.")] = Path(),
) -> None:
    """Say what this machine lacks, and the fix."""
    if print_findings(examine_machine(*resolve(recipe), workdir)):
        raise typer.Exit(InputError.exit_code)


def _terminate(*_: object) -> NoReturn:
    raise Terminated


def _leave(message: str, code: int) -> NoReturn:
    print(printable(message), file=sys.stderr)
    sys.exit(code)


def _with_options(arguments: Sequence[str]) -> list[str]:
    """A Job's arguments are a list, into which envsubst cannot spread a user's options."""
    more = os.environ.get("HOPPERLINE_RUN_OPTIONS", "").split()
    return [*arguments, *more] if list(arguments[:1]) == ["run"] else list(arguments)


def main(arguments: Sequence[str] | None = None) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    # On a CPU in bfloat16, torch keeps a kernel for each of 1,024 shapes, which is gigabytes. Ours seldom recur.
    for cache in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "64")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages for torch's tensors, which saves page faults
    share_cores()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a container's locale may be ASCII
    start_logging()
    signal.signal(signal.SIGTERM, _terminate)
    try:
        app(_with_options(sys.argv[1:] if arguments is None else arguments), prog_name="hopperline")
    except HopperlineError as error:
        _leave(f"error: {error}", error.exit_code)
    except Terminated:
        _leave("Stopped by SIGTERM. Run the same command to continue.", Terminated.exit_code)
    except OSError as error:
        _leave(f"error: {error}. Once that is mended, run the same command to continue.", HopperlineError.exit_code)
