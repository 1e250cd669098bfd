"""``surestat predict``: predictions with exact conformal intervals."""

import sys
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from surestat._core.checks import check_probability, find_column, listing, name_key
from surestat._core.errors import InputError, warn
from surestat._core.partitions import Partitions, to_partitions
from surestat.cli._options import Output, Reading

if TYPE_CHECKING:
    import polars as pl

_ESTIMATORS = {
    "ridge": "ConformalRidge",
    "kernel-ridge": "ConformalKernelRidge",
    "lasso": "ConformalLasso",
    "huber": "ConformalHuber",
    "quantile": "ConformalQuantile",
}
_WRITTEN = ("prediction", "lower", "upper")
_READING, _OUTPUT = Reading(), Output()


def predict(
    train: Path,
    new: Path,
    /,
    *,
    target: str,
    model: Literal["ridge", "kernel-ridge", "lasso", "huber", "quantile"] = "ridge",
    level: float = 0.9,
    keep: tuple[str, ...] = (),
    exclude: tuple[str, ...] = (),
    out: Path | None = None,
    seed: int = 0,
    reading: Reading = _READING,
    output: Output = _OUTPUT,
) -> None:
    """Predict a column for new rows, with intervals of guaranteed coverage.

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
        The regression model. Each tunes itself.
    level
        The probability that an interval holds the true value.
    keep
        Copy this column of NEW to the output, and do not predict from it. May be repeated.
    exclude
        Do not predict from this column. May be repeated.
    out
        Write the predictions to this file. By default they go to standard output as CSV.
    seed
        Seed for the models that draw random numbers.
    """
    from surestat.files import write_table

    check_probability("--level", level)
    train_names, new_names = reading.names(train), reading.names(new)
    target = find_column(target, train_names, str(train))
    kept = list(dict.fromkeys(find_column(name, new_names, str(new)) for name in keep))
    if clashes := [name for name in kept if name_key(name) in _WRITTEN]:
        raise InputError(f"--keep {clashes[0]!r} has the name of an output column; rename it.")
    for name in exclude:
        find_column(name, train_names if _matching([name], train_names) else new_names, str(train))
    unused = [target, *kept, *exclude]
    predictors = _without(train_names, unused)
    if not predictors:
        raise InputError(f"{train} has no column to predict from, once {listing(unused)} is out.")
    new_predictors = [find_column(name, new_names, str(new)) for name in predictors]
    if extra := _without(new_names, [*predictors, *unused]):
        warn(f"{new} has columns that {train} lacks, which are ignored: {listing(extra)}.")
    new_target = _matching([target], new_names)

    training = reading.table(train, columns=[*predictors, target])
    fitted = _estimator(model, seed).fit(training[predictors], training[target])
    with reading.cluster():
        columns = [*new_predictors, *new_target, *kept]
        rows = reading.rows(new, columns=columns, text=_without(kept, new_target), like=training)
        observed = _collect(rows, new_target).to_series() if new_target else None
        result = fitted.assess(_select(rows, new_predictors), observed, confidence_level=level)
        table = _collect(rows, kept)
    table = table.with_columns(**{name: getattr(result, name) for name in _WRITTEN}).fill_nan(None)

    output.write_report(result)
    if out is not None or not output.json:
        write_table(table, out)
    if out is not None or output.json:
        Output(json=output.json).show(result)
    elif sys.stderr.isatty():
        print(f"\n{result}", file=sys.stderr)


def _estimator(model: str, seed: int) -> Any:
    from surestat import conformal

    estimator = getattr(conformal, _ESTIMATORS[model])(standardize=True)
    return (
        estimator.set_params(random_state=seed) if hasattr(estimator, "random_state") else estimator
    )


def _matching(wanted: list[str], names: list[str]) -> list[str]:
    keys = set(map(name_key, wanted))
    return [name for name in names if name_key(name) in keys]


def _without(names: list[str], unwanted: list[str]) -> list[str]:
    matching = set(_matching(unwanted, names))
    return [name for name in names if name not in matching]


def _select(rows: Any, columns: list[str]) -> Any:
    pick = itemgetter(columns)
    return rows.transformed(pick) if isinstance(rows, Partitions) else pick(rows)


def _collect(rows: Any, columns: list[str]) -> "pl.DataFrame":
    import polars as pl

    return pl.concat(to_partitions(rows).map(itemgetter(columns))) if columns else pl.DataFrame()
