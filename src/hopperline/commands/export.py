"""`hopperline export`: a model of a run, standing alone, with its card."""

import json
import shutil
from collections import Counter, defaultdict
from pathlib import Path

from hopperline.commands.report import require_outside_stages
from hopperline.console import log
from hopperline.errors import InputError, unknown
from hopperline.report.card import TrainedSource, model_card
from hopperline.report.run import RunRecord, read_run
from hopperline.workdir.files import atomic_file, sha256
from hopperline.workdir.layout import COLLECT, CPT, MODELS, read_documents
from hopperline.workdir.receipts import RECEIPT, release_of
from hopperline.workdir.status import model_names

_SCRATCH = ".copying"


def export_model(workdir: Path, model: str | None, out: Path) -> Path:
    """Training has already merged any LoRA into the weights that it saved, so this needs no torch."""
    if model is not None and model not in (trained := MODELS.keys() - {"base"}):
        raise unknown("trained model", model, sorted(trained))
    run = read_run(workdir)
    model = model or _best(run, workdir)
    files = _files(run, workdir, model)
    require_outside_stages(out, [workdir])
    if out.exists() and (not out.is_dir() or any(path.name != _SCRATCH for path in out.iterdir())):
        raise InputError(f"{out} exists and is not an empty folder. Remove it, or choose another --out.")
    if run.evaluation is None:
        log.warning("The card will have no scores, since the stage eval has not finished for this model.")
    card = model_card(run, model, _sources(workdir))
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


def _files(run: RunRecord, workdir: Path, model: str) -> dict[str, str]:
    """The model's files, from the work folder, each with its SHA-256."""
    stage = next(stage for stage in run.stages if MODELS[model].startswith(stage.folder))
    if stage.receipt is None or stage.state != "finished":
        raise InputError(
            f"The model {model} comes from {stage.folder}, which is {stage.state} in {workdir}, so no card could "
            "say truly how it was made. Run that stage first."
        )
    files = {name: sha for name, sha in stage.receipt.outputs.items() if name.startswith(f"{MODELS[model]}/")}
    if not (workdir / CPT / RECEIPT).exists():
        raise InputError(
            f"{workdir / CPT / RECEIPT} is missing, so no card could say truly how the model was made. Restore it. "
            f"Or copy {workdir / MODELS[model]} yourself: it stands alone."
        )
    if not files or model not in model_names(workdir):
        raise InputError(f"The run in {workdir} has no model {model}. Choose another --model.")
    return files


def _sources(workdir: Path) -> list[TrainedSource]:
    """Only what was trained on: a source's other files do not bear on the model's licence."""
    licenses: dict[str, Counter[str]] = defaultdict(Counter)
    for document in read_documents(workdir, "train"):
        licenses[document.source][document.license] += 1
    listed = workdir / COLLECT / "sources.json"
    origins = json.loads(listed.read_bytes()) if listed.exists() else {}
    return [TrainedSource(name, origins.get(name, {}), counts) for name, counts in sorted(licenses.items())]
