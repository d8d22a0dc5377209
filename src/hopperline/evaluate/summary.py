"""From each task's result to summary.json: the scores, and paired differences with their verdicts."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from hopperline.evaluate import intervals, verdicts
from hopperline.evaluate.verdicts import PASS, POOLED, SECTIONS, TOO_FEW, Comparison
from hopperline.records import FLOOR, PERPLEXITY, RANDOM, RECURS, SCRIPTED, Result

_WORTH_FINDING = 0.01
"""The difference that `tasks_needed` is reckoned for, where the one that was seen rounds to zero."""
_ROUNDING = 1e-12


class ResultSet:
    """The results on one set of tasks."""

    def __init__(self, results: Iterable[Result]) -> None:
        self.by_model: dict[str, dict[tuple[str, str], Result]] = defaultdict(dict)
        self.having: dict[str, set[tuple[str, str]]] = defaultdict(set)
        self._origins: dict[tuple[str, str], int] = {}
        numbers: dict[tuple[str, str, str], int] = {}
        self._programs: dict[tuple[str, str], int] = {}
        programs: dict[tuple[str, ...], int] = {}
        for result in results:
            key, origin = (result.suite, result.id), result.origin
            self.by_model[result.model][key] = result
            self._origins[key] = numbers.setdefault(origin.key, len(numbers))
            self._programs[key] = programs.setdefault(origin.key[: 2 if result.shares_program else 3], len(programs))
            for metric in result.metrics:
                self.having[metric].add(key)
        self.origins = len(numbers)
        self.tasks = len(self._origins)

    @property
    def main_metric(self) -> str:
        return next((metric for metric in (PASS, "reward") if metric in self.having), next(iter(self.having)))

    def describe(self) -> dict[str, Any]:
        scores: dict[str, dict[str, float]] = defaultdict(dict)
        bounds: dict[str, dict[str, list[float]]] = defaultdict(dict)
        for model, results in self.by_model.items():
            for metric, keys in self.having.items():
                # A score on some of the tasks, as the reference's where others have none, would mislead.
                if keys <= results.keys() and (shared := self._shared(metric, model)):
                    values = self._values(metric, model, shared)
                    found = self._estimate(metric, model, shared, values)
                    scores[model][metric] = found.value
                    if found.low is not None and found.high is not None:
                        least, most = (1.0, np.inf) if metric == PERPLEXITY else _range(values)
                        bounds[model][metric] = [max(found.low, least), min(found.high, most)]
        tasks = self.origins if PERPLEXITY in self.having else self.tasks
        counted = {metric: len(keys) for metric, keys in self.having.items()}
        head = {"tasks": tasks, "origins": self.origins, "metric": self.main_metric, "counted": counted}
        return {**head, "scores": dict(scores), "intervals": dict(bounds)}

    def compare(self, metric: str, before: str, after: str) -> Comparison | None:
        """On the tasks that both models have the metric for, if there are any."""
        if not (shared := self._shared(metric, before, after)):
            return None
        old, new = (self._values(metric, model, shared) for model in (before, after))
        found = self._estimate(metric, after, shared, new, old)
        gains = (new - old) * verdicts.direction(metric)
        row = {
            "metric": metric, "before": before, "after": after,
            "difference": found.value, "low": found.low, "high": found.high,
            "tasks": len(shared), "origins": found.origins,
            "gained": int((gains > _ROUNDING).sum()), "lost": int((gains < -_ROUNDING).sum()),
            "verdict": verdicts.verdict(metric, found.low, found.high, found.origins),
            "tasks_needed": None, "needed_for": None,
        }  # fmt: skip
        scale = float(np.exp(old.mean())) if metric == PERPLEXITY else max(1.0, abs(float(old.mean())))
        fewest, bounds = verdicts.fewest_origins(metric), [it for it in (found.low, found.high) if it is not None]
        row["negligible"] = found.origins >= fewest and max(map(abs, bounds)) < verdicts.NEGLIGIBLE * scale
        row["large"] = abs(found.value) >= verdicts.LARGE * scale
        if row["verdict"] == TOO_FEW:
            size = abs(found.value) if round(found.value, 3) else _WORTH_FINDING * scale
            variance = found.variance * len(shared)
            if np.isin([old, new], (0, 1)).all():  # such scores cannot differ by `size` with less variance than this
                variance = max(variance, size * (1 - size))
            row |= {
                "tasks_needed": verdicts.tasks_needed(size, variance, len(shared), found.origins, fewest),
                "needed_for": size,
            }
        return row

    def _shared(self, metric: str, *models: str) -> list[tuple[str, str]]:
        tables = [self.by_model.get(model, {}) for model in models]
        keys = self.having.get(metric, ())
        return sorted(key for key in keys if all(key in table and metric in table[key].metrics for table in tables))

    def _values(self, metric: str, model: str, keys: Sequence[tuple[str, str]]) -> intervals.Values:
        return np.array([self.by_model[model][key].metrics[metric] for key in keys])

    def _estimate(
        self,
        metric: str,
        model: str,
        keys: Sequence[tuple[str, str]],
        values: intervals.Values,
        less: intervals.Values | None = None,
    ) -> intervals.Estimate:
        origins = np.unique([self._origins[key] for key in keys], return_inverse=True)[1]
        if metric == PERPLEXITY:
            tokens = np.array([float(self.by_model[model][key].weight) for key in keys])
            return intervals.perplexity(values, tokens, origins, less)
        differences, programs = values if less is None else values - less, [self._programs[key] for key in keys]
        by_origin = intervals.mean(differences, origins)
        return intervals.widen(by_origin, intervals.mean(differences, np.unique(programs, return_inverse=True)[1]))


def _range(values: intervals.Values) -> tuple[float, float]:
    return (0.0, 1.0) if values.min() >= 0 and values.max() <= 1 else (-np.inf, np.inf)


def group_results(
    results: Iterable[Result], pools: Mapping[str, Collection[str]], checks: Collection[str]
) -> dict[str, dict[str, ResultSet]]:
    """For each of SECTIONS, the sets of tasks that are reported by themselves."""
    members: dict[str, dict[str, list[Result]]] = {section: defaultdict(list) for section in SECTIONS}
    members["pools"] |= {pool: [] for pool in (*pools, POOLED)}
    for result in results:
        members["checks" if result.suite in checks else "suites"][result.suite].append(result)
        for mark in result.marks:
            members["subsets"][f"{result.suite}/{mark}"].append(result)
        if result.suite not in (PERPLEXITY, *checks) and RECURS not in result.marks:
            for pool in (POOLED, *(pool for pool, suites in pools.items() if result.suite in suites)):
                members["pools"][pool].append(result)
    return {
        section: {name: ResultSet(rows) for name, rows in sets.items() if rows} for section, sets in members.items()
    }


def summarise(
    results: Iterable[Result],
    models: Sequence[str],
    others: Sequence[str] = (),
    pools: Mapping[str, Collection[str]] | None = None,
    checks: Collection[str] = (),
    best: str | None = None,
) -> dict[str, Any]:
    """`models` are the run's own, in order. Each of `others` is compared with the last, and with `best`."""
    best = best or models[-1]
    pools = pools or {}
    sections = group_results(results := list(results), pools, checks)
    described = {section: {name: each.describe() for name, each in sets.items()} for section, sets in sections.items()}
    for name, pool in described["pools"].items():
        pool["suites"] = [suite for suite in pools.get(name, described["suites"]) if suite in described["suites"]]
        pool["suites"] = [suite for suite in pool["suites"] if suite != PERPLEXITY]
    rivals = [
        *((each, models[-1]) for each in (models[0], *others)),
        *((each, best) for each in (models[0], RANDOM, SCRIPTED, *others)),
    ]
    rivals = [(before, after) for before, after in rivals if before != after]
    comparisons = [
        {"suite": name, **row}
        for sets in sections.values()
        for name, result_set in sets.items()
        for metric in result_set.having
        for before, after in dict.fromkeys([*pairwise(filter(result_set.by_model.get, models)), *rivals])
        if before != SCRIPTED or len(result_set.by_model.get(SCRIPTED, ())) == result_set.tasks
        if (row := result_set.compare(metric, before, after))
    ]
    return {
        "models": list(models),
        "best": best,
        "others": list(others),
        "headline": next(iter(described["pools"] or described["suites"])),
        **described,
        "comparisons": comparisons,
        "cut_off": {name: sum(it.cut_off for it in results if it.model == name) for name in (*models, *others)},
        "warnings": list(_find_beaten_by_empty(described, [*models, *others])),
    }


def choose_best(results: Iterable[Result], models: Sequence[str]) -> tuple[str, dict[str, dict[str, float]]]:
    """The model that passes most of these tasks, and each one's scores. A tie goes by reward, then to the later."""
    scores = ResultSet(results).describe()["scores"] if (results := list(results)) else {}
    shown = {
        name: {metric: each[metric] for metric in (PASS, "reward") if metric in each} for name, each in scores.items()
    }
    return max(reversed(models), key=lambda name: list(shown.get(name, {}).values())), shown


def _find_beaten_by_empty(
    described: Mapping[str, Mapping[str, Any]], models: Sequence[str]
) -> Iterator[dict[str, Any]]:
    for sets in described.values():
        for name, each in sets.items():
            for metric, floor in each["scores"].get(FLOOR, {}).items():
                scores = {model: each["scores"].get(model, {}).get(metric, floor) for model in models}
                sign = verdicts.direction(metric)
                if beaten := [model for model, score in scores.items() if (floor - score) * sign > _ROUNDING]:
                    yield {"suite": name, "metric": metric, "beaten_by_empty": beaten}
