"""report.html: one file that opens offline, and runs no script."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from hopperline import __version__
from hopperline.evaluate import verdicts
from hopperline.report import across, answers, charts, flow, scales
from hopperline.report.run import RunRecord
from hopperline.report.tables import SummaryView
from hopperline.workdir.files import atomic_file

_PAGES = Environment(
    loader=PackageLoader("hopperline.report", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGES.globals |= {"verdicts": verdicts, "scales": scales, "version": __version__}
_PAGES.filters |= {"number": verdicts.number, "figure": flow.figure, "duration": flow.duration}


def write_report(path: Path, runs: Sequence[RunRecord]) -> None:
    """Several runs are drawn as one whose models are each run's last."""
    evaluation, notes = (runs[0].evaluation, []) if len(runs) == 1 else across.compare(runs)
    page = _PAGES.get_template("page.html.jinja").render(
        runs=runs,
        bases=dict.fromkeys(run.settings["model.name"] for run in runs if "model.name" in run.settings),
        notes=notes,
        own={run.name: SummaryView(run.evaluation.summary) for run in runs if run.evaluation},
        differences=across.differences(runs),
        findings=evaluation and SummaryView(evaluation.summary),
        answers=evaluation and answers.choose(evaluation),
        set_aside=evaluation.set_aside if evaluation else [],
        charts=list(charts.draw_charts(runs)),
        flows={run.name: list(flow.stage_tallies(run)) for run in runs},
    )
    with atomic_file(path) as file:
        file.write(page.encode(errors="replace"))
