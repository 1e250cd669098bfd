"""The learn-kernel command."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from surestat._core.checks import check_probability, find_column, name_key
from surestat._core.errors import InputError
from surestat.cli._options.common import Output, Reading
from surestat.cli._options.lags import Boundary, Lags, OperatorName, build_operator

if TYPE_CHECKING:
    import polars as pl

    from surestat.operators import KernelFit

Columns = Annotated[tuple[str, ...], Parameter(consume_multiple=True, show_default=False)]
Switch = Literal["auto", "none"]

_READING, _OUTPUT = Reading(), Output()


def learn_kernel(
    file: Path,
    /,
    *more: Path,
    input: Columns,
    target: Columns,
    lags: Lags = (),
    covariate: Columns = (),
    operator: OperatorName = "convolution",
    record: str | None = None,
    time: str = "auto",
    dx: float = 1.0,
    boundary: Boundary = "valid",
    method: Literal["evidence", "tlse", "cutoff", "dartr", "ridge"] = "evidence",
    intercept: Annotated[bool, Parameter(negative="--no-intercept")] = True,
    noise: Literal["auto", "white", "autoregressive"] = "auto",
    calendar: Switch = "auto",
    outliers: Switch = "auto",
    tail: Switch = "auto",
    hold_out: str | None = None,
    level: float = 0.95,
    out: Path | None = None,
    fitted: Path | None = None,
    predict: Annotated[tuple[Path, ...], Parameter(show_default=False)] = (),
    predictions: Path | None = None,
    reading: Reading = _READING,
    output: Output = _OUTPUT,
) -> None:
    """Learn how an output responds to inputs over time, with error bands.

    Example: surestat learn-kernel well.csv --input rain --input evaporation --target head
    --hold-out 0.2 --out kernel.csv

    Parameters
    ----------
    file
        A table with a row per point, a folder of Parquet files, or an .npz file whose arrays hold
        a record (or an image) in each row.
    more
        Further tables with some of the columns. Their rows are matched by date.
    input
        The column or array of an input. May be repeated.
    target
        The column or array of the output. Empty cells are gaps. May be repeated.
    lags
        How many lags, or FIRST:LAST such as -5:20. Left out, the data choose. Repeat it as
        NAME=LAGS to give an input its own. For the radial operator, the radius.
    covariate
        A column that acts on the output without a lag. May be repeated.
    operator
        How the kernel acts on the input.
    record
        The column that tells separate records apart.
    time
        The column of dates or times, which orders the rows and shows their gaps. "auto" looks for
        one, and "none" takes the rows as they stand.
    dx
        The grid step. With 1, the kernel is per step.
    boundary
        What the input is beyond the ends of a record; "valid" assumes nothing.
    method
        The estimator.
    intercept
        Fit a constant level.
    noise
        Whether to allow for correlated noise. "auto" does with the method "evidence".
    calendar
        Whether to allow for the output's own season, weekday and trend, if the data show one.
    outliers
        Whether to leave out and name cells that are faults of recording.
    tail
        Whether to fit the kernel beyond --lags too, if the data show that it goes on.
    hold_out
        Keep the end of each record from the fit, and report the error there. Give a share such as
        0.2, or the first date to hold out.
    level
        The level of the bands in --out.
    out
        Write the kernel and its bands to this table.
    fitted
        Write each row's observed value, fitted value and residual to this table.
    predict
        A table of new inputs, which must begin early enough to fill the lags. May be repeated.
    predictions
        Write the output for each row of the first --predict table to this table.
    """
    import polars as pl

    from surestat import operators
    from surestat.files import write_table

    check_probability("--level", level)
    if bool(predict) != (predictions is not None):
        raise InputError(
            "Give the new inputs as --predict and the table to write as --predictions."
        )
    model = build_operator(operator, lags, input, dx, boundary)
    clock = None if time == "none" else time
    source = _Source(input, covariate, record, clock, reading)
    options: dict[str, Any] = {"method": method, "intercept": intercept, "noise": noise}
    options |= {"calendar": calendar, "outliers": outliers, "tail": tail}
    options["hold_out"] = _share_or_date(hold_out)
    with reading.cluster():
        data = source.read([file, *more], target, whole=fitted is not None)
        if isinstance(data, Mapping):
            u, extra, f = (_pick(data, names) for names in (input, covariate, target))
            fits = operators.learn_kernels(u, f, model, covariates=extra, **options)
        else:
            options |= {"covariates": covariate, "time": clock, "record": record}
            fits = operators.learn_kernels_from_table(
                data, model, inputs=input, targets=target, **options
            )
    result = fits if len(fits) > 1 else next(iter(fits.values()))
    if out is not None:
        write_table(pl.DataFrame(result.to_table(level)), out)
    if fitted is not None:
        write_table(source.fitted_values(fits, data), fitted)
    if predictions is not None:
        write_table(source.predictions(fits, source.read(predict, (), whole=True)), predictions)
    output.show(result)


@dataclass(frozen=True)
class _Source:
    """Which columns to read from the files, and how to lay results beside their rows."""

    inputs: Sequence[str]
    covariates: Sequence[str]
    record: str | None
    time: str | None
    reading: Reading

    def read(self, files: Sequence[Path], targets: Sequence[str], *, whole: bool) -> Any:
        """Return a dict of stacked arrays, or a list of tables. `whole` ones are in memory."""
        signals = [*self.inputs, *self.covariates, *targets]
        if len(files) == 1:
            arrays = _stacked_records(files[0], signals)
            return arrays or [self._table(files[0], signals, whole=whole)]
        names = {file: self.reading.names(file) for file in files}
        every = dict.fromkeys(name for own in names.values() for name in own)
        found = {name_key(find_column(name, every, "the tables")) for name in signals}
        return [
            self._table(file, [name for name in own if name_key(name) in found], whole=whole)
            for file, own in names.items()
        ]

    def fitted_values(self, fits: "Mapping[Any, KernelFit]", data: Any) -> "pl.DataFrame":
        """Return the rows of each output, with its observed and fitted values and residuals."""
        import polars as pl

        frames = []
        for name, fit in fits.items():
            if isinstance(data, Mapping):
                own: Any = data
                observed = data[name].ravel()
            else:
                own = [table for table in data if name in table.columns]
                own += [table for table in data if name not in table.columns]
                observed = own[0][name].to_numpy()
            rows, values = self._predicted(fit, own, list(fits))
            columns = {"observed": observed, "fitted": values, "residual": observed - values}
            frames.append(
                _beside(rows, {"output": [name] * len(rows)} if len(fits) > 1 else {}, columns)
            )
        return pl.concat(frames, how="diagonal_relaxed")

    def predictions(self, fits: "Mapping[Any, KernelFit]", data: Any) -> "pl.DataFrame":
        """Return the new rows, with a column for each output."""
        found = {name: self._predicted(fit, data, ()) for name, fit in fits.items()}
        rows = next(iter(found.values()))[0]
        columns = {
            f"{name}_prediction" if len(fits) > 1 else "prediction": values
            for name, (_, values) in found.items()
        }
        return _beside(rows, columns)

    def _predicted(
        self, fit: "KernelFit", data: Any, targets: Sequence[str]
    ) -> "tuple[pl.DataFrame, Any]":
        """Return what identifies each row of the first table or array, and its prediction."""
        import numpy as np
        import polars as pl

        if not isinstance(data, Mapping):
            return data[0].drop(targets, strict=False), fit.predict(data)
        values = fit.predict(_pick(data, self.inputs), _pick(data, self.covariates))
        places = np.indices(values.shape).reshape(values.ndim, -1)
        return pl.DataFrame({f"axis_{i}": at for i, at in enumerate(places)}), values.ravel()

    def _table(self, file: Path, signals: Sequence[str], *, whole: bool) -> Any:
        """Read the columns in use, and any that could be the time."""
        from surestat.operators import is_time_name

        reading = self.reading
        labels, times = ([name] if name else [] for name in (self.record, self.time))
        if self.time == "auto":
            times = reading.names(file, dates=True) or [*filter(is_time_name, reading.names(file))]
        read = reading.table if whole else reading.rows
        return read(file, columns=[*signals, *labels, *times], text=labels)


def _beside(rows: "pl.DataFrame", *columns: Mapping[str, Any]) -> "pl.DataFrame":
    """Return the rows with further columns, which take the place of any of the same name."""
    import polars as pl

    series = [pl.Series(name, values) for own in columns for name, values in own.items()]
    return rows.with_columns(series).fill_nan(None)


def _pick(arrays: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {key: arrays[key] for key in (find_column(name, arrays, "the file") for name in names)}


def _share_or_date(text: str | None) -> float | str | None:
    if text is not None:
        with suppress(ValueError):
            return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    return text


def _stacked_records(file: Path, names: Sequence[str]) -> dict[str, Any]:
    """Return the named arrays of an .npz file, if they have more axes than a column has."""
    from surestat.files import read_arrays

    if file.suffix.lower() != ".npz" or not file.is_file():
        return {}
    arrays = read_arrays(file)
    stacked = {name_key(name) for name, array in arrays.items() if array.ndim > 1}
    if stacked.isdisjoint(map(name_key, names)):
        return {}
    return {key: arrays[key] for key in (find_column(name, arrays, str(file)) for name in names)}
