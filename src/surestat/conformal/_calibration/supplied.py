"""The user's own model: what it must offer, and checks of what it returns."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from surestat._core.checks import at_row
from surestat._core.errors import InputError
from surestat._core.types import Floats
from surestat.conformal._calibration.rows import count_rows


def check_estimator(estimator: Any, methods: Sequence[str], prefit: bool) -> None:
    """Check that the estimator has one of these `methods`, and is fitted or can be."""
    if isinstance(estimator, type):
        raise InputError(f"estimator is the class {estimator.__name__}; give an instance of it.")
    name = type(estimator).__name__
    for wanted in (methods, *([] if prefit else [["fit"]])):
        if not any(hasattr(estimator, method) for method in wanted):
            raise InputError(
                f"estimator is a {name}, which has no {' or '.join(wanted)} method; give a model "
                "with scikit-learn's interface, or None for our own."
            )
    if prefit and hasattr(estimator, "__sklearn_tags__"):
        try:
            check_is_fitted(estimator)
        except NotFittedError as error:
            raise InputError(
                f"prefit=True, but this {name} is not fitted. Fit it on other rows first, or leave "
                "prefit out. To keep it fitted through clone, wrap it in FrozenEstimator."
            ) from error


def unfitted_copy(estimator: Any) -> Any:
    """Return a copy to fit, so that the user's own is left as it is."""
    try:
        return clone(estimator, safe=False)
    except RuntimeError:  # Its constructor changes an option, as CatBoost's does.
        return deepcopy(estimator)


def model_points(model: Any, data: Any) -> Floats:
    """Return a model's predictions, which must be one finite number for each row."""
    if not (rows := count_rows(data)):
        return np.empty(0)
    points, name = np.asarray(model.predict(data), dtype=float), type(model).__name__
    if points.size != rows:
        raise InputError(
            f"{name}.predict returned shape {points.shape} for {rows:,} rows; it must give one "
            "number for each row."
        )
    points = points.ravel()
    if len(bad := np.flatnonzero(~np.isfinite(points))):
        raise InputError(
            f"{name}.predict returned {points[bad[0]]} {at_row(bad[0])} of the {rows:,} rows that "
            "it was given; it must give finite numbers."
        )
    return points


def model_classes(model: Any) -> NDArray[Any]:
    """Return a classifier's labels, in the order of its probabilities."""
    if not hasattr(model, "classes_"):
        raise InputError(
            f"{type(model).__name__} has no classes_, which must name the columns of its "
            "probabilities."
        )
    return np.array(np.asarray(model.classes_).tolist())


def model_log_probabilities(model: Any, data: Any) -> Floats:
    """Return the user's model's log probabilities, or else a softmax of its decision function."""
    if hasattr(model, "predict_proba"):
        with np.errstate(divide="ignore"):
            logs = np.log(np.asarray(model.predict_proba(data), dtype=float).clip(0, 1))
    else:
        margins = np.asarray(model.decision_function(data), dtype=float)
        logs = log_softmax(np.outer(margins, [0, 1]) if margins.ndim == 1 else margins, axis=1)
    expected = (count_rows(data), len(model.classes_))
    if logs.shape != expected or np.isnan(logs).any():
        raise InputError(
            f"{type(model).__name__} must give a number for each row and class, shape {expected}, "
            f"and gave {'NaN' if logs.shape == expected else f'shape {logs.shape}'}."
        )
    return logs
