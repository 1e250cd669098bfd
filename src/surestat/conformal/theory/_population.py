"""The population of rows, as the nodes and weights of a quadrature."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surestat._core.checks import check_positive
from surestat._core.errors import InputError
from surestat._core.types import Floats

_NODES = 48  # of the Gauss-Legendre rule for a distribution of scales or of noise
_MAX_KINDS = 10_000  # Every step of the nested root searches visits each kind of row.


@dataclass(frozen=True)
class Population:
    """Kinds of rows, each with its squared scale, its noise variance and its probability."""

    ratio: float
    signal: float
    squared_scales: Floats
    variances: Floats
    weights: Floats

    @classmethod
    def of(cls, ratio: float, signal: float, noise: Any, scales: Any) -> "Population":
        """Check the user's description. The scale and the noise of a row are independent."""
        scale, scale_weights = uniform_nodes() if scales is None else _nodes("scales", scales)
        sd, sd_weights = _nodes("noise", noise)
        if len(scale) * len(sd) > _MAX_KINDS:
            raise InputError(
                f"scales and noise have {len(scale):,} and {len(sd):,} distinct values, and the "
                f"limit is {_MAX_KINDS:,} pairs; give evenly spaced quantiles of them."
            )
        return cls(
            check_positive("ratio", ratio),
            check_positive("signal", signal, allow_zero=True),
            np.repeat(scale**2, len(sd)),
            np.tile(sd**2, len(scale)),
            np.outer(scale_weights, sd_weights).ravel(),
        )

    def mean(self, values: Floats) -> float:
        """Average one value for each kind of row."""
        return float(values @ self.weights)

    def spreads(self, error: float) -> Floats:
        """Return the standard deviation of a new row's residual, for each kind."""
        return np.sqrt(self.variances + self.squared_scales * error**2)


def uniform_nodes(count: int = _NODES) -> tuple[Floats, Floats]:
    """Return Gauss-Legendre nodes and weights for the uniform law on (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def _nodes(argument: str, law: Any) -> tuple[Floats, Floats]:
    if hasattr(law, "ppf"):
        shares, weights = uniform_nodes()
        values = law.ppf(shares)
    else:
        values, counts = np.unique(np.asarray(law), return_counts=True)
        weights = counts / max(counts.sum(), 1)
    if not (
        len(values) and values.dtype.kind in "iuf" and np.all(np.isfinite(values) & (values > 0))
    ):
        raise InputError(
            f"{argument} is {law!r}; give a number above 0, an array of such numbers, or a "
            "scipy.stats distribution of them."
        )
    return values.astype(float), weights
