"""The entry for a fit: check the options, read the cells, fit the models, and wrap the result."""

from collections.abc import Hashable, Mapping
from typing import Any, Literal

from surestat._core.errors import InputError
from surestat._core.execution.threads import count_workers
from surestat.lifetest._input.cells import Observed
from surestat.lifetest._input.reading import read_cells
from surestat.lifetest._input.roles import Roles
from surestat.lifetest._input.stress import Condition, read_condition
from surestat.lifetest._model.model import Shape
from surestat.lifetest._results.fit import Fit
from surestat.lifetest._selection.analysis import Specification, analyse, check_duds, check_model
from surestat.lifetest._selection.gamma import Gamma, check_gamma


def fit(
    data: Any,
    *,
    observed: Observed | Literal["auto"] = "auto",
    time: Hashable = "time",
    failed: Hashable | None = "failed",
    tested: Hashable | None = "tested",
    count: Hashable | None = None,
    start: Hashable | None = None,
    end: Hashable | None = None,
    lot: Hashable | None = None,
    stress: Mapping[Any, str] | None = None,
    fixed: Mapping[Any, float] | None = None,
    family: str = "auto",
    shape: Shape = "constant",
    gamma: Gamma = "auto",
    duds: str | float = "auto",
    use: Condition | None = None,
    workers: int | None = None,
) -> Fit:
    """Fit a life distribution to one-shot counts, readouts, failure times or intervals.

    A device at stresses x has failed by time t with probability G(beta * log(t / eta)), where
    log eta = a'x and log beta = b'x. For binomial counts the estimate minimises the weighted
    density power divergence, which at gamma 0 is maximum likelihood. Otherwise it is maximum
    likelihood. By default each bound is the most cautious among the models that could be true.

    Parameters
    ----------
    data
        A frame, a dict of arrays or a Dask frame, with a row per group of devices or per device.
    observed
        What a row records:

        - ``"one-shot"``: of `tested` devices, each inspected once at `time`, `failed` had failed.
        - ``"cumulative"``: of the same `tested` units, `failed` had failed so far at this `time`.
        - ``"exact"``: `count` devices failed at `time`, or were still working then.
        - ``"interval"``: `count` devices failed between `start` and `end`. A start of 0 means
          failed by the end, a missing end still working at the start, and equal ones an exact time.
        - ``"auto"``: one-shot with a `tested` column, exact with `count`, and interval with `start`
          and `end`. A table that could be one-shot or exact is refused.
    time, failed, tested, count, start, end
        The columns. Without `tested` or `count`, a row is one device, but a column called "count"
        is used if there is one. As an outcome, 1, true, yes and fail mean that the device failed.
        With exact times, ``failed=None`` says that every device did.
    lot
        The column of production lots. The answers are then for a device from a new lot.
    stress
        The law of each stress column: ``"arrhenius-C"``, ``"arrhenius-K"``, ``"arrhenius-F"``,
        ``"reciprocal"``, ``"power"``, ``"linear"`` or ``"category"``.
    fixed
        Known effects of stresses, by column: an activation energy in eV, or the exponent n of a
        life that falls as stress ** -n.
    family
        ``"weibull"``, ``"loglogistic"``, ``"lognormal"``, ``"exponential"``, or ``"auto"`` for
        estimates from the best of the first three and bounds from all that the data do not reject.
    shape
        ``"constant"``, ``"varying"`` with the stresses, or beta itself if it is known. Without a
        named family a known shape is a Weibull's. It lets a test without failures bound life.
    gamma
        A number from 0, ``"tuned"``, or ``"auto"``: 0.3 where that is safe, with bounds that are
        never bolder than those of maximum likelihood.
    duds
        The share of devices that are dead from the start: a known number, ``"estimate"``, or
        ``"auto"``, which allows for duds unless both the family and gamma are named.
    use
        The stresses in service: the default of every `at`, and what the summary reports on.
    workers
        Threads for tables of very many distinct rows. They never change the result.

    Returns
    -------
    Fit
        It prints as a summary, and its methods give percentiles, reliabilities and tests.

    Raises
    ------
    InputError
        If a value cannot be right, or the table can be read in two ways.
    NoEstimateError
        If no finite estimate exists. The message gives the cause and the remedy.

    Examples
    --------
    >>> bulbs = {"time": [410, 790, 980, 1200, 1200], "failed": [1, 1, 1, 1, 0]}
    >>> life = fit(bulbs, observed="exact").quantile(0.1)
    >>> life.low < life.value
    True
    """
    (family, shape), gamma, share = check_model(family, shape), check_gamma(gamma), check_duds(duds)
    threads = None if workers is None else count_workers(workers)
    if failed is None and observed not in ("exact", "interval"):
        raise InputError(
            "Without a column of failures, the times can only be those at which the devices "
            "failed. If so, pass observed='exact' (--observed exact)."
        )
    roles = Roles(observed, time, failed, tested, count, start, end, lot)
    cells = read_cells(data, roles, stress, fixed)
    condition = None if use is None else read_condition(cells.stresses, use, "use")
    return Fit.of(analyse(cells, Specification(family, shape, gamma, share, condition, threads)))
