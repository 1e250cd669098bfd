"""Full conformal prediction for a Gaussian process on the scored rows' residuals.

Let r be the residuals from the learner's centre, of the scored rows and the new row, and S their
covariance under the learner's Gaussian process, given the fitting rows. Each row's centre is
corrected by what all the other rows' residuals predict for it. That treats the rows alike, so
coverage is exact, and the scored rows still improve the fit.

With P the inverse of S among the scored rows, a = P r, and k the new row's covariances with them,
the new row's correction is k'a. If d is its corrected residual, v = P k and s = S_new - k'v, then
the corrected residual of scored row i is

    (a_i - v_i d / s) / (P_ii + v_i^2 / s)

(Rasmussen and Williams, 2006, equation 5.12, on the bordered matrix). This is linear in d, so the
set is found exactly, with no refit. A residual corrects the others only up to a limit, so that an
outlier cannot spoil them; beyond the new row's limits the other scores stand still.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats, Integers
from surestat.conformal._calibration.ranking import members
from surestat.conformal._learners.regression import Forecast
from surestat.conformal._sets.ranks import conformal_pvalue, conformal_rank
from surestat.conformal._sets.sets import Pieces
from surestat.conformal._sets.sweep import sweep

# Tied scores count as at least as large. Rounding must not undo that, so they grow by this much.
TIE = 1e-7
# The stack leaves about this share of the variance that the Gaussian process alone would.
COVARIANCE_SHARE = 0.5
LIMIT = 3.0  # on a residual's effect, in distances to the 5% or 95% point


@dataclass(frozen=True)
class Scored:
    """The scored rows. `above` is the upper spread that their scores use."""

    forecast: Forecast
    residuals: Floats
    above: Floats
    groups: Integers


def score(residuals: Floats, below: Floats, above: Floats) -> Floats:
    """Return the size of each residual, in units of the spread on its own side."""
    return np.abs(residuals) / np.where(residuals < 0, below, above)


class LeaveOneOut:
    """Scores that move with the new row's value."""

    def __init__(self, scored: Scored) -> None:
        self._scored, forecast = scored, scored.forecast
        shared = COVARIANCE_SHARE * forecast.posterior.covariance(forecast.posterior)
        self._precision = np.linalg.inv(shared + np.eye(len(shared)))
        limited = scored.residuals.clip(-LIMIT * forecast.below, LIMIT * forecast.above)
        self._dual, self._excess = self._precision @ limited, scored.residuals - limited
        self._members = dict(members(scored.groups))

    def corrections(self, new: Forecast) -> Floats:
        """Return what the scored rows add to the new rows' centres."""
        return self._covariances(new) @ self._dual

    def pieces(self, new: Forecast, groups: Integers, levels: list[float]) -> list[Pieces]:
        """Return the corrected residuals that are in the sets, at each level."""
        found: list[list[Pieces]] = [[] for _ in levels]
        for rows, lines in self._lines(new, groups):
            count = lines.heights.shape[1]
            for parts, level in zip(found, levels, strict=True):
                if (rank := conformal_rank(level, count)) > count:
                    parts.append((rows, np.full(len(rows), -np.inf), np.full(len(rows), np.inf)))
                else:
                    parts += [(rows[own], low, high) for own, low, high in lines.pieces(rank)]
        return [tuple(map(np.concatenate, zip(*parts, strict=True))) for parts in found]  # type: ignore[misc]

    def pvalues(self, new: Forecast, groups: Integers, residuals: Floats, own: Floats) -> Floats:
        """Return the p-values of rows with these corrected `residuals` and their `own` scores."""
        found = np.empty(len(groups))
        for rows, lines in self._lines(new, groups):
            others = lines.scores(residuals[rows])
            at_least = np.count_nonzero(others >= own[rows, None], axis=1)
            found[rows] = conformal_pvalue(at_least, others.shape[1])
        return found

    def _covariances(self, new: Forecast) -> Floats:
        return COVARIANCE_SHARE * new.posterior.covariance(self._scored.forecast.posterior)

    def _lines(self, new: Forecast, groups: Integers) -> Iterator[tuple[Integers, "_Lines"]]:
        """Yield each group's new rows, and how its scored rows' residuals depend on theirs."""
        k = self._covariances(new)
        v = k @ self._precision
        variance = 1 + COVARIANCE_SHARE * new.posterior.variance() - np.einsum("ij,ij->i", k, v)
        gains = v / variance[:, None]
        diagonal = self._precision.diagonal() + v * gains
        heights, slopes = self._excess + self._dual / diagonal, gains / diagonal
        limits = LIMIT * np.array([-new.below, new.above]) - k @ self._dual
        for group, rows in members(groups):
            others = self._members.get(group, np.empty(0, dtype=int))
            yield (
                rows,
                _Lines(
                    heights[rows][:, others],
                    slopes[rows][:, others],
                    (self._scored.forecast.below[others], self._scored.above[others]),
                    (new.below[rows], new.above[rows]),
                    limits[:, rows],
                ),
            )


@dataclass(frozen=True)
class _Lines:
    """Scored row i has the residual ``heights[j, i] - slopes[j, i] d`` when new row j has d.

    That holds between the two `limits` of d. Each pair of spreads is (below, above).
    """

    heights: Floats
    slopes: Floats
    spreads: tuple[Floats, Floats]
    new_spreads: tuple[Floats, Floats]
    limits: Floats

    def scores(self, d: Floats) -> Floats:
        """Return the scored rows' scores when the new rows have the residuals `d`."""
        moved = self.heights - self.slopes * d.clip(*self.limits)[:, None]
        return score(moved, *self.spreads) + TIE

    def pieces(self, rank: int) -> Iterator[Pieces]:
        """Yield the values of d at which the new row's score has at most this `rank`."""
        (lowest, highest), (below, above) = self.limits, self.new_spreads
        for rows, low, high in self._while_moving(rank):
            yield rows, np.maximum(low, lowest[rows]), np.minimum(high, highest[rows])
        rows = np.arange(len(lowest))
        left, right = (np.sort(self.scores(limit))[:, rank - 1] for limit in self.limits)
        yield rows, -left * below, np.minimum(left * above, lowest)
        yield rows, np.maximum(-right * below, highest), right * above

    def _while_moving(self, rank: int) -> Iterator[Pieces]:
        """Yield the set as it would be without limits, on each side of d = 0.

        At new score t, a scored row's residual is `size - closing t` on its first side. It exits
        when that falls below t of its spreads, and returns if it crosses zero and outgrows t again.
        """
        negative, (below, above) = self.heights < 0, self.spreads
        near, far = (
            np.where(negative, 1 / below, 1 / above),
            np.where(negative, 1 / above, 1 / below),
        )
        size, closing = np.abs(self.heights), np.where(negative, -self.slopes, self.slopes)
        start, near, far_rate = size * near + TIE, closing * near, closing * far
        for step in (-self.new_spreads[0], self.new_spreads[1]):
            falling, rising = 1 + near * step[:, None], far_rate * step[:, None] - 1
            exits = np.divide(start, falling, out=np.full(size.shape, np.inf), where=falling > 0)
            returns = np.full(size.shape, np.inf)
            if (steep := (rising > 0) & (size < np.inf)).any():
                returns[steep] = (size[steep] * far[steep] - TIE) / rising[steep]
                returns[steep] = np.maximum(returns[steep], exits[steep])
            for rows, first, last in sweep(exits, returns, [rank]):
                ends = first * step[rows], last * step[rows]
                yield (rows, *ends) if step[0] > 0 else (rows, *ends[::-1])
