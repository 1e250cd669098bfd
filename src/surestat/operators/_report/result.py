"""A learned kernel, with its bands and predictions."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import TYPE_CHECKING, Any

import numpy as np

from surestat._core.checks import check_probability, listing
from surestat._core.data.partitions import Partitions
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.result import Result
from surestat._core.reporting.summary import Summary, Table, format_number
from surestat._core.types import Floats, Integers
from surestat.operators._design.operator import Operator
from surestat.operators._estimators.spectrum import flat_kernel
from surestat.operators._input.new_rows import for_new_rows
from surestat.operators._input.records import ROW, Records
from surestat.operators._model.fitted import FittedKernel
from surestat.operators._noise.autoregression import Noise
from surestat.operators._report.guarantees import guarantee
from surestat.operators._report.identifiability import Identifiability

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LAGS_SHOWN = 16


@dataclass(frozen=True, eq=False, repr=False)
class KernelFit(Result):
    """The kernel of an operator, as learned from records.

    Attributes
    ----------
    kernel, stderr
        The estimate and its posterior standard deviation: (lags,), or (inputs, lags) for several.
    lags
        The lags, in steps of the grid.
    step
        What a step is in a table, such as "1 day of 'date'", or "1 row" without a time column.
    intercept
        The constant level of f, or 0 if none was fitted.
    inputs, output
        Their names.
    dimension
        The number of modes, for the methods ``"tlse"`` and ``"cutoff"``.
    noise
        The noise model that the fit and the bands allow for.
    residual_sd, r_squared
        The size of the residuals, and the share of the fitted output that is explained.
    rows, records
        How many output points were fitted, in how many records.
    identifiability
        What the data can and cannot tell.
    """

    kernel: Floats
    lags: Integers
    step: str | None
    stderr: Floats
    intercept: float
    inputs: tuple[Hashable, ...]
    output: Hashable
    operator: Operator
    method: str
    dimension: int | None
    noise: Noise
    residual_sd: float
    r_squared: float
    rows: int
    records: int
    identifiability: Identifiability
    guarantee: Guarantee
    _fitted: FittedKernel
    _names: Records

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
        blurred = self.identifiability.resolution @ flat_kernel(kernel, self.kernel)
        return blurred.reshape(self.kernel.shape)

    def relative_error(self, kernel: Any) -> float:
        """Return the distance from a known kernel in L2(rho), as a share of that kernel's norm."""
        known, weights = flat_kernel(kernel, self.kernel), self.identifiability.exploration
        return float(np.sqrt(weights @ (self.kernel.ravel() - known) ** 2 / (weights @ known**2)))

    def predict(self, u: Any, covariates: Any = None) -> Any:
        """Return the output for the inputs `u`, in their shape; NaN where the stencil has a gap."""
        return for_new_rows(
            self._fitted.predict, self._names, self.operator._dimensions, u, covariates
        )

    def to_table(self, confidence_level: float = 0.95) -> dict[str, Any]:
        """Return columns for a frame, with one row for each input and lag."""
        ends = (*self.band(confidence_level), *self.resolved_band(confidence_level))
        names = ("lower", "upper", "resolved_lower", "resolved_upper")
        return {
            "input": [str(name) for name in self.inputs for _ in self.lags],
            "lag": np.tile(self.lags, len(self.inputs)),
            "kernel": self.kernel.ravel(),
        } | {name: end.ravel() for name, end in zip(names, ends, strict=True)}

    def summary(self) -> Summary:
        """Return where the kernel peaks, some of its values, and what the data identify."""
        fitted = (
            f"{self.operator!r} by the method {self.method!r}, on {self.rows:,} points of "
            f"{self.records:,} record{'s' * (self.records > 1)}. The intercept is "
            f"{format_number(self.intercept)}, and the residuals have a standard deviation of "
            f"{format_number(self.residual_sd)} ({self.noise} noise)."
        )
        tables = [self._values(i) for i in range(len(self.inputs))]
        if self.step == ROW:
            fitted += " No time column was used: the rows were taken in order, one lag apart."
        elif self.step is not None:
            fitted += f" One lag is {self.step}; the rows were put in that order, with gaps kept."
        notes = [fitted, self.identifiability.words()]
        last, peak = np.abs(self.kernel[..., -1]), np.abs(self.kernel).max(axis=-1)
        if len(self.lags) > 1 and (last > np.maximum(3 * self.stderr[..., -1], peak / 10)).any():
            notes.append("The kernel has not died out at the last lag; try more lags.")
        return Summary("The kernel of an operator", self._answer(), self.guarantee, tables, notes)

    def plot(self) -> "Figure":
        """Draw each kernel with its bands, and what the data can identify."""
        from surestat.operators._report.plot import KernelCurves, plot_fit

        curves = np.atleast_2d(self.kernel, *self.band(), *self.resolved_band())
        return plot_fit(KernelCurves(self.output, *curves), self.identifiability._curves())

    def _around(self, spread: Floats, confidence_level: float) -> tuple[Floats, Floats]:
        level = check_probability("confidence_level", confidence_level)
        half_width = NormalDist().inv_cdf((1 + level) / 2) * spread
        return self.kernel - half_width, self.kernel + half_width

    def _answer(self) -> str:
        kernels, errors = np.atleast_2d(self.kernel, self.stderr)
        clear = np.abs(kernels) > 2 * errors
        if not clear.any():
            return (
                f"The data show no clear response of {self.output!r} to {listing(self.inputs)}: "
                "the kernel is within two standard errors of zero at every lag."
            )
        peaks = [
            f"to {name!r} peaks at lag {self.lags[np.abs(kernel * sure).argmax()]}"
            if sure.any()
            else f"to {name!r} is unclear"
            for name, kernel, sure in zip(self.inputs[:3], kernels, clear, strict=False)
        ]
        return (
            f"The response of {self.output!r} {', and '.join(peaks)}; the fit explains "
            f"{self.r_squared:.1%} of its variation."
        )

    def _values(self, index: int) -> Table:
        columns = [values[index] for values in np.atleast_2d(self.kernel, *self.band())]
        spread = np.linspace(0, len(self.lags) - 1, _LAGS_SHOWN).round().astype(int)
        shown = np.union1d(spread, np.abs(columns[0]).argmax())
        rows = [(int(self.lags[i]), *(column[i] for column in columns)) for i in shown]
        some = f", at {len(shown)} of {len(self.lags):,} lags" * (len(shown) < len(self.lags))
        title = f"Kernel of {self.inputs[index]!r} with its 95% band{some}"
        return Table(title, ("lag", "kernel", "lower", "upper"), rows)


def to_result(fitted: FittedKernel, records: Records) -> KernelFit:
    """Return the result that reports a fitted model."""
    estimate, raw, inputs = fitted.estimate, fitted.raw, fitted.inputs
    shape = (len(inputs), -1) if len(inputs) > 1 else (-1,)
    scale = fitted.operator._cell / fitted.records
    doubt = " ".join(fitted.doubts)
    return KernelFit(
        kernel=estimate.kernel.reshape(shape),
        lags=np.array(fitted.lags),
        step=fitted.step,
        stderr=estimate.stderr.reshape(shape),
        intercept=fitted.intercept,
        inputs=inputs,
        output=fitted.output,
        operator=fitted.operator,
        method=fitted.method,
        dimension=estimate.dimension,
        noise=fitted.noise,
        residual_sd=fitted.residual_sd,
        r_squared=fitted.r_squared,
        rows=fitted.rows,
        records=fitted.records,
        identifiability=Identifiability(fitted.lags, inputs, raw, scale, fitted.whitened, estimate),
        guarantee=guarantee(fitted.method, fitted.noise, proven=fitted.proven, doubt=doubt),
        _fitted=fitted,
        _names=replace(records, pieces=Partitions([])),
    )
