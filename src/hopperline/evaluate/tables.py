"""summary.json as rows of text, for the terminal and the report."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

_ALWAYS_SHOWN = ("perplexity", "reward", "bleu", "edit_distance")


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]


def result_tables(summary: dict[str, Any], headline: Collection[str] | None = None) -> list[TextTable]:
    """With `headline`, the domain's other metrics and the comparisons suite by suite are left out."""

    def shown(metric: str) -> bool:
        return headline is None or metric in headline or metric in _ALWAYS_SHOWN

    suites = summary["suites"]
    names = {name: None for suite in suites.values() for name in suite["scores"]}
    columns = sorted(names, key=lambda name: {"empty": -1, "reference": 1}.get(name, 0))
    scores = []
    for name, suite in suites.items():
        scores.append([name, str(suite["tasks"]), *([""] * len(columns))])
        for metric in filter(shown, suite["counted"]):
            values = (suite["scores"].get(column, {}).get(metric) for column in columns)
            counted = suite["counted"][metric]
            scores.append([f"  {metric}", str(counted) if counted < suite["tasks"] else "", *map(_number, values)])
    changes = [
        [
            f"{row['suite']}: {row['metric']}",
            f"{row['before']} to {row['after']}",
            _number(row["difference"], "+"),
            "-" if row["low"] is None else f"{_number(row['low'], '+')} to {_number(row['high'], '+')}",
        ]
        for row in summary["comparisons"]
        if headline is None or (row["suite"], row["metric"]) in {("all", "reward"), ("perplexity", "perplexity")}
    ]
    return [
        TextTable("Scores on held-out code", ["suite and metric", "tasks", *columns], scores),
        TextTable("Paired differences", ["suite and metric", "models", "difference", "95% interval"], changes),
    ]


def _number(value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.{3 if abs(value) < 100 else 1}f}"
