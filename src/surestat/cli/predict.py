"""``surestat predict``: predictions with exact conformal intervals."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from surestat._core.checks import check_probability, find_column, listing, name_key
from surestat._core.data.partitions import Partitions, to_partitions
from surestat._core.errors import InputError, warn
from surestat.cli._options import Output, Reading, Repeated, Seed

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
    keep: Repeated = (),
    exclude: Repeated = (),
    out: Path | None = None,
    seed: Seed = 0,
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
    import polars as pl

    from surestat.files import write_table

    check_probability("--level", level)
    names = reading.names(train), reading.names(new)
    roles = _Roles.assign((str(train), str(new)), names, target, keep, exclude)
    training = reading.table(train, columns=[*roles.predictors, roles.target])
    fitted = _estimator(model, seed).fit(training[roles.predictors], training[roles.target])
    with reading.cluster():
        columns = [*roles.new_predictors, *roles.new_target, *roles.kept]
        verbatim = _without(roles.kept, roles.new_target)
        rows = reading.rows(new, columns=columns, text=verbatim, like=training)
        observed = _collect(rows, roles.new_target)[0] if roles.new_target else None
        result = fitted.assess(
            _select(rows, roles.new_predictors), observed, confidence_level=level
        )
        kept = _collect(rows, roles.kept)
    written = [pl.Series(name, getattr(result, name), nan_to_null=True) for name in _WRITTEN]

    output.write_report(result)
    if out is not None or not output.json:
        write_table(pl.DataFrame([*kept, *written]), out)
    if out is not None or output.json:
        Output(json=output.json).show(result)
    elif sys.stderr.isatty():
        print(f"\n{result}", file=sys.stderr)


@dataclass(frozen=True)
class _Roles:
    """What each column is for, as each of the two files spells it."""

    target: str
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
        keep: Sequence[str],
        exclude: Sequence[str],
    ) -> "_Roles":
        (train, new), (train_names, new_names) = files, names
        target = find_column(target, train_names, train)
        kept = list(dict.fromkeys(find_column(name, new_names, new) for name in keep))
        if clashes := _matching(kept, _WRITTEN):
            raise InputError(f"--keep {clashes[0]!r} has the name of an output column; rename it.")
        for name in _without(exclude, new_names):
            find_column(name, train_names, train)
        unused = [target, *kept, *exclude]
        if not (predictors := _without(train_names, unused)):
            raise InputError(f"{train} has no column to predict from besides {listing(unused)}.")
        new_predictors = [find_column(name, new_names, new) for name in predictors]
        if extra := _without(new_names, [*predictors, *unused]):
            warn(f"{new} has columns that {train} lacks, which are ignored: {listing(extra)}.")
        return cls(target, predictors, _matching(new_names, [target]), new_predictors, kept)


def _estimator(model: str, seed: int) -> Any:
    from surestat import conformal

    estimator = getattr(conformal, _ESTIMATORS[model])(standardize=True)
    return (
        estimator.set_params(random_state=seed) if hasattr(estimator, "random_state") else estimator
    )


def _matching(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    keys = set(map(name_key, wanted))
    return [name for name in names if name_key(name) in keys]


def _without(names: Sequence[str], unwanted: Sequence[str]) -> list[str]:
    matching = set(_matching(names, unwanted))
    return [name for name in names if name not in matching]


def _select(rows: Any, columns: list[str]) -> Any:
    pick = itemgetter(columns)
    return rows.transformed(pick) if isinstance(rows, Partitions) else pick(rows)


def _collect(rows: Any, columns: list[str]) -> list["pl.Series"]:
    import polars as pl

    return pl.concat(to_partitions(rows).map(itemgetter(columns))).get_columns() if columns else []
