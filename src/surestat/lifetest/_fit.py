"""The entry for a fit: check the options, read the cells, fit the model, and wrap the result."""

from collections.abc import Hashable, Mapping
from typing import Any

from surestat._core.execution.threads import count_workers
from surestat.lifetest._inference.analysis import Specification, analyse
from surestat.lifetest._inference.gamma import Gamma, check_gamma
from surestat.lifetest._input.reading import read_cells
from surestat.lifetest._input.stress import Condition, read_condition
from surestat.lifetest._model.model import Shape, check_shape
from surestat.lifetest._results.fit import Fit


def fit(
    data: Any,
    *,
    time: Hashable = "time",
    failed: Hashable = "failed",
    tested: Hashable | None = "tested",
    stress: Mapping[Any, str] | None = None,
    family: str = "loglogistic",
    shape: Shape = "constant",
    gamma: Gamma = "auto",
    use: Condition | None = None,
    workers: int | None = None,
) -> Fit:
    """Fit a life distribution to devices that were each inspected once.

    A device at stresses x has failed by time t with probability G(beta * log(t / alpha)), where
    log alpha = a'x and log beta = b'x. The estimate minimises the weighted density power
    divergence, which at gamma 0 is maximum likelihood.

    Parameters
    ----------
    data
        A frame, a dict of arrays or a Dask frame, with a row per group of devices or per device.
    time, failed, tested
        The columns of the inspection time, the number failed and the number tested. With
        ``tested=None`` a row is one device, and 1, true, yes and fail mean that it failed.
    stress
        The law of each stress column: ``"arrhenius-C"``, ``"arrhenius-K"``, ``"arrhenius-F"``,
        ``"reciprocal"``, ``"power"``, ``"linear"`` or ``"category"``.
    family
        ``"loglogistic"``, ``"weibull"``, ``"lognormal"`` or ``"exponential"``.
    shape
        ``"constant"``, ``"varying"`` with the stresses, or beta itself if it is known.
    gamma
        A number from 0, or ``"auto"`` (0.3 where that is safe, else 0), or ``"tuned"``.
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
    NoEstimateError
        If no finite estimate exists. The message gives the cause and the remedy.
    """
    shape, gamma = check_shape(family, shape), check_gamma(gamma)
    threads = None if workers is None else count_workers(workers)
    cells = read_cells(data, time, failed, tested, stress)
    condition = None if use is None else read_condition(cells.stresses, use, "use")
    return Fit.of(analyse(cells, Specification(family, shape, gamma, condition, threads)))
