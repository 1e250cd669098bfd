"""Ridge regression at a penalty that is settled before the new row arrives."""

from collections.abc import Sequence

import numpy as np

from surestat._core.execution.threads import blocks
from surestat._core.types import Floats
from surestat.conformal._ridge.scores import Scores
from surestat.conformal._ridge.spectrum import Spectrum
from surestat.conformal._sets.ranks import conformal_pvalue, conformal_rank
from surestat.conformal._sets.sets import Sets


class RidgeSolver:
    """What the ridge solvers share: the fit to the training rows at the penalty `alpha`."""

    def __init__(self, spectrum: Spectrum, alpha: float) -> None:
        self.spectrum, self.alpha = spectrum, alpha
        self.scored: int | None = spectrum.scored
        self.block_rows = spectrum.space.block_rows
        self._weights = spectrum.weights(np.array([alpha]))[:, 0]

    @property
    def coef(self) -> Floats:
        """The coefficients of the columns. A kernel has none, and raises `AttributeError`."""
        return self.spectrum.space.to_columns(self._weights)  # type: ignore[attr-defined]

    @property
    def intercept(self) -> float:
        """The prediction where every column is zero."""
        return float(self.points(np.zeros((1, len(self.coef))))[0])

    def points(self, X: Floats) -> Floats:
        """Return the predictions, (m,)."""
        return self.spectrum.mean + self.spectrum.space.predict(X, self._weights)

    def _ranks(self, levels: Sequence[float]) -> list[int]:
        return [conformal_rank(level, self.spectrum.scored) for level in levels]


class FixedRidge(RidgeSolver):
    """Full conformal sets at one penalty, for the score of this `power`."""

    def __init__(self, spectrum: Spectrum, alpha: float, power: int) -> None:
        super().__init__(spectrum, alpha)
        self._power = power
        self._fits = spectrum.fits(np.array([alpha]))

    def sets(self, X: Floats, levels: Sequence[float]) -> list[Sets]:
        """Return the sets at each level."""
        return self._scores(X).sets(self._ranks(levels))

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Return the p-values, (m,)."""
        return self._scores(X).pvalues(y)

    def _scores(self, X: Floats) -> Scores:
        new, rows = self.spectrum.space.project(X), np.arange(len(X))
        return Scores(self.spectrum, self._fits, self._power, new, rows, np.zeros_like(rows))


class ResidualQuantile(RidgeSolver):
    """The prediction plus or minus a quantile of the training rows' own absolute residuals."""

    def __init__(self, spectrum: Spectrum, alpha: float) -> None:
        super().__init__(spectrum, alpha)
        self.scored = None
        self._sizes = np.sort(np.abs(spectrum.residuals(np.array([alpha]))[0]))

    def sets(self, X: Floats, levels: Sequence[float]) -> list[Sets]:
        """Return the intervals that hold at least these shares of the residuals."""
        points = self.points(X)
        radii = self._sizes[[conformal_rank(level, len(self._sizes) - 1) - 1 for level in levels]]
        return [Sets.from_intervals(points - radius, points + radius) for radius in radii]

    def pvalues(self, X: Floats, y: Floats) -> Floats:
        """Return the share of the residuals that are at least as large as each new one."""
        n = len(self._sizes)
        count = n - self._sizes.searchsorted(np.abs(y - self.points(X)))
        return conformal_pvalue(count - 1, n - 1)


def best_by_leave_one_out(spectrum: Spectrum, alphas: Floats) -> float:
    """Return the penalty with the least squared leave-one-out error on the training rows."""
    errors = np.zeros(len(alphas))
    for rows in blocks(spectrum.rows, 1024):
        held_out = spectrum.residuals(alphas, rows) / spectrum.one_minus_leverage(alphas, rows)
        errors += np.square(held_out).sum(axis=1)
    return float(alphas[np.argmin(errors)])
