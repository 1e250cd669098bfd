"""The entry function for tables: order the rows by time, then fit as for arrays."""

from collections.abc import Hashable, Sequence
from typing import Any

from surestat._core.checks import listing, name_key
from surestat._core.errors import InputError
from surestat.operators._design.operator import Operator, check_operator
from surestat.operators._estimators.tamed import TamedLeastSquares
from surestat.operators._input.table import Layout, table_records
from surestat.operators._model.fit import fit_model
from surestat.operators._model.options import Method, NoiseOption, Options
from surestat.operators._report.result import KernelFit, to_result


def learn_kernel_from_table(
    table: Any,
    operator: Operator,
    *,
    inputs: Hashable | Sequence[Hashable],
    target: Hashable,
    time: Hashable | None = "auto",
    record: Hashable | None = None,
    method: Method | TamedLeastSquares = "evidence",
    intercept: bool = True,
    noise: NoiseOption = "auto",
    workers: int | None = None,
) -> KernelFit:
    """Learn a kernel from a frame, a Dask frame or a dict of columns, with a row per point.

    Parameters
    ----------
    table
        The table.
    inputs, target
        The columns of u and of f.
    time
        The column of dates or times. The rows are put in its order, missing steps become gaps,
        and a step that is no multiple of the usual one is refused. ``"auto"`` finds the column by
        its cells or name, or takes a pandas index of dates. None takes the rows as they stand.
    record
        The column that tells separate records apart.
    operator, method, intercept, noise, workers
        As for `learn_kernel`.

    Returns
    -------
    KernelFit
        As from `learn_kernel`; its `step` says what one lag is.
    """
    if check_operator(operator)._dimensions > 1:
        raise InputError("A table holds records on a line; pass images to learn_kernel.")
    signals = [*(inputs if isinstance(inputs, list | tuple) else [inputs]), target]
    if len(signals) < 2 or len(set(map(name_key, signals))) < len(signals):
        raise InputError(
            f"The inputs are {listing(signals[:-1])} and the target is {target!r}; give at least "
            "one input, and name each column once."
        )
    operator._check_size(len(signals) - 1)
    records = table_records(table, Layout(tuple(signals[:-1]), {}, target, time, record))
    return to_result(
        fit_model(operator, records, Options(method, intercept, noise, workers)), records
    )
