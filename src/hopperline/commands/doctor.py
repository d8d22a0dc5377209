"""What this machine lacks, and the fix."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hopperline.console import printable
from hopperline.data.parallel import cores
from hopperline.domains.interface import Domain
from hopperline.errors import HopperlineError, InputError
from hopperline.pipeline.packages import MINOR_PACKAGES, packages_for, require_packages, version_of
from hopperline.recipe import Recipe

_GPUS = "import torch, trl.trainer.grpo_trainer; print(torch.cuda.device_count())"
_QUICKSTART_GB = 5


@dataclass(frozen=True)
class Finding:
    state: Literal["ok", "note", "missing"]
    subject: str
    detail: str


def examine_machine(recipe: Recipe, domain: Domain, workdir: Path) -> Iterator[Finding]:
    yield Finding("ok", "python", f"{sys.version.split()[0]}, {cores()} cores")
    try:
        yield from (Finding("ok", tool, version) for tool, version in domain.check_tools().items())
    except HopperlineError as error:
        yield Finding("missing", f"{domain.name} tools", str(error))
    if shutil.which("git"):
        yield Finding("ok", "git", "found")
    else:
        yield Finding("note", "git", "not on PATH. Only git sources need it: sudo apt-get install git")
    yield from _check_training_stack(recipe)
    yield _check_disk(workdir)


def _check_training_stack(recipe: Recipe) -> Iterator[Finding]:
    stages = ("cpt", "grpo", "eval")
    try:
        require_packages(recipe, stages)
    except InputError as error:
        yield Finding("missing", "packages", str(error))
        return
    shown = (name for name in packages_for(recipe, stages) if name not in MINOR_PACKAGES)
    yield Finding("ok", "packages", ", ".join(f"{name} {version_of(name)}" for name in shown))
    # In another process, since a broken build of torch can crash the one that imports it.
    probe = subprocess.run([sys.executable, "-c", _GPUS], capture_output=True, text=True)
    if probe.returncode:
        cause = probe.stderr.strip().rpartition("\n")[2]
        yield Finding("missing", "torch", f"the training libraries do not import ({cause}). Reinstall '.[train]'")
    elif (count := int(probe.stdout.split()[-1])) < (wanted := recipe.cluster.gpus_per_node):
        yield Finding("missing", "GPUs", f"{count}, and the recipe needs {wanted} a node. Check nvidia-smi")
    else:
        yield Finding("ok", "GPUs", f"{count}, and the recipe needs {wanted}")


def _check_disk(workdir: Path) -> Finding:
    folder = next(path for path in (workdir.absolute(), *workdir.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return Finding("missing", "disk", f"cannot write in {folder}: {error.strerror}. Choose another --workdir")
    free = shutil.disk_usage(folder).free / 1e9
    if free < _QUICKSTART_GB:
        return Finding("note", "disk", f"only {free:.1f} GB free in {folder}; the quickstart needs {_QUICKSTART_GB}")
    return Finding("ok", "disk", f"{free:.0f} GB free in {folder}")


def print_findings(findings: Iterable[Finding], missing: str = "missing") -> list[Finding]:
    """Prints each as it comes, and returns those that failed. `missing` is the word for that."""
    failed = []
    for each in findings:
        print(
            printable(f"{each.state.replace('missing', missing):<{len(missing) + 2}}{each.subject:<16}{each.detail}"),
            flush=True,
        )
        failed += [each] if each.state == "missing" else []
    return failed
