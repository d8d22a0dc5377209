"""report.html: one file that opens offline."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hopperline.artifacts.files import atomic_file
from hopperline.evaluate.tables import Findings
from hopperline.records import Rejected


def write_report(path: Path, summary: dict[str, Any], set_aside: Sequence[Rejected]) -> None:
    pages = Environment(loader=PackageLoader(__package__, ""), autoescape=True, undefined=StrictUndefined)
    tables = [Findings(summary).verdict_table(), Findings(summary).score_table()]
    page = pages.get_template("report.html.jinja").render(tables=tables, set_aside=set_aside)
    with atomic_file(path) as file:
        file.write(page.encode())
