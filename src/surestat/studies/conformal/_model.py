"""The paper's linear model, and what is recorded of one training set."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surestat._core.types import Floats
from surestat.studies import Lab

LEVEL = 0.9
Outcomes = dict[str, Floats]


@dataclass(frozen=True)
class Sample:
    """Training rows and new rows, with the true coefficients."""

    X: Floats
    y: Floats
    new_X: Floats
    new_y: Floats
    truth: Floats

    @classmethod
    def draw(cls, n: int, d: int, new_rows: int, rng: np.random.Generator) -> "Sample":
        """Draw the coefficients, and then the rows."""
        truth = rng.normal(size=d) / d**0.5
        X = rng.random((n + new_rows, 1)) * rng.standard_normal((n + new_rows, d))
        y = X @ truth + rng.normal(size=len(X))
        return cls(X[:n], y[:n], X[n:], y[n:], truth)

    def score(self, estimator: Any, new_rows: int | None = None) -> tuple[float, float]:
        """Return the share of new rows that a fitted estimator misses, and its mean width."""
        low, high = estimator.predict_interval(self.new_X[:new_rows], confidence_level=LEVEL).T
        y = self.new_y[:new_rows]
        return 1 - float(np.mean((low <= y) & (y <= high))), float(np.mean(high - low))

    def error(self, coefficients: Floats) -> float:
        """Return the distance of fitted coefficients from the true ones."""
        return float(np.linalg.norm(coefficients - self.truth))


def simulate(
    lab: Lab,
    name: str,
    trial: Callable[[Sample], dict[str, float]],
    shape: tuple[int, int],
    sets: int,
    new_rows: int,
) -> Outcomes:
    """Run a trial on `sets` training sets of this shape, and gather each figure that it returns."""
    outcomes = lab.replicate(
        "{}, n = {}, d = {}".format(name, *shape),
        lambda rng: trial(Sample.draw(*shape, new_rows, rng)),
        sets,
    )
    return {key: np.array([outcome[key] for outcome in outcomes]) for key in outcomes[0]}
