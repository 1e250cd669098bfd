"""The entry function for snapshots of a field that evolves in time."""

from typing import Any

import numpy as np

from surestat._core.checks import check_count, check_positive
from surestat._core.errors import InputError
from surestat._core.types import Seed
from surestat.operators._design.operator import Operator, check_operator
from surestat.operators._dynamics.fit import fit_dynamics
from surestat.operators._input.snapshots import to_trajectories
from surestat.operators._report.dynamics import DynamicsFit, to_dynamics_result


def learn_dynamics(
    snapshots: Any, operator: Operator, dt: float, order: int = 1, *, rng: Seed = 0
) -> DynamicsFit:
    """Learn the kernel phi of ``d^order u / dt^order = R_phi[u]`` from noisy snapshots of u.

    Do not take the derivative yourself and pass it to `learn_kernel`: the noise in u would then be
    on both sides of the equation, and the kernel can be wrong by orders of magnitude.

    Parameters
    ----------
    snapshots
        One trajectory (times, points), several (trajectories, times, points), or a list of
        trajectories of any sizes. NaN is a gap.
    operator
        `Nonlocal`, `Aggregation`, `Convolution`, `RadialConvolution` or your own `Operator`, with
        the grid step `dx` and the `boundary` of the field.
    dt
        The time between snapshots.
    order
        1 for diffusion and aggregation, 2 for waves.
    rng
        Seeds the test noise by which the covariance of the equations is measured.

    Returns
    -------
    DynamicsFit
        The kernel with its credible band. The guarantee is withdrawn if the equation does not
        describe the snapshots, or if they are too far apart in time.

    Notes
    -----
    Each snapshot is instrumented by the others, as in Angrist, Imbens and Krueger (1999),
    "Jackknife instrumental variables estimation". This is our addition to the paper's method.
    """
    dt, order = check_positive("dt", dt), check_count("order", order, most=2)
    if not isinstance(check_operator(operator).lags, range | None):
        raise InputError("learn_dynamics needs the lags as a count or a range.")
    operator._check_size(1)
    trajectories = to_trajectories(snapshots, operator._dimensions)
    fitted = fit_dynamics(operator, trajectories, dt, order, np.random.default_rng(rng))
    return to_dynamics_result(fitted, operator, trajectories, dt, order)
