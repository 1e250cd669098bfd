"""Planning: where to put the devices, how many it takes, and what could go wrong.

Among candidate stresses and times, the plan minimises the large-sample variance of one log
percentile at use. A simulation then shows what that variance hides: the spread of the estimate at
this size, and the chance that the test gives no estimate at all.
"""

import bisect
import itertools
import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from surestat._core.checks import check_count, check_positive, check_probability, find_column
from surestat._core.errors import InputError
from surestat._core.guarantee import Guarantee
from surestat._core.types import Floats, Seed
from surestat.lifetest._allocation import Allocator
from surestat.lifetest._bounds import MAX_RESAMPLES
from surestat.lifetest._model import Model, check_shape
from surestat.lifetest._plan import Plan, PlannedCell
from surestat.lifetest._reading import read_cells
from surestat.lifetest._scenario import require_information
from surestat.lifetest._search import simulate
from surestat.lifetest._stress import (
    Condition,
    Stress,
    check_laws,
    read_condition,
    show_condition,
)
from surestat.lifetest._targets import Percentile

MAX_CANDIDATES = 10_000
MAX_DEVICES = 10**9

Life = tuple[float, float, Condition | None]


def plan(
    *,
    times: Sequence[float],
    lives: Sequence[Life],
    shape: float | None = None,
    stress: Mapping[Any, str] | None = None,
    levels: Mapping[Any, Sequence[Any]] | None = None,
    use: Condition | None = None,
    devices: int | None = None,
    precision: float | None = None,
    family: str = "loglogistic",
    known_shape: bool = False,
    p: float = 0.1,
    confidence_level: float = 0.95,
    least_per_cell: int = 0,
    n_resamples: int = 2000,
    rng: Seed = None,
) -> Plan:
    """Allocate devices so that the `p` quantile at `use` is estimated best.

    Parameters
    ----------
    times, stress, levels
        The candidates: every inspection time, at every combination of the stresses' levels.
        `stress` gives each one's law, as in `fit`.
    lives, shape
        The planning values: beta, and one guess more than there are stress columns, each as
        (share failed, time, stresses), such as ``(0.5, 300, {"celsius": 150})``.
    devices, precision
        Give one: the budget, or the wanted ratio of the estimate to its lower bound.
    known_shape
        Whether the analysis will fix the shape and not estimate it.
    least_per_cell
        Devices that every candidate gets, so that lack of fit can be tested.
    """
    if (devices is None) == (precision is None):
        raise InputError("Give either devices (--devices, the budget) or precision (--precision).")
    beta = 1.0 if shape is None and family == "exponential" else check_positive("shape", shape)
    fixed = known_shape or family == "exponential"
    model = _candidates(times, stress, levels, family, beta if fixed else "constant")
    natural = _planning_values(model, lives, beta)
    working = model.to_working(natural)
    require_information(model, 0.0, working)
    condition = read_condition(model.cells.stresses, use, "use")
    z = model.family.quantile(check_probability("p", p))
    target = Percentile(model, model.covariates_at(condition), z)
    if check_probability("confidence_level", confidence_level) <= 0.5:
        raise InputError(f"confidence_level is {confidence_level}; give more than 0.5.")
    critical = NormalDist().inv_cdf(confidence_level)
    runs = check_count("n_resamples", n_resamples, most=MAX_RESAMPLES)

    allocator = Allocator(target, natural, check_count("least_per_cell", least_per_cell, least=0))
    if precision is not None:
        devices = _devices_for(allocator, precision, critical)
    devices = check_count("devices", devices, least=allocator.fewest, most=MAX_DEVICES)
    tested = allocator.allocate(devices)
    estimates = _simulate_estimates(target, working, tested, runs, np.random.default_rng(rng))
    probability = model.objective(0.0).outcomes(working).probability[0, :, 0]
    with np.errstate(over="ignore"):
        low, high = np.exp(np.quantile(estimates, [0.05, 0.95])) if len(estimates) else [np.nan] * 2
        return Plan(
            [
                PlannedCell(
                    model.cells.condition(i),
                    float(model.cells.time[i]),
                    int(tested[i]),
                    float(probability[i]),
                )
                for i in np.flatnonzero(tested).tolist()
            ],
            devices,
            f"B{100 * p:g} life",
            show_condition(model.cells.stresses, condition),
            target.answer(target.psi(natural)[0, 0]),
            float(np.exp(critical * allocator.stderr(tested))),
            confidence_level,
            1 - len(estimates) / runs,
            (float(low), float(high)),
            runs,
            Guarantee(
                "asymptotic",
                "The precision is that of maximum likelihood in the limit of many devices, and the "
                f"chance of no estimate is simulated. Both assume that the {model.family.title} "
                "model and the planning values are true.",
            ),
            estimates,
        )


