"""How far off can this prediction be? Exact full conformal prediction sets.

Full conformal prediction uses every row both to fit and to calibrate. By definition it refits the
model for each candidate value of a new row's target; these estimators find the same sets with no
refit, no grid and no clipping.
"""

from surestat.conformal import theory
from surestat.conformal._estimators.classifier import ConformalClassifier
from surestat.conformal._estimators.huber import ConformalHuber
from surestat.conformal._estimators.lasso import ConformalLasso
from surestat.conformal._estimators.quantile import ConformalQuantile
from surestat.conformal._estimators.regressor import ConformalRegressor
from surestat.conformal._estimators.ridge import ConformalKernelRidge, ConformalRidge, NaiveRidge
from surestat.conformal._report.label_sets import LabelSets
from surestat.conformal._report.predictions import Predictions

__all__ = [
    "ConformalClassifier",
    "ConformalHuber",
    "ConformalKernelRidge",
    "ConformalLasso",
    "ConformalQuantile",
    "ConformalRegressor",
    "ConformalRidge",
    "LabelSets",
    "NaiveRidge",
    "Predictions",
    "theory",
]
