"""From a penalty option to the ridge solver that serves it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.conformal._ridge.kernel import Kernel, KernelSpace
from surestat.conformal._ridge.linear import LinearSpace
from surestat.conformal._ridge.penalties import lattice_index, window
from surestat.conformal._ridge.solvers import FixedRidge, best_by_leave_one_out
from surestat.conformal._ridge.spectrum import Spectrum
from surestat.conformal._ridge.tuning import TunedRidge
from surestat.conformal._sets.solver import Solver

Penalty = float | str | Sequence[float]

# Theorem 4 of Gibbs and Candès needs a floor under a tuned penalty: this share of the mean
# eigenvalue.
_CV_FLOOR = 1e-6


def fit_kernel_ridge(
    X: Floats,
    y: Floats,
    unscored: int,
    kernel: Kernel,
    intercept: bool,
    alpha: Penalty,
    power: int,
    unit: float,
) -> Solver:
    """Return the solver of kernel ridge regression on the rows divided by `unit`."""
    space = KernelSpace(X, replace(kernel, unit=unit), intercept)
    return fit_ridge(Spectrum(space, y, unscored), alpha, power)


def fit_ridge(spectrum: Spectrum, alpha: Penalty, power: int) -> FixedRidge | TunedRidge:
    """Return the solver for "auto", "cv", a list of penalties to choose from, or one penalty."""
    if alpha == "auto":
        return TunedRidge(spectrum, power)
    if alpha == "cv":
        space = spectrum.space
        alphas = window(int(lattice_index(space.size)), space.decades)
        alpha = list(alphas[alphas >= _CV_FLOOR * space.size / max(len(space.eigenvalues), 1)])
    if isinstance(alpha, list):
        alpha = best_by_leave_one_out(spectrum, np.array(alpha))
    assert isinstance(alpha, float)
    if alpha and spectrum.space.noise > 0.01 * (
        alpha + spectrum.space.eigenvalues.min(initial=np.inf)
    ):
        raise InputError(
            f"alpha is {alpha:g}, which is lost in the rounding of kernel values that add up to "
            f"{spectrum.space.size:.3g}. Give a larger alpha, or 'auto', or rescale X."
        )
    return FixedRidge(spectrum, alpha or _no_penalty(spectrum), power)


def _no_penalty(spectrum: Spectrum) -> float:
    """Return a penalty too small to matter, if least squares is determined without one."""
    space = spectrum.space
    independent = isinstance(space, LinearSpace) and space.columns == len(space.eigenvalues)
    if not independent or spectrum.ols_one_minus_leverage.min() < 1e-12:
        raise InputError(
            "alpha is 0, but some column is a combination of the others, in the training rows or "
            "once one of them is left out. Give a positive alpha, or 'auto'."
        )
    return 1e-20 * float(space.eigenvalues.min())