def _candidates(
    times: Sequence[float],
    stress: Mapping[Any, str] | None,
    levels: Mapping[Any, Sequence[Any]] | None,
    family: str,
    shape: Any,
) -> Model:
    laws = check_laws(stress)
    given = {find_column(name, laws, "stress"): _listed(v) for name, v in (levels or {}).items()}
    axes = {name: given.get(name, []) for name in laws}
    for name, law in laws.items():
        if law != "category":
            axes[name] = list(map(Stress(name, law).value_of, axes[name]))
    axes["inspection time"] = [check_positive("A time", time) for time in _listed(times)]
    for name, values in axes.items():
        if not values:
            raise InputError(f"There are no candidates for {name!r}; give its levels or times.")
    if (count := math.prod(map(len, axes.values()))) > MAX_CANDIDATES:
        raise InputError(
            f"The levels and times make {count:,} candidate cells, and the limit is "
            f"{MAX_CANDIDATES:,}; use a coarser grid."
        )
    grid = dict(
        zip(axes, map(list, zip(*itertools.product(*axes.values()), strict=True)), strict=True)
    )
    cells = read_cells(grid, "inspection time", None, None, laws)
    return Model(cells, family, check_shape(family, shape))


def _listed(values: Any) -> list[Any]:
    return np.asarray(values, dtype=object).ravel().tolist()


def _planning_values(model: Model, lives: Sequence[Life], beta: float) -> Floats:
    """Return the natural parameters of the model that passes through the guessed lives."""
    rows, log_scales = [], []
    for life in lives:
        if not isinstance(life, Sequence) or len(life) not in (2, 3):
            raise InputError(f"A life is {life!r}; give (share failed, time, stresses).")
        condition = read_condition(model.cells.stresses, (*life, None)[2], "A life")
        z = model.family.quantile(check_probability("A life's share failed", life[0]))
        rows.append(model.covariates_at(condition))
        log_scales.append(math.log(check_positive("A life's time", life[1])) - z / beta)
    if len(rows) != model.n_scale or np.linalg.matrix_rank(rows) < model.n_scale:
        raise InputError(
            f"There are {len(rows)} planning lives; give {model.n_scale}, at stresses that differ "
            "enough to fix the effect of each."
        )
    scale = np.linalg.solve(rows, np.subtract(log_scales, model.time_centre))
    return np.append(scale, [math.log(beta)] * model.n_shape)[:, None]


def _devices_for(allocator: Allocator, precision: float, critical: float) -> int:
    if check_positive("precision", precision) <= 1:
        raise InputError(f"precision is {precision}; give a ratio above 1, such as 1.5.")

    def suffices(devices: int) -> bool:
        return critical * allocator.stderr(allocator.allocate(devices)) <= math.log(precision)

    if not suffices(MAX_DEVICES):
        raise InputError(
            f"A precision of {precision} takes more than {MAX_DEVICES:,} devices; ask for less, or "
            "allow longer times or stresses nearer to use."
        )
    return bisect.bisect_left(range(MAX_DEVICES), True, lo=allocator.fewest, key=suffices)


def _simulate_estimates(
    target: Percentile, working: Floats, tested: Floats, runs: int, rng: np.random.Generator
) -> Floats:
    """Return the log percentile of each simulated test that has an estimate."""
    model = target.model.with_devices(tested)
    ends = (end for _, end in simulate(model, working, 0.0, runs, rng))
    return np.hstack([target.psi(model.to_natural(end.theta[:, end.found]))[0] for end in ends])
