"""What every estimator returns."""

from dataclasses import dataclass, replace

import numpy as np

from surestat._core.types import Floats
from surestat.operators._design.sums import Equations


@dataclass(frozen=True, eq=False)
class Estimate:
    """A kernel that is linear in the data, once its tuning is fixed: H b with H = root root'.

    `stderr` is the posterior standard deviation at each lag, and `noise_variance` that of a
    whitened row. `dimension` counts the modes of a truncated expansion.
    `covariance_root` is a factor of the posterior covariance, if that is not sigma^2 H.
    """

    kernel: Floats
    stderr: Floats
    root: Floats
    noise_variance: float
    dimension: int | None = None
    covariance_root: Floats | None = None

    def covariance(self, weights: Floats | None = None) -> Floats:
        """Return the posterior covariance of the kernel, or of ``weights @ kernel``."""
        root, rest = self.covariance_parts()
        if weights is None:
            return root @ root.T + np.diag(rest)
        mapped = weights @ root
        return mapped @ mapped.T + (weights * rest) @ weights.T

    def allowing_for(self, bias: Floats) -> "Estimate":
        """Return the same kernel, with a spread that includes this possible bias."""
        spread = np.column_stack([self.covariance_parts()[0], bias])
        return replace(self, stderr=np.hypot(self.stderr, bias), covariance_root=spread)

    def covariance_parts(self) -> tuple[Floats, Floats]:
        """Return a factor of the covariance, and the variance at each lag that it leaves out."""
        root = self.covariance_root
        if root is None:
            root = np.sqrt(self.noise_variance) * self.root
        return root, (self.stderr**2 - np.einsum("lk,lk->l", root, root)).clip(0)

    @classmethod
    def from_root(
        cls, root: Floats, equations: Equations, dof: float, dimension: int | None = None
    ) -> "Estimate":
        """Return the estimate of one Gaussian prior, which spends `dof` degrees of freedom."""
        kernel = root @ (root.T @ equations.moment)
        variance = equations.residual(kernel) / max(equations.rows - dof, 1)
        return cls(kernel, np.sqrt(variance * (root**2).sum(axis=1)), root, variance, dimension)
