"""The kernel of an evolution equation, as learned from snapshots."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from surestat._core.reporting.guarantee import Guarantee
from surestat._core.reporting.summary import Summary, format_number
from surestat._core.types import Floats
from surestat.operators._design.operator import Operator
from surestat.operators._design.passes import apply_kernel
from surestat.operators._dynamics.continuum import OtherAggregation
from surestat.operators._dynamics.fit import FittedDynamics
from surestat.operators._dynamics.spikes import Spike
from surestat.operators._input.records import Stack
from surestat.operators._input.snapshots import to_fields
from surestat.operators._report import wording
from surestat.operators._report.diagnostics import Trace
from surestat.operators._report.estimate import KernelEstimate
from surestat.operators._report.identifiability import Identifiability

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PREMISES = (
    "that the snapshots solve the equation on this grid, that the lags span the kernel, and that "
    "the noise is an error of measurement, independent between snapshots and between distant points"
)


@dataclass(frozen=True, eq=False, repr=False)
class DynamicsFit(KernelEstimate):
    """The kernel phi of ``d^order u / dt^order = R_phi[u]``.

    Attributes
    ----------
    kernel, stderr, lags, identifiability
        As for `KernelFit`, whose bands, covariance and table it has too.
    order, dt
        The order of the derivative, and the time between snapshots.
    noise_sd
        The estimated standard deviation of the noise in the snapshots.
    misfit
        What the equation leaves unexplained beyond that noise, as a share of the change.
    snapshots, trajectories
        How many snapshots were fitted, in how many unbroken runs.
    left_out
        The values taken for faults, each with its `trajectory`, `snapshot`, `point` and `value`.
    """

    order: int
    dt: float
    noise_sd: float
    misfit: float
    snapshots: int
    trajectories: int
    left_out: tuple[Spike, ...]
    _fitted: FittedDynamics

    def predict(self, u: Any) -> Floats:
        """Return the derivative R_phi[u] for one snapshot or an array of them, in their shape."""
        fields = to_fields(u, self.operator._dimensions)
        (rates,) = apply_kernel(self._fitted.operator, self.kernel, [Stack((fields,), fields)])
        return rates.reshape(np.shape(u))

    def summary(self) -> Summary:
        """Return how well the kernel is known, some of its values, and the noise."""
        if (peak := self._peak(0)) is None:
            answer = f"The snapshots show no clear kernel for {self._derivative}."
        else:
            weights = self.identifiability.exploration
            spread = float(np.sqrt(weights @ self.stderr**2 / (weights @ self.kernel**2)))
            answer = (
                f"The kernel for {self._derivative} peaks at lag {peak} (a distance of "
                f"{format_number(peak * self.operator.dx)}), and its standard error is "
                f"{format_number(100 * spread, 2)}% of its size."
            )
        runs = f"{self.trajectories:,} trajector{'ies' if self.trajectories > 1 else 'y'}"
        notes = [
            f"{self.operator!r} on {self.snapshots:,} snapshots of {runs}, "
            f"{format_number(self.dt)} apart. Their noise has a standard deviation of about "
            f"{format_number(self.noise_sd, 2)}. Beyond that noise the equation misses "
            f"{self.misfit:.1%} of their change.",
            self.identifiability.words(),
        ]
        if isinstance(other := self._fitted.operator, OtherAggregation):
            notes[0] += f" {other.slopes} fit them better than plain central ones, and are used."
        if self._fitted.stepping:
            steps = "Euler" if self.order == 1 else "leapfrog"
            notes[0] += f" They follow {steps} steps rather than continuous time, as does the fit."
        if self.left_out:
            notes.insert(0, wording.spikes(self.left_out))
        if self._is_alive_at_the_last_lag():
            notes.append("The kernel has not died out at the last lag; try more lags.")
        answer = f"{wording.doubts(self._fitted.doubts)} {answer}".lstrip()
        tables = [self._values(0, "Kernel")]
        return Summary("The kernel of an evolution equation", answer, self.guarantee, tables, notes)

    def plot(self) -> "Figure":
        """Draw the kernel, and the observed and fitted derivative, averaged over the first run."""
        from surestat.operators._report.plot import plot_fit

        observed, fitted = self._fitted.observed, self._fitted.fitted
        points = np.arange(len(observed), dtype=float)
        trace = Trace(self._derivative, "point", False, points, observed, fitted, len(points))
        return plot_fit({"u": self._curve(0)}, {}, trace, "lag")

    @property
    def _derivative(self) -> str:
        return "du/dt" if self.order == 1 else "d2u/dt2"


def to_dynamics_result(
    fitted: FittedDynamics, operator: Operator, trajectories: list[Floats], dt: float, order: int
) -> DynamicsFit:
    """Return the result that reports a fitted equation."""
    estimate, snapshots = fitted.estimate, sum(map(len, trajectories))
    scale = operator._cell / snapshots / dt ** (2 * order)
    return DynamicsFit(
        kernel=estimate.kernel,
        lags=np.array(fitted.lags),
        stderr=estimate.stderr,
        inputs=("u",),
        operator=operator,
        method="evidence",
        identifiability=Identifiability(
            fitted.lags, ("u",), fitted.raw, scale, fitted.whitened, estimate
        ),
        guarantee=_guarantee(" ".join(fitted.doubts)),
        order=order,
        dt=dt,
        noise_sd=fitted.noise_sd,
        misfit=fitted.misfit,
        snapshots=snapshots,
        trajectories=len(trajectories),
        left_out=fitted.left_out,
        _fitted=fitted,
    )


def _guarantee(doubt: str) -> Guarantee:
    if doubt:
        return Guarantee("none", f"{doubt} The bands may be too narrow: they assume {_PREMISES}.")
    return Guarantee(
        "credible",
        "The band holds about its level on average over a prior of smooth kernels with a few "
        "breaks, not at every lag of every kernel. It rests on a normal approximation to the "
        f"estimating equations, and assumes {_PREMISES}.",
    )
