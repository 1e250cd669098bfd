"""The entry functions for tables: order the rows by time, then fit as for arrays."""

from collections.abc import Hashable, Sequence
from typing import Any

from surestat._core.checks import listing, name_key
from surestat._core.errors import InputError
from surestat.operators._design.operator import Operator, check_operator
from surestat.operators._input.outputs import Outputs
from surestat.operators._input.table import Layout, table_outputs
from surestat.operators._learn_records import learn_from_outputs, learn_from_records
from surestat.operators._model.options import Options
from surestat.operators._report.collection import KernelFits
from surestat.operators._report.result import KernelFit


def learn_kernel_from_table(
    table: Any,
    operator: Operator,
    *,
    inputs: Hashable | Sequence[Hashable],
    target: Hashable,
    covariates: Hashable | Sequence[Hashable] = None,
    time: Hashable | None = "auto",
    record: Hashable | None = None,
    hold_out: Any = None,
    **options: Any,
) -> KernelFit:
    """Learn a kernel from a frame, a Dask frame or a dict of columns, with a row per point.

    Parameters
    ----------
    table
        The table, or a list of tables that each hold a time column and some of the other columns.
        The times of the first input set the grid, and every other value goes to the step in which
        its time falls. The output may so be read less often than the inputs.
    inputs, target
        The columns of u and of f.
    covariates
        Columns that act on f without a lag. One of text or categories gets a term for each level.
    time
        The column of dates or times. The rows are put in its order, missing steps become gaps,
        and a step that is no multiple of the usual one is refused. ``"auto"`` finds the column by
        its cells or name, or takes a pandas index of dates. None takes the rows as they stand.
    record
        The column that tells separate records apart.
    operator, hold_out, **options
        As for `learn_kernel`.

    Returns
    -------
    KernelFit
        As from `learn_kernel`. Its `step` says what one lag is, and its `predict` takes a table
        with the same columns.
    """
    checked = Options(**options)
    outputs = _outputs(table, operator, _names(inputs), (target,), _names(covariates), time, record)
    return learn_from_records(operator, outputs.records, checked, hold_out)


def learn_kernels_from_table(
    table: Any,
    operator: Operator,
    *,
    inputs: Hashable | Sequence[Hashable],
    targets: Sequence[Hashable],
    covariates: Hashable | Sequence[Hashable] = None,
    time: Hashable | None = "auto",
    record: Hashable | None = None,
    hold_out: Any = None,
    **options: Any,
) -> KernelFits:
    """Learn a kernel for each of several columns of a table, as `learn_kernels` does for arrays.

    Parameters
    ----------
    targets
        The columns of the outputs.
    table, operator, inputs, covariates, time, record, hold_out, **options
        As for `learn_kernel_from_table`.

    Returns
    -------
    KernelFits
        A mapping from each output's name to its `KernelFit`.
    """
    checked = Options(**options)
    lagged, responses, unlagged = map(_names, (inputs, targets, covariates))
    outputs = _outputs(table, operator, lagged, responses, unlagged, time, record)
    return learn_from_outputs(operator, outputs, checked, hold_out)


def _outputs(
    table: Any,
    operator: Operator,
    inputs: tuple[Hashable, ...],
    targets: tuple[Hashable, ...],
    covariates: tuple[Hashable, ...],
    time: Hashable | None,
    record: Hashable | None,
) -> Outputs:
    if check_operator(operator)._dimensions > 1:
        raise InputError("A table holds records on a line; pass images to learn_kernel.")
    named = [*inputs, *covariates, *targets]
    if not (inputs and targets) or len(set(map(name_key, named))) < len(named):
        extra = f", the covariates {listing(covariates)}" * bool(covariates)
        raise InputError(
            f"The inputs are {listing(inputs)}{extra} and the target is {listing(targets)}; give "
            "at least one input and one target, and name each column once."
        )
    operator._check_size(len(inputs))
    return table_outputs(
        table, Layout(inputs, dict.fromkeys(covariates, ()), targets, time, record)
    )


def _names(columns: Hashable | Sequence[Hashable]) -> tuple[Hashable, ...]:
    if isinstance(columns, list | tuple):
        return tuple(columns)
    return () if columns is None else (columns,)  # type: ignore[return-value]
