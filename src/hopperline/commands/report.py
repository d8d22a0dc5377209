"""`hopperline report`: runs as they stand, in one file."""

import os
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from hopperline.errors import InputError
from hopperline.pipeline import STAGES
from hopperline.pipeline.replaced import recover
from hopperline.report.run import read_run
from hopperline.workdir.layout import REPORT, REPORT_NO_CODE

_PACKAGES = ("matplotlib",)


def draw_report(workdirs: Sequence[Path], out: Path | None, with_code: bool = True) -> Path:
    if missing := [name for name in _PACKAGES if find_spec(name) is None]:
        raise InputError(f"The report needs {', '.join(missing)}. Run: pip install {' '.join(missing)}")
    from hopperline.report.page import write_report

    folders = [workdir.resolve() for workdir in workdirs]
    if len(set(folders)) < len(folders):
        raise InputError("One --workdir is given twice. Name each run once.")
    for workdir in workdirs:
        recover(workdir)
    runs = [read_run(workdir) for workdir in workdirs]
    if len({run.name for run in runs}) < len(runs):
        shared = Path(os.path.commonpath(folders)).parent
        runs = [replace(run, name=str(folder.relative_to(shared))) for run, folder in zip(runs, folders, strict=True)]
    out = out or workdirs[0] / ((REPORT if with_code else REPORT_NO_CODE) if len(runs) == 1 else "comparison.html")
    if out.is_dir() or out.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"--out must name an HTML file, such as {out / 'report.html' if out.is_dir() else 'run.html'}."
        )
    require_outside_stages(out, folders)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_report(out, runs, with_code)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from None
    return out


def require_outside_stages(out: Path, workdirs: Sequence[Path]) -> None:
    for folder in (workdir.resolve() / stage.folder for workdir in workdirs for stage in STAGES):
        if out.resolve().is_relative_to(folder):
            raise InputError(f"--out is in {folder}, which only its stage may write. Choose a place outside it.")
