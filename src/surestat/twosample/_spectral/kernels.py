"""The two kernels, each ``exp(-distance / (divisor * h))`` for a bandwidth h."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from surestat._core.types import Floats

KernelName = Literal["gaussian", "laplace"]

# The median of their 125,000 distances is far finer than any grid of bandwidths.
_MEDIAN_ROWS = 500


@dataclass(frozen=True)
class Kernel:
    """A kernel with k(x, x) = 1. Its frequencies are ``draw(rng, shape) / h**power``."""

    metric: str
    divisor: float
    draw: Callable[[np.random.Generator, tuple[int, ...]], Floats]
    power: float

    def exponents(self, rows: Floats, others: Floats) -> Floats:
        """Return the logarithm of the kernel at bandwidth 1, for each of `rows` and `others`."""
        from scipy.spatial.distance import cdist

        return cdist(rows, others, self.metric) / -self.divisor

    def median_bandwidth(self, rows: Floats, rng: np.random.Generator) -> float:
        """Return the median distance between distinct rows, or 1 if all coincide."""
        from scipy.spatial.distance import pdist

        chosen = rng.choice(len(rows), min(len(rows), _MEDIAN_ROWS), replace=False)
        distances = pdist(rows[chosen], self.metric)
        return float(np.median(distances[distances > 0])) if distances.any() else 1.0

    def frequencies(
        self, bandwidths: Floats, count: int, columns: int, rng: np.random.Generator
    ) -> Floats:
        """Draw from the kernel's spectral law: shape (bandwidths, count, columns)."""
        draws = self.draw(rng, (len(bandwidths), count, columns))
        return draws / bandwidths[:, None, None] ** self.power


KERNELS = {
    "gaussian": Kernel("sqeuclidean", 2.0, np.random.Generator.standard_normal, 0.5),
    "laplace": Kernel("cityblock", 1.0, np.random.Generator.standard_cauchy, 1.0),
}
