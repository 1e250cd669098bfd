"""`ConformalClassifier`: sets of labels from our own flexible model, or from the user's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from surestat._core.checks import check_probability, listing
from surestat._core.errors import InputError
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats, Integers, Mask
from surestat.conformal._calibration.labels import LabelModel, LabelRanking
from surestat.conformal._calibration.rows import count_rows
from surestat.conformal._calibration.split import FOR_LABELS
from surestat.conformal._calibration.supplied import model_classes, model_log_probabilities
from surestat.conformal._estimators.any_model import AnyModel, NewRows, gathered
from surestat.conformal._input.labels import places_among, training_labels, true_labels
from surestat.conformal._learners.classification import ClassificationLearner
from surestat.conformal._report.coverage import withdrawn
from surestat.conformal._report.label_sets import LabelSets

# Our own model's work and memory grow with the classes, and more suggest an id or free text.
_MOST_CLASSES = 500


class ConformalClassifier(ClassifierMixin, AnyModel):
    """Sets of labels from a flexible model, or from any classifier.

    A row's set holds the classes that the model finds probable enough. It has several where the
    model is unsure. It may be empty where the model is right more often than the level asks.

    The model is learned from about three quarters of the training rows, chosen at random, and a new
    row is ranked among the rest. So if the training rows and the new row are exchangeable, the set
    holds the true label with at least the stated probability, whatever the model.

    Parameters
    ----------
    estimator : classifier, optional
        Your own model or `Pipeline`, with `predict_proba` or `decision_function`. It is given the
        rows as they are. By default our own model is used, which takes text, ids, dates and
        missing values, and up to 500 classes.
    prefit : bool, default=False
        Whether `estimator` is already fitted. Then `fit` only calibrates it, on rows that it must
        not have seen, and `predict` is its own. Otherwise a copy of it is fitted.
    by : str or int, optional
        A column within each of whose levels coverage holds. A level of 0.9 needs 9 training rows
        in each; rows of a smaller or unseen level get every class.
    random_state : int, generator or None, default=0
        Seeds the split of the rows, together with the rows themselves.
    n_jobs : int, optional
        Threads for our own model. By default, as many as BLAS may use.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels of the training rows and, with `prefit`, of the model.
    guarantee_ : Guarantee
        What holds for the fitted model.
    estimator_ : classifier
        The fitted `estimator`, if one was given.
    scored_rows_ : ndarray
        The positions of the training rows among which a new row is ranked.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = ConformalClassifier().fit(X[::2], y[::2])
    >>> model.predict_set(X[1::2], confidence_level=0.9).shape
    (89, 3)
    """

    _scored_share = FOR_LABELS

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable label of each row.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.

        Returns
        -------
        ndarray of shape (m,)
        """
        return np.concatenate(self._map(self._labels_of_piece, X))

    def predict_proba(self, X: Any) -> Floats:
        """Return the model's probabilities. Unlike the sets, they carry no guarantee.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.

        Returns
        -------
        ndarray of shape (m, classes)
            In the order of `classes_`.
        """
        return np.exp(np.concatenate(self._map(self._logs_of_piece, X)))

    def predict_set(self, X: Any, confidence_level: float = 0.9) -> Mask:
        """Return which classes are in each row's set.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.
        confidence_level : float, default=0.9
            The probability that a set holds the true label.

        Returns
        -------
        ndarray of bool, of shape (m, classes)
            In the order of `classes_`.
        """
        level = check_probability("confidence_level", confidence_level)
        return np.concatenate([s for _, s in self._map(partial(self._sets_of_piece, level), X)])

    def predict_pvalue(self, X: Any) -> Floats:
        """Return the conformal p-value of every class for each row.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.

        Returns
        -------
        ndarray of shape (m, classes)
            In the order of `classes_`. A class is in the set at a level if ``p > 1 - level``.
        """
        return np.concatenate(self._map(self._pvalues_of_piece, X))

    def assess(
        self, X: Any, y: Any = None, by: Any = None, *, confidence_level: float = 0.9
    ) -> LabelSets:
        """Return labels and sets as a result to print, plot or turn into JSON.

        Unlike the other methods, this one compares the new rows with the training rows, and
        withdraws the guarantee if they are plainly not exchangeable.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.
        y : array, series or Dask collection of shape (m,), optional
            The true labels, some of which may be missing. With them the result reports coverage.
        by : str, int or array of shape (m,), optional
            A column, or a label for each row, by whose levels to report. By default, the model's.
        confidence_level : float, default=0.9
            The probability that a set holds the true label.

        Returns
        -------
        LabelSets
        """
        level = check_probability("confidence_level", confidence_level)
        survey = self._survey(partial(self._sets_of_piece, level), X, y, by)
        likeliest, sets = map(np.concatenate, zip(*survey.answers, strict=True))
        survey.check_rows(len(sets))
        withdrawal = survey.withdrawal or self._withdrawal_for_new_labels(level)
        return LabelSets.of(
            self.classes_[likeliest],
            sets,
            self.classes_,
            None
            if survey.targets is None
            else true_labels(survey.targets, len(sets), self.classes_),
            survey.groups,
            confidence_level=level,
            target=self._target,
            model=type(self).__name__,
            training_rows=self._training_rows,
            columns=self._columns,
            guarantee=withdrawn(withdrawal) if withdrawal else survey.guarantee,
            shifted_columns=survey.shifted_columns,
            _scored=max(len(self.scored_rows_), 1),
            _withdrawal=withdrawal,
            _scored_by_group=survey.scored_by_group,
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows whose most probable label is the true one.

        Parameters
        ----------
        X : frame, array or Dask collection of m rows
            The new rows, with the columns of the training rows.
        y : array, series or Dask collection of shape (m,)
            The true labels.
        sample_weight : array of shape (m,), optional
            The weights of the rows.

        Returns
        -------
        float
        """
        from sklearn.metrics import accuracy_score

        predictions, targets = self._predictions_and_targets(X, y)
        return float(accuracy_score(targets, predictions, sample_weight=sample_weight))

    def _guarantee(self) -> Guarantee:
        guarantee = super()._guarantee()
        if not self._unique_share:
            return guarantee
        rare = " Some labels are rare: a set with every class also stands for any unseen label."
        return replace(guarantee, statement=guarantee.statement + rare)

    def _withdrawal_for_new_labels(self, level: float) -> str | None:
        # The share of labels seen once estimates the chance of an unseen one (Good, 1953).
        if self._unique_share <= 1 - level:
            return None
        return (
            f"No coverage is guaranteed, because {self._unique_share:.1%} of the training rows "
            "have a label of their own, so new rows will often have one that no set can hold."
        )

    def _fit(self, X: Any, y: Any) -> None:
        data = self._read_training(X, y, ["predict_proba", "decision_function"])
        labels, codes = training_labels(y, count_rows(data))
        self.classes_ = _with_model_classes(labels, self.estimator) if self.prefit else labels
        if self.estimator is None and len(labels) > _MOST_CLASSES:
            raise InputError(
                f"The target has {len(labels):,} classes, such as {listing(labels[:3].tolist())}, "
                f"and our own model takes {_MOST_CLASSES}. If it holds numbers, remove any stray "
                "text; otherwise merge the rare classes, or give an estimator."
            )
        unique = labels[np.bincount(codes) == 1]
        if self.prefit:
            unique = np.setdiff1d(unique, model_classes(self.estimator))
        self._unique_share = len(unique) / len(codes)
        self._fit_and_calibrate(X, data, places_among(labels, self.classes_)[codes], labels[codes])

    def _learn(self, values: Floats, target: Integers, **columns: Any) -> ClassificationLearner:
        return ClassificationLearner(values, target, **columns)

    def _calibrator(self, model: Any) -> Callable[[Any, Integers, Integers], LabelRanking]:
        if self.estimator is None:
            return partial(LabelRanking, LabelModel(model, model.classes, len(self.classes_)))
        known = places_among(model_classes(model), self.classes_)
        predict = partial(model_log_probabilities, model)
        return partial(LabelRanking, LabelModel(predict, known, len(self.classes_)))

    def _labels_of_piece(self, X: Any) -> NDArray[Any]:
        if hasattr(self.estimator, "predict") and len(rows := self._read(X)):
            return np.ravel(self.estimator_.predict(rows.data))
        return self.classes_[self._logs_of_piece(X).argmax(axis=1)]

    def _logs_of_piece(self, X: Any) -> Floats:
        return self._by_class(lambda _ranking, logs, _groups: logs, self._read(X))

    def _pvalues_of_piece(self, X: Any) -> Floats:
        return self._by_class(LabelRanking.pvalues, self._read(X))

    def _sets_of_piece(self, level: float, X: Any) -> tuple[Integers, Mask]:
        """Return the place of each row's most probable class, and its set."""

        def answer(ranking: LabelRanking, logs: Floats, groups: Integers) -> Floats:
            return np.stack([logs, ranking.sets(logs, groups, level)], axis=-1)

        rows = self._read(X)
        self._warn_of_small_groups(rows, level, "The sets hold every class.")
        both = self._by_class(answer, rows)
        return both[..., 0].argmax(axis=1), both[..., 1].astype(bool)

    def _by_class(
        self, function: Callable[[LabelRanking, Floats, Integers], Any], rows: NewRows
    ) -> Any:
        """Return ``function(ranking, log probabilities, groups)`` for all the rows."""

        def apply(ranking: LabelRanking, data: Any, positions: Integers) -> Any:
            return function(ranking, ranking.model(data), rows.groups[positions])

        if not len(rows):
            return apply(self._calibrations.usual, rows.data, np.arange(0))
        return gathered(self._in_parts(apply, rows), unite=True)


def _with_model_classes(labels: NDArray[Any], model: Any) -> NDArray[Any]:
    """Return the classes of a fitted model, with any further `labels`."""
    known = model_classes(model)
    further = labels[places_among(labels, known) == len(known)]
    if len(further) == len(labels):
        raise InputError(
            f"y holds {listing(labels.tolist())}, but the model's classes are "
            f"{listing(known.tolist())}; give the labels as the model was trained on them."
        )
    return np.union1d(known, further) if len(further) else np.sort(known)
