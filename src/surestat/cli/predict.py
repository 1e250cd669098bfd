"""``surestat predict``: predictions with exact conformal intervals, or sets of labels."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from surestat._core.checks import check_probability, find_column, listing, name_key
from surestat._core.data.partitions import Partitions
from surestat._core.errors import InputError, warn
from surestat.cli._options.common import Output, Reading, Repeated, Seed

if TYPE_CHECKING:
    import polars as pl

_LINEAR_MODELS = {
    "ridge": "ConformalRidge",
    "kernel-ridge": "ConformalKernelRidge",
    "lasso": "ConformalLasso",
    "huber": "ConformalHuber",
    "quantile": "ConformalQuantile",
}
_FOR_INTERVALS, _FOR_LABELS = ("prediction", "lower", "upper"), ("prediction", "set", "set_size")
_READING, _OUTPUT = Reading(), Output()


def predict(
    train: Path,
    new: Path,
    /,
    *,
    target: str,
    model: Literal["auto", "ridge", "kernel-ridge", "lasso", "huber", "quantile"] = "auto",
    level: float = 0.9,
    classify: Annotated[bool | None, Parameter(negative="--no-classify")] = None,
    by: str | None = None,
    keep: Repeated = (),
    exclude: Repeated = (),
    out: Path | None = None,
    seed: Seed = 0,
    reading: Reading = _READING,
    output: Output = _OUTPUT,
) -> None:
    """Predict a column for new rows, with intervals or sets of labels of guaranteed coverage.

    Example: surestat predict sold.csv listed.csv --target price --keep id --out prices.csv

    Parameters
    ----------
    train
        The rows whose target is known.
    new
        The rows to predict: a file, or a folder or glob of Parquet files. If they have the target
        too, the summary reports the coverage.
    target
        The column to predict.
    model
        A flexible model (auto), or one of the exact ridge and linear models. Each tunes itself.
    level
        The probability that an interval or a set holds the true value.
    classify
        Whether the target's values are class codes. By default a target is taken as classes if it
        holds text, true and false, or 0 and 1.
    by
        Guarantee the coverage within each level of this column, which is then a predictor too.
        The models other than auto only report by it.
    keep
        Copy this column of NEW to the output, and do not predict from it. May be repeated.
    exclude
        Do not predict from this column. May be repeated.
    out
        Write the predictions to this file. By default they go to standard output as CSV.
    seed
        Seed for the models that draw random numbers.
    """
    import polars as pl

    from surestat.files import write_table

    check_probability("--level", level)
    if classify and model != "auto":
        raise InputError(f"--model {model} predicts numbers; leave it out to use --classify.")
    names = reading.names(train), reading.names(new)
    roles = _Roles.assign((str(train), str(new)), names, target, by, keep, exclude)
    training, rows = reading.train_and_new(
        train, new, [*roles.predictors, roles.target], [*roles.new_predictors, *roles.new_target]
    )
    y = training[roles.target]
    if classify is None:
        classify = model == "auto" and _holds_classes(y)
    if clashes := _matching(roles.kept, _FOR_LABELS if classify else _FOR_INTERVALS):
        raise InputError(f"--keep {clashes[0]!r} has the name of an output column; rename it.")
    kept = reading.untouched(new, roles.kept).get_columns() if roles.kept else []

    estimator = _estimator(model, classify, roles.by, seed)
    for name in filter(None, [roles.target if classify else None, roles.by]):
        if training[name].dtype == pl.Boolean:
            words = _boolean_words(training[name], reading.untouched(train, [name]).to_series())
            respell = partial(_respelled, name, words)
            training, rows = respell(training), _apply(respell, rows)
    estimator.fit(training[roles.predictors], training[roles.target])
    with reading.cluster():
        X, observed = _apply(itemgetter(roles.new_predictors), rows), None
        if roles.new_target:
            observed = _apply(itemgetter(roles.new_target[0]), rows)
        result = estimator.assess(X, observed, roles.by, confidence_level=level)

    output.write_report(result)
    if out is not None or not output.json:
        written = _label_columns(result) if classify else _interval_columns(result)
        write_table(pl.DataFrame([*kept, *written]), out)
    if out is not None or output.json:
        Output(json=output.json).show(result)
    elif sys.stderr.isatty():
        print(f"\n{result}", file=sys.stderr)
    elif result.guarantee.kind == "none":
        warn(result.guarantee.statement)


@dataclass(frozen=True)
class _Roles:
    """What each column is for, as each of the two files spells it."""

    target: str
    by: str | None
    predictors: list[str]
    new_target: list[str]  # empty if the new rows lack it
    new_predictors: list[str]
    kept: list[str]

    @classmethod
    def assign(
        cls,
        files: tuple[str, str],
        names: tuple[list[str], list[str]],
        target: str,
        by: str | None,
        keep: Sequence[str],
        exclude: Sequence[str],
    ) -> "_Roles":
        (train, new), (train_names, new_names) = files, names
        target = find_column(target, train_names, train)
        by = None if by is None else find_column(by, train_names, train)
        if by is not None and _matching([by], [target, *exclude]):
            raise InputError(
                f"--by {by!r} must be a predictor, not the target or an excluded column."
            )
        kept = list(dict.fromkeys(find_column(name, new_names, new) for name in keep))
        for name in _without(exclude, new_names):
            find_column(name, train_names, train)
        unused = [target, *_without(kept, [by] if by else []), *exclude]
        if not (predictors := _without(train_names, unused)):
            raise InputError(f"{train} has no column to predict from besides {listing(unused)}.")
        new_predictors = [find_column(name, new_names, new) for name in predictors]
        if extra := _without(new_names, [*predictors, *unused]):
            warn(f"{new} has columns that {train} lacks, which are ignored: {listing(extra)}.")
        return cls(target, by, predictors, _matching(new_names, [target]), new_predictors, kept)


def _estimator(model: str, classify: bool, by: str | None, seed: int) -> Any:
    from surestat import conformal

    if model == "auto":
        flexible = conformal.ConformalClassifier if classify else conformal.ConformalRegressor
        return flexible(by=by, random_state=seed)
    estimator = getattr(conformal, _LINEAR_MODELS[model])(standardize=True)
    return (
        estimator.set_params(random_state=seed) if hasattr(estimator, "random_state") else estimator
    )


def _holds_classes(target: "pl.Series") -> bool:
    if target.dtype.is_numeric():
        return target.n_unique() == 2 and (target.min(), target.max()) == (0, 1)
    return not target.dtype.is_temporal()


def _boolean_words(values: "pl.Series", cells: "pl.Series") -> dict[bool, str]:
    """Return the file's own words for true and false, such as yes and no."""
    if cells.dtype == values.dtype or values.drop_nulls().n_unique() < 2:
        return {}
    return {value: cells.filter(values == value)[0].strip() for value in (False, True)}


