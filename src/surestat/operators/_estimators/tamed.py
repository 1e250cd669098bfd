"""The tamed least squares estimator of Zhang, Wang and Lu, and the plain spectral cut-off.

Both are least squares on the leading eigenvectors of the normal operator. The tamed estimator
takes those from outside the data that it fits, and gives up where the data do not bear them out.
"""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Any

import numpy as np

from surestat._core.checks import check_count, check_positive
from surestat._core.errors import InputError, NoEstimateError, warn
from surestat._core.types import Floats
from surestat.operators._design.sums import Equations
from surestat.operators._estimators.estimate import Estimate
from surestat.operators._estimators.spectrum import Spectrum


@dataclass(frozen=True, eq=False)
class TamedLeastSquares:
    """The method ``"tlse"``, with its options.

    Parameters
    ----------
    spectrum
        The true eigenpairs, for records of the size that is fitted.
    unlabelled
        Other inputs, without outputs, from which to estimate the eigenpairs. With neither this
        nor `spectrum`, they come from the first half of the data, and the second half is fitted.
    dimension
        The number of modes, as from `theory.dimension`. None chooses it by BIC, among those at
        which taming does not act.
    threshold, strict
        The taming rule: see `tamed_least_squares`.
    """

    spectrum: Spectrum | None = None
    unlabelled: Any = None
    dimension: int | None = None
    threshold: float = 0.25
    strict: bool = False

    def __post_init__(self) -> None:
        check_positive("threshold", self.threshold, allow_zero=True)
        if self.dimension is not None:
            check_count("dimension", self.dimension)
        if self.spectrum is not None and self.unlabelled is not None:
            raise InputError("Both spectrum and unlabelled are given; give one of them.")
        if not isinstance(self.spectrum, Spectrum | None):
            raise InputError("spectrum must be a Spectrum(exploration, eigenvalues, eigenvectors).")


def tamed_least_squares(
    normal: Any, moment: Any, eigenvalues: Any, *, threshold: float = 0.25, strict: bool = False
) -> Floats:
    """Return the coefficients ``solve(normal, moment)``, or zeros if `normal` is too small.

    Parameters
    ----------
    normal, moment
        (n, n) and (n,): the means over records of <R_k[u], R_l[u]> and <R_k[u], f>, where R_k is
        the operator with the k-th eigenvector as its kernel.
    eigenvalues
        (n,) the true eigenvalues, in decreasing order.
    threshold
        The smallest eigenvalue of `normal` must exceed this share of the n-th true one.
    strict
        Hold every eigenvalue to that share of its true one, as suits exponential decay.
    """
    normal, moment, eigenvalues = (np.asarray(a, float) for a in (normal, moment, eigenvalues))
    if moment.ndim != 1 or eigenvalues.shape != moment.shape or normal.shape != 2 * moment.shape:
        raise InputError(
            f"normal, moment and eigenvalues have the shapes {normal.shape}, {moment.shape} and "
            f"{eigenvalues.shape}; give (n, n), (n,) and (n,)."
        )
    check_positive("threshold", threshold, allow_zero=True)
    if _is_tamed(normal, eigenvalues, threshold, strict):
        return np.zeros_like(moment)
    return np.linalg.solve(normal, moment)


def tamed(
    equations: Equations, spectrum: Spectrum, scale: float, options: TamedLeastSquares
) -> Estimate:
    """Fit on a spectrum whose eigenvalues, times `scale`, are expected of the normal matrix."""
    if len(spectrum.exploration) != len(equations.normal):
        raise InputError(
            f"The spectrum has {len(spectrum.exploration):,} lags and the operator has "
            f"{len(equations.normal):,}; give the spectrum of the same operator."
        )
    size = options.dimension or min(spectrum.rank, equations.rows // 2)
    values = scale * spectrum.eigenvalues[: check_count("dimension", size, most=spectrum.rank)]
    modes = spectrum.eigenvectors[:, :size] / np.sqrt(values)
    gram = modes.T @ equations.normal @ modes
    if options.dimension is None:
        size = _definite_size(gram - max(options.threshold, 1e-10) * np.eye(size))
        return _by_bic(equations, _orthonormal(modes[:, :size], gram[:size, :size]))
    normal = gram * np.sqrt(np.outer(values, values))
    if _is_tamed(normal, values, options.threshold, options.strict):
        warn(
            f"The data do not bear out {size} modes, so the tamed estimate is zero. Use a smaller "
            "dimension or more records."
        )
        return Estimate.from_root(modes[:, :0], equations, 0, 0)
    return Estimate.from_root(_orthonormal(modes, gram), equations, size, size)


def cutoff(equations: Equations) -> Estimate:
    """Fit on the leading eigenvectors of the normal matrix itself, as many as BIC allows."""
    spectrum = Spectrum.of(equations.normal)
    size = min(spectrum.rank, equations.rows // 2)
    modes = spectrum.eigenvectors[:, :size] / np.sqrt(spectrum.eigenvalues[:size])
    return _by_bic(equations, modes)


def _is_tamed(normal: Floats, eigenvalues: Floats, threshold: float, strict: bool) -> bool:
    if strict or threshold == 0:
        return bool((np.linalg.eigvalsh(normal)[::-1] <= threshold * eigenvalues).any())
    return not _is_definite(normal - threshold * eigenvalues[-1] * np.eye(len(normal)))


def _is_definite(matrix: Floats) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


def _definite_size(matrix: Floats) -> int:
    """Return the size of the largest leading block that is positive definite."""
    sizes = range(1, len(matrix) + 1)
    if size := bisect_left(sizes, True, key=lambda n: not _is_definite(matrix[:n, :n])):
        return size
    raise NoEstimateError(
        "The fitted inputs do not bear out even the first mode of the spectrum, so they seem not "
        "to follow the law that it came from. Use the method 'cutoff' or 'evidence'."
    )


def _orthonormal(modes: Floats, gram: Floats) -> Floats:
    """Make the modes orthonormal under the normal matrix, keeping their nested spans."""
    return np.linalg.solve(np.linalg.cholesky(gram), modes.T).T


def _by_bic(equations: Equations, modes: Floats) -> Estimate:
    explained = np.cumsum((equations.moment @ modes) ** 2)
    variance = equations.left_after(explained[-1]) / (equations.rows - len(explained))
    sizes = np.arange(1, len(explained) + 1)
    size = int(sizes[np.argmin(sizes * np.log(equations.rows) - explained / variance)])
    return Estimate.from_root(modes[:, :size], equations, size, size)
