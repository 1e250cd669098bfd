"""What every estimator returns."""

from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats
from surestat.operators._sums import Equations


@dataclass(frozen=True, eq=False)
class Estimate:
    """A kernel that is linear in the data, once its tuning is fixed: H b with H = root root'.

    `stderr` is the posterior standard deviation at each lag, and `noise_variance` that of a
    whitened row. `dimension` counts the modes of a truncated expansion, and `doubt` says why the
    model does not fit, if it does not.
    """

    kernel: Floats
    stderr: Floats
    root: Floats
    noise_variance: float
    dimension: int | None = None
    doubt: str = ""

    @classmethod
    def from_root(
        cls, root: Floats, equations: Equations, dof: float, dimension: int | None = None
    ) -> "Estimate":
        """Return the estimate of one Gaussian prior, which spends `dof` degrees of freedom."""
        kernel = root @ (root.T @ equations.moment)
        variance = equations.residual(kernel) / max(equations.rows - dof, 1)
        return cls(kernel, np.sqrt(variance * (root**2).sum(axis=1)), root, variance, dimension)
