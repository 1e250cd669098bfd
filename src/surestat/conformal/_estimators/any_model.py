"""What `ConformalRegressor` and `ConformalClassifier` share: reading, splitting and groups.

Our own learner gets the rows as a checked `Table`. The user's estimator gets them as they came.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np
from sklearn.utils import Tags, get_tags

from surestat._core.checks import check_choice, find_column, listing
from surestat._core.data.partitions import is_partitioned
from surestat._core.data.tables import column_names
from surestat._core.errors import InputError, warn
from surestat._core.execution.threads import count_workers, serial_blas
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats, Integers
from surestat.conformal._calibration.patterns import Calibrations
from surestat.conformal._calibration.rows import blankable_columns, count_rows, indexable
from surestat.conformal._calibration.split import Share, split_rows
from surestat.conformal._calibration.supplied import check_estimator, unfitted_copy
from surestat.conformal._estimators.base import (
    EXACT,
    GAPS_AT_RANDOM,
    ConformalEstimator,
    map_blocks,
)
from surestat.conformal._input.groups import Groups, is_column_name, split_off_labels
from surestat.conformal._input.hashing import salted_seed
from surestat.conformal._input.rows import take_rows
from surestat.conformal._input.sample import Sample
from surestat.conformal._input.table import Schema, is_named
from surestat.conformal._input.target import target_name
from surestat.conformal._sets.ranks import conformal_rank, rows_needed

R = TypeVar("R")

_BLOCK_ROWS = 512  # of new rows for our own learner, whose kernel rows then stay in the cache
_MOST_LEVELS = 20_000  # A category keeps its commonest levels, which bounds the model's size.
_HASHED_ROWS = 256


@dataclass
class NewRows:
    """One partition: as given, as the model takes it, and its groups.

    `points` keeps the point predictions if finding the sets has produced them.
    """

    raw: Any
    data: Any
    groups: Integers
    labels: Sequence[str]  # of the groups, followed by those that training did not see
    points: Floats | None = None

    def __len__(self) -> int:
        return len(self.groups)


class AnyModel(ConformalEstimator):
    """Base of the estimators that fit a model to some training rows and score the others."""

    _scored_share: ClassVar[Share]

    def __init__(
        self,
        estimator: Any = None,
        prefit: bool = False,
        by: Hashable | None = None,
        random_state: Any = 0,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.prefit = prefit
        self.by = by
        self.random_state = random_state
        self.n_jobs = n_jobs

    @abstractmethod
    def _learn(self, values: Floats, target: Any, **columns: Any) -> Any:
        """Return our own learner, fitted to these rows of a `Table`."""

    @abstractmethod
    def _calibrator(self, model: Any) -> Callable[[Any, Any, Integers], Any]:
        """Return what calibrates this fitted model, given rows, their target and their groups."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = replace(get_tags(self.estimator).input_tags, pairwise=False)
        else:
            tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _guarantee(self) -> Guarantee:
        statement = EXACT.statement
        if self.by is not None:
            statement += f" This holds within each level of {self.by!r}."
        if self.prefit:
            statement += " The model must not have been fitted or tuned on the rows given to fit."
        return replace(EXACT, statement=statement + GAPS_AT_RANDOM)

    def _read_training(self, X: Any, y: Any, methods: Sequence[str]) -> Any:
        """Check the options, and return the training rows as the model takes them.

        The user's estimator must have one of these `methods`.
        """
        target = target_name(y)
        if isinstance(y, np.ndarray) and y.dtype.kind == "c":
            raise InputError("Complex data not supported: give a real target.")
        check_choice("prefit", self.prefit, (True, False))
        if self.by is not None and not is_column_name(self.by):
            raise InputError(
                f"by is a {type(self.by).__name__}; give the name of a column of X, or its "
                "position in an array."
            )
        if self.estimator is None:
            if self.prefit:
                raise InputError("prefit=True needs a fitted model; give it as estimator.")
            self._schema, table = Schema.learn(X, type(self).__name__)
            self._record_training(self._schema.names, len(table), target)
            return table.values
        check_estimator(self.estimator, methods, self.prefit)
        if is_partitioned(X):
            raise InputError("The training rows must be in memory: collect them, or a sample.")
        X = indexable(X)
        if (rows := count_rows(X)) < 2:
            raise InputError(f"X has {rows} sample(s); give at least two rows.")
        width = X.shape[1] if len(getattr(X, "shape", ())) > 1 else 1
        self._record_training(column_names(X, "X") if is_named(X) else range(width), rows, target)
        return X

    def _fit_and_calibrate(self, X: Any, data: Any, target: Any, y: Any) -> None:
        """Split the rows, fit the model to one part, and calibrate it on the other.

        `target` is numeric, and `y` is what the user's estimator is fitted to.
        """
        self._labels: Sequence[str] = ()
        data, groups, self._labels = self._grouped(X, data)
        if self.by is not None and np.bincount(groups).max() < rows_needed(0.9):
            raise InputError(
                f"by is {self.by!r}, but none of its {len(self._labels):,} levels has "
                f"{rows_needed(0.9)} training rows. Give a column with fewer levels."
            )
        rng = np.random.default_rng([salted_seed(self.random_state, target), *_column_ranks(X)])
        scored: Integers
        if self.prefit:
            self.estimator_, scored = self.estimator, rng.permutation(len(target))
            model = self.estimator
        else:
            fitting, scored = split_rows(groups, self._scored_share, rng)
            if self.estimator is None:
                model = self._fit_learner(data, target, fitting)
            else:
                model = self.estimator_ = unfitted_copy(self.estimator)
                model.fit(take_rows(data, fitting), take_rows(y, fitting))
        self.scored_rows_ = np.sort(scored)
        self._data_columns = blankable_columns(data) if is_named(data) else self._columns
        self._group_sizes = np.bincount(groups[scored], minlength=len(self._labels))
        unseen = self._level_counts if self.estimator is None else {}
        self._calibrations = Calibrations(
            self._calibrator(model), data, target, groups, scored, unseen
        )

    @property
    def _level_counts(self) -> dict[int, int]:
        """The number of levels of each category, which is also its code for an unseen one."""
        return {j: len(levels) for j, levels in self._schema.levels.items()}

    def _omissible_columns(self) -> Collection[Hashable] | None:
        return [self._data_columns[j] for j in np.flatnonzero(self._calibrations.complete)]

    @property
    def _scored_by_label(self) -> dict[str, int] | None:
        return (
            None
            if self.by is None
            else dict(zip(self._labels, self._group_sizes.tolist(), strict=True))
        )

    def _fit_learner(self, values: Floats, target: Any, fitting: Integers) -> Any:
        self._schema = _with_repeated_levels(self._schema, values, fitting)
        with serial_blas():
            return self._learn(
                values[fitting],
                target[fitting],
                levels=self._level_counts,
                dates=[j for j, kind in self._schema.kinds.items() if kind == "date"],
                workers=count_workers(self.n_jobs, "n_jobs"),
            )

    def _grouped(self, X: Any, data: Any) -> tuple[Any, Integers, Sequence[str]]:
        """Return the model's `data`, each row's place among the labels of `by`, and those labels.

        The training rows' labels come first. A prefit model that never saw `by` is not given it.
        """
        if self.by is None:
            return data, np.zeros(count_rows(data), dtype=int), [""]
        wanted = getattr(self.estimator, "feature_names_in_", None) if self.prefit else None
        predictors = self._columns if wanted is None or not is_named(X) else list(wanted)
        if is_named(X):  # This names the table rightly if it lacks the column.
            find_column(self.by, column_names(X, "X"), "X")
        rest, column = split_off_labels(X, self.by, predictors)
        own = Groups.join([column])
        places = {label: k for k, label in enumerate(dict.fromkeys([*self._labels, *own.labels]))}
        groups = np.array([places[label] for label in own.labels], dtype=int)[own.codes]
        return data if rest is X else rest, groups, list(places)

    def _read(self, X: Any) -> NewRows:
        data = self._schema.read(X).values if self.estimator is None else indexable(X)
        return NewRows(X, *self._grouped(X, data))

    def _in_parts(self, function: Callable[..., R], rows: NewRows) -> Iterator[tuple[Integers, R]]:
        """Yield some rows' positions and ``function(calibration, data, positions)``, until done."""
        for calibration, positions, data in self._calibrations.by_pattern(rows.data):
            if self.estimator is not None:
                yield positions, function(calibration, data, positions)
            else:
                yield from self._in_blocks(function, calibration, data, positions)

    def _in_blocks(
        self, function: Callable[..., R], calibration: Any, values: Floats, positions: Integers
    ) -> list[tuple[Integers, R]]:
        def work(block: slice) -> tuple[Integers, R]:
            return positions[block], function(calibration, values[block], positions[block])

        return map_blocks(work, len(positions), _BLOCK_ROWS, self.n_jobs)

    def _warn_of_small_groups(self, rows: NewRows, level: float, outcome: str) -> None:
        sizes = np.pad(self._group_sizes, (0, len(rows.labels) - len(self._labels))).tolist()
        small = [g for g in np.unique(rows.groups) if conformal_rank(level, sizes[g]) > sizes[g]]
        if not small:
            return
        where = "" if self.by is None else f" in each level of {self.by!r}"
        found = (
            f"there are {sizes[0]:,}"
            if self.by is None
            else f"there are fewer in {listing(rows.labels[g] for g in small)}"
        )
        warn(
            f"A level of {level} needs at least {rows_needed(level):,} scored training rows{where} "
            f"to rank the new row among, and {found}. {outcome}"
        )


