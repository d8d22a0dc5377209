"""What of summary.json a reader needs first, as rows of text for the terminal and the model card."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from hopperline.evaluate import verdicts
from hopperline.evaluate.verdicts import PASS, POOLED, SECTIONS, TOO_FEW, Comparison, number
from hopperline.records import CEILING, FLOOR, PERPLEXITY, SCRIPTED


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1


class SummaryView:
    """Reads a summary."""

    def __init__(self, summary: dict[str, Any]) -> None:
        self.summary = summary
        self.sets: dict[str, Any] = {name: each for section in SECTIONS for name, each in summary[section].items()}
        self.models: list[str] = summary["models"]
        self.best: str = summary.get("best", self.models[-1])
        self.judged = self.models[-1] if self.best == self.models[0] else self.best
        """The model that the headline is about."""
        names = dict.fromkeys(name for each in self.sets.values() for name in each["scores"])
        self.columns = sorted(names, key=lambda name: {FLOOR: -2, SCRIPTED: -1, CEILING: 1}.get(name, 0))

    def comparisons(self, name: str) -> list[Comparison]:
        """On one set of tasks, in its main metric."""
        wanted = name, self.sets[name]["metric"]
        return [row for row in self.summary["comparisons"] if (row["suite"], row["metric"]) == wanted]

    def overall(self, name: str) -> Comparison:
        """The first model against the best or, if that is the first itself, against the last."""
        pair = self.models[0], self.judged
        return next(row for row in self.comparisons(name) if (row["before"], row["after"]) == pair)

    @property
    def headline(self) -> Comparison:
        return self.overall(self.summary["headline"])

    def remarks(self) -> list[str]:
        """What must be said beside the headline: which model to use, and whether it beats the scripts."""
        lines = []
        if self.summary.get("selection"):
            lines.append(f"The model to use is {self.best}, which did best on the training side's validation tasks.")
        rows = (row for row in self.comparisons(self.summary["headline"]) if row["before"] == SCRIPTED)
        lines += (f"{verdicts.sentence(row)} {verdicts.evidence(row)}" for row in rows)
        if cut := ", ".join(f"{count} of {name}'s" for name, count in self.summary.get("cut_off", {}).items() if count):
            lines.append(f"Some answers were cut off at eval.max_new_tokens: {cut}.")
        return lines

    def leading(self) -> list[str]:
        """The sets whose verdicts come first: the pools, and the suites judged by running that no named pool holds."""
        pools = self.summary["pools"]
        named = [pool for pool in pools if pool != POOLED]
        pooled = {suite for pool in named for suite in pools[pool]["suites"]}
        alone = [name for name, each in self.summary["suites"].items() if each["metric"] == PASS and name not in pooled]
        return list(dict.fromkeys([self.summary["headline"], *named, *alone, *(pools.keys() & {POOLED})]))

    def checks(self) -> list[str]:
        """The sets that hold no tasks of the domain."""
        names = [*(self.sets.keys() & {PERPLEXITY}), *self.summary["checks"]]
        return [name for name in names if name not in self.leading()]

    def in_order(self) -> list[str]:
        """Every set: the leading ones, then those judged by running. A suite's subsets follow it."""
        last = self.checks()
        rest = [name for name in self.summary["suites"] if name not in last]
        wholes = dict.fromkeys(
            [*self.leading(), *sorted(rest, key=lambda name: self.sets[name]["metric"] != PASS), *last]
        )
        return [name for whole in wholes for name in self.sets if name == whole or name.startswith(f"{whole}/")]

    def warnings(self) -> list[str]:
        """One line for each metric in which doing nothing does better."""
        places: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for row in self.summary["warnings"]:
            places[row["metric"]][", ".join(row["beaten_by_empty"])].append(row["suite"])
        return [
            f"In {metric}, the empty answer beats "
            + "; and ".join(f"{models} on {', '.join(suites)}" for models, suites in where.items())
            + "."
            for metric, where in places.items()
        ]

    def brief_warning(self) -> str | None:
        if not (rows := self.summary["warnings"]):
            return None
        models = dict.fromkeys(model for row in rows for model in row["beaten_by_empty"])
        metrics = dict.fromkeys(row["metric"] for row in rows)
        return f"On some tasks the empty answer beats {', '.join(models)} in {', '.join(metrics)}."

    def verdict_table(self) -> TextTable:
        """Step by step for the pools, and the first model against the best for the rest."""
        rows = []
        for name in (*self.leading(), *self.checks()):
            shown = self.comparisons(name) if name in (self.summary["headline"], POOLED) else [self.overall(name)]
            rows += [["" if n else f"{name}: {row['metric']}", *self.cells(row)] for n, row in enumerate(shown)]
        header = ["tasks and metric", "models", "verdict", "difference", "95% interval", "gained", "lost"]
        return TextTable("Verdicts", header, rows, text_columns=3)

    def score_table(self, also: Collection[str] = ()) -> TextTable:
        """Each suite's and subset's main metric, and `also` for the pool of all."""
        rows = [
            [f"{name}: {metric}", str(self.sets[name]["counted"][metric]), *map(number, self._scores(name, metric))]
            for name, metric in self._scored(also)
        ]
        return TextTable("Scores", ["tasks and metric", "count", *self.columns], rows)

    def _scored(self, also: Collection[str]) -> Iterator[tuple[str, str]]:
        for name, suite in self.summary["suites"].items():
            yield name, suite["metric"]
            yield from ((part, self.sets[part]["metric"]) for part in self.sets if part.startswith(f"{name}/"))
        counted = self.sets.get(POOLED, {}).get("counted", {})
        yield from ((POOLED, metric) for metric in also if metric in counted)

    def _scores(self, name: str, metric: str) -> list[float | None]:
        return [self.sets[name]["scores"].get(column, {}).get(metric) for column in self.columns]

    @staticmethod
    def cells(row: Comparison) -> list[str]:
        said = f"{TOO_FEW}: needs {row['tasks_needed']:,}" if (label := verdicts.label(row)) == TOO_FEW else label
        figures = number(row["difference"], "+"), verdicts.interval(row), str(row["gained"]), str(row["lost"])
        return [f"{row['before']} to {row['after']}", said, *figures]
