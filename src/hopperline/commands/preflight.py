"""`hopperline preflight`: checks, in a few minutes, for the faults that would end a long run."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from hopperline.commands.doctor import Finding
from hopperline.commands.node_checks import LOCK, NodeChecks
from hopperline.commands.trial import run_trial
from hopperline.domains.registry import load_domain
from hopperline.errors import HopperlineError
from hopperline.launchers.on_ray import choose_launcher
from hopperline.models import sizing
from hopperline.pipeline import STAGES
from hopperline.pipeline.packages import require_packages
from hopperline.recipe import Recipe
from hopperline.recipe.architecture import without_network
from hopperline.workdir.files import remove
from hopperline.workdir.locks import lock


def run_preflight(recipe: Recipe, workdir: Path, *, train: bool) -> Iterator[Finding]:
    require_packages(recipe, ("cpt", "grpo", "eval"))
    scratch = workdir / ".preflight"
    with ExitStack() as lifetime:
        lifetime.enter_context(lock(workdir, LOCK, write=True))
        remove(scratch)
        lifetime.callback(remove, scratch)
        findings = [_check_free_space(recipe, workdir), *_check_nodes(recipe, scratch)]
        yield from findings
        if train and all(finding.state != "missing" for finding in findings):
            yield from run_trial(recipe, workdir, scratch / "trial")


def _check_free_space(recipe: Recipe, workdir: Path) -> Finding:
    free = shutil.disk_usage(workdir).free / 1e9
    said = f"{free:.0f} GB free in {workdir}"
    if not (model := without_network(recipe.model.name)):
        return Finding("note", "disk", f"{said}. `hopperline plan` estimates what the run needs")
    needed = sum(sizing.disk(recipe, model, pretrains=load_domain(recipe).pretrains).values()) / 1e9
    said = f"{said}, and a whole run needs about {needed:.1f}"
    if free >= needed:
        return Finding("ok", "disk", said)
    # A run that has begun to train holds some of that already.
    begun = any((workdir / stage.folder).exists() for stage in STAGES if stage.trains)
    return Finding("note" if begun else "missing", "disk", f"{said}. Grow the volume, or lower keep_checkpoints")


def _check_nodes(recipe: Recipe, scratch: Path) -> list[Finding]:
    cluster = recipe.cluster
    workers = cluster.nodes * cluster.gpus_per_node or max(recipe.cpt.workers, recipe.grpo.workers)
    checks = NodeChecks(recipe, scratch)
    with lock(scratch, LOCK, write=True), ExitStack() as lifetime:
        try:
            found = choose_launcher(recipe, lifetime, scratch, workers).run(checks, workers)
        except HopperlineError as error:
            found = [Finding("missing", "workers", str(error))]
    return list(dict.fromkeys([*found, checks.on_head()]))
