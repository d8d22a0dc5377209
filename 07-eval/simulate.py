"""How often the intervals cover a known difference, and how often equal models are called different.

Run it for the table in docs/evaluation.md. test_intervals.py runs it with fewer trials.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from hopperline.evaluate import intervals, verdicts

SIZES = {
    "1": lambda chance, origins: np.full(origins, 1),
    "3": lambda chance, origins: np.full(origins, 3),
    "1 to 3": lambda chance, origins: chance.integers(1, 4, origins),
    "log-normal": lambda chance, origins: np.ceil(chance.lognormal(0.7, 1, origins)).astype(int),
    "1 to 3, or 20": lambda chance, origins: np.where(
        chance.random(origins) < 0.15, 20, chance.integers(1, 4, origins)
    ),
}
"""Tasks in an origin. The last is a pool of paragraphs and of shapes of exercise."""


@dataclass(frozen=True)
class Models:
    """Each one's log-odds of passing. An origin has a difficulty for both, and a further one for each."""

    before: float
    after: float
    graded: bool = False
    """Scores from 0 to 1, as rewards are, instead of passes."""

    def rates(self, chance, origins):
        shared = chance.normal(0, 1.5, origins)
        return [expit(skill + shared + chance.normal(0, 0.7, origins)) for skill in (self.before, self.after)]

    def true_rates(self):
        points, weights = np.polynomial.hermite_e.hermegauss(80)
        return [
            float(np.average(expit(skill + np.hypot(1.5, 0.7) * points), weights=weights))
            for skill in (self.before, self.after)
        ]


MODELS = {
    "equal": Models(0, 0),
    "equal, rare passes": Models(-4, -4),
    "a gain": Models(0, 1),
    "a gain near the ceiling": Models(2, 4),
    "a gain in rare passes": Models(-4, -3),
    "from none to rare passes": Models(-30, -4),
    "a gain in graded rewards": Models(-1, -0.7, graded=True),
}


def simulate(models, sizes, origins, trials):
    """The share of intervals that cover the truth, and of verdicts that say better or worse."""
    chance = np.random.default_rng(0)
    before, after = models.true_rates()
    covered = called = 0
    for _ in range(trials):
        labels = np.repeat(np.arange(origins), SIZES[sizes](chance, origins))
        old, new = (
            chance.beta(4 * rate[labels], 4 - 4 * rate[labels])
            if models.graded
            else chance.random(len(labels)) < rate[labels]
            for rate in models.rates(chance, origins)
        )
        found = intervals.mean(new.astype(float) - old, labels)
        covered += found.low <= after - before <= found.high
        called += verdicts.verdict("pass@1", found.low, found.high, found.origins) != verdicts.TOO_FEW
    return covered / trials, called / trials


if __name__ == "__main__":
    print("| Models | Scores |", " | ".join(SIZES), "|")
    for name, models in MODELS.items():
        cells = (f"{100 * simulate(models, sizes, 100, 10_000)[0]:.1f}" for sizes in SIZES)
        print(f"| {name} |", " to ".join(f"{rate:.2f}" for rate in models.true_rates()), "|", " | ".join(cells), "|")
    for origins in (10, 30, 100):
        worst = max(simulate(MODELS[name], sizes, origins, 4000)[1] for name in list(MODELS)[:2] for sizes in SIZES)
        print(f"With {origins} origins, equal models are called different at most {worst:.1%} of the time.")
