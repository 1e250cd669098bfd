"""The same models in other packages. Their inputs are laid out before the timing."""

import copy
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import installed, peer_time

Table = dict[str, np.ndarray]
Job = Callable[[], Any]

_KELVIN_PER_EV = 11604.518


def warm_time(package: str, job: Job, budget: float = 0.5) -> float | None:
    """Time a peer after one run, which pays for its imports."""
    if installed(package):
        job()
    return peer_time(package, job, budget=budget)


def glm(data: Table) -> Job:
    """Return a binomial regression on the stress and log time."""
    time, failed, tested = data["time"], data["failed"], data["tested"]
    design = np.column_stack([np.ones(len(time)), _KELVIN_PER_EV / data["kelvin"], np.log(time)])
    outcomes = failed if tested.max() == 1 else np.column_stack([failed, tested - failed])

    def job() -> Any:
        from statsmodels.genmod.families import Binomial
        from statsmodels.genmod.generalized_linear_model import GLM

        return GLM(outcomes, design, Binomial()).fit()

    return job


def surpyval(data: Table) -> Job:
    """Return an accelerated failure time fit to left- and right-censored counts."""
    time, stress, failed, counts = _censored(data)

    def job() -> Any:
        from surpyval import AFT, LogLogistic

        return AFT(LogLogistic).fit(x=time, Z=stress[:, None], c=np.where(failed, -1, 1), n=counts)

    return job


def surpyval_bound(data: Table, kelvin: float) -> Job:
    """Return the likelihood-ratio bound on B10 life, from a fit that is made once."""
    fit = cache(surpyval(data))
    use = [[_KELVIN_PER_EV / kelvin]]
    # A fit remembers its bounds, so each run gets a copy that has none.
    return lambda: copy.deepcopy(fit()).quantile_cb(0.1, use, bound="lower", method="lr")


def lifelines(data: Table) -> Job:
    """Return an interval-censored fit. The stress is centred, which helps it to converge."""
    time, stress, failed, counts = _censored(data)
    ends = {"low": np.where(failed, 1e-9, time), "high": np.where(failed, time, np.inf)}
    frame = pd.DataFrame(ends | {"stress": stress - stress.mean(), "count": counts})

    def job() -> Any:
        from lifelines import LogLogisticAFTFitter

        with warnings.catch_warnings(action="ignore"):
            fitter = LogLogisticAFTFitter()
            return fitter.fit_interval_censoring(frame, "low", "high", weights_col="count")

    return job


def _censored(data: Table) -> tuple[np.ndarray, ...]:
    counts = np.concatenate([data["failed"], data["tested"] - data["failed"]])
    time, stress = np.tile(data["time"], 2), np.tile(_KELVIN_PER_EV / data["kelvin"], 2)
    failed = np.arange(len(counts)) < len(data["time"])
    return tuple(column[counts > 0] for column in (time, stress, failed, counts))


def censored_jobs(table: Table) -> dict[str, Job]:
    """Return each peer's Weibull fit to exact times or intervals, on the stress x if it varies."""
    x, exact = table["x"], "time" in table
    if exact:
        start, end = table["time"], np.where(table["failed"], table["time"], np.inf)
    else:
        start, end = table["start"], table["end"]
    rows, counts = np.column_stack([x, start, end]), np.ones(len(x))
    if len(x) < 10_000:  # The peers do not merge equal rows, so that is done for them.
        rows, counts = np.unique(rows, axis=0, return_counts=True)
    (x, start, end), stressed = rows.T, np.ptp(x) > 0
    frame = pd.DataFrame({"x": x, "start": np.maximum(start, 1e-9), "count": counts})
    frame["end"] = np.isfinite(end) if exact else end
    seen = np.column_stack([np.where(start > 0, start, end), np.where(end < np.inf, end, start)])
    flags = np.select([start == end, start == 0, end == np.inf], [0, -1, 1], 2)
    arguments = {"x": start if exact else seen, "c": flags, "n": counts}

    def with_surpyval() -> Any:
        from surpyval import AFT, Weibull

        return AFT(Weibull).fit(Z=x[:, None], **arguments) if stressed else Weibull.fit(**arguments)

    def with_lifelines() -> Any:
        from lifelines import WeibullAFTFitter, WeibullFitter

        method = "fit" if exact else "fit_interval_censoring"
        with warnings.catch_warnings(action="ignore"):
            if stressed:
                return getattr(WeibullAFTFitter(), method)(
                    frame, "start", "end", weights_col="count"
                )
            return getattr(WeibullFitter(), method)(frame["start"], frame["end"], weights=counts)

    return {"surpyval": with_surpyval, "lifelines": with_lifelines}
