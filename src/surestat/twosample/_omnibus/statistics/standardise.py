"""From sums over bins to unit features, whose contrasts are z-scores under permutation."""

from dataclasses import dataclass

import numpy as np

from surestat._core.types import Floats
from surestat.twosample._omnibus.features.geometry import principal_axes
from surestat.twosample._resampling.bins import Bins
from surestat.twosample._resampling.permutations import ResamplingScheme

# Features are of order 1. A bin mean that varies less than this is rounding, which can differ
# between the samples and must not be magnified.
_SMALLEST_DEVIATION = 2e-5


@dataclass(frozen=True)
class Standardiser:
    """Centres and normalises features over the bins. `share` is x's share of the rows."""

    labellings: ResamplingScheme
    to_mean: Floats
    share: float

    @classmethod
    def of(cls, bins: Bins) -> "Standardiser":
        """Weigh each bin so that its mean has about the variance of any other's."""
        weights = np.sqrt(bins.weights / bins.weights.max())
        return cls(bins.scheme, weights / bins.rows, bins.rows_used[0] / sum(bins.rows_used))

    def centre(self, sums: Floats, *, jointly: bool = False) -> Floats:
        """Return the centred means of (bins, ...) sums; `jointly` if they are to be whitened."""
        return self.labellings.centre((sums.T * self.to_mean).T, jointly=jointly)

    def unit(self, centred: Floats) -> Floats:
        """Scale each centred feature to length 1, or to 0 if it does not vary."""
        length = np.sqrt(np.einsum("i...,i...->...", centred, centred))
        return centred / np.where(length > self._shortest, length, np.inf)

    def orthonormal(self, centred: Floats) -> Floats:
        """Apply Gram-Schmidt to the functions of each column of (bins, columns, functions)."""
        basis: list[Floats] = []
        for function in np.moveaxis(centred, -1, 0).copy():
            for earlier in basis:
                function -= earlier * np.einsum("ij,ij->j", function, earlier)
            basis.append(self.unit(function))
        return np.stack(basis, axis=-1)

    def spectrum(self, centred: Floats) -> tuple[Floats, Floats]:
        """Return the eigenvalues of a family, relative to the largest, and its unit components."""
        values, axes = principal_axes(centred, self._shortest)
        return values / values[:1], centred @ (axes / np.sqrt(values))

    @property
    def _shortest(self) -> float:
        return _SMALLEST_DEVIATION * np.sqrt(len(self.to_mean))
