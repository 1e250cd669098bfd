"""What one pass over the residuals collects: all that the checks of the premises need."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surestat._core.types import Floats
from surestat.operators._design.blocks import Block
from surestat.operators._design.calendar_terms import Calendar
from surestat.operators._design.correlation import lagged_products
from surestat.operators._design.strips import LinearStrip
from surestat.operators._noise import cross_correlation as check
from surestat.operators._noise.autoregression import GapProducts, LaggedProducts, Noise
from surestat.operators._noise.cross_correlation import LEADS, CrossCorrelation
from surestat.operators._noise.spikes import may_hold_spikes


class Coefficients(NamedTuple):
    """The weights of the columns of X, of those of Z, and the constant level."""

    kernel: Floats
    unlagged: Floats
    intercept: float


class Checks(NamedTuple):
    """What to collect.

    `order` is the highest order of autoregression, or None for scattered rows. `horizon` counts the
    lags of the cross-correlation, from the kernel's first; 0 leaves it out.
    """

    order: int | None
    horizon: int


@dataclass(frozen=True, eq=False)
class ResidualSums:
    """The products for the noise model and for the cross-correlation, and any sign of spikes."""

    products: LaggedProducts | GapProducts
    cross: CrossCorrelation | None
    spiky: bool

    def __add__(self, other: "ResidualSums") -> "ResidualSums":
        cross = self.cross + other.cross if self.cross and other.cross else None
        products = self.products + other.products  # type: ignore[operator]
        return ResidualSums(products, cross, self.spiky or other.spiky)


def residual_sums(
    weights: Coefficients, calendar: Calendar | None, noise: Noise, checks: Checks, block: Block
) -> ResidualSums | None:
    """Return the sums of one block, or None if it has no rows. The kernel includes dx."""
    residuals = block.target[block.seen]
    if not len(residuals):
        return None
    residuals -= block.predict(weights.kernel)
    residuals -= weights.intercept
    if weights.unlagged.any():
        residuals -= weights.unlagged @ block.regressors(calendar)
    products: LaggedProducts | GapProducts
    if checks.order is None:
        products = GapProducts.of(residuals, block.gaps)
    else:
        products = LaggedProducts.of(residuals, block.run_starts, checks.order)
    cross = None
    if checks.horizon and isinstance(block, LinearStrip):
        whitened = noise.whiten(residuals[None], block.gaps)[0] if noise.coefficients else residuals
        cross = _cross_correlation(block, whitened, checks.horizon)
    return ResidualSums(products, cross, may_hold_spikes(residuals, block.record_starts))


def _cross_correlation(strip: LinearStrip, whitened: Floats, horizon: int) -> CrossCorrelation:
    signal = np.where(strip.missing, np.nan, strip.signal) if strip.missing.any() else strip.signal
    # Single precision halves the time, and a test statistic needs no more.
    earlier = horizon - strip.width
    fresh = np.zeros((len(signal), earlier + signal.shape[1]), np.float32)
    fresh[:, earlier:] = innovations = [check.innovations(line) for line in signal]
    series = check.clipped(whitened)
    size = np.sqrt(series.dot(series)) or 1.0
    on_grid = strip.on_grid((series / size).astype(np.float32)[None])
    products = lagged_products(on_grid, fresh, horizon + LEADS)[0, :, ::-1]
    variances = np.array([check.window_variances(line, horizon) for line in innovations])
    variances *= check.window_variances(on_grid[0], horizon) / check.widths(horizon)
    return CrossCorrelation(size * products.astype(float), size**2 * variances)
