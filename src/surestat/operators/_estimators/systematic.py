"""A guard against systematic error, which the evidence would otherwise take for signal.

Random noise spreads over all rows, so a small residual proves that little of it lies in the span
of the design. A systematic error, such as that of a finite difference, lies mostly in that span,
where a wild kernel can fit it. The same priors are therefore scored once more on that span alone,
with the size of the noise left open.
"""

from collections.abc import Callable

import numpy as np

from surestat.operators._design.sums import Equations
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.moments import whitened_equations, whitening_matrix
from surestat.operators._estimators.spectrum import exploration_of

DOUBT = (
    "The output differs from the model by a small systematic error rather than by noise, so the "
    "kernel is only as sharp as that error allows. If f is a difference of snapshots of u, use "
    "learn_dynamics."
)

# A residual is suspect if it holds at most this share of the output's variance,
_SMALL = 0.05
# and whitening leaves at most this share of it, or it is this near to rounding.
_SMOOTH, _EXACT = 0.1, 1e-8
# The rows for which the whole residual stands, when it does not average out.
_RESIDUAL_ROWS = 2
# The span may hold more noise than the residual implies. Filtered noise does that too, so the sharp
# estimate must also be larger than the cautious one, or some of its standard errors apart.
_INFLATED, _WILD = 2.5, 1.5
_VERY_INFLATED, _APART = 10.0, 1.3


def guard_against_misfit(
    raw: Equations,
    whitened: Equations,
    estimate: Estimate,
    estimator: Callable[[Equations], Estimate],
) -> tuple[Equations, Estimate] | None:
    """Return a cautious estimate and its equations, if `estimate` has chased a systematic error."""
    residual = raw.residual(estimate.kernel)
    smooth = whitened.residual(estimate.kernel) / whitened.rows < _SMOOTH * residual / raw.rows
    if residual > _SMALL * raw.energy or not (smooth or residual < _EXACT * raw.energy):
        return None
    left_open = estimator(_in_span(whitened, averages_out=True))
    inflation = left_open.noise_variance / estimate.noise_variance
    if inflation < _INFLATED:
        return None
    equations = _in_span(raw, averages_out=False)
    cautious, weights = estimator(equations), exploration_of(raw.normal)
    wild = weights @ estimate.kernel**2 > _WILD**2 * (weights @ cautious.kernel**2)
    known = cautious.stderr > 0
    distance = np.mean(((estimate.kernel - cautious.kernel)[known] / cautious.stderr[known]) ** 2)
    return (
        (equations, cautious)
        if wild or (inflation > _VERY_INFLATED and distance > _APART**2)
        else None
    )


def _in_span(equations: Equations, *, averages_out: bool) -> Equations:
    """Return the equations of an orthonormal basis of the design, and `_RESIDUAL_ROWS` more."""
    whitening = whitening_matrix(equations.normal)
    moments = whitening @ equations.moment
    residual = float(equations.left_after(moments @ moments))
    energy = residual * _RESIDUAL_ROWS / equations.rows if averages_out else residual
    return whitened_equations(whitening @ equations.normal, moments, _RESIDUAL_ROWS, energy)
