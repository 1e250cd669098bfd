"""The exploration measure and the spectrum of the normal operator.

The inputs explore each lag in proportion to the energy of g[u] there. That defines the measure
rho, the space L2(rho) in which errors are measured, and on it the normal operator, whose small
eigenvalues mark what is hard to learn.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surestat._core.checks import check_positive
from surestat._core.errors import InputError
from surestat._core.types import Floats, Mask


@dataclass(frozen=True, eq=False)
class Spectrum:
    """Eigenpairs of the normal operator on L2(rho). Several inputs' lags stand end to end.

    Attributes
    ----------
    exploration
        (lags,) the weights of rho, which sum to 1.
    eigenvalues
        (modes,) in decreasing order. Those below the numerical rank are 0.
    eigenvectors
        (lags, modes), orthonormal in L2(rho).
    """

    exploration: Floats
    eigenvalues: Floats
    eigenvectors: Floats

    def __post_init__(self) -> None:
        for name in ("exploration", "eigenvalues", "eigenvectors"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype=float))
        values, shape = self.eigenvalues, self.exploration.shape + self.eigenvalues.shape
        if self.eigenvectors.shape != shape or len(shape) != 2:
            raise InputError(
                f"eigenvectors has shape {self.eigenvectors.shape}, and the exploration and the "
                f"eigenvalues call for {shape}; give one row per lag and one column per mode."
            )
        if not (values[0] > 0 and values[-1] >= 0 and (np.diff(values) <= 0).all()):
            raise InputError("Give the eigenvalues in decreasing order, none of them negative.")

    @classmethod
    def of(cls, normal: Floats) -> "Spectrum":
        """Solve ``normal v = lambda diag(rho) v``, where rho is the normalised diagonal."""
        exploration = exploration_of(normal)
        explored, scales, scaled = _scaled(normal, exploration)
        values, vectors = np.linalg.eigh(scaled)
        modes = np.zeros((len(normal), len(values)))
        modes[explored] = vectors[:, ::-1] * scales[:, None]
        return cls(exploration, _above_rounding(values[::-1]), modes)

    @property
    def rank(self) -> int:
        """The number of modes that the inputs excite."""
        return int(np.count_nonzero(self.eigenvalues))

    def norm(self, kernel: Any) -> float:
        """Return the norm of a kernel in L2(rho)."""
        return float(np.sqrt(self.exploration @ flat_kernel(kernel, self.exploration) ** 2))

    def coefficients(self, kernel: Any) -> Floats:
        """Return the kernel's coefficient theta_k on each eigenvector."""
        return (self.exploration * flat_kernel(kernel, self.exploration)) @ self.eigenvectors

    def sobolev_norm(self, kernel: Any, beta: float) -> float:
        """Return sqrt(sum of lambda_k**-beta theta_k**2) over the excited modes.

        ``beta=1`` is the norm of the operator's reproducing kernel Hilbert space.
        """
        weights = self.eigenvalues[: self.rank] ** -check_positive("beta", beta, allow_zero=True)
        return float(np.sqrt(weights @ self.coefficients(kernel)[: self.rank] ** 2))


def exploration_of(normal: Floats) -> Floats:
    """Return the weights of rho, with exact zeros at the lags that hold only rounding."""
    energy = np.diag(normal)
    energy = np.where(energy > 1e-14 * energy.max(), energy, 0.0)
    return energy / energy.sum()


def eigenvalues_of(normal: Floats) -> Floats:
    """Return the eigenvalues of `Spectrum.of`, in a third of the time."""
    scaled = _scaled(normal, exploration_of(normal))[2]
    return _above_rounding(np.linalg.eigvalsh(scaled)[::-1])


def rank_if_clearly_full(normal: Floats) -> int | None:
    """Return the number of explored lags if one cheap factorisation shows all are excited."""
    scaled = _scaled(normal, exploration_of(normal))[2]
    scaled[np.diag_indices_from(scaled)] -= 4 * _rounding(len(scaled)) * np.trace(scaled)
    try:
        return len(np.linalg.cholesky(scaled))
    except np.linalg.LinAlgError:
        return None


def flat_kernel(kernel: Any, like: Floats) -> Floats:
    """Return a user's kernel as one vector, if it has as many values as `like`."""
    values = np.asarray(kernel, dtype=float).ravel()
    if values.size != like.size:
        raise InputError(f"kernel has {values.size:,} values; give one per lag, {like.size:,}.")
    return values


def _scaled(normal: Floats, exploration: Floats) -> tuple[Mask, Floats, Floats]:
    explored = exploration > 0
    scales = exploration[explored] ** -0.5
    return explored, scales, normal[np.ix_(explored, explored)] * np.outer(scales, scales)


def _above_rounding(values: Floats) -> Floats:
    return np.where(values > _rounding(len(values)) * values[0], values, 0.0)


def _rounding(size: int) -> float:
    return 2e-16 * max(size, 16)
