"""Autoregressive noise: its fit to residuals, and the filter that makes rows independent.

Long runs of consecutive rows get AR(p) noise. Scattered rows get continuous-time AR(1) noise,
whose correlation across a gap of d steps is ``coefficient ** d``. Either is fitted from products of
the residuals that add up over blocks, and competes with white noise by BIC (Schwarz, 1978).

Filtered noise has almost no power in its stop band. No autoregression of finite order follows it
there, and the weight that whitening would put on those frequencies magnifies every other flaw of
the model. So the noise is taken to have a small white floor as well.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from surestat._core.types import Floats, Integers, Mask

# The first look at the residuals tries the low orders only, which is cheap and tells white noise.
LOW_ORDER = 8
_ORDERS = (*range(1, LOW_ORDER + 1), 10, 12, 16, 20, 26, 32, 48, 64)
# The white floor, as a share of the variance of the noise. A random walk has a large variance and
# no stop band, so the floor is also held under a share of the variance of one step.
_FLOOR, _FLOOR_OF_STEP = 1e-4, 1e-2
_MAX_GAP = 4096


@dataclass(frozen=True)
class Noise:
    """A model of the noise in f.

    Attributes
    ----------
    kind
        ``"white"``, ``"autoregressive"`` or ``"continuous"`` (continuous-time AR(1)). The shared
        fit of `learn_kernels` has ``"stationary"``: noise of any spectrum.
    coefficients
        The weights of the previous errors; for ``"continuous"``, the correlation over one step.
    """

    kind: Literal["white", "autoregressive", "continuous", "stationary"] = "white"
    coefficients: tuple[float, ...] = ()
    # The variance that the white floor adds to a whitened row.
    _floor: float = field(default=0.0, repr=False, compare=False)

    def __str__(self) -> str:
        if self.kind == "continuous":
            return "continuous-time AR(1)"
        return f"AR({len(self.coefficients)})" if self.coefficients else self.kind

    @property
    def taps(self) -> Floats:
        """The whitening filter for consecutive rows, newest first."""
        return np.array([1.0, *np.negative(self.coefficients)])

    @property
    def _memory(self) -> float:
        """The mean delay, in steps, with which a shock shows in the noise."""
        delay = np.arange(1, len(self.coefficients) + 1) @ np.array(self.coefficients)
        return float(delay / self.taps.sum()) if self.taps.sum() > 0 else np.inf

    def weights(self, gaps: Floats) -> Floats:
        """Return the weights of each row and its predecessors in its whitened form.

        `gaps` holds each row's distance from the one before, and infinity at the start of a
        record. A row that lacks the predecessors which it needs gets zeros.
        """
        if self.kind == "continuous":
            carried = self.coefficients[0] ** gaps
            weights = np.column_stack([np.ones_like(carried), -carried])
            return weights / np.sqrt(1 - carried**2)[:, None]
        return np.outer(self._has_history(gaps), self.taps)

    def whiten(self, values: Floats, gaps: Floats) -> Floats:
        """Return the whitened form of each row of `values`, (series, observed rows)."""
        if not self.coefficients:
            return values
        if self.kind == "continuous":
            own, before = self.weights(gaps).T
            return own * values + before * np.roll(values, 1, axis=-1)
        return _convolved(values, self.taps) * self._has_history(gaps)

    def whiten_transposed(self, whitened: Floats, gaps: Floats) -> Floats:
        """Apply the transpose of `whiten` to values that came from it."""
        if not self.coefficients:
            return whitened
        if self.kind == "continuous":
            own, before = self.weights(gaps).T
            return own * whitened + np.roll(before * whitened, -1, axis=-1)
        return _convolved(whitened[:, ::-1], self.taps)[:, ::-1]

    def constant(self, gaps: Floats) -> Floats:
        """Return the intercept's whitened column, over `_level_gain` so that it cannot vanish."""
        if self.kind == "continuous":
            return self.weights(gaps).sum(axis=1)
        return self._has_history(gaps).astype(float)

    @property
    def _level_gain(self) -> float:
        """The multiple of `constant` that whitening makes of a column of ones."""
        return 1.0 if self.kind == "continuous" else float(self.taps.sum())

    def _has_history(self, gaps: Floats) -> Mask:
        position = np.arange(len(gaps))
        history = position - np.maximum.accumulate(np.where(gaps > 1, position, 0))
        return history >= len(self.coefficients)


WHITE = Noise()


def _convolved(values: Floats, taps: Floats) -> Floats:
    return np.array([np.convolve(line, taps)[: len(line)] for line in values])


def highest_order(rows: int, runs: int) -> int:
    """Return the highest order worth trying: each run loses that many rows to the filter."""
    affordable = [order for order in _ORDERS if order <= min(rows / runs / 6, rows / 20)]
    return max([LOW_ORDER, *affordable])


