"""Quantile regression with the randomised dual as an estimator."""

from typing import Any, Literal, get_args

import numpy as np

from surestat._core.checks import check_choice, check_probability
from surestat._core.errors import InputError
from surestat._core.execution.threads import count_workers
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats
from surestat.conformal._estimators.encoded import EncodedRegressor
from surestat.conformal._estimators.options import UNPROVED, check_setting
from surestat.conformal._homotopy.huber.newton import Design
from surestat.conformal._homotopy.quantile.simplex import Span
from surestat.conformal._homotopy.quantile.solver import QuantileSolver, Side
from surestat.conformal._homotopy.tuning import held_out_rows, robust_ridge, shuffled

TUNING_SHARE = 0.35  # Smaller than for the other models, because these rows leave the fit.
SMOOTHING = 0.5  # In standard deviations of the errors: enough inliers, and hardly any bias
_FEWEST_FITTED = 19  # With fewer rows, some two-sided 90% bounds are infinite.
_EXACT_ON_AVERAGE = Guarantee(
    "finite-sample",
    "If the training rows and the new row are exchangeable, the set holds the true value with at "
    "least the stated probability, on average over both and over a random number drawn for the "
    "row. No model of the data is assumed.",
)
_NO_INTERCEPT = Guarantee(
    "none",
    "The coverage of quantile regression rests on a free intercept. Without one it can be far "
    "from the stated level; use fit_intercept=True.",
)


class ConformalQuantile(EncodedRegressor):
    """Bounds from linear quantile regression, made exact by the randomised dual.

    Each bound has its own slopes, so the width follows noise that grows along the columns. A row's
    random number comes from `random_state` and its values. Bounds that cross make an empty set.

    The fit at the quantile q minimises ``sum loss(r) + alpha |b|^2 / 2``, where the slope of the
    loss is r clipped to ``[smoothing (q - 1), smoothing q]``.

    Parameters
    ----------
    alpha : "auto", "cv" or float, default="auto"
        The penalty. ``"auto"`` chooses it on a random 35% of the training rows, which then leave
        the fit, and measures b from their ridge slopes. That is exact, like a number. ``"cv"``
        chooses it on all training rows, and has no guarantee. 0 is the published method: the plain
        pinball loss, whose bounds are often infinite when there are many columns.
    side : {"two-sided", "upper", "lower"}, default="two-sided"
        Whether to give both bounds, or only one.
    smoothing : "auto" or float, default="auto"
        The width of the loss's quadratic corner, in the units of y. ``"auto"`` is half a robust
        standard deviation of the tuning rows' leave-one-out errors, or none at ``alpha=0``.
    quantile : float, default=0.5
        The quantile that `predict`, `coef_` and `intercept_` describe. It does not affect the sets.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised. The guarantee needs it.
    standardize : bool, default=False
        Whether to centre the numeric columns and put them on one robust scale. Use it when they
        are in different units. The sets stay exact.
    random_state : int, Generator, RandomState or None, default=None
        With a hash of the target, it chooses the rows that tune and each new row's random number.
    n_jobs : int, optional
        Threads for blocks of new rows. -1 is every core, -2 all but one, and None as many as BLAS
        may use.

    Attributes
    ----------
    guarantee_ : Guarantee
        What holds with these options.
    alpha_ : float
        The penalty of the fit to the training rows.
    smoothing_ : float
        Its `smoothing`.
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
        alpha: float | Literal["auto", "cv"] = "auto",
        side: Side = "two-sided",
        *,
        smoothing: float | Literal["auto"] = "auto",
        quantile: float = 0.5,
        fit_intercept: bool = True,
        standardize: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.side = side
        self.smoothing = smoothing
        self.quantile = quantile
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def smoothing_(self) -> float:
        """The `smoothing` of the fit to the training rows."""
        return self.solver_.smoothing  # type: ignore[attr-defined]

    def _fit_solver(self, X: Floats, y: Floats, unscored: int) -> QuantileSolver:
        side = check_choice("side", self.side, get_args(Side))
        quantile = check_probability("quantile", self.quantile)
        design, smoothing, offset = self._tuned_design(X, y, unscored)
        return QuantileSolver(design, smoothing, offset, side, quantile, self._seed)

    def _prepare(self, levels: list[float]) -> None:
        solver: Any = self.solver_
        solver.prepare(levels, count_workers(self.n_jobs, "n_jobs"))

    def _tuned_design(
        self, X: Floats, y: Floats, unscored: int
    ) -> tuple[Design | Span, float, Floats]:
        """Return the rows to fit, the smoothing, and the slopes already taken out of their y.

        The duals of all fitted rows must be exchangeable, so `unscored` rows leave the fit.
        """
        alpha = check_setting("alpha", self.alpha, "auto", "cv", allow_zero=True)
        smoothing = check_setting("smoothing", self.smoothing, "auto")
        offset, least = np.zeros(X.shape[1]), 0.0
        if alpha == 0:
            if smoothing != "auto":
                raise InputError(f"smoothing is {smoothing!r}, which needs an alpha above 0.")
            return Span(X[unscored:], y[unscored:], self.fit_intercept), 0.0, offset
        if alpha == "cv":
            penalty, scale, leverage, _ = robust_ridge(X, y, self.fit_intercept)
        elif "auto" in (alpha, smoothing):
            X, y = shuffled(X, y, self._seed, unscored)
            seen = unscored = max(held_out_rows(len(y), TUNING_SHARE, _FEWEST_FITTED), unscored)
            penalty, scale, leverage, coef = robust_ridge(X[:seen], y[:seen], self.fit_intercept)
            if alpha == "auto" and seen:
                offset, least = offset + coef, _least_penalty(X[:seen], len(y) - seen)
        X, y = X[unscored:], y[unscored:] - X[unscored:] @ offset
        smoothing = SMOOTHING * scale if smoothing == "auto" else smoothing
        if not smoothing:
            return Span(X, y, self.fit_intercept, slopes=False), 0.0, offset
        if isinstance(alpha, str):
            # On normal errors, half the ridge penalty shrinks this loss's fit as much. Adding the
            # leverage limits a new row's influence where few training rows determine the fit.
            alpha = max(penalty * (0.5 + leverage), least) * (smoothing / scale if scale else 1.0)
        return Design(X, y, alpha, self.fit_intercept), smoothing, offset

    def _model_guarantee(self) -> Guarantee:
        if not self.fit_intercept:
            return _NO_INTERCEPT
        return UNPROVED if self.alpha == "cv" else _EXACT_ON_AVERAGE


def _least_penalty(X: Floats, fitted: int) -> float:
    """Return a penalty under which a new row moves its own bound by about one error at most.

    Only the rows beyond a bound determine it: a twentieth of those `fitted` at the usual level.
    Once they outnumber the columns, no penalty is needed.
    """
    variances = (X - X[0]).var(axis=0, ddof=1)
    shortfall = max(0.0, 1 - fitted / 20 / (np.count_nonzero(variances) + 2))
    return float(shortfall**2 * variances.sum())
