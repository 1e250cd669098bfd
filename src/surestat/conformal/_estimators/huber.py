"""Huber's loss and smooth convex losses as an estimator."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from surestat._core.errors import InputError
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats
from surestat.conformal._estimators.base import EXACT
from surestat.conformal._estimators.encoded import EncodedRegressor
from surestat.conformal._estimators.options import UNPROVED, check_setting
from surestat.conformal._homotopy.huber.losses import Loss, PseudoHuberLoss, UserLoss
from surestat.conformal._homotopy.huber.newton import Design
from surestat.conformal._homotopy.huber.smooth import SmoothSolver
from surestat.conformal._homotopy.huber.solver import HuberSolver
from surestat.conformal._homotopy.tuning import robust_ridge, shuffled, tuning_rows

Derivative = Callable[[Floats], Floats]

TUNING_SHARE = 0.5  # Widths hardly change from 0.35 to 0.7, and grow below that.
_EFFICIENT_DELTA = 1.345  # Standard deviations: 95% as efficient as squares on normal errors.
_LIMIT = Guarantee(
    "asymptotic",
    "The penalty was tuned on the training rows alone. Coverage tends to the stated level as rows "
    "and columns grow in proportion, under the linear model of Gibbs and Candès (Theorem 4), for a "
    "loss with three bounded derivatives. It may be lower with few rows; alpha='auto' is exact.",
)
_ONE_BOUNDARY = (
    " For a smooth loss only one boundary on each side is found: this holds for the p-values, and "
    "for the interval provided that the set has no piece beyond it."
)


class ConformalHuber(EncodedRegressor):
    """Full conformal sets for robust regression, scored by |residual|.

    The fit minimises ``sum loss(r) + alpha |b|^2 / 2``. Huber's loss is ``r^2 / 2`` for |r| up to
    `delta` and linear beyond, and its whole set is found exactly. Unlike scikit-learn's
    `HuberRegressor` it fits no scale: `delta` is in the units of y.

    Parameters
    ----------
    alpha : "auto", "cv" or float, default="auto"
        The penalty, above 0. ``"auto"`` chooses it on a random half of the training rows, which
        stay in the fit but are not ranked. That is exact, like a number. ``"cv"`` chooses it on
        all training rows: asymptotically valid for a smooth loss, and unproved for Huber's.
    delta : "auto" or float, default="auto"
        Where the loss turns linear. ``"auto"`` is 1.345 robust standard deviations of the
        leave-one-out errors of that same half.
    smooth : bool or pair of callables, default=False
        True is the pseudo-Huber loss, ``delta^2 (sqrt(1 + r^2 / delta^2) - 1)``. A pair of
        functions of an array is the first and second derivative of your own convex loss f, which
        is used as ``delta^2 f(r / delta)``. For both, one boundary on each side is found.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    standardize : bool, default=False
        Whether to centre the numeric columns and put them on one robust scale. Use it when they
        are in different units. The sets stay exact.
    random_state : int, Generator, RandomState or None, default=0
        With a hash of the target, it chooses the rows that tune.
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
        Its `delta`.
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
        delta: float | Literal["auto"] = "auto",
        smooth: bool | tuple[Derivative, Derivative] = False,
        *,
        fit_intercept: bool = True,
        standardize: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.delta = delta
        self.smooth = smooth
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def delta_(self) -> float:
        """The `delta` of the fit to the training rows."""
        return self.solver_.delta  # type: ignore[attr-defined]

    def _fit_solver(self, X: Floats, y: Floats, unscored: int) -> HuberSolver | SmoothSolver:
        alpha = check_setting("alpha", self.alpha, "auto", "cv")
        delta = check_setting("delta", self.delta, "auto")
        if "auto" in (alpha, delta):
            X, y = shuffled(X, y, self._seed, unscored)
            seen = tuning_rows(len(y), TUNING_SHARE)
            penalty, scale, *_ = robust_ridge(X[:seen], y[:seen], self.fit_intercept)
            unscored = max(unscored, seen)
            delta = (_EFFICIENT_DELTA * scale or math.inf) if delta == "auto" else delta
        if alpha == "cv":
            penalty, scale, *_ = robust_ridge(X, y, self.fit_intercept)
        if isinstance(alpha, str):
            # Only inliers give the loss curvature, so the penalty shrinks with their share.
            alpha = penalty * (math.erf(delta / scale / math.sqrt(2)) if scale else 1.0)
        loss, design = self._smooth_loss(delta), Design(X, y, alpha, self.fit_intercept)
        if loss is None:
            return HuberSolver(design, delta, len(y) - unscored)
        return SmoothSolver(design, loss, delta, len(y) - unscored)

    def _smooth_loss(self, delta: float) -> Loss | None:
        match self.smooth:
            case (first, second) if callable(first) and callable(second):
                loss = UserLoss(first, second, delta if delta < math.inf else 1.0)
                loss.check()
                return loss
            case flag if flag in (True, False):
                return PseudoHuberLoss(delta) if flag else None
        raise InputError(
            f"smooth is {self.smooth!r}; give True, False, or a pair of functions: the first and "
            "second derivative of a convex loss."
        )

    def _model_guarantee(self) -> Guarantee:
        if self.alpha == "cv" and not self.smooth:
            return UNPROVED
        base = _LIMIT if self.alpha == "cv" else EXACT
        return replace(base, statement=base.statement + _ONE_BOUNDARY) if self.smooth else base
