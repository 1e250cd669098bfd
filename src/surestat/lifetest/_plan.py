"""Planning: where to put the devices, how many it takes, and what could go wrong.

Among candidate stresses and times, the plan minimises the large-sample variance of one log
percentile at use. Its precision is that of the default bound on the expected counts. A simulation
shows the rest: the spread of the estimate, and the chance that the test gives no estimate at all.
"""

import bisect
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from surestat._core.checks import check_count, check_positive, check_probability, find_column
from surestat._core.errors import InputError
from surestat._core.reporting.guarantee import Guarantee
from surestat._core.types import Floats, Seed
from surestat.lifetest._inference.bounds import Inversion
from surestat.lifetest._inference.settings import MAX_RESAMPLES, BoundSettings
from surestat.lifetest._inference.targets import Percentile
from surestat.lifetest._input.cells import Cells
from surestat.lifetest._input.reading import read_cells
from surestat.lifetest._input.roles import Roles
from surestat.lifetest._input.stress import (
    Condition,
    Stress,
    check_laws,
    read_condition,
    show_condition,
)
from surestat.lifetest._model.fitted import FittedModel
from surestat.lifetest._model.model import Model, check_shape
from surestat.lifetest._optimize.search import simulate
from surestat.lifetest._planning.allocation import Allocator
from surestat.lifetest._results.plan import Plan, PlannedCell

MAX_CANDIDATES = 10_000
MAX_DEVICES = 10**9

Life = tuple[float, float, Condition | None]


@np.errstate(all="ignore")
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
    use, p, confidence_level
        The stresses in service, the share failed that defines the life, and the level of its bound.
    family
        The distribution of life that the analysis will assume.
    n_resamples, rng
        The number of simulated tests, and their seed.

    Returns
    -------
    Plan
        The devices in each cell, the precision to expect, and the chance of no estimate.
    """
    if (devices is None) == (precision is None):
        raise InputError("Give either devices (--devices, the budget) or precision (--precision).")
    if shape is None and family != "exponential":
        raise InputError("A plan needs a guess of the shape, such as shape=2 (--shape 2).")
    beta = 1.0 if shape is None else check_positive("shape", shape)
    fixed = known_shape or family == "exponential"
    model = _candidates(times, stress, levels, family, beta if fixed else "constant")
    natural = _planning_values(model, lives, beta)
    working = model.to_working(natural)
    FittedModel(model, 0.0, working).require_information()
    condition = read_condition(model.cells.stresses, use, "use")
    target = Percentile(model, model.covariates_at(condition), check_probability("p", p))
    if check_probability("confidence_level", confidence_level) <= 0.5:
        raise InputError(f"confidence_level is {confidence_level}; give more than 0.5.")
    settings = BoundSettings(confidence_level, method="rao")
    runs = check_count("n_resamples", n_resamples, most=MAX_RESAMPLES)
    allocator = Allocator(target, natural, check_count("least_per_cell", least_per_cell, least=0))

    def precision_of(devices: int) -> float:
        tested = allocator.allocate(devices)
        if math.isinf(allocator.stderr(tested)):
            return math.inf
        # The Wald precision would promise too much: a factor of 2 where the usual bound gives 7.
        expected = model.expecting(tested, working)
        inversion = Inversion(FittedModel(expected, 0.0, working), target, settings)
        return target.answer(inversion.psi - inversion.limit(-1, settings.critical).psi)

    if precision is not None:
        devices = _devices_for(precision, precision_of, allocator.fewest)
    devices = check_count("devices", devices, least=allocator.fewest, most=MAX_DEVICES)
    planned = model.expecting(allocator.allocate(devices), working)
    ends = (end for _, end in simulate(planned, working, 0.0, runs, np.random.default_rng(rng)))
    estimates = np.hstack([target.psi(model.to_natural(e.theta[:, e.found]))[0] for e in ends])
    low, high = np.exp(np.quantile(estimates, [0.05, 0.95])) if len(estimates) else [np.nan] * 2
    statement = (
        "The precision is that of the Rao bound at gamma 0 if the counts are as expected, which a "
        "real test nears as its devices grow in number. The chance of no estimate is simulated. "
        f"Both assume that the {model.family.title} model and the planning values are true."
    )
    return Plan(
        cells=[_planned_cell(planned.cells, i) for i in range(len(planned.cells))],
        devices=devices,
        quantity=f"B{100 * p:g} life",
        use=show_condition(model.cells.stresses, condition),
        life=target.answer(target.psi(natural)[0, 0]),
        precision=precision_of(devices),
        confidence_level=confidence_level,
        no_estimate=1 - len(estimates) / runs,
        spread=(float(low), float(high)),
        n_resamples=runs,
        guarantee=Guarantee("asymptotic", statement),
        _estimates=estimates,
    )


def _planned_cell(cells: Cells, i: int) -> PlannedCell:
    failures, survivors = cells.counts[:, i].tolist()
    devices = round(failures + survivors)
    return PlannedCell(cells.condition(i), float(cells.time[i]), devices, failures / devices)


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
    cells = read_cells(grid, Roles(time="inspection time", failed=None, tested=None), laws)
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
        rows.append(model.covariates_at(condition)[:-1])
        log_scales.append(math.log(check_positive("A life's time", life[1])) - z / beta)
    if len(rows) != model.n_scale or np.linalg.matrix_rank(rows) < model.n_scale:
        raise InputError(
            f"There are {len(rows)} planning lives; give {model.n_scale}, at stresses that differ "
            "enough to fix the effect of each."
        )
    scale = np.linalg.solve(rows, np.subtract(log_scales, model.time_centre))
    return np.append(scale, [math.log(beta)] * model.n_shape)[:, None]


def _devices_for(precision: float, precision_of: Callable[[int], float], fewest: int) -> int:
    if check_positive("precision", precision) <= 1:
        raise InputError(f"precision is {precision}; give a ratio above 1, such as 1.5.")
    too_few, enough = fewest - 1, fewest
    while precision_of(enough) > precision:
        if enough >= MAX_DEVICES:
            raise InputError(
                f"A precision of {precision} takes more than {MAX_DEVICES:,} devices; ask for "
                "less, or allow longer times or stresses nearer to use."
            )
        too_few, enough = enough, min(8 * enough, MAX_DEVICES)
    return bisect.bisect_left(
        range(enough), True, lo=too_few + 1, key=lambda devices: precision_of(devices) <= precision
    )