def _respelled(name: str, words: dict[bool, str], table: "pl.DataFrame") -> "pl.DataFrame":
    found = _matching(table.columns, [name]) if words else []
    return table.with_columns(table[own].replace_strict(words, default=None) for own in found)


def _interval_columns(result: Any) -> list["pl.Series"]:
    import polars as pl

    return [pl.Series(name, getattr(result, name), nan_to_null=True) for name in _FOR_INTERVALS]


def _label_columns(result: Any) -> list["pl.Series"]:
    """Return the likeliest label, the set's labels with bars between them, and their number."""
    import numpy as np
    import polars as pl

    spelled = pl.Series(result.classes).cast(pl.String).to_numpy()
    distinct, rows = np.unique(result.sets, axis=0, return_inverse=True)
    sets = pl.Series(["|".join(spelled[inside]) for inside in distinct]).gather(rows.ravel())
    return list(map(pl.Series, _FOR_LABELS, (result.prediction, sets, result.sizes)))


def _matching(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    keys = set(map(name_key, wanted))
    return [name for name in names if name_key(name) in keys]


def _without(names: Sequence[str], unwanted: Sequence[str]) -> list[str]:
    matching = set(_matching(names, unwanted))
    return [name for name in names if name not in matching]


def _apply(pick: Callable[["pl.DataFrame"], Any], rows: Any) -> Any:
    return rows.transformed(pick) if isinstance(rows, Partitions) else pick(rows)
