"""Our classification model: the three learners, joined by a multinomial logistic regression."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from surestat._core.types import Floats, Integers
from surestat.conformal._learners.additive import Additive
from surestat.conformal._learners.boosting import fit_boosting
from surestat.conformal._learners.ensemble import SMOOTHED_ROWS, assemble
from surestat.conformal._learners.features import Features
from surestat.conformal._learners.gaussian_process import GaussianProcess

_MOST_BOOSTED_CLASSES = 30  # Each round grows a tree for each class.
# The log loss has small second derivatives, beside which the usual penalty would be heavy.
_BOOSTING = {"lambda_l2": 0.1, "feature_fraction": 0.8}
# The prior of the stack's weights, on predictions that are scaled to unit variance.
_PRIOR_WEIGHT, _PRIOR_PRECISION = 0.7, 2.0
_INTERCEPT_PRECISION = 0.5


class ClassificationLearner:
    """The model, fitted to the rows of a `Table` and their class `codes`.

    `levels` and `dates` are as for `RegressionLearner`.

    Attributes
    ----------
    classes
        The codes that occur in these rows, commonest first.
    """

    def __init__(
        self,
        values: Floats,
        codes: Integers,
        levels: Mapping[int, int],
        dates: Collection[int],
        workers: int,
    ) -> None:
        counts = np.bincount(codes)
        order = np.argsort(-counts, kind="stable")
        self.classes: Integers = order[: np.count_nonzero(counts)]
        labels, count, n = order.argsort()[codes], len(self.classes), min(len(codes), SMOOTHED_ROWS)

        # The smoothers regress the classes' indicators. Two classes need only one.
        z = (labels[:, None] == (np.arange(count) if count > 2 else [1])).astype(np.float32)
        z -= z.mean(axis=0)
        z /= np.sqrt(np.square(z).mean()) or 1.0
        self._features, inputs = Features.learn(values, levels, dates, z, n)
        smoothed = z[:n].astype(float)
        objective = (
            {"objective": "multiclass", "num_class": count}
            if count > 2
            else {"objective": "binary"}
        )
        self._ensemble, predictions = assemble(
            Additive.fit(inputs.design, self._features.continuous, smoothed),
            GaussianProcess.fit(inputs.design, self._features.sources, smoothed)[:2],
            fit_boosting(inputs.trees, labels, n, workers, **objective, **_BOOSTING)
            if 2 <= count <= _MOST_BOOSTED_CLASSES
            else None,
        )
        self._weights, self._intercepts = _stack(self._for_each_class(predictions), labels[:n])

    def __call__(self, values: Floats) -> Floats:
        """Return the log probabilities of the `classes` at other rows, (m, classes)."""
        predictions = self._for_each_class(self._ensemble(self._features(values))[0])
        return log_softmax(predictions @ self._weights + self._intercepts, axis=1)

    def _for_each_class(self, predictions: Floats) -> Floats:
        if len(self.classes) == 2:
            return np.concatenate([-predictions, predictions], axis=1) / 2
        return predictions - predictions.mean(axis=1, keepdims=True)


def _stack(predictions: Floats, labels: Integers) -> tuple[Floats, Floats]:
    """Return a non-negative weight for each learner and an intercept for each class."""
    n, classes, learners = predictions.shape
    # A learner that found nothing must not have its rounding errors scaled up.
    scales = np.sqrt(predictions.var(axis=0).mean(axis=0) + 0.01)
    scaled, rows = predictions / scales, np.arange(n)
    means = np.append(np.full(learners, _PRIOR_WEIGHT), np.zeros(classes))
    precisions = np.repeat([_PRIOR_PRECISION, _INTERCEPT_PRECISION], [learners, classes])

    def loss(parameters: Floats) -> tuple[float, Floats]:
        logs = log_softmax(scaled @ parameters[:learners] + parameters[learners:], axis=1)
        errors = np.exp(logs)
        errors[rows, labels] -= 1
        gradient = np.append(np.tensordot(errors, scaled), errors.sum(axis=0))
        pull = precisions * (parameters - means)
        return pull @ (parameters - means) / 2 - logs[rows, labels].sum(), gradient + pull

    bounds = [(0, None)] * learners + [(None, None)] * classes
    found = minimize(loss, means, jac=True, method="L-BFGS-B", bounds=bounds).x
    return found[:learners] / scales, found[learners:]
