"""What a model was trained on, kept beside it, so that its card stays true whatever becomes of the earlier stages."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from hopperline.records import Receipt, Row
from hopperline.workdir.files import read_rows, write_rows
from hopperline.workdir.layout import COLLECT, CPT, DATA_PREP, EVAL, READS, read_documents
from hopperline.workdir.receipts import RECEIPT, read_receipt
from hopperline.workdir.status import why_out_of_date

_FILE = ".provenance.json"


class TrainedSource(Row):
    """A source, and the licences of the files of it that were trained on. Its other files do not bear on the model."""

    name: str
    origin: dict[str, Any]
    licenses: dict[str, int]


class Provenance(Row):
    receipts: dict[str, Receipt]
    """By folder: that of the model's own stage, and those of the stages before it."""
    sources: list[TrainedSource]


def find_provenance(workdir: Path, folder: str) -> Provenance | None:
    """Of the finished stage in `folder`: as it was recorded, or else as the work folder still shows it."""
    own, path = read_receipt(workdir / folder / RECEIPT), workdir / folder / _FILE
    if own and path.exists() and (found := next(read_rows(path, Provenance), None)) and found.receipts[folder] == own:
        return found
    stages = [each for each in READS if each <= folder and each != EVAL]
    receipts = {each: receipt for each in stages if (receipt := read_receipt(workdir / each / RECEIPT))}
    if not own or not receipts.keys() >= {DATA_PREP, CPT} or why_out_of_date(workdir, folder, own):
        return None
    licenses: dict[str, Counter[str]] = defaultdict(Counter)
    for document in read_documents(workdir, "train"):
        licenses[document.source][document.license] += 1
    listed = workdir / COLLECT / "sources.json"
    origins = json.loads(listed.read_bytes()) if listed.exists() else {}
    sources = [TrainedSource(name=it, origin=origins.get(it, {}), licenses=licenses[it]) for it in sorted(licenses)]
    return Provenance(receipts=receipts, sources=sources)


def record_provenance(workdir: Path, folder: str) -> None:
    if not (workdir / folder / _FILE).exists() and (found := find_provenance(workdir, folder)):
        write_rows(workdir / folder / _FILE, [found])
