"""The public ridge estimators."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from surestat._core.checks import check_choice, check_positive
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats
from surestat.conformal._estimators.base import EXACT
from surestat.conformal._estimators.encoded import EncodedRegressor
from surestat.conformal._estimators.options import UNPROVED
from surestat.conformal._ridge.bandwidth import AdaptiveUnit
from surestat.conformal._ridge.fit import Penalty, fit_kernel_ridge, fit_ridge
from surestat.conformal._ridge.kernel import KERNELS, Kernel
from surestat.conformal._ridge.linear import LinearSpace
from surestat.conformal._ridge.scores import SCORE_POWERS
from surestat.conformal._ridge.solvers import ResidualQuantile
from surestat.conformal._ridge.spectrum import Spectrum
from surestat.conformal._sets.solver import Solver


class ConformalRidge(EncodedRegressor):
    """Ridge regression with exact full conformal prediction sets.

    Minimises ``sum (y - x'b - b0)^2 + alpha |b|^2``. A value is in a new row's set if, after a
    refit with that row and value added, the row's score is not among the largest. No refit is
    run: one eigendecomposition gives them all.

    Parameters
    ----------
    alpha : "auto", "cv", float or list of float, default="auto"
        ``"auto"`` tunes the penalty on the training rows and the candidate together, which keeps
        the guarantee finite-sample. A number fixes it, as in scikit-learn's ``Ridge``. ``"cv"``,
        or a list of numbers, chooses by leave-one-out error on the training rows alone, and the
        guarantee is then asymptotic.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    standardize : bool, default=False
        Whether to centre the numeric columns and put them on one robust scale. Use it when they
        are in different units. The sets stay exact.
    conformity_score : {"studentized", "loo", "absolute"}, default="studentized"
        ``|residual| / sqrt(1 - leverage)``, the leave-one-out residual, or the plain residual of
        the published method. The last two can give unbounded sets.
    n_jobs : int, optional
        Threads for blocks of new rows. -1 is every core, -2 all but one, and None as many as BLAS
        may use.

    Attributes
    ----------
    guarantee_ : Guarantee
        What holds with these options.
    alpha_ : float
        The penalty of the fit to the training rows.
    coef_ : ndarray of shape (len(encoded_names_),)
        That fit's coefficients, after any scaling.
    intercept_ : float
        Its intercept.
    gap_coef_ : dict
        What a gap adds to its prediction, by the name of the numeric column.
    encoded_names_ : list of str
        The numeric columns, then the indicators of the categories.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X.

    References
    ----------
    Vovk, V., Gammerman, A. and Shafer, G. (2005). Algorithmic Learning in a Random World.

    Gibbs, I. and Candès, E. J. (2025). Characterizing the training-conditional coverage of full
    conformal inference in high dimensions. arXiv 2502.20579.
    """

    def __init__(
        self,
        alpha: Penalty = "auto",
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        conformity_score: str = "studentized",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.conformity_score = conformity_score
        self.n_jobs = n_jobs

    def _fit_solver(self, X: Floats, y: Floats, unscored: int) -> Solver:
        alpha, power = _check_penalty(self.alpha), _check_score(self.conformity_score)
        return fit_ridge(Spectrum(LinearSpace(X, self.fit_intercept), y, unscored), alpha, power)

    def _model_guarantee(self) -> Guarantee:
        if not _is_cross_validated(self.alpha):
            return EXACT
        as_published = self.conformity_score == "absolute" and not self.fit_intercept
        return Guarantee(
            "asymptotic",
            "The penalty was tuned on the training rows alone, so coverage only tends to the "
            "stated level as rows and columns grow together, under the linear model with "
            "independent rows of Gibbs and Candès (2025, Theorem 4)."
            + (
                ""
                if as_published
                else " Their proof is for the absolute score without an intercept; for these "
                "options the evidence is simulation."
            ),
        )


class ConformalKernelRidge(EncodedRegressor):
    """Kernel ridge regression with exact full conformal prediction sets.

    `ConformalRidge` in a kernel's feature space. Time grows as the cube of the training rows.

    Parameters
    ----------
    alpha : "auto", "cv", float or list of float, default="auto"
        ``"auto"`` tunes the penalty on the training rows and the candidate together. That is
        exact, like a number. ``"cv"``, or a list of numbers, chooses by leave-one-out error on
        the training rows alone, and has no guarantee.
    kernel : str or callable, default="rbf"
        ``"rbf"``, ``"laplacian"``, ``"poly"``, ``"linear"``, ``"cosine"``, ``"chi2"``, or a
        positive semidefinite function of two rows.
    gamma : float, optional
        As in scikit-learn's ``KernelRidge``. None is one over the number of columns; unless
        `alpha` is a number, X is then first divided by the typical spread of a column, so that
        its unit does not matter.
    degree : float, default=3
        The degree of the polynomial kernel.
    coef0 : float, default=1
        The constant of the polynomial kernel.
    kernel_params : dict, optional
        Keyword arguments for a callable `kernel`.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    standardize : bool, default=False
        Whether to centre the numeric columns and put them on one robust scale. Use it when they
        are in different units. The sets stay exact.
    conformity_score : {"studentized", "loo", "absolute"}, default="studentized"
        ``|residual| / sqrt(1 - leverage)``, the leave-one-out residual, or the plain residual of
        the published method. The last two can give unbounded sets.
    n_jobs : int, optional
        Threads for blocks of new rows. -1 is every core, -2 all but one, and None as many as BLAS
        may use.

    Attributes
    ----------
    guarantee_ : Guarantee
        What holds with these options.
    alpha_ : float
        The penalty of the fit to the training rows.
    encoded_names_ : list of str
        The numeric columns, then the indicators of the categories.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X.

    References
    ----------
    Vovk, V., Gammerman, A. and Shafer, G. (2005). Algorithmic Learning in a Random World.
    """

    _thin_columns = 0  # Its products are n x n.

    def __init__(
        self,
        alpha: Penalty = "auto",
        *,
        kernel: str | Callable[..., float] = "rbf",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        conformity_score: str = "studentized",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.conformity_score = conformity_score
        self.n_jobs = n_jobs

    def _fit_solver(self, X: Floats, y: Floats, unscored: int) -> Solver:
        alpha, power = _check_penalty(self.alpha), _check_score(self.conformity_score)
        if self.kernel == "linear":
            return fit_ridge(
                Spectrum(LinearSpace(X, self.fit_intercept), y, unscored), alpha, power
            )
        kernel = self._checked_kernel()
        fit = partial(fit_kernel_ridge, X, y, unscored, kernel, self.fit_intercept, alpha, power)
        if self.gamma is not None or callable(self.kernel) or isinstance(alpha, float):
            return fit(1.0)
        return AdaptiveUnit(fit, X, self.n_features_in_, kernel.sees_only_differences)

    def _centre_matters(self) -> bool:
        return self.kernel not in ("rbf", "laplacian", "linear")

    def _checked_kernel(self) -> Kernel:
        if callable(self.kernel):
            return Kernel(self.kernel, self.kernel_params or {})
        gamma = 1 / self.n_features_in_ if self.gamma is None else self.gamma
        options = {
            "gamma": check_positive("gamma", gamma),
            "degree": check_positive("degree", self.degree),
            "coef0": check_positive("coef0", self.coef0, allow_zero=True),
        }
        return Kernel(check_choice("kernel", self.kernel, KERNELS), options)

    def _model_guarantee(self) -> Guarantee:
        return UNPROVED if _is_cross_validated(self.alpha) else EXACT


class NaiveRidge(EncodedRegressor):
    """Ridge regression plus or minus a quantile of its own residuals: a baseline that undercovers.

    Training residuals are smaller than new errors, the more so the more columns there are.

    Parameters
    ----------
    alpha : "auto", "cv", float or list of float, default="auto"
        As in `ConformalRidge`, except that ``"auto"`` tunes on the training rows alone.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    standardize : bool, default=False
        Whether to centre the numeric columns and put them on one robust scale. Use it when they
        are in different units.
    n_jobs : int, optional
        Threads for blocks of new rows. -1 is every core, -2 all but one, and None as many as BLAS
        may use.

    Attributes
    ----------
    guarantee_ : Guarantee
        What holds with these options.
    alpha_ : float
        The penalty of the fit to the training rows.
    coef_ : ndarray of shape (len(encoded_names_),)
        That fit's coefficients, after any scaling.
    intercept_ : float
        Its intercept.
    gap_coef_ : dict
        What a gap adds to its prediction, by the name of the numeric column.
    encoded_names_ : list of str
        The numeric columns, then the indicators of the categories.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X.

    References
    ----------
    Gibbs, I. and Candès, E. J. (2025). Characterizing the training-conditional coverage of full
    conformal inference in high dimensions. arXiv 2502.20579.
    """

    def __init__(
        self,
        alpha: Penalty = "auto",
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.n_jobs = n_jobs

    def _fit_solver(self, X: Floats, y: Floats, unscored: int) -> Solver:
        alpha = _check_penalty(self.alpha)
        spectrum = Spectrum(LinearSpace(X, self.fit_intercept), y)
        return ResidualQuantile(spectrum, fit_ridge(spectrum, alpha, 0).alpha)

    def _model_guarantee(self) -> Guarantee:
        return Guarantee(
            "none",
            "These intervals use the residuals of the rows that the model was fitted to, and so "
            "cover less often than stated: far less if there are many columns.",
        )


def _check_penalty(alpha: Any) -> Penalty:
    if isinstance(alpha, str):
        return check_choice("alpha, if not a number,", alpha, ("auto", "cv"))
    if np.ndim(alpha) == 1 and len(alpha):
        return [check_positive("An entry of alpha", entry) for entry in alpha]
    return check_positive("alpha", alpha, allow_zero=True)


def _check_score(conformity_score: str) -> int:
    return SCORE_POWERS[check_choice("conformity_score", conformity_score, SCORE_POWERS)]


def _is_cross_validated(alpha: Penalty) -> bool:
    return alpha == "cv" if isinstance(alpha, str) else np.size(alpha) > 1
