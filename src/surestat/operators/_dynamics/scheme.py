"""The equations in time that a run of snapshots gives, and their instruments.

With y the snapshots and G the rows of the operator at each, an equation of order q reads

    D y = dt**q Q G phi + error,

where D takes q-th differences and Q integrates over the same steps. The noise in y enters both
sides, so least squares is biased. The estimating equations G' M (D y - dt**q Q G phi) = 0 are not,
if M D and M Q have zero diagonals: then no snapshot's noise ever meets itself. This is the idea of
jackknife instrumental variables (Angrist, Imbens and Krueger 1999). Our M is the nearest such
matrix to the weights of generalised least squares.

Snapshots from a simulator obey its own Q. Euler's steps, and the leapfrog's for order 2, take the
operator at one snapshot alone. A scheme's `stepping` is the share of that rule in Q: 0 for
continuous time, 1 for a single step between snapshots, and about 1 / m**q for m steps.
"""

from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats

# Q integrates a polynomial through this many more snapshots than the order, so its error falls as
# dt**6. Two fewer give the estimate of that error.
_EXTRA_NODES = 5
# Differences of this order hold little of a smooth trajectory, and so show its noise.
_ROUGHNESS_ORDER = 4
# Runs shorter than this times the order cannot afford two constraints at each snapshot, and get
# two in all.
_JACKKNIFE_SNAPSHOTS = 8


@dataclass(frozen=True, eq=False)
class Scheme:
    """The matrices for one length of run. Each acts along time.

    Attributes
    ----------
    difference, integral
        D and Q, (equations, snapshots).
    integral_error
        Q less a rule of lower degree.
    whitening
        (equations, equations) makes the errors of the equations roughly independent.
    roughness
        Takes high differences of the equations' errors.
    instrumented_difference, instrumented_integral
        M D and M Q, (snapshots, snapshots).
    instrumented_stepping
        M times the derivative of Q in the stepping.
    """

    difference: Floats
    integral: Floats
    integral_error: Floats
    whitening: Floats
    roughness: Floats
    instrumented_difference: Floats
    instrumented_integral: Floats
    instrumented_stepping: Floats

    @classmethod
    def of(cls, snapshots: int, order: int, rate: float, stepping: float = 0.0) -> "Scheme":
        """Return the scheme for a field that changes by about the share `rate` in a step."""
        difference = np.diff(np.eye(snapshots), order, axis=0)
        continuous = _quadrature(snapshots, order, order + _EXTRA_NODES)
        to_steps = np.eye(snapshots)[order - 1 : -1] - continuous
        integral = continuous + stepping * to_steps
        coarser = _quadrature(snapshots, order, min(order + _EXTRA_NODES, snapshots) - 2)
        # The covariance of the errors for white noise in y, scaled to about 1 for slow changes.
        weights = np.linalg.inv(
            difference @ difference.T / rate ** (2 * order) + integral @ integral.T
        )
        instruments = _instruments(difference, integral, weights)
        equations = snapshots - order
        return cls(
            difference,
            integral,
            (1 - stepping) * (continuous - coarser),
            np.linalg.cholesky(weights).T,
            np.diff(np.eye(equations), min(_ROUGHNESS_ORDER, equations - 1), axis=0),
            instruments @ difference,
            instruments @ integral,
            instruments @ to_steps,
        )


def _quadrature(snapshots: int, order: int, nodes: int) -> Floats:
    """Return Q, for which D y = Q y^(order) holds if that derivative is a polynomial on `nodes`.

    A first difference is the integral of the derivative over its step. A second difference is that
    of the second derivative against a hat over two steps.
    """
    nodes = int(np.clip(nodes, 1, snapshots))
    powers = np.arange(nodes)
    moments = 1 / (powers + 1)
    if order == 2:
        moments *= (1 + (-1.0) ** powers) / (powers + 2)
    integral = np.zeros((snapshots - order, snapshots))
    for equation, row in enumerate(integral):
        first = int(np.clip(equation - (nodes - order - 1) // 2, 0, snapshots - nodes))
        offsets = np.arange(first, first + nodes) - (equation + order - 1.0)
        row[first : first + nodes] = np.linalg.solve(offsets ** powers[:, None], moments)
    return integral


def _instruments(difference: Floats, integral: Floats, weights: Floats) -> Floats:
    """Return M: the efficient Q' W, changed only in ways that a smooth trajectory hardly sees."""
    equations, snapshots = difference.shape
    if equations == 1:
        # Equal weights keep the noise on the two sides uncorrelated. No more can be done.
        return np.full((snapshots, 1), weights.item() / snapshots)
    efficient = integral.T @ weights
    rough = np.diff(np.eye(snapshots), min(_ROUGHNESS_ORDER, snapshots - 1), axis=0)
    metric = rough.T @ rough + 1e-4 * np.eye(snapshots)
    sides = np.hstack([difference, integral])
    system = np.tile(metric, (2, 2)) * (sides.T @ weights @ sides)
    diagonals = np.einsum("te,est->st", efficient, sides.reshape(equations, 2, -1)).ravel()
    # One multiplier for each diagonal entry or, in a short run, for each of the two traces.
    each = snapshots >= _JACKKNIFE_SNAPSHOTS * (snapshots - equations)
    basis = np.kron(np.eye(2), np.eye(snapshots) if each else np.ones((snapshots, 1)))
    sizes = np.sqrt(np.diag(basis.T @ system @ basis))
    # Single steps never take the operator at the last snapshot, which so needs no constraint.
    basis = basis[:, sizes > 0] / sizes[sizes > 0]
    multipliers = basis @ np.linalg.lstsq(basis.T @ system @ basis, diagonals @ basis, 1e-12)[0]
    change = (sides * multipliers).reshape(equations, 2, -1).sum(axis=1)
    return efficient - metric @ change.T @ weights
