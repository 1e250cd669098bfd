"""The learn-kernel command."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from surestat._core.checks import check_probability, find_column, name_key
from surestat._core.errors import InputError
from surestat.cli._options import Output, Reading

if TYPE_CHECKING:
    from surestat.operators import Operator

OperatorName = Literal["convolution", "nonlocal", "aggregation", "radial"]

_READING, _OUTPUT = Reading(), Output()


def learn_kernel(
    file: Path,
    /,
    *,
    input: Annotated[list[str], Parameter(consume_multiple=True, negative=())],
    target: str,
    lags: Annotated[str, Parameter(allow_leading_hyphen=True)],
    operator: OperatorName = "convolution",
    record: str | None = None,
    time: str = "auto",
    dx: float = 1.0,
    boundary: Literal["valid", "zero", "periodic"] = "valid",
    method: Literal["evidence", "tlse", "cutoff", "dartr", "ridge"] = "evidence",
    intercept: bool = True,
    noise: Literal["auto", "white", "autoregressive"] = "auto",
    level: float = 0.95,
    out: Path | None = None,
    reading: Reading = _READING,
    output: Output = _OUTPUT,
) -> None:
    """Learn the kernel that turns inputs into an output, with error bands.

    Example: surestat learn-kernel well.csv --input rain --input evaporation --target head
    --lags 365 --out kernel.csv

    Parameters
    ----------
    file
        A table with a row per point, a folder of Parquet files, or an .npz file whose arrays hold
        a record (or an image) in each row.
    input
        The column or array of an input. May be repeated.
    target
        The column or array of the output. Empty cells are gaps.
    lags
        How many lags, or FIRST:LAST such as -5:20. For the radial operator, the radius.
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
    level
        The level of the bands in --out.
    out
        Write the kernel and its bands to this table.
    """
    import polars as pl

    from surestat import operators
    from surestat.files import write_table

    check_probability("--level", level)
    model = _operator(operator, lags, dx, boundary)
    options: dict[str, Any] = {"method": method, "intercept": intercept, "noise": noise}
    if arrays := _stacked_records(file, [*input, target]):
        *inputs, outputs = arrays.items()
        result = operators.learn_kernel(dict(inputs), dict([outputs]), model, **options)
    else:
        clock = None if time == "none" else time
        with reading.cluster():
            table = _table(file, [*input, target], record, clock, reading)
            result = operators.learn_kernel_from_table(
                table, model, inputs=input, target=target, time=clock, record=record, **options
            )
    if out is not None:
        write_table(pl.DataFrame(result.to_table(level)), out)
    output.show(result)


def _operator(name: OperatorName, lags: str, dx: float, boundary: str) -> "Operator":
    from surestat.operators import Aggregation, Convolution, Nonlocal, RadialConvolution

    if not (match := re.fullmatch(r"(?:(-?\d+):)?(-?\d+)", lags.strip())):
        raise InputError(f"--lags is {lags!r}; give a count such as 64, or a range such as -5:20.")
    first, last = match.groups()
    kinds: dict[str, Any] = {
        "convolution": Convolution,
        "nonlocal": Nonlocal,
        "aggregation": Aggregation,
        "radial": RadialConvolution,
    }
    return kinds[name](range(int(first), int(last) + 1) if first else int(last), dx, boundary)


def _stacked_records(file: Path, names: list[str]) -> dict[str, Any]:
    """Return the named arrays of an .npz file, if they have more axes than a column has."""
    from surestat.files import read_arrays

    if file.suffix.lower() != ".npz" or not file.is_file():
        return {}
    arrays = read_arrays(file)
    stacked = {name_key(name) for name, array in arrays.items() if array.ndim > 1}
    if stacked.isdisjoint(map(name_key, names)):
        return {}
    return {key: arrays[key] for key in (find_column(name, arrays, str(file)) for name in names)}


def _table(
    file: Path, signals: list[str], record: str | None, time: str | None, reading: Reading
) -> Any:
    """Read the columns in use, and any that could be the time."""
    from surestat.operators import is_time_name

    labels, times = [record] if record else [], [time] if time else []
    if time == "auto":
        times = reading.names(file, dates=True) or list(filter(is_time_name, reading.names(file)))
    return reading.rows(file, columns=[*signals, *labels, *times], text=labels)
