"""The principal directions of the rows in a kernel's feature space."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surestat._core.checks import check_memory
from surestat._core.errors import InputError
from surestat._core.execution.threads import blocks
from surestat._core.types import Floats
from surestat.conformal._ridge.spectrum import Projection

# Those of scikit-learn that are positive semidefinite.
KERNELS = ("rbf", "laplacian", "poly", "polynomial", "linear", "cosine", "chi2")


@dataclass(frozen=True)
class Kernel:
    """One of `KERNELS` or a function of two rows, applied to the rows divided by `unit`."""

    function: str | Callable[..., float]
    options: dict[str, Any]
    unit: float = 1.0

    @property
    def sees_only_differences(self) -> bool:
        """Whether moving all rows together changes nothing."""
        return self.function in ("rbf", "laplacian")

    def __call__(self, A: Floats, B: Floats) -> Floats:
        from sklearn.metrics.pairwise import pairwise_kernels

        # Squared distances come from inner products, which a large offset would swamp.
        origin = np.median(B[:101], axis=0) * self.sees_only_differences
        A, B = (A - origin) / self.unit, (B - origin) / self.unit
        try:
            return pairwise_kernels(A, B, self.function, filter_params=True, **self.options)
        except ValueError as error:
            raise InputError(f"The kernel {self.function!r} cannot take X: {error}") from error

    def diagonal(self, A: Floats) -> Floats:
        """Return the kernel of each row with itself."""
        if self.sees_only_differences:
            return np.ones(len(A))
        parts = blocks(len(A), 1 if callable(self.function) else 256)
        return np.concatenate([self(A[part], A[part]).diagonal() for part in parts])


class KernelSpace:
    """A `Space` of the rows of `X` under a `kernel`."""

    decades = 9

    def __init__(self, X: Floats, kernel: Kernel, intercept: bool) -> None:
        n = len(X)
        check_memory(
            f"Kernel ridge regression on {n:,} rows",
            8 * 5 * n**2,
            "Use ConformalRidge (--model ridge), after scikit-learn's RBFSampler if the relation "
            "is not linear.",
        )
        self._X, self._kernel, self.intercept = X, kernel, intercept
        self.block_rows = int(np.clip(2**23 // n, 64, 8192))
        gram = kernel(X, X)
        # The trace before centring, since that is the scale of the rounding errors.
        self.size = float(gram.trace())
        self.noise = 1e-15 * abs(self.size)
        self._means = gram.mean(axis=0) * intercept
        gram = self._centre(gram)
        # Centring leaves the constant among the null vectors. Push it below them, to drop it.
        scale = abs(self.size) or 1.0
        gram -= intercept * scale / n
        eigenvalues, vectors = np.linalg.eigh(gram)
        if eigenvalues[int(intercept)] < -1e-8 * scale:
            raise InputError(
                f"The kernel {kernel.function!r} is not positive semidefinite on these rows, so "
                "ridge regression has no minimum. Choose another kernel or other options."
            )
        self.basis = np.ascontiguousarray(vectors[:, int(intercept) :])
        # A direction of rounding size stays: a far row may have a real part along it.
        self.eigenvalues = np.maximum(eigenvalues[int(intercept) :], max(1e-16 * self.size, 1e-280))

    def project(self, X: Floats) -> Projection:
        """Return new rows in the principal directions."""
        cross, diagonal = self._kernel(X, self._X), self._kernel.diagonal(X)
        lengths = diagonal - 2 * self.intercept * cross.mean(axis=1) + self._means.mean()
        coordinates = self._centre(cross) @ self.basis / np.sqrt(self.eigenvalues)
        residual_norm2 = lengths - np.einsum("ij,ij->i", coordinates, coordinates)
        return Projection(coordinates, residual_norm2, self.size + diagonal)

    def predict(self, X: Floats, weights: Floats) -> Floats:
        """Return ``project(X).coordinates @ weights``."""
        dual = self.basis @ (weights / np.sqrt(self.eigenvalues))
        return self._centre(self._kernel(X, self._X)) @ dual

    def _centre(self, cross: Floats) -> Floats:
        """Centre, in place, in the feature space: centring X itself would be another model."""
        cross -= self._means
        cross -= self.intercept * cross.mean(axis=1, keepdims=True)
        return cross
