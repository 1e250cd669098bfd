"""Filters g(e, lam): stand-ins for 1/e that stay below 1/lam where an eigenvalue e is small."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from surestat._core.types import Floats

FilterName = Literal["tikhonov", "showalter", "cutoff"]


def _tikhonov(eigenvalues: Floats, lam: Floats) -> Floats:
    return 1 / (eigenvalues + lam)


def _showalter(eigenvalues: Floats, lam: Floats) -> Floats:
    ratio = np.maximum(eigenvalues / lam, np.finfo(float).tiny)
    return -np.expm1(-ratio) / ratio / lam


def _cutoff(eigenvalues: Floats, lam: Floats) -> Floats:
    return (eigenvalues >= lam) / np.maximum(eigenvalues, lam)


FILTERS = {"tikhonov": _tikhonov, "showalter": _showalter, "cutoff": _cutoff}


@dataclass(frozen=True)
class Filter:
    """One filter at several regularisations.

    It weighs every direction by g(0), and adds g(e) - g(0) along each eigenvector. So only the
    eigenvectors that the set-aside rows span are needed, and they serve every regularisation.
    """

    name: str
    regularizations: Floats

    @property
    def at_zero(self) -> Floats:
        """The weight g(0), with shape (regularizations, 1)."""
        return FILTERS[self.name](np.zeros(1), self.regularizations[:, None])

    def excess(self, eigenvalues: Floats) -> Floats:
        """Return g(e) - g(0): shape (bandwidths, regularizations, eigenvalues)."""
        weights = FILTERS[self.name](eigenvalues[:, None, :], self.regularizations[:, None])
        return weights - self.at_zero
