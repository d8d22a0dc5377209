"""What this machine lacks, and the fix."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from hopperline.domain import Domain, cores
from hopperline.errors import HopperlineError, InputError

TRAINING_PACKAGES = ("torch", "transformers", "trl", "peft", "accelerate", "datasets", "sacrebleu", "scipy", "jinja2")
_INSTALL = "In a checkout of Hopperline, run: pip install '.[train]'"
_GPUS = "import torch, trl.trainer.grpo_trainer; print(torch.cuda.device_count())"
_QUICKSTART_GB = 4


@dataclass(frozen=True)
class Finding:
    state: Literal["ok", "note", "missing"]
    subject: str
    detail: str


def _missing_packages() -> list[str]:
    return [name for name in TRAINING_PACKAGES if find_spec(name) is None]


def require_training_packages() -> None:
    if missing := _missing_packages():
        raise InputError(f"cpt, grpo and eval need the extra `train`, and {', '.join(missing)} is missing. {_INSTALL}")


def examine_machine(domain: Domain, workdir: Path) -> Iterator[Finding]:
    yield Finding("ok", "python", f"{sys.version.split()[0]}, {cores()} cores")
    try:
        yield from (Finding("ok", tool, version) for tool, version in domain.check_tools().items())
    except HopperlineError as error:
        yield Finding("missing", f"{domain.name} tools", str(error))
    if shutil.which("git"):
        yield Finding("ok", "git", "found")
    else:
        yield Finding("note", "git", "not on PATH. Only git sources need it: sudo apt-get install git")
    yield from _training_stack()
    yield _disk(workdir)


def _training_stack() -> Iterator[Finding]:
    if missing := _missing_packages():
        yield Finding("missing", "extra `train`", f"cpt, grpo and eval need {', '.join(missing)}. {_INSTALL}")
        return
    yield Finding(
        "ok", "extra `train`", ", ".join(f"{name} {metadata.version(name)}" for name in TRAINING_PACKAGES[:4])
    )
    # In another process, since a broken build of torch can crash the one that imports it.
    probe = subprocess.run([sys.executable, "-c", _GPUS], capture_output=True, text=True)
    if probe.returncode:
        cause = probe.stderr.strip().rpartition("\n")[2]
        yield Finding("missing", "torch", f"the training libraries do not import ({cause}). {_INSTALL}")
    elif count := int(probe.stdout.split()[-1]):
        yield Finding("ok", "GPUs", str(count))
    else:
        yield Finding("note", "GPUs", "none, which is enough for the CPU recipes")


def _disk(workdir: Path) -> Finding:
    folder = next(path for path in (workdir.absolute(), *workdir.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return Finding("missing", "disk", f"cannot write in {folder}: {error.strerror}. Choose another --workdir")
    free = shutil.disk_usage(folder).free / 1e9
    if free < _QUICKSTART_GB:
        return Finding("note", "disk", f"only {free:.1f} GB free in {folder}; the quickstart needs {_QUICKSTART_GB}")
    return Finding("ok", "disk", f"{free:.0f} GB free in {folder}")
