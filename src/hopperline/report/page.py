"""report.html: one file that opens offline, and runs no script."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from hopperline import __version__
from hopperline.evaluate import verdicts
from hopperline.report import across, answers, flow, scales
from hopperline.report.brief import REQUESTS, write_brief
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
_PAGES.globals |= {"verdicts": verdicts, "scales": scales, "requests": REQUESTS, "version": __version__}
_PAGES.filters |= {"number": verdicts.number, "figure": flow.figure, "duration": flow.duration}


def write_page(path: Path, template: str, **values: object) -> None:
    with atomic_file(path) as file:
        file.write(_PAGES.get_template(template).render(values).encode(errors="replace"))


def write_report(path: Path, runs: Sequence[RunRecord], with_code: bool = True) -> None:
    """Several runs are drawn as one whose models are each run's last."""
    from hopperline.report import charts

    if not with_code:  # a work folder is often named after its source
        runs = [replace(run, name=f"Run {n}" if len(runs) > 1 else "Report") for n, run in enumerate(runs, 1)]
    evaluation, notes = (runs[0].evaluation, []) if len(runs) == 1 else across.compare(runs)
    findings, shown = evaluation and SummaryView(evaluation.summary), evaluation if with_code else None
    bases = [run.settings["model.name"] for run in runs if "model.name" in run.settings]
    write_page(
        path,
        "page.html.jinja",
        title=", ".join(run.name for run in runs),
        with_code=with_code,
        runs=runs,
        bases=dict.fromkeys(name if with_code else Path(name).name for name in bases),
        notes=notes,
        own={run.name: SummaryView(run.evaluation.summary) for run in runs if run.evaluation},
        differences=across.differences(runs),
        findings=findings,
        brief=write_brief(runs[0], findings) if findings and len(runs) == 1 else None,
        examples=answers.choose_examples(shown, findings.judged) if shown and findings else [],
        answers=shown and answers.choose(shown),
        set_aside=shown.set_aside if shown else [],
        charts=list(charts.draw_charts(runs)),
        flows={run.name: list(flow.stage_tallies(run)) for run in runs},
    )
