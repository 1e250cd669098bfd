"""The lasso and the elastic net as an estimator."""

import math
from numbers import Real
from typing import Any, Literal

import numpy as np

from surestat._core.errors import InputError
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats
from surestat.conformal._estimators.base import EXACT
from surestat.conformal._estimators.encoded import EncodedRegressor
from surestat.conformal._estimators.options import UNPROVED, check_setting
from surestat.conformal._homotopy.lasso.cross_validation import lasso_alpha
from surestat.conformal._homotopy.lasso.solver import LassoSolver
from surestat.conformal._homotopy.tuning import shuffled, tuning_rows

TUNING_SHARE = 0.5  # Widths hardly change from 0.35 to 0.7, and grow below that.
_WIDE = 0.7  # Columns for each row, from where the certificates get weak
# In root mean square residuals of the fitted rows. A path then ends soon after the usual sets do.
_WIDE_DELTA = 2.0


class ConformalLasso(EncodedRegressor):
    """Exact full conformal sets for the lasso and the elastic net, scored by |residual|.

    The fit minimises ``|r|^2 / 2 + n alpha (l1_ratio |b|_1 + (1 - l1_ratio) |b|^2 / 2)``, as
    scikit-learn's `ElasticNet` does. n counts the training rows, and stays when a new row joins.

    Parameters
    ----------
    alpha : "auto", "cv" or float, default="auto"
        The penalty. ``"auto"`` cross-validates it on a random half of the training rows, which
        stay in the fit but are not ranked. That is exact, like a number. ``"cv"`` cross-validates
        on all training rows, and has no guarantee.
    l1_ratio : float, default=1.0
        From 0 (ridge) to 1 (lasso).
    delta : "auto", float or None, default="auto"
        Residuals beyond it count linearly, as in Huber's loss. That bounds how far a candidate can
        move the fit, which makes sets far quicker to find when columns outnumber rows. None is
        the plain squared loss. So is ``"auto"``, unless ``alpha="auto"`` and there are at least
        0.7 columns a row: then it is twice the root mean square residual of the tuning fits.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    standardize : bool, default=False
        Whether to centre the numeric columns and put them on one robust scale. Use it when they
        are in different units. The sets stay exact.
    random_state : int, Generator, RandomState or None, default=0
        With a hash of the target, it chooses the rows that tune, and the folds.
    n_jobs : int, optional
        Threads for blocks of new rows. -1 is every core, -2 all but one, and None as many as BLAS
        may use.

    Attributes
    ----------
    guarantee_ : Guarantee
        What holds with these options.
    alpha_ : float
        The penalty of the fit to the training rows.
    delta_ : float
        Its `delta`; infinite for the plain squared loss.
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
    Lei, J. (2019). Fast exact conformalization of the lasso using piecewise linear homotopy.
    arXiv 1708.00427.

    Gibbs, I. and Candès, E. J. (2025). Characterizing the training-conditional coverage of full
    conformal inference in high dimensions. arXiv 2502.20579.
    """

    def __init__(
        self,
        alpha: float | Literal["auto", "cv"] = "auto",
        l1_ratio: float = 1.0,
        *,
        delta: float | Literal["auto"] | None = "auto",
        fit_intercept: bool = True,
        standardize: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.delta = delta
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def delta_(self) -> float:
        """The `delta` of the fit to the training rows; infinite for the plain squared loss."""
        return self.solver_.delta  # type: ignore[attr-defined]

    def _fit_solver(self, X: Floats, y: Floats, unscored: int) -> LassoSolver:
        alpha = check_setting("alpha", self.alpha, "auto", "cv", allow_zero=True)
        if not isinstance(self.l1_ratio, Real) or not 0 <= self.l1_ratio <= 1:
            raise InputError(f"l1_ratio is {self.l1_ratio!r}; give a number from 0 to 1.")
        delta = math.inf if self.delta is None else check_setting("delta", self.delta, "auto")
        n = len(y)
        seen = tuning_rows(n, TUNING_SHARE) if alpha == "auto" else 0
        if isinstance(alpha, str):
            X, y = shuffled(X, y, self._seed, unscored)
            rows = slice(seen if alpha == "auto" else n)
            alpha, scale = lasso_alpha(X[rows], y[rows], self.l1_ratio, self.fit_intercept, n)
        if delta == "auto":
            wide = seen and np.count_nonzero(X[:seen].any(axis=0)) >= _WIDE * n
            delta = _WIDE_DELTA * scale if wide and scale else math.inf
        scored = n - max(seen, unscored)
        return LassoSolver(X, y, alpha, self.l1_ratio, delta, self.fit_intercept, scored)

    def _model_guarantee(self) -> Guarantee:
        return UNPROVED if self.alpha == "cv" else EXACT
