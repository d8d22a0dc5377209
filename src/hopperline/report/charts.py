"""The curves of training, as inline SVG. Titles and legends are the page's, so no user's text enters a drawing."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from hopperline.report.flow import duration
from hopperline.report.run import RunRecord

Rows = Sequence[dict[str, Any]]
Points = list[tuple[float, float]]

_COLOURS = ("#3b76d9", "#e08a1e", "#1f9d6b", "#b052c7", "#8a8f98", "#d6455d", "#1ea5b8", "#8f7a2a")
_MOST_POINTS = 250
_CURVES = (
    ("cpt", "loss", "CPT: loss"),
    ("warm", "loss", "SFT: loss"),
    ("grpo", "reward", "GRPO: reward"),
    ("grpo", "pass_rate", "GRPO: pass rate"),
    ("grpo", "zero_variance", "GRPO: groups of zero variance"),
    ("grpo", "kl", "GRPO: KL from its start"),
    ("grpo", "tokens_per_second", "GRPO: tokens a second"),
    ("grpo", "flop_utilisation", "GRPO: MFU (FLOP utilisation)"),
)
_SHARES = ("pass_rate", "zero_variance", "flop_utilisation")
_GREY = "#808690"
_STYLE = {
    "svg.fonttype": "none", "font.size": 9, "axes.spines.top": False, "axes.spines.right": False,
    "axes.edgecolor": _GREY, "xtick.color": _GREY, "ytick.color": _GREY, "axes.labelcolor": _GREY,
}  # fmt: skip


@dataclass(frozen=True)
class Chart:
    title: str
    svg: Markup
    legend: list[tuple[str, str]]
    """Each label, with its colour."""


def draw_charts(runs: Sequence[RunRecord]) -> Iterator[Chart]:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for model, key, title in _CURVES:
            if any(_points(run.steps.get(model, ()), key) for run in runs):
                yield _curve(runs, model, key, title)
        for number, run in enumerate(runs):
            if rows := [{**row["times"], "step": row["step"]} for row in run.steps.get("grpo", ()) if row.get("times")]:
                yield _times(rows, f"{run.name if len(runs) > 1 else 'GRPO'}: where a step's seconds went", number)


def _curve(runs: Sequence[RunRecord], model: str, key: str, title: str) -> Chart:
    axes, legend, alone = _axes(), [], len(runs) == 1
    for number, run in enumerate(runs):
        rows, colour = run.steps.get(model, []), _COLOURS[number % len(_COLOURS)]
        if not (points := _points(rows, key)):
            continue
        axes.plot(*zip(*points, strict=True), color=colour, linewidth=1.4, marker="." if len(points) < 3 else "")
        legend.append(("training" if alone else run.name, colour))
        start = rows[0].get(f"start_val_{key}")
        if checked := ([] if start is None else [(0.0, start)]) + _points(rows, f"val_{key}"):
            colour = _COLOURS[1] if alone else colour
            axes.plot(*zip(*checked, strict=True), "o:", color=colour, markersize=4, linewidth=1)
            legend += [("validation", colour)] * alone
            if best := run.counts(model).get("best_step"):
                axes.axvline(best, color=_COLOURS[2] if alone else colour, linewidth=1, linestyle="--")
                legend += [(f"step {best} was kept", _COLOURS[2])] * alone
    if key in _SHARES:
        axes.set_ylim(-0.02, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    return Chart(title, _svg(axes, f"{model} {key}"), legend if len(legend) > 1 or not alone else [])


def _times(rows: Rows, title: str, number: int) -> Chart:
    parts = [part for part in rows[-1] if part != "step"]
    filled = [{key: row.get(key) or 0.0 for key in rows[-1]} for row in rows]
    layers = [_points(filled, part) for part in parts]
    axes = _axes()
    # Each step is a block of its own width, so that even the first can be seen.
    edges = [filled[0]["step"] - 1, *(step for step, _ in layers[0])]
    heights = [[layer[0][1], *(seconds for _, seconds in layer)] for layer in layers]
    axes.stackplot(edges, heights, colors=_COLOURS, step="pre", linewidth=0)
    totals = [math.fsum(row[part] for row in filled) for part in parts]
    labels = [
        f"{part} {duration(total)} ({total / (sum(totals) or 1):.0%})"
        for part, total in zip(parts, totals, strict=True)
    ]
    return Chart(title, _svg(axes, f"times {number}"), list(zip(labels, _COLOURS, strict=False)))


def _points(rows: Rows, key: str) -> Points:
    """A long run's steps are averaged in bins."""
    points = [(row["step"], row[key]) for row in rows if row.get(key) is not None]
    size = math.ceil(len(points) / _MOST_POINTS) or 1
    bins = (points[start : start + size] for start in range(0, len(points), size))
    return [(each[-1][0], fmean(value for _, value in each)) for each in bins]


def _axes() -> Axes:
    axes = Figure(figsize=(4.2, 2.1)).add_axes((0.13, 0.2, 0.84, 0.74))
    axes.set_xlabel("step")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    return axes


def _svg(axes: Axes, salt: str) -> Markup:
    """`salt` keeps the ids of one drawing apart from another's, and the same from one report to the next."""
    text, figure = io.StringIO(), axes.get_figure(root=True)
    assert figure is not None
    with matplotlib.rc_context({"svg.hashsalt": salt}):
        figure.savefig(
            text, format="svg", transparent=True, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    drawing = text.getvalue()
    return Markup(re.sub(r' xmlns(:\w+)?="[^"]*"| id="\w+_\d+"', "", drawing[drawing.index("<svg") :]))
