"""The learn-dynamics command."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from surestat._core.checks import check_probability, find_column, listing
from surestat._core.errors import InputError
from surestat.cli._options.common import Output, Reading, Seed
from surestat.cli._options.lags import Boundary, OperatorName, build_operator

_READING, _OUTPUT = Reading(), Output()


def learn_dynamics(
    file: Path,
    /,
    *,
    lags: Annotated[str, Parameter(allow_leading_hyphen=True)],
    operator: OperatorName = "nonlocal",
    order: Literal[1, 2] = 1,
    dt: float | None = None,
    dx: float | None = None,
    boundary: Boundary = "valid",
    value: str | None = None,
    position: str | None = None,
    time: str = "auto",
    record: str | None = None,
    level: float = 0.95,
    seed: Seed = 0,
    out: Path | None = None,
    reading: Reading = _READING,
    output: Output = _OUTPUT,
) -> None:
    """Learn the kernel of an evolution equation from snapshots of its solution.

    Example: surestat learn-dynamics field.npy --lags 24 --dt 0.05 --dx 0.1 --boundary periodic

    Parameters
    ----------
    file
        An .npy or .npz array (times, points) or (trajectories, times, points). Or a table with a
        row for each time and a column for each point or, with --position, a row for each value.
    lags
        How many lags, or FIRST:LAST. For the radial operator, the radius.
    operator
        The right side of the equation.
    order
        The order of the derivative in time: 1 for diffusion and aggregation, 2 for waves.
    dt
        The time between snapshots. By default, the step of the time column.
    dx
        The grid step. By default, the step of --position, or 1.
    boundary
        What the field is beyond its ends; "valid" assumes nothing.
    value
        The array of an .npz file, or the column of values beside --position.
    position
        The column of positions, in a table with a row for each value.
    time
        The column of times. "auto" looks for one, and "none" takes the rows as they stand.
    record
        The column that tells separate trajectories apart.
    level
        The level of the bands in --out.
    seed
        Seeds the test noise by which the covariance is measured.
    out
        Write the kernel and its bands to this table.
    """
    import polars as pl

    from surestat import operators
    from surestat.files import is_array_file, write_table

    check_probability("--level", level)
    if is_array_file(file) and file.is_file() and position is None:
        found = operators.Snapshots(_array(file, value), None, None)
    else:
        table = reading.table(file, text=[record] if record else [])
        clock = None if time == "none" else time
        found = operators.snapshots_from_table(
            table, time=clock, position=position, value=value, record=record
        )
    if (dt := found.dt if dt is None else dt) is None:
        raise InputError(f"{file} has no time column; give the time between snapshots as --dt.")
    model = build_operator(operator, [lags], (), (found.dx or 1.0) if dx is None else dx, boundary)
    result = operators.learn_dynamics(found.trajectories, model, dt, order, rng=seed)
    if out is not None:
        write_table(pl.DataFrame(result.to_table(level)).drop("input"), out)
    output.show(result)


def _array(file: Path, name: str | None) -> Any:
    from surestat.files import read_arrays

    arrays = read_arrays(file)
    if name is not None:
        return arrays[find_column(name, arrays, str(file))]
    fields = [key for key, array in arrays.items() if array.ndim > 1] or list(arrays)
    if len(fields) != 1:
        raise InputError(f"{file} holds {listing(fields)}; name the snapshots with --value.")
    return arrays[fields[0]]