@dataclass(frozen=True, eq=False)
class LaggedProducts:
    """Inner products of the residuals and their last few values, over `rows` rows."""

    rows: int
    gram: Floats

    @classmethod
    def of(cls, residuals: Floats, starts: Integers, order: int = LOW_ORDER) -> "LaggedProducts":
        """Sum over the observed residuals, given where each run of consecutive ones starts."""
        ends = np.append(starts, len(residuals))[1:]
        early = starts[:, None] + np.arange(order)
        early = early[early < ends[:, None]]
        # Over every window of the padded residuals the sums are Toeplitz. Then take out those
        # that reach back beyond their run, or past the last residual.
        padded, lags = np.pad(residuals, order), np.arange(order + 1)
        # Between two vectors, dot lets other threads run and @ does not.
        products = np.array([padded[lag:].dot(padded[: len(padded) - lag]) for lag in lags])
        unfit = np.append(early, len(residuals) + lags[:-1])
        windows = padded[unfit[:, None] + lags[::-1]]
        gram = products[np.abs(lags[:, None] - lags)] - windows.T @ windows
        return cls(len(residuals) - len(early), gram)

    def __add__(self, other: "LaggedProducts") -> "LaggedProducts":
        return LaggedProducts(self.rows + other.rows, self.gram + other.gram)

    def candidates(self) -> list[Noise]:
        """Return the least squares fit of each order."""
        orders = [order for order in _ORDERS if order <= min(len(self.gram) - 1, self.rows // 10)]
        gram, found = self._floored(), []
        for past in (slice(1, order + 1) for order in orders):
            fit = np.linalg.solve(gram[past, past], gram[past, 0])
            floor = self._floor() / self.rows * (1 + fit @ fit)
            found.append(Noise("autoregressive", tuple(fit.tolist()), float(floor)))
        return found

    def deviance(self, noise: Noise) -> float:
        """Return minus twice the log likelihood, up to a constant."""
        taps = noise.taps
        variance = taps @ self._floored()[: len(taps), : len(taps)] @ taps
        return self.rows * np.log(variance / self.gram[0, 0])

    def _floored(self) -> Floats:
        return self.gram + self._floor() * np.eye(len(self.gram))

    def _floor(self) -> float:
        energy, steps = self.gram[0, 0], self.gram[0, 0] - 2 * self.gram[0, 1] + self.gram[1, 1]
        return float(np.clip(_FLOOR_OF_STEP * steps, 1e-12 * energy, _FLOOR * energy))


@dataclass(frozen=True, eq=False)
class GapProducts:
    """For each length of gap: the count, and the sums of e**2, e * before and before**2.

    Column 0 holds the rows with no predecessor in reach.
    """

    table: Floats

    @classmethod
    def of(cls, residuals: Floats, gaps: Floats) -> "GapProducts":
        """Sum over the observed residuals, given their distances from the ones before."""
        bins = np.where(gaps < _MAX_GAP, gaps, 0).astype(np.intp)
        before = np.roll(residuals, 1)
        terms = (None, residuals**2, residuals * before, before**2)
        return cls(np.array([np.bincount(bins, term, _MAX_GAP) for term in terms]))

    @property
    def rows(self) -> int:
        """The number of residuals."""
        return int(self.table[0].sum())

    def __add__(self, other: "GapProducts") -> "GapProducts":
        return GapProducts(self.table + other.table)

    def candidates(self) -> list[Noise]:
        """Return a fine lattice of memories, from a fifth of a step to 100,000 steps."""
        memories = np.geomspace(0.2, 1e5, 160)
        return [Noise("continuous", (value,)) for value in np.exp(-1 / memories).tolist()]

    def deviance(self, noise: Noise) -> float:
        """Return minus twice the log likelihood, up to a constant."""
        gaps = np.flatnonzero(self.table[0])
        count, now, mixed, before = self.table[:, gaps]
        carried = np.where(gaps > 0, sum(noise.coefficients) ** gaps, 0.0)
        fresh = 1 - carried**2
        left = ((now - 2 * carried * mixed + carried**2 * before) / fresh).sum() / now.sum()
        return self.rows * np.log(max(left, 1e-12)) + count @ np.log(fresh)


def better_noise(products: LaggedProducts | GapProducts, current: Noise) -> Noise | None:
    """Return the noise model of least BIC, or None if it is no real gain on `current`."""

    def bic(noise: Noise) -> float:
        return products.deviance(noise) + len(noise.coefficients) * np.log(products.rows)

    best = min([current, WHITE, *products.candidates()], key=bic)
    return best if bic(best) < bic(current) - 1 else None