def gathered(parts: Iterator[tuple[Integers, Any]], *, unite: bool) -> Any:
    """Put arrays that come with their rows' positions into the rows' order.

    With `unite`, a row that comes twice gets the larger values, which join sets or their p-values.
    Otherwise it keeps its first.
    """
    positions, arrays = map(np.concatenate, zip(*parts, strict=True))
    found = arrays[np.unique(positions, return_index=True)[1]]
    if unite and len(found) < len(arrays):
        np.maximum.at(found, positions, arrays)
    return found


def _column_ranks(X: Any) -> list[int]:
    """Return numbers that tell tables apart, even those sorted by a target of few values."""
    values = Sample.of(indexable(X), _HASHED_ROWS).values
    return values.argsort(axis=0, kind="stable").sum(axis=1).tolist() if values.size else []


def _with_repeated_levels(schema: Schema, values: Floats, fitting: Integers) -> Schema:
    """Return the schema of the levels that recur in the fitting rows. Recodes `values` to it.

    The other levels then count as unseen, in the scored rows as in new ones.
    """
    kept_levels = {}
    for j, levels in schema.levels.items():
        codes = np.nan_to_num(values[:, j], nan=len(levels)).astype(int)
        counts = np.bincount(codes[fitting], minlength=len(levels))[: len(levels)]
        kept = np.sort(np.argsort(-counts, kind="stable")[: min(np.sum(counts > 1), _MOST_LEVELS)])
        recoded = np.append(np.full(len(levels), len(kept)), np.nan)
        recoded[kept] = np.arange(len(kept))
        values[:, j], kept_levels[j] = recoded[codes], tuple(levels[i] for i in kept)
    return replace(schema, levels=kept_levels)
