"""How far off can this prediction be? Exact full conformal prediction sets.

Full conformal prediction uses every row both to fit and to calibrate. By definition it refits the
model for each candidate value of a new row's target; these estimators find the same sets with no
refit, no grid and no clipping.
"""

from surestat.conformal import theory
from surestat.conformal._paths.huber_estimator import ConformalHuber
from surestat.conformal._paths.lasso_estimator import ConformalLasso
from surestat.conformal._paths.quantile_estimator import ConformalQuantile
from surestat.conformal._result import Predictions
from surestat.conformal._ridge.estimators import ConformalKernelRidge, ConformalRidge, NaiveRidge

__all__ = [
    "ConformalHuber",
    "ConformalKernelRidge",
    "ConformalLasso",
    "ConformalQuantile",
    "ConformalRidge",
    "NaiveRidge",
    "Predictions",
    "theory",
]
