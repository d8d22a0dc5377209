"""`hopperline export`: a model of a run, standing alone, with its card."""

import shutil
from dataclasses import replace
from pathlib import Path

from hopperline.commands.report import require_outside_stages
from hopperline.console import log
from hopperline.errors import InputError, unknown
from hopperline.pipeline.replaced import recover
from hopperline.report.card import model_card
from hopperline.report.provenance import Provenance, find_provenance
from hopperline.report.run import RunRecord, StageState, read_run
from hopperline.workdir.files import atomic_file, sha256
from hopperline.workdir.layout import MODELS
from hopperline.workdir.receipts import release_of
from hopperline.workdir.status import model_names

_SCRATCH = ".copying"


def export_model(workdir: Path, model: str | None, out: Path) -> Path:
    """Training has already merged any LoRA into the weights that it saved, so this needs no torch."""
    if model is not None and model not in (trained := MODELS.keys() - {"base"}):
        raise unknown("trained model", model, sorted(trained))
    recover(workdir)
    run = read_run(workdir)
    model = model or _best(run, workdir)
    provenance, files = _provenance(run, workdir, model)
    run = _as_trained(run, provenance)
    require_outside_stages(out, [workdir])
    if out.exists() and (not out.is_dir() or any(path.name != _SCRATCH for path in out.iterdir())):
        raise InputError(f"{out} exists and is not an empty folder. Remove it, or choose another --out.")
    if run.evaluation is None:
        log.warning("The card will have no scores, since the stage eval has not finished for this model.")
    card = model_card(run, model, provenance.sources)
    # A folder that is there already may be a mount or the shell's own, so the files move into it, the card last.
    out.mkdir(parents=True, exist_ok=True)
    scratch = out / _SCRATCH
    try:
        for name, digest in files.items():
            copy = scratch / Path(name).relative_to(MODELS[model])
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not (workdir / name).is_file() or sha256(Path(shutil.copyfile(workdir / name, copy))) != digest:
                raise InputError(f"{workdir / name} is not what training wrote. Restore it, or run its stage again.")
        for copy in list(scratch.iterdir()):
            copy.rename(out / copy.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    with atomic_file(out / "README.md") as file:
        file.write(card.encode())
    return out


def _best(run: RunRecord, workdir: Path) -> str:
    if run.evaluation is None or release_of(workdir) == "0.1":
        return "grpo"
    if (best := run.evaluation.summary.get("best", "grpo")) == "base":
        raise InputError(
            f"No model trained in {workdir} did as well as base. To export one anyway, name it with --model."
        )
    return best


def _provenance(run: RunRecord, workdir: Path, model: str) -> tuple[Provenance, dict[str, str]]:
    """Also returns the model's files, from the work folder, each with its SHA-256."""
    stage = next(stage for stage in run.stages if MODELS[model].startswith(stage.folder))
    if stage.receipt is None or stage.state == "unfinished":
        raise InputError(
            f"The model {model} comes from {stage.folder}, which is {stage.state} in {workdir}. Run that stage first."
        )
    files = {name: sha for name, sha in stage.receipt.outputs.items() if name.startswith(f"{MODELS[model]}/")}
    if not files or model not in model_names(workdir):
        raise InputError(f"The run in {workdir} has no model {model}. Choose another --model.")
    if not (provenance := find_provenance(workdir, stage.folder)):
        raise InputError(
            f"What the model {model} was trained on is missing or has been replaced in {workdir}, so no card could say "
            f"truly how it was made. Restore that. Or copy {workdir / MODELS[model]} yourself: it stands alone."
        )
    return provenance, files


def _as_trained(run: RunRecord, provenance: Provenance) -> RunRecord:
    """With the receipts of that time. An evaluation is kept only while all of them stand."""
    now = {each.folder: each.receipt for each in run.stages}
    if all(now[folder] == receipt for folder, receipt in provenance.receipts.items()):
        return run
    stages = [StageState(folder, "finished", receipt) for folder, receipt in provenance.receipts.items()]
    is_current = all(now[folder] in (None, receipt) for folder, receipt in provenance.receipts.items())
    return replace(run, stages=stages, evaluation=run.evaluation if is_current else None)
