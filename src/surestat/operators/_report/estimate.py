"""What every learned kernel offers: its values, its bands and its covariance."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Table
from surestat._core.types import Floats, Integers
from surestat.operators._design.operator import Operator
from surestat.operators._estimators.spectrum import flat_kernel
from surestat.operators._report.identifiability import Identifiability
from surestat.operators._report.responses import Curve, normal_quantile

_LAGS_SHOWN = 16


@dataclass(frozen=True, eq=False, repr=False)
class KernelEstimate(Result):
    """A kernel with its uncertainty.

    Attributes
    ----------
    kernel, stderr
        The estimate and its posterior standard deviation: (lags,), or (inputs, lags) for several.
    lags
        The lags, in steps of the grid.
    inputs
        The names of the inputs.
    operator, method
        What was fitted, and by which estimator.
    identifiability
        What the data can and cannot tell.
    """

    kernel: Floats
    lags: Integers
    stderr: Floats
    inputs: tuple[Hashable, ...]
    operator: Operator
    method: str
    identifiability: Identifiability
    guarantee: Guarantee

    @property
    def covariance(self) -> Floats:
        """The posterior covariance of ``kernel.ravel()``, whose diagonal is ``stderr**2``."""
        return self.identifiability._covariance()

    def band(self, confidence_level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the low and high ends of the pointwise credible band for the kernel.

        Its level holds on average over the prior, and so over lags, but not at each sharp feature.
        """
        return self._around(self.stderr, confidence_level)

    def resolved_band(self, confidence_level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the pointwise confidence band for the resolved kernel, ``resolve(true kernel)``.

        It does not rest on the prior being right, but it treats the tuning as fixed.
        """
        spread = np.linalg.norm(self.identifiability._sampling_root, axis=1)
        return self._around(spread.reshape(self.kernel.shape), confidence_level)

    def resolve(self, kernel: Any) -> Floats:
        """Return a kernel as this fit would see it without noise: blurred by its resolution."""
        blurred = self.identifiability._resolve(flat_kernel(kernel, self.kernel))
        return blurred.reshape(self.kernel.shape)

    def relative_error(self, kernel: Any) -> float:
        """Return the distance from a known kernel in L2(rho), as a share of that kernel's norm."""
        known, weights = flat_kernel(kernel, self.kernel), self.identifiability.exploration
        return float(np.sqrt(weights @ (self.kernel.ravel() - known) ** 2 / (weights @ known**2)))

    def to_table(self, confidence_level: float = 0.95) -> dict[str, Any]:
        """Return columns for a frame, with one row for each input and lag."""
        ends = (*self.band(confidence_level), *self.resolved_band(confidence_level))
        names = ("lower", "upper", "resolved_lower", "resolved_upper")
        return {
            "input": [str(name) for name in self.inputs for _ in self.lags],
            "lag": np.tile(self.lags, len(self.inputs)),
            "kernel": self.kernel.ravel(),
        } | {name: end.ravel() for name, end in zip(names, ends, strict=True)}

    def _around(self, spread: Floats, confidence_level: float) -> tuple[Floats, Floats]:
        half_width = normal_quantile(confidence_level) * spread
        return self.kernel - half_width, self.kernel + half_width

    def _peak(self, index: int) -> int | None:
        """Return the lag of an input's largest value that is clearly not zero, if any is."""
        size, error = (np.abs(own[index]) for own in np.atleast_2d(self.kernel, self.stderr))
        clear = size > 2 * error
        return int(self.lags[(size * clear).argmax()]) if clear.any() else None

    def _is_alive_at_the_last_lag(self) -> bool:
        last, peak = np.abs(self.kernel[..., -1]), np.abs(self.kernel).max(axis=-1)
        clear = last > np.maximum(3 * self.stderr[..., -1], peak / 10)
        return len(self.lags) > 1 and bool(clear.any())

    def _values(self, index: int, title: str) -> Table:
        """Return some of an input's values with their band."""
        curve = self._curve(index)
        columns = (curve.value, curve.low, curve.high)
        spread = np.linspace(0, len(curve.lags) - 1, _LAGS_SHOWN).round().astype(int)
        shown = np.union1d(spread, np.abs(curve.value).argmax())
        rows = [(int(curve.lags[i]), *(column[i] for column in columns)) for i in shown]
        some = f", at {len(shown)} of {len(curve.lags):,} lags" * (len(shown) < len(curve.lags))
        return Table(f"{title} with its 95% band{some}", ("lag", "kernel", "lower", "upper"), rows)

    def _curve(self, index: int) -> Curve:
        """Return an input's kernel and band, on the lags that it has."""
        own = np.atleast_2d(self.stderr)[index] > 0
        own = own if own.any() else ~own
        columns = (values[index, own] for values in np.atleast_2d(self.kernel, *self.band()))
        return Curve(self.lags[own], *columns)
