"""The commands for a cluster. Each imports the Kubernetes client only when it runs."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hopperline.cli.options import DEFAULT_RECIPE, LogFileOption, RecipeOption, SetOption, SourceOption
from hopperline.commands.bundle import make_bundle
from hopperline.commands.doctor import print_findings
from hopperline.commands.fetch import fetch_models, tokenize_corpus
from hopperline.commands.preflight import run_preflight
from hopperline.console import copy_output_to, log, printable
from hopperline.domains.registry import resolve
from hopperline.errors import InputError
from hopperline.kubernetes import volume
from hopperline.kubernetes.variables import RecipeRequest, read_facts
from hopperline.pipeline import STAGES
from hopperline.workdir.receipts import release_of

if TYPE_CHECKING:
    from hopperline.kubernetes.jobs import StageJob

app = typer.Typer()

StagesArgument = Annotated[
    list[str] | None,
    typer.Argument(metavar="[STAGE]...", help="As for `run`, or preflight, fetch or pipeline.", show_default=False),
]


def _require_extra(*modules: str) -> None:
    # A checkout's own folder `kubernetes` can pass for the package, but has no file of origin.
    if missing := [name for name in modules if not ((spec := find_spec(name)) and spec.origin)]:
        raise InputError(
            f"This needs the extra `kubernetes`, and {missing[0]} is missing. In a checkout of Hopperline, run: "
            "pip install '.[kubernetes]'"
        )


def _jobs(names: list[str] | None) -> list["StageJob"]:
    _require_extra("kubernetes")
    from hopperline.kubernetes.jobs import stage_jobs

    return stage_jobs(os.environ, names or [])


@app.command()
def env(
    recipe: RecipeOption = DEFAULT_RECIPE,
    source: SourceOption = None,
    overrides: SetOption = None,
    check: Annotated[bool, typer.Option("--check", help="First check the values that env_vars has set.")] = False,
) -> None:
    """Print the `export` lines that the manifests take from a recipe."""
    if check:
        read_facts(os.environ)
    print(RecipeRequest(recipe, tuple(overrides or ()), tuple(source or ())).exports(), end="")


@app.command()
def submit(
    stages: StagesArgument = None,
    recipe: Annotated[str | None, typer.Option(metavar="NAME|FILE", help="In place of env_vars' recipe.")] = None,
    overrides: SetOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Ask the API server, and change nothing.")] = False,
    detached: Annotated[bool, typer.Option("--detach", help="Go on from inside the cluster, and return.")] = False,
) -> None:
    """Run the named stages, or all seven, on the cluster. Run again, it attaches, and reruns what failed."""
    facts = read_facts(os.environ)
    request = (RecipeRequest(recipe) if recipe else RecipeRequest.sourced(os.environ)).with_overrides(overrides or [])
    variables = facts | request.variables()
    jobs = _jobs(stages or ["fetch", *(stage.name for stage in STAGES)])
    from hopperline.kubernetes.detach import detach
    from hopperline.kubernetes.submit import describe, make_plan, submit

    api, plan = jobs[0].api, make_plan(jobs, variables, request.resolve().cluster)
    if detached:
        detach(api, plan, variables, dry_run=dry_run)
    elif dry_run:
        print(*describe(api, plan), sep="\n")
    else:
        try:
            submit(api, plan)
        except KeyboardInterrupt:
            log.info("A stage that has started goes on. `hopperline submit` attaches again, and starts the later ones.")
            raise


@app.command(hidden=True)
def carry_out(plan: Path) -> None:
    """What the pod of `submit --detach` runs."""
    _require_extra("kubernetes")
    from hopperline.kubernetes.detach import carry_out_file

    carry_out_file(plan)


@app.command(hidden=True)
def fetch(
    workdir: Annotated[Path, typer.Option()], recipe: RecipeOption = DEFAULT_RECIPE, log_file: LogFileOption = None
) -> None:
    """What the pod of kubernetes/fetch.yaml runs."""
    copy_output_to(log_file)
    resolved, domain = resolve(recipe, release=release_of(workdir))
    fetch_models(resolved)
    tokenize_corpus(resolved, domain, workdir)


@app.command()
def status() -> None:
    """Say how each stage of the run is doing on the cluster, and why if it waits or has failed."""
    for job in _jobs(None):
        state = job.state()
        progress = job.progress() if state.phase == "running" and job.stage and job.stage.trains else ""
        detail = "; ".join(filter(None, [progress, state.detail]))
        if job.stage_name not in ("pipeline", "fetch") or state.phase != "absent":
            print(printable(f"{job.stage_name:<12}{state.phase:<10}{detail}".rstrip()))


@app.command()
def logs(
    stage: Annotated[str, typer.Argument(metavar="STAGE", help="As for `run`, or preflight, fetch or pipeline.")],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the stage ends.")] = False,
) -> None:
    """Print a stage's output on the cluster."""
    (job,) = _jobs([stage])
    kept = volume.log_file(job.run, job.stage_name)
    if not job.workload():
        where = "" if stage == "pipeline" else f" If it ever ran, the volume keeps its log, as {kept}"
        raise InputError(f"{job.name} is not on the cluster.{where}")
    job.print_new_output()
    state = job.follow() if follow else job.state()
    log.info("%s: %s%s", job.name, state.phase, f": {state.detail}" if state.detail else "")


@app.command()
def cancel(stages: StagesArgument = None) -> None:
    """Stop the named stages, or all that are unfinished, on the cluster. Training first saves a checkpoint."""
    found = False
    for job in _jobs(stages):  # the pipeline comes first, so that it starts no more
        if job.state().active:
            job.cancel()
            found = True
    if not found:
        log.info("Nothing is running or waiting.")


@app.command()
def bundle(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    recipe: RecipeOption = DEFAULT_RECIPE,
    source: SourceOption = None,
    overrides: SetOption = None,
) -> None:
    """Gather a recipe's models, sources and benchmarks into one folder, from which every stage runs with no network."""
    make_bundle(*resolve(recipe, overrides or [], source or []), volume.local_path(out))


@app.command()
def upload(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A bundle, your own code, or a model's folder.")],
    force: Annotated[bool, typer.Option("--force", help="Replace an upload of that name that differs.")] = False,
) -> None:
    """Copy a folder to the cluster's volume, with checksums, and print its path there."""
    _require_extra("kubernetes")
    from hopperline.kubernetes.upload import upload

    print(upload(path, read_facts(os.environ), force=force))


@app.command()
def preflight(
    workdir: Annotated[Path, typer.Option(metavar="DIR", help="Where the run will write.")],
    recipe: RecipeOption = DEFAULT_RECIPE,
    overrides: SetOption = None,
    train: Annotated[bool, typer.Option("--train", help="Also train, save and resume, and project the hours.")] = False,
    log_file: LogFileOption = None,
) -> None:
    """Check the GPUs, storage, model, scoring and fabric on every worker. On a cluster: `submit preflight`."""
    copy_output_to(log_file)
    workdir = workdir.expanduser().absolute()
    resolved, _ = resolve(recipe, overrides or [], release=release_of(workdir))
    if failed := print_findings(run_preflight(resolved, workdir, train=train)):
        raise InputError(f"The preflight failed on {failed[0].subject}: {failed[0].detail}")
